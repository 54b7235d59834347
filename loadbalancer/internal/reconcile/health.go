package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	// The shares of ELB's request rate that reads of health may take: at rest, and soon after changes.
	restingShare = 0.05
	urgentShare  = 0.04
	urgentBurst  = 20
	// A load balancer that does not serve is read this often, for so long after its last change.
	urgentInterval = 5 * time.Second
	urgentFor      = 5 * time.Minute
)

func newHealthLimiter(rates awsapi.Rates) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(urgentShare*rates.ELBAccount.PerSecond), urgentBurst)
}

// healthState is what the last check found of one Service. Checks take no other lock, and so delay no removal.
type healthState struct {
	mu        sync.Mutex
	ports     []balancer.Port
	serving   bool
	changedAt time.Time
	// rests says that no check is wanted soon.
	rests bool
}

// forget makes the next sync that finds a load balancer ask for a check.
func (h *healthState) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ports, h.changedAt = nil, time.Time{}
}

// noteTargets asks for a check unless each port still has a target that the last one found healthy.
func (s *loadBalancerSync) noteTargets(ports []balancer.Port, changed bool) {
	health := &s.lb.service.health
	health.mu.Lock()
	defer health.mu.Unlock()
	stillServes := slices.EqualFunc(health.ports, ports, func(last, now balancer.Port) bool {
		for target, was := range last.Members.Registered {
			if was == nodefilter.Healthy && now.Members.Has(target) && last.Health == now.Health &&
				last.ARN == now.ARN {
				return true
			}
		}
		return false
	})
	isNews := changed || health.changedAt.IsZero() || health.serving
	if s.config.LoadBalancer.HealthInterval > 0 && !stillServes && isNews {
		health.changedAt, health.rests = s.clock.Now(), false
		s.trigger.AddAfter(kube.KeyOf(s.service), CheckHealth, 0)
	}
}

// checkHealth sets the condition LoadBalancerServing, and asks for the next check.
func (s *loadBalancerSync) checkHealth(ctx context.Context) error {
	observed, known := s.recall()
	if !known || (!observed.Exists && !kube.HasHostname(s.service)) {
		s.lb.service.health.forget()
		return nil
	}
	resting := s.restingInterval(observed)
	var err error
	if observed.TargetGroups, err = s.readHealth(ctx, observed); awsapi.IsNotFound(err) {
		observed.TargetGroups = nil
	} else if err != nil {
		s.requeue(s.service, CheckHealth, resting)
		return err
	}
	ports := observed.Ports(observed.EffectiveSpec(s.asked, s.hints()))
	condition := report.Serving(s.service, ports, s.observer.Permissions.HidesHealth(observed.Kind))
	s.lb.service.conditions.Set(ctx, s.service, condition)
	s.requeue(s.service, CheckHealth, s.noteHealth(ports, condition.Status, resting))
	return nil
}

// readHealth leaves what is remembered as it is, so that a check repairs no drift.
func (s *loadBalancerSync) readHealth(ctx context.Context, observed balancer.Observed) (targets.TargetGroups, error) {
	health := &s.lb.service.health
	health.mu.Lock()
	isUrgent := !health.rests
	health.mu.Unlock()

	// At rest, the reads for a draining node serve this check too.
	maxAge := targets.DrainCheckInterval + time.Second
	if isUrgent {
		maxAge = urgentInterval / 2
	}
	if !observed.Exists || observed.TargetGroups.HaveHealthSince(s.clock.Now().Add(-maxAge)) {
		return observed.TargetGroups, nil
	}
	for range observed.TargetGroups {
		if isUrgent {
			_ = s.healthLimiter.Wait(ctx) // It fails only if ctx ends first, and the read is then paced like any other.
		}
	}
	ctx = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	observed, _ = s.recall()
	ask := observe.Completion{Memory: s.lb.memory, ReportOnly: true}
	fresh := s.observer.Complete(ctx, ask, observed.Of(observed.TargetGroups), binding.Health)
	return fresh.Groups, fresh.Err
}

// restingInterval grows with the cluster, so that all Services together keep to their share.
func (s *loadBalancerSync) restingInterval(observed balancer.Observed) time.Duration {
	s.mu.Lock()
	calls := len(s.services) * len(observed.TargetGroups)
	s.mu.Unlock()
	seconds := float64(calls) / (restingShare * s.config.Access.Rates.ELBAccount.PerSecond)
	return wait.Jitter(max(s.config.LoadBalancer.HealthInterval, time.Duration(seconds*float64(time.Second))), 0.25)
}

// noteHealth returns the wait until the next check.
func (s *loadBalancerSync) noteHealth(
	ports []balancer.Port, status metav1.ConditionStatus, resting time.Duration,
) time.Duration {
	health, now := &s.lb.service.health, s.clock.Now()
	health.mu.Lock()
	defer health.mu.Unlock()
	if health.serving && status == metav1.ConditionFalse {
		health.changedAt = now
	}
	health.ports, health.serving = onlyHealthy(ports), status == metav1.ConditionTrue
	if health.rests = status != metav1.ConditionFalse || now.Sub(health.changedAt) >= urgentFor; health.rests {
		return resting
	}
	return urgentInterval
}

// onlyHealthy keeps a few healthy targets of each port: a copy of all would double what a large cluster needs.
func onlyHealthy(ports []balancer.Port) []balancer.Port {
	const kept = 8
	ports = slices.Clone(ports)
	for i, port := range ports {
		healthy := map[targets.Target]nodefilter.Health{}
		for target, health := range port.Members.Registered {
			if health == nodefilter.Healthy && len(healthy) < kept {
				healthy[target] = health
			}
		}
		ports[i].Members = targets.Members{Registered: healthy}
	}
	return ports
}
