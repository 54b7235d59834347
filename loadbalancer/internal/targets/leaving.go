package targets

import "github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"

// Stage is how far a leaving node has got with one load balancer. A greater one is further from done.
type Stage int

// The stages.
const (
	Drained Stage = iota
	// Unchecked says that AWS has not been asked yet, or will not tell.
	Unchecked
	Draining
	Registered
	// Kept says that a safety rule keeps the node in.
	Kept
)

// Departure is a leaving node's place in one load balancer.
type Departure struct {
	Stage Stage
	// Why is the safety rule that keeps it.
	Why nodefilter.Exception
}

// Departures are by node name. They hold every leaving node, so one that is absent has not been looked at.
type Departures map[string]Departure

// Departures returns where each leaving node stands in these groups.
// provisional says that they may not show the last leader's writes.
func (c Choice) Departures(groups Groups, provisional bool) Departures {
	departures := Departures{}
	if c.Pods != nil {
		// A pod ends in its own time, which no hold on its node changes.
		for _, name := range c.Roster.Leaving() {
			departures[name] = Departure{Stage: Drained}
		}
	}
	for i := range c.Verdicts {
		switch verdict := &c.Verdicts[i]; {
		case !verdict.Node.IsLeaving():
		case verdict.Target && len(groups) > 0:
			departures[verdict.Node.Name] = Departure{Kept, verdict.Exception}
		case provisional:
			departures[verdict.Node.Name] = Departure{Stage: max(Unchecked, groups.stageOf(verdict.Node))}
		default:
			departures[verdict.Node.Name] = Departure{Stage: groups.stageOf(verdict.Node)}
		}
	}
	return departures
}

func (g Groups) stageOf(node *nodefilter.Node) (stage Stage) {
	for _, group := range g {
		switch target := (Target{node.InstanceID, group.Port}); {
		case group.Members.Has(target):
			return Registered
		case group.Members.Draining.Has(target):
			stage = Draining
		case group.Members.DrainingUnknown && !node.WasDrained:
			stage = max(stage, Unchecked)
		}
	}
	return stage
}

// AwaitAWS reports whether only a read of health can tell that some node has got further.
func (d Departures) AwaitAWS() bool {
	for _, departure := range d {
		if departure.Stage == Draining || departure.Stage == Unchecked {
			return true
		}
	}
	return false
}
