package reconcile

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// serviceState is what this process remembers of one Service. Losing it costs only calls.
type serviceState struct {
	record   *kube.Record
	reporter *report.Reporter
	calls    awsapi.InFlight
	// selection is the last choice of nodes that could be read.
	selection   atomic.Pointer[nodefilter.Selection]
	targetsPods atomic.Bool
	// active is the load balancer whose hostname the Service publishes.
	active *loadBalancerState
}

type loadBalancerState struct {
	id            ownership.LoadBalancer
	memory        *observe.Memory
	targets       targetsLane
	configuration configurationLane
	shared        sharedState
}

// targetsLane belongs to whoever holds its lock.
type targetsLane struct {
	lock    *semaphore.Weighted
	backoff backoff
	// waitingSince is when a node change that is not in AWS yet was first seen.
	waitingSince time.Time
	// unlisted paces the search for a target's security group or network interface that EC2 does not list, and may never.
	unlisted backoff
	// full paces registrations that ELB refuses for its quota.
	full backoff
}

// configurationLane belongs to whoever holds its lock.
type configurationLane struct {
	lock    *semaphore.Weighted
	backoff backoff
	// ensured says that the framework has asked for it in this process. It needs no lock.
	ensured atomic.Bool
	// applied is the Service as last synced, and at appliedAt it got the status.
	applied   *v1.Service
	appliedAt time.Time
	status    *v1.LoadBalancerStatus
	// settled says that this left no cleanup to do, and denied that IAM or ELB refused some of it.
	settled, denied bool
}

// sharedState is what one lane tells the other.
type sharedState struct {
	shortestStart atomic.Int64

	mu           sync.Mutex
	refusals     targets.Refusals
	rejections   *flowcontrol.Backoff
	settledRules securitygroup.Rules
}

func (r *Reconciler) newServiceState(service *v1.Service) *serviceState {
	id := r.activeOf(service)
	state := &serviceState{reporter: report.New(r.kube.Recorder), active: &loadBalancerState{
		id: id, memory: r.observer.NewMemory(id),
		targets: targetsLane{
			lock: semaphore.NewWeighted(1), backoff: newBackoff(250*time.Millisecond, time.Minute),
			unlisted: newBackoff(retryDelay, 10*time.Minute), full: newBackoff(time.Second, 10*time.Minute),
		},
		configuration: configurationLane{
			lock: semaphore.NewWeighted(1), backoff: newBackoff(5*time.Second, 5*time.Minute),
		},
	}}
	rejections := flowcontrol.NewBackOff(targets.FirstRejectionDelay, targets.LastRejectionDelay)
	rejections.Clock, state.active.shared.rejections = r.clock, rejections
	if r.kube.HasFinalizer(service) || kube.HasHostname(service) {
		r.observer.Inherit(state.active.memory)
	}
	var err error
	if state.record, err = r.kube.ReadRecord(service); err != nil {
		state.reporter.UnreadableRecord(service, err)
	}
	return state
}

// selectionOf keeps to the last good selection while a Service's is malformed.
func (s *serviceState) selectionOf(wanted *spec.Spec) nodefilter.Selection {
	selection := wanted.Nodes
	if !selection.Unreadable {
		s.selection.Store(new(selection))
	} else if last := s.selection.Load(); last != nil {
		selection = *last
		selection.Local = wanted.Nodes.Local
	}
	return selection
}

func (s *sharedState) Refusals() targets.Refusals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals
}

func (s *sharedState) NoteRefusals(outcome plan.Outcome, after targets.Groups, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rejections.GC()
	for id := range outcome.Rejected {
		s.rejections.Next(id, now)
	}
	s.refusals = s.refusals.After(outcome, after, now, s.rejections.Get)
}

func (s *sharedState) SettledRules() securitygroup.Rules {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settledRules
}

func (s *sharedState) SetSettledRules(rules securitygroup.Rules) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settledRules = rules
}

// backoff is the wait after each failure in a row of one lane.
type backoff struct {
	limiter workqueue.TypedRateLimiter[struct{}]
}

func newBackoff(first, last time.Duration) backoff {
	return backoff{workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](first, last)}
}

func (b backoff) next() time.Duration { return b.limiter.When(struct{}{}) }
func (b backoff) failures() int       { return b.limiter.NumRequeues(struct{}{}) }
func (b backoff) reset()              { b.limiter.Forget(struct{}{}) }
