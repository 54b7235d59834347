package nodefilter

import "iter"

// Targets is the set of instances that passed the filter. Only Evaluate can
// fill one, and the zero value neither adds nor removes anything.
type Targets struct {
	decided bool
	nodes   map[string]*Node
	// barred targets keep the places that they have but get no new one.
	barred map[string]bool
}

func newTargets(verdicts []Verdict, rejected map[string]string) Targets {
	count := 0
	for i := range verdicts {
		if verdicts[i].Target {
			count++
		}
	}
	targets := Targets{
		decided: true, nodes: make(map[string]*Node, count), barred: make(map[string]bool, len(rejected)),
	}
	for i := range verdicts {
		if node := verdicts[i].Node; verdicts[i].Target {
			targets.nodes[node.InstanceID] = node
		}
	}
	for id := range rejected {
		targets.barred[id] = true
	}
	return targets
}

// Len returns the number of instances.
func (t Targets) Len() int { return len(t.nodes) }

// Has reports whether the instance is a target.
func (t Targets) Has(instanceID string) bool { return t.nodes[instanceID] != nil }

// Nodes yields each target's node, in no order.
func (t Targets) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, node := range t.nodes {
			if !yield(node) {
				return
			}
		}
	}
}

// MayJoin reports whether the instance is a target that may be registered where it is not yet.
func (t Targets) MayJoin(instanceID string) bool { return t.Has(instanceID) && !t.barred[instanceID] }

// Excludes reports whether the instance must be deregistered.
func (t Targets) Excludes(instanceID string) bool { return t.decided && !t.Has(instanceID) }
