package targets

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

// How often health is read for a pod that waits at its readiness gate: when it may turn healthy any moment,
// and while it is too early for that or the pod seems stuck.
const (
	gateCheckInterval     = 2500 * time.Millisecond
	slowGateCheckInterval = 15 * time.Second
	gateIsStuckAfter      = 5 * time.Minute
)

// Gates holds, for each pod that waits at a readiness gate, what it waits for. That is "" once it is healthy
// in every target group that should have it. A pod that is absent has not been looked at.
type Gates map[types.UID]string

// Gates returns where the waiting pods stand in these groups, or nil if no target group should have any pod.
func (c Choice) Gates(groups Groups) Gates {
	if c.Pods == nil || len(groups.InUse()) == 0 {
		return nil
	}
	gates := Gates{}
	for _, judged := range c.Pods.Groups {
		group, _ := groups.Named(judged.Name)
		for _, verdict := range judged.Verdicts {
			if group.InUse && !verdict.WaitsSince.IsZero() {
				gates[verdict.UID] = cmp.Or(gates[verdict.UID], waitsFor(verdict, group))
			}
		}
	}
	return gates
}

func waitsFor(verdict podfilter.Verdict, group Group) string {
	target := TargetOf(verdict)
	switch health := group.Members.Registered[target]; {
	case health == nodefilter.Healthy, verdict.Reason == podfilter.NoPort:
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

// GateCheckIn returns how long it is until health must be read for the sake of a gate, and whether any waits for that.
func (c Choice) GateCheckIn(groups Groups, now time.Time) (wait time.Duration, waiting bool) {
	if c.Pods == nil {
		return 0, false
	}
	wait = slowGateCheckInterval
	for _, judged := range c.Pods.Groups {
		group, _ := groups.Named(judged.Name)
		for _, verdict := range judged.Verdicts {
			if verdict.WaitsSince.IsZero() || !group.InUse {
				continue
			}
			if health := group.Members.Registered[TargetOf(verdict)]; health == 0 || health == nodefilter.Healthy {
				continue
			}
			wait, waiting = min(wait, c.Pods.nextGateCheck(verdict.WaitsSince, group.Members.ReadAt, now)), true
		}
	}
	return max(0, wait), waiting
}

func (p *Pods) nextGateCheck(waitsSince, readAt, now time.Time) time.Duration {
	// The kubelet's clock may be ahead.
	age := max(0, now.Sub(waitsSince))
	sinceRead := now.Sub(readAt)
	if age > 0 {
		sinceRead = min(sinceRead, age)
	}
	if age > gateIsStuckAfter {
		return slowGateCheckInterval - sinceRead
	}
	tooEarlyFor := p.in.ShortestStart - 2*gateCheckInterval - age
	return min(slowGateCheckInterval-sinceRead, max(tooEarlyFor, gateCheckInterval-sinceRead))
}

// ShortestStart returns the least time that a waiting pod has taken to turn healthy, or 0 if none has.
// On AWS that is minutes, in which there is no use in asking often.
func (p *Pods) ShortestStart() time.Duration {
	shortest := p.in.ShortestStart
	for pod := range p.All() {
		if age := p.in.Now.Sub(pod.WaitsSince); !pod.WaitsSince.IsZero() && pod.Health == nodefilter.Healthy {
			shortest = min(cmp.Or(shortest, age), max(age, gateCheckInterval))
		}
	}
	return shortest
}
