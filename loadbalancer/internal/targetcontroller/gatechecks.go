package targetcontroller

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
)

// The reads for all readiness gates take gateShare of ELB's request rate. Where that would keep a gate shut for
// longer than patientGateInterval, they take up to largestGateShare.
const (
	gateShare, largestGateShare = 0.1, 0.35
	patientGateInterval         = 14 * time.Second
)

// gateChecks is what the bindings know together of their waiting pods.
type gateChecks struct {
	mu            sync.Mutex
	waiting       sets.Set[binding.Key]
	shortestStart time.Duration
}

// note takes 0 for a binding that has seen no pod turn healthy.
func (g *gateChecks) note(key binding.Key, isWaiting bool, shortestStart time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting.Delete(key); isWaiting {
		g.waiting.Insert(key)
	}
	g.shortestStart = queue.Soonest(g.shortestStart, shortestStart)
}

func (g *gateChecks) pace(rates awsapi.Rates) (shortestStart, leastInterval time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	intervalAt := func(share float64) time.Duration {
		return time.Duration(float64(g.waiting.Len()) / (share * rates.ELBAccount.PerSecond) * float64(time.Second))
	}
	return g.shortestStart, max(min(intervalAt(gateShare), patientGateInterval), intervalAt(largestGateShare))
}
