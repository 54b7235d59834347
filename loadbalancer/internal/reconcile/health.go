package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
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

// healthState is what the last check found of one Service. Checks take no lane's lock, and so delay no removal.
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
func (r *Reconciler) noteTargets(service *v1.Service, state *serviceState, ports []balancer.Port, changed bool) {
	health := &state.health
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
	if r.config.LoadBalancer.HealthInterval > 0 && !stillServes && isNews {
		health.changedAt, health.rests = r.clock.Now(), false
		r.trigger.AddAfter(kube.KeyOf(service), scope.Health, 0)
	}
}

// checkHealth sets the condition LoadBalancerServing, and asks for the next check.
func (r *Reconciler) checkHealth(ctx context.Context, service *v1.Service, state *serviceState) error {
	s := r.newSync(service, state, state.active(), scope.Health)
	observed, known := r.observer.Recall(s.lb.memory)
	if !known || (!observed.Exists && !kube.HasHostname(service)) {
		state.health.forget()
		return nil
	}
	if observed.Exists {
		observed = s.readHealth(ctx, observed)
	}
	if observed.Err != nil && !awsapi.IsNotFound(observed.Err) {
		r.trigger.AddAfter(kube.KeyOf(service), scope.Health, s.restingInterval(observed))
		return observed.Err
	}
	if observed.Err != nil {
		observed.TargetGroups = nil
	}
	ports := observed.Ports(observed.Reading(r.parse(service), state.hints(s.lb)))
	condition := report.Serving(service, ports, r.observer.HidesHealth(observed.Kind))
	state.conditions.Set(ctx, service, condition)
	r.trigger.AddAfter(kube.KeyOf(service), scope.Health,
		s.noteHealth(ports, condition.Status, s.restingInterval(observed)))
	return nil
}

// readHealth leaves what is remembered as it is, so that a check repairs no drift.
func (s *serviceSync) readHealth(ctx context.Context, observed balancer.Observed) balancer.Observed {
	s.state.health.mu.Lock()
	isUrgent := !s.state.health.rests
	s.state.health.mu.Unlock()
	// At rest, the reads for a draining node serve this check too.
	maxAge := decide.DepartureCheckInterval + time.Second
	if isUrgent {
		maxAge = urgentInterval / 2
	}
	if observed.TargetGroups.HaveHealthSince(observed.At.Add(-maxAge)) {
		return observed
	}
	for range observed.TargetGroups {
		if isUrgent {
			_ = s.healthLimiter.Wait(ctx) // It fails only once ctx has ended, and then so does the read.
		}
	}
	ctx, cancel := context.WithTimeout(awsapi.WithUrgency(ctx, awsapi.Background, time.Now()), syncTimeout)
	defer cancel()
	request := s.request(s.parse(s.service))
	request.ReportOnly = true
	observed, _ = s.observer.Recall(s.lb.memory)
	return s.observer.Complete(ctx, request, observed, balancer.Health)
}

// restingInterval grows with the cluster, so that all Services together keep to their share.
func (s *serviceSync) restingInterval(observed balancer.Observed) time.Duration {
	s.mu.Lock()
	calls := len(s.services) * len(observed.TargetGroups)
	s.mu.Unlock()
	seconds := float64(calls) / (restingShare * s.config.Access.Rates.ELBAccount.PerSecond)
	return wait.Jitter(max(s.config.LoadBalancer.HealthInterval, time.Duration(seconds*float64(time.Second))), 0.25)
}

// noteHealth returns the wait until the next check.
func (s *serviceSync) noteHealth(
	ports []balancer.Port, status metav1.ConditionStatus, resting time.Duration,
) time.Duration {
	health, now := &s.state.health, s.clock.Now()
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
