package targets

import (
	"maps"
	"math"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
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

// leavesWithNode reports whether the pod's node asks for it to be taken out now. Any other pod leaves when it is
// evicted, which no hold on its node changes.
func (p *PodVerdicts) leavesWithNode(pod *podfilter.Endpoint) bool {
	node := p.in.Nodes.Named(pod.Node)
	return node.IsDrainedOnRequest() || (pod.IsBoundToNode && node.IsEnding())
}

// NodeDrains implements Verdicts.
func (p *PodVerdicts) NodeDrains(groups TargetGroups) NodeDrains {
	drains := NodeDrains{}
	for _, name := range p.in.Nodes.Leaving() {
		drains[name] = NodeDrain{State: Drained}
	}
	if len(drains) == 0 {
		return drains
	}
	if !p.areKnown() && groups.Places() > 0 {
		return drains.AtMost(Unchecked)
	}
	for _, judged := range p.Groups {
		group, exists := groups.Named(judged.Name)
		for _, pod := range judged.Verdicts {
			if drain := drainOf(pod, group); exists && drain.State > drains[pod.Node].State &&
				p.leavesWithNode(pod.Endpoint) {
				drains[pod.Node] = drain
			}
		}
	}
	return drains
}

func drainOf(pod podfilter.Verdict, group TargetGroup) NodeDrain {
	switch target := TargetOf(pod); {
	case pod.IsTarget:
		return NodeDrain{Kept, pod.Exception}
	case group.Members.Has(target):
		return NodeDrain{State: Registered}
	case group.Members.Draining.Has(target):
		return NodeDrain{State: Draining}
	}
	return NodeDrain{State: Drained}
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

const (
	// DrainCheckInterval is how often AWS is asked about a draining target whose end is not known.
	DrainCheckInterval = 10 * time.Second
	// drainMargin lets AWS's own timer run out first.
	drainMargin = 300 * time.Millisecond
)

// DrainCheckIn returns how long it is until a read of health may show that a target has drained.
// An NLB lists one for the whole deregistration delay, so there is no use in asking sooner.
func (g TargetGroups) DrainCheckIn(now time.Time) time.Duration {
	wait := time.Duration(math.MaxInt64)
	for _, group := range g {
		members := group.Members
		polled := members.ReadAt.Add(DrainCheckInterval)
		if members.DrainingUnknown {
			wait = min(wait, polled.Sub(now))
		}
		for target := range members.Draining {
			since, isKnown := members.DeregisteredAt[target]
			switch due := since.Add(group.DeregistrationDelay + drainMargin); {
			case !isKnown || group.IsClassic:
				wait = min(wait, polled.Sub(now))
			case members.ReadAt.Before(due):
				wait = min(wait, due.Sub(now))
			default:
				// It is late, and may be much later.
				wait = min(wait,
					members.ReadAt.Add(min(DrainCheckInterval, max(time.Second, members.ReadAt.Sub(due)))).Sub(now))
			}
		}
	}
	return max(0, wait)
}
