package targets

import (
	"maps"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// DrainState is how far a leaving node has got with one load balancer. A greater one is further from done.
type DrainState int

// The states.
const (
	Drained DrainState = iota
	// Unchecked says that AWS has not been asked yet, or will not tell.
	Unchecked
	Draining
	Registered
	// Kept says that a safety rule keeps the node in.
	Kept
)

// NodeDrain is a leaving node's place in one load balancer.
type NodeDrain struct {
	State DrainState
	// Why is the safety rule that keeps it.
	Why nodefilter.Exception
}

// NodeDrains are by node name. They hold every leaving node, so one that is absent has not been looked at.
type NodeDrains map[string]NodeDrain

// NodeDrains implements Verdicts. A pod ends in its own time, which no hold on its node changes.
func (p *PodVerdicts) NodeDrains(TargetGroups) NodeDrains {
	drains := NodeDrains{}
	for _, name := range p.in.Nodes.Leaving() {
		drains[name] = NodeDrain{State: Drained}
	}
	return drains
}

// NodeDrains implements Verdicts.
func (n *NodeVerdicts) NodeDrains(groups TargetGroups) NodeDrains {
	drains := NodeDrains{}
	for i := range n.Verdicts {
		switch verdict := &n.Verdicts[i]; {
		case !verdict.Node.IsLeaving():
		case verdict.Target && len(groups) > 0:
			drains[verdict.Node.Name] = NodeDrain{Kept, verdict.Exception}
		default:
			drains[verdict.Node.Name] = NodeDrain{State: groups.drainStateOf(verdict.Node)}
		}
	}
	return drains
}

// AtMost returns the nodes with none further on than this state.
func (d NodeDrains) AtMost(state DrainState) NodeDrains {
	capped := maps.Clone(d)
	for node, drain := range d {
		if drain.State < state {
			capped[node] = NodeDrain{State: state}
		}
	}
	return capped
}

func (g TargetGroups) drainStateOf(node *nodefilter.Node) (state DrainState) {
	for _, group := range g {
		switch target := (Target{node.InstanceID, group.Port}); {
		case group.Members.Has(target):
			return Registered
		case group.Members.Draining.Has(target):
			state = Draining
		case group.Members.DrainingUnknown && !node.WasDrained:
			state = max(state, Unchecked)
		}
	}
	return state
}

// AwaitAWS reports whether only a read of health can tell that some node has got further.
func (d NodeDrains) AwaitAWS() bool {
	for _, drain := range d {
		if drain.State == Draining || drain.State == Unchecked {
			return true
		}
	}
	return false
}
