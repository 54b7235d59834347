package reconcile

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// serviceState is what this process remembers of one Service. Losing it costs only calls.
type serviceState struct {
	identity  spec.Identity
	record    *kube.Record
	discovery discovery
	// ensured says that the framework has asked for it in this process.
	ensured atomic.Bool
	// deleted says that its load balancers have been, and that none has been asked for since.
	deleted atomic.Bool
	// hasPublished says that this process has made a successor the active one.
	hasPublished atomic.Bool
	conditions   *kube.Conditions
	calls        awsapi.InFlight
	health       healthState
	// selection is the last choice of nodes that could be read.
	selection atomic.Pointer[nodefilter.Selection]

	// lock is that of the configuration lanes of all of its load balancers, and backoff paces their replacement.
	lock    *semaphore.Weighted
	backoff backoff

	mu              sync.Mutex
	loadBalancers   map[record.Ordinal]*loadBalancerState
	newLoadBalancer func(record.Ordinal) *loadBalancerState
	// waitersMu guards the waiters of each.
	waitersMu sync.Mutex
}

type loadBalancerState struct {
	id            ownership.LoadBalancer
	memory        *observe.Memory
	reporter      *report.Reporter
	targets       targetsLane
	configuration configurationLane
	shared        sharedState
	targetsPods   atomic.Bool
	waiters       *waiters
}

func (s *serviceState) roles() record.Roles        { return s.record.Current().Roles }
func (s *serviceState) active() *loadBalancerState { return s.loadBalancer(s.roles().Active()) }

func (s *serviceState) loadBalancer(ordinal record.Ordinal) *loadBalancerState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loadBalancers[ordinal] == nil {
		s.loadBalancers[ordinal] = s.newLoadBalancer(ordinal)
	}
	return s.loadBalancers[ordinal]
}

func (s *serviceState) all() (all []*loadBalancerState) {
	for _, ordinal := range s.roles().All() {
		all = append(all, s.loadBalancer(ordinal))
	}
	return all
}

// setRoles forgets the load balancers that the roles lack.
func (s *serviceState) setRoles(ctx context.Context, service *v1.Service, roles record.Roles) error {
	return s.store(ctx, service, func(old record.Record) record.Record { return old.WithRoles(roles) })
}

func (s *serviceState) store(ctx context.Context, service *v1.Service, edit func(record.Record) record.Record) error {
	if err := s.record.Store(ctx, service, edit); err != nil {
		return err
	}
	roles := s.roles()
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.loadBalancers, func(ordinal record.Ordinal, _ *loadBalancerState) bool {
		return !roles.Has(ordinal)
	})
	return nil
}

func (s *serviceState) hints(lb *loadBalancerState) record.Hints {
	return s.record.Current().Hints[lb.id.Ordinal]
}

// targetsLane belongs to whoever holds its lock.
type targetsLane struct {
	lock    *semaphore.Weighted
	backoff backoff
	// waitingSince is when a node change that is not in AWS yet was first seen.
	waitingSince time.Time
	// unlisted paces the search for a target's security group or network interface that EC2 does not list, and
	// may never.
	unlisted backoff
	// full paces registrations that ELB refuses for its quota.
	full backoff
}

// configurationLane belongs to whoever holds the Service's lock.
type configurationLane struct {
	backoff backoff

	// applied is the Service as last synced, and status what it then got.
	applied *v1.Service
	status  *v1.LoadBalancerStatus
	// settled says that this left no cleanup to do, and denied that IAM or ELB refused some of it.
	settled, denied bool
	// unapplied is what the Service then asked for in vain.
	unapplied []string

	// judged is the Service as last compared with the load balancer, and refusal why that got no plan, or nil.
	judged  *v1.Service
	refusal error
	// lastErr is what came of the last sync that ran.
	lastErr error
}

func (c *configurationLane) needsSuccessor() *balancer.NeedsSuccessor {
	needs, _ := errors.AsType[*balancer.NeedsSuccessor](c.refusal)
	return needs
}

// failure does not count the need for a successor.
func (c *configurationLane) failure() error {
	if c.needsSuccessor() != nil {
		return nil
	}
	return c.lastErr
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
	id := spec.IdentityOf(service, r.config.LoadBalancer, r.cluster)
	isInherited := r.kube.HasFinalizer(service) || kube.HasHostname(service) || record.Stored(service) != ""
	state := &serviceState{
		identity: id, conditions: r.kube.NewConditions(), discovery: discovery{lock: semaphore.NewWeighted(1)},
		lock: semaphore.NewWeighted(1), backoff: newBackoff(5*time.Second, 5*time.Minute),

		loadBalancers: map[record.Ordinal]*loadBalancerState{},
		newLoadBalancer: func(ordinal record.Ordinal) *loadBalancerState {
			lb := r.newLoadBalancerState(ownership.Of(id, ordinal))
			if isInherited {
				r.observer.Inherit(lb.memory)
			}
			return lb
		},
	}
	var err error
	if state.record, err = r.kube.ReadRecord(service); err != nil {
		state.active().reporter.UnreadableRecord(service, err)
	}
	// A Service that no controller has touched has nothing to discover.
	state.discovery.done.Store(!isInherited)
	state.discovery.complete.Store(!isInherited)
	return state
}

func (r *Reconciler) newLoadBalancerState(id ownership.LoadBalancer) *loadBalancerState {
	lb := &loadBalancerState{
		id: id, memory: r.observer.NewMemory(id), reporter: report.New(r.kube.Recorder),
		targets: targetsLane{
			lock: semaphore.NewWeighted(1), backoff: newBackoff(250*time.Millisecond, time.Minute),
			unlisted: newBackoff(retryDelay, 10*time.Minute), full: newBackoff(time.Second, 10*time.Minute),
		},
		configuration: configurationLane{backoff: newBackoff(5*time.Second, 5*time.Minute)},
	}
	lb.shared.rejections = flowcontrol.NewBackOff(targets.FirstRejectionDelay, targets.LastRejectionDelay)
	lb.shared.rejections.Clock = r.clock
	return lb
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
