package targets

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

const (
	shortestGateInterval = 2500 * time.Millisecond
	slowGateInterval     = 15 * time.Second
	gateIsStuckAfter     = 5 * time.Minute
	// longestGateSkip bounds the time for which a pod is taken to be too new to be healthy.
	longestGateSkip = time.Minute
)

// Gates holds, for each pod that waits at a readiness gate, what it waits for. That is "" once it is healthy
// in every target group that should have it. A pod that is absent has not been looked at.
type Gates map[types.UID]string

// GatePolicy says how long target groups keep a pod waiting at its readiness gate.
type GatePolicy int

// The policies.
const (
	NoGates GatePolicy = iota
	// UntilChecked lets a pod go once ELB has checked it, whatever came of that.
	UntilChecked
	UntilHealthy
)

// isMetBy takes zero for a pod that is not registered.
func (g GatePolicy) isMetBy(health nodefilter.Health) bool {
	return g == NoGates || health == nodefilter.Healthy || (g == UntilChecked && health == nodefilter.Unhealthy)
}

// Gates implements Verdicts.
func (*NodeVerdicts) Gates(TargetGroups, GatePolicy) Gates { return nil }

// GateCheckIn implements Verdicts.
func (*NodeVerdicts) GateCheckIn(TargetGroups, GatePolicy, time.Time) (time.Duration, bool) {
	return 0, false
}

// Gates implements Verdicts.
func (p *PodVerdicts) Gates(groups TargetGroups, policy GatePolicy) Gates {
	if len(groups.InUse()) == 0 {
		return nil
	}
	gates := Gates{}
	for _, judged := range p.Groups {
		group, _ := groups.Named(judged.Name)
		for _, verdict := range judged.Verdicts {
			if group.InUse && !verdict.WaitsSince.IsZero() {
				gates[verdict.UID] = cmp.Or(gates[verdict.UID], waitsFor(verdict, group, policy))
			}
		}
	}
	return gates
}

func waitsFor(verdict podfilter.Verdict, group TargetGroup, policy GatePolicy) string {
	target := TargetOf(verdict)
	switch health := group.Members.Registered[target]; {
	case policy.isMetBy(health), verdict.Reason == podfilter.NoPort:
		return ""
	case !verdict.IsTarget:
		return fmt.Sprintf("port %d: %s", group.ServicePort, verdict.Detail())
	case health == 0:
		return fmt.Sprintf("port %d: not registered yet", group.ServicePort)
	case health == nodefilter.Starting:
		return fmt.Sprintf("port %d: %s", group.ServicePort, health)
	default:
		return fmt.Sprintf("port %d: %s", group.ServicePort, cmp.Or(group.Members.Reasons[target], health.String()))
	}
}

// GateCheckIn implements Verdicts.
func (p *PodVerdicts) GateCheckIn(
	groups TargetGroups, policy GatePolicy, now time.Time,
) (wait time.Duration, waiting bool) {
	wait = time.Duration(math.MaxInt64)
	for _, judged := range p.Groups {
		group, _ := groups.Named(judged.Name)
		for _, verdict := range judged.Verdicts {
			if verdict.WaitsSince.IsZero() || !group.InUse {
				continue
			}
			if health := group.Members.Registered[TargetOf(verdict)]; health == 0 || policy.isMetBy(health) {
				continue
			}
			wait, waiting = min(wait, p.nextGateCheck(verdict.WaitsSince, group.Members.ReadAt, now)), true
		}
	}
	return max(0, wait), waiting
}

func (p *PodVerdicts) nextGateCheck(waitsSince, readAt, now time.Time) time.Duration {
	// The kubelet's clock may be ahead.
	age := max(0, now.Sub(waitsSince))
	sinceRead := now.Sub(readAt)
	if age > 0 {
		sinceRead = min(sinceRead, age)
	}
	usual := max(shortestGateInterval, p.in.LeastGateInterval)
	slow := max(slowGateInterval, p.in.LeastGateInterval)
	// This is a little early, so that a shorter start is learnt too.
	likelyAt := cmp.Or(p.in.Earlier.ShortestStart, p.in.OthersStart) * 9 / 10
	switch ageAtRead, firstReadAt := age-sinceRead, min(likelyAt, longestGateSkip); {
	case age > gateIsStuckAfter:
		return slow - sinceRead
	case ageAtRead >= likelyAt || likelyAt <= shortestGateInterval:
		return usual - sinceRead
	case ageAtRead < firstReadAt:
		return firstReadAt - age
	}
	return max(usual-sinceRead, min(slow-sinceRead, likelyAt-age))
}

// shortestStart is minutes on AWS, in which there is no use in asking often.
func (p *PodVerdicts) shortestStart() time.Duration {
	shortest := p.in.Earlier.ShortestStart
	for pod := range p.all() {
		if age := p.in.Now.Sub(pod.WaitsSince); !pod.WaitsSince.IsZero() && pod.Health == nodefilter.Healthy {
			shortest = min(cmp.Or(shortest, age), max(age, shortestGateInterval))
		}
	}
	return shortest
}
