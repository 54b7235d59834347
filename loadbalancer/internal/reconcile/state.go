package reconcile

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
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
	// lastStatus is what the last sync has given for the Service's status.
	lastStatus atomic.Pointer[v1.LoadBalancerStatus]
	conditions *kube.Conditions
	shared     *kube.SharedTargets
	calls      awsapi.InFlight
	health     healthState
	synced     syncedState

	// publish gives the targets controller the bindings as they are now. publishing lets one do so at a time.
	publish    func()
	publishing sync.Mutex
	// selection is the last choice of nodes that could be read.
	selection atomic.Pointer[nodefilter.Selection]

	// lock is held by every sync that writes anything but targets, and backoff paces their replacement.
	lock    *semaphore.Weighted
	backoff queue.Backoff

	mu              sync.Mutex
	loadBalancers   map[record.Ordinal]*loadBalancerState
	newLoadBalancer func(record.Ordinal) *loadBalancerState
}

type loadBalancerState struct {
	service  *serviceState
	id       ownership.LoadBalancer
	memory   *observe.Memory
	reporter *report.Reporter
	// reading lets one sync read it for its bindings at a time, and readFailures paces those.
	reading      *semaphore.Weighted
	readFailures queue.Backoff
	// isForeign says that someone else's load balancer has its name.
	isForeign atomic.Bool
	// settledRules are the node rules of the last configuration that was applied whole, or nil while one is not.
	settledRules atomic.Pointer[securitygroup.Rules]

	configuration configurationState
}

// configurationState belongs to whoever holds the Service's lock.
type configurationState struct {
	backoff queue.Backoff
	// applied is the Service as last synced, and status what it then got.
	applied *v1.Service
	status  *v1.LoadBalancerStatus
	// settled says that this left no cleanup to do, and denied that IAM or ELB refused some of it.
	settled, denied bool
	// judged is the Service as last compared with the load balancer, and progress what came of that.
	judged   *v1.Service
	progress report.Progress
	// repointed is the Service that it has last been kept in service for, while it is being replaced.
	repointed *v1.Service
}

func (r *Reconciler) newServiceState(service *v1.Service) *serviceState {
	id := spec.IdentityOf(service, r.config.LoadBalancer, r.cluster)
	isInherited := r.kube.HasFinalizer(service) || kube.HasHostname(service) || record.Stored(service) != ""
	state := &serviceState{
		identity: id, conditions: r.kube.NewConditions(), discovery: discovery{lock: semaphore.NewWeighted(1)},
		lock: semaphore.NewWeighted(1), backoff: queue.NewBackoff(5*time.Second, 5*time.Minute),
		loadBalancers: map[record.Ordinal]*loadBalancerState{}, shared: r.kube.SharedTargetsOf(service),
	}
	state.publish = func() { r.publish(state) }
	state.newLoadBalancer = func(ordinal record.Ordinal) *loadBalancerState {
		lb := r.newLoadBalancerState(state, ownership.Of(id, ordinal))
		if isInherited {
			r.observer.Inherit(lb.memory)
		}
		return lb
	}
	var err error
	if state.record, err = r.kube.ReadRecord(service, state.publish); err != nil {
		state.active().reporter.UnreadableRecord(service, err)
	}
	// A Service that no controller has touched has nothing to discover.
	state.discovery.done.Store(!isInherited)
	state.discovery.complete.Store(!isInherited)
	return state
}

func (r *Reconciler) newLoadBalancerState(service *serviceState, id ownership.LoadBalancer) *loadBalancerState {
	return &loadBalancerState{
		service: service, id: id, memory: r.observer.NewMemory(id, service.publish),
		reporter: report.New(r.kube.Recorder),
		reading:  semaphore.NewWeighted(1), readFailures: queue.NewBackoff(250*time.Millisecond, time.Minute),
		configuration: configurationState{backoff: queue.NewBackoff(5*time.Second, 5*time.Minute)},
	}
}

func (s *serviceState) roles() record.Roles { return s.record.Current().Roles }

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

// setRoles forgets the load balancers that the roles lack.
func (s *serviceState) setRoles(ctx context.Context, service *v1.Service, roles record.Roles) error {
	return s.store(ctx, service, func(old record.Record) record.Record { return old.WithRoles(roles) })
}

func (s *serviceState) setDeleted(deleted bool) {
	s.deleted.Store(deleted)
	s.publish()
}

func (lb *loadBalancerState) setSettledRules(rules securitygroup.Rules) {
	lb.settledRules.Store(&rules)
	lb.service.publish()
}
