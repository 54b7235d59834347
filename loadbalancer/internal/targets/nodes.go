package targets

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Nodes is the Backend of instance targets.
type Nodes struct {
	Selection nodefilter.Selection
	// IsClassic and CrossZone say which of ELB's quotas hold.
	IsClassic, CrossZone bool
}

// Reads implements Backend.
func (n Nodes) Reads() EndpointUse {
	if n.Selection.Local {
		return EndpointNodes
	}
	return NoEndpoints
}

// NodeVerdicts implements Verdicts.
type NodeVerdicts struct {
	nodefilter.Result
	// EndpointNodes is nil unless the choice has rested on them.
	EndpointNodes sets.Set[string]

	rejected map[string]string
}

// Choose implements Backend.
func (n Nodes) Choose(in Input) Choice {
	registered := in.Groups.Registered()
	filterInput := nodefilter.Input{
		Selection: n.Selection, EndpointNodes: in.EndpointNodes,
		Registered: registered, Rejected: in.Refusals.messages(in.Now), Quota: n.quota(in),
	}
	if in.HealthIsFresh {
		filterInput.Health = in.Groups.InUse().health()
	}
	verdicts := &NodeVerdicts{nodefilter.Evaluate(in.Nodes, filterInput), in.EndpointNodes, filterInput.Rejected}

	choice := Choice{Verdicts: verdicts, Nodes: in.Nodes, registered: registered.Len(), removeOnly: in.RemoveOnly}
	for node := range verdicts.Targets.Nodes() {
		if !registered.Has(node.InstanceID) && verdicts.Targets.MayJoin(node.InstanceID) {
			choice.Joining = append(choice.Joining, node.InstanceID)
		}
	}
	for id := range registered {
		if verdicts.Targets.Excludes(id) {
			choice.Leaving = append(choice.Leaving, id)
		}
	}
	slices.Sort(choice.Joining)
	slices.Sort(choice.Leaving)
	return choice
}

// Len implements Verdicts.
func (n *NodeVerdicts) Len() int { return n.Targets.Len() }

// Zones implements Verdicts.
func (n *NodeVerdicts) Zones() sets.Set[string] {
	zones := sets.New[string]()
	for node := range n.Targets.Nodes() {
		zones.Insert(node.Zone())
	}
	return zones
}

// Held implements Verdicts.
func (n *NodeVerdicts) Held(why nodefilter.Exception) (ids []string) {
	for i := range n.Verdicts {
		if n.Verdicts[i].Exception == why {
			ids = append(ids, n.Verdicts[i].Node.InstanceID)
		}
	}
	return ids
}

// Crowded implements Verdicts.
func (n *NodeVerdicts) Crowded() bool {
	return slices.ContainsFunc(n.Verdicts, func(v nodefilter.Verdict) bool { return v.Reason == nodefilter.OverQuota })
}

// ForNext implements Verdicts.
func (*NodeVerdicts) ForNext() Earlier { return Earlier{} }

// MayBeInNewSubnet implements Verdicts.
func (*NodeVerdicts) MayBeInNewSubnet() bool { return false }

// Placements implements Verdicts.
func (n *NodeVerdicts) Placements() iter.Seq[Placement] {
	return func(yield func(Placement) bool) {
		for node := range n.Targets.Nodes() {
			if !yield(Placement{Name: node.Name, Node: node, IsUnknown: node.Instance == nil}) {
				return
			}
		}
	}
}

// PortsBehind implements Verdicts.
func (*NodeVerdicts) PortsBehind(_, groupPort int32) []int32 { return []int32{groupPort} }

// Describe implements Verdicts.
func (n *NodeVerdicts) Describe(ids []string) []string {
	names := make(map[string]string, len(ids))
	for _, id := range ids {
		names[id] = id + " (no Node)"
	}
	for i := range n.Verdicts {
		switch v := &n.Verdicts[i]; {
		case names[v.Node.InstanceID] == "":
		case v.Target:
			names[v.Node.InstanceID] = v.Node.Name
		default:
			names[v.Node.InstanceID] = v.Node.Name + " (" + string(v.Reason) + ")"
		}
	}
	return lookUp(names, ids)
}

func lookUp(names map[string]string, ids []string) []string {
	described := make([]string, len(ids))
	for i, id := range ids {
		described[i] = cmp.Or(names[id], id)
	}
	return described
}

// Excluded implements Verdicts.
func (n *NodeVerdicts) Excluded() map[nodefilter.Reason]int {
	excluded := map[nodefilter.Reason]int{}
	for i := range n.Verdicts {
		if !n.Verdicts[i].Target {
			excluded[n.Verdicts[i].Reason]++
		}
	}
	return excluded
}

// Summary implements Verdicts.
func (n *NodeVerdicts) Summary() string {
	return fmt.Sprintf("targets: %d of %d nodes", n.Len(), len(n.Verdicts))
}

func (n *NodeVerdicts) changeOf(group TargetGroup) (change Change) {
	if group.TargetType != traffic.Instance {
		return change
	}
	onOtherPort := sets.New[string]()
	for target := range group.Members.Registered {
		// Its node port may have changed, or someone may have registered it where no Service listens.
		if target.Port != group.Port {
			onOtherPort.Insert(target.ID)
		}
		if target.Port != group.Port || n.Targets.Excludes(target.ID) {
			change.surplus = append(change.surplus, target)
		}
	}
	for node := range n.Targets.Nodes() {
		target := Target{node.InstanceID, group.Port}
		// A node that may only stay still moves to a new node port.
		moves := onOtherPort.Has(target.ID) && n.rejected[target.ID] == ""
		if !group.Members.Has(target) && (n.Targets.MayJoin(target.ID) || moves) {
			change.missing = append(change.missing, target)
		}
	}
	return change
}
