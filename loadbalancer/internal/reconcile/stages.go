package reconcile

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	// patience is how long a removal waits for a call that it does not need.
	patience = 2 * time.Second
	// healthLife is how long health that a sync has read stays good while that sync waits for its rate token.
	healthLife = 10 * time.Second
)

// serviceSync is one sync of one load balancer. Its methods hand each stage what it needs.
type serviceSync struct {
	*Reconciler
	scope   scope.Scope
	service *v1.Service
	state   *serviceState
	lb      *loadBalancerState

	// appliesPorts says that the Service's ports are being applied, so that the target quota must hold for them.
	appliesPorts bool
	healthReadAt time.Time
	// departures is what the latest choice of targets removes.
	departures atomic.Pointer[departures]
}

func (r *Reconciler) newSync(
	service *v1.Service, state *serviceState, lb *loadBalancerState, within scope.Scope,
) *serviceSync {
	return &serviceSync{
		Reconciler: r, scope: within, service: service, state: state, lb: lb,
		appliesPorts: !within.TargetsOnly(),
	}
}

func (s *serviceSync) request(asked *spec.Spec) observe.Request {
	hasPodWith := func(address netip.Addr) (bool, error) { return s.kube.HasPodWith(kube.KeyOf(s.service), address) }
	return observe.Request{
		Scope:          s.scope,
		Memory:         s.lb.memory,
		Asked:          asked,
		Hints:          s.state.hints(s.lb),
		Roles:          s.state.roles(),
		HasPodWith:     hasPodWith,
		Hostname:       kube.Hostname(s.service),
		IsNodeInstance: s.kube.Nodes.HasInstance,
		NodeGroupIDs:   s.kube.Nodes.GroupIDs,
		LBCStays:       s.kube.LBC().Stays(),
		TakesFromLBC:   s.takesFromLBC,
		DriftInterval:  s.config.LoadBalancer.DriftInterval,
		Settled:        !s.scope.TargetsOnly() && s.lb.configuration.settled,
		ReportOnly:     s.scope == scope.DriftCheck && s.config.LoadBalancer.DriftPolicy == cloudconfig.DriftReport,
	}
}

func (s *serviceSync) observe(ctx context.Context, request observe.Request) (balancer.Observed, error) {
	observed, err := s.observer.Observe(ctx, request)
	if ownership.IsForeign(err) || (errors.Is(err, observe.ErrTagsHidden) && !kube.HasHostname(s.service)) {
		// It needs none of our rules, and others must not wait to hear that.
		s.claims.Extend(s.lb.id.Name, securitygroup.Claim{})
	}
	if observed.Fresh.Has(balancer.Health) {
		s.healthReadAt = s.clock.Now()
	} else if s.clock.Since(s.healthReadAt) < healthLife {
		observed.Fresh |= balancer.Health
	}
	return observed, err
}

// complete makes the read that the goal lacks.
func (s *serviceSync) complete(ctx context.Context, request observe.Request, goal *decide.Goal) balancer.Observed {
	before, lacking := goal.Observed, goal.Lacks
	request.Unlocated = goal.Unlocated
	if s.scope == scope.Targets && goal.Targets.CanRemove() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	observed := s.observer.Complete(ctx, request, before, lacking)
	if (observed.Fresh &^ before.Fresh).Has(balancer.Health) {
		s.healthReadAt = s.clock.Now()
	}
	return observed
}

func (s *serviceSync) chooseTargets(
	service *v1.Service, asked *spec.Spec, observed balancer.Observed,
) (targets.Choice, error) {
	roster, err := s.kube.Nodes.Roster()
	if err != nil {
		return targets.Choice{}, err
	}
	wanted := observed.Reading(asked, s.state.hints(s.lb))
	in := targets.Input{
		Roster: roster, Selection: s.state.selectionOf(wanted), Wanted: wanted,
		Name: s.lb.id.Name, Kind: observed.Kind, Zones: observed.OwnSubnets().Zones(), Groups: observed.TargetGroups,
		AppliesPorts: s.appliesPorts, IsBeingAdopted: observed.IsBeingAdopted(),
		HealthIsFresh: observed.Fresh.Has(balancer.Health),
		MaxTargets:    s.config.NodeFilter.MaxTargets, Refusals: s.lb.shared.Refusals(), Now: s.clock.Now(),
	}
	// It is set first, so that a change which the endpoints below lack starts another sync.
	s.lb.targetsPods.Store(wanted.Pods)
	if wanted.Pods {
		in.Endpoints, in.VPCRanges = s.kube.Endpoints(kube.KeyOf(service)), observed.Subnets.Ranges()
		in.ShortestStart = time.Duration(s.lb.shared.shortestStart.Load())
	} else if in.Selection.Local {
		in.EndpointNodes = s.kube.EndpointNodes(kube.KeyOf(service))
	}
	report.FilterRun()
	chosen := targets.Choose(in)
	if chosen.Pods != nil {
		s.lb.shared.shortestStart.Store(int64(chosen.Pods.ShortestStart()))
	}
	return chosen, nil
}

func (s *serviceSync) goal(asked *spec.Spec, observed balancer.Observed, chosen targets.Choice) *decide.Goal {
	s.departures.Store(departuresOf(chosen))
	claims := s.claims.Current()
	in := decide.Input{
		Scope: s.scope, ID: s.lb.id, Observed: observed, Targets: chosen,
		Hints: s.state.hints(s.lb), FirstSight: !s.state.record.IsSynced(s.lb.id.Ordinal),
		SettledRules: s.lb.shared.SettledRules(), ClaimedRules: claims[s.lb.id.Name].Rules,
		Config: s.config.LoadBalancer, ClusterName: s.clusterName,
	}
	in.Wanted = decide.Reading(asked, in, claims)
	return decide.NewGoal(in)
}

func (s *serviceSync) claim(goal *decide.Goal) {
	name := s.lb.id.Name
	switch {
	case s.kube.LostClass(s.service):
		// This sync does not see that load balancer, so its claim stays as presumed.
	case goal.Refusal != nil && !s.scope.TargetsOnly() && goal.Observed.Exists:
		s.claims.AbandonEdit(name)
	case goal.Refusal != nil && !s.scope.TargetsOnly() && s.scope != scope.Deletion:
		s.claims.SetRules(name, securitygroup.Claim{})
	case goal.Claim == nil || (goal.Refusal != nil && s.scope != scope.Targets):
	case s.scope == scope.Targets && goal.Observed.Exists:
		// Even a load balancer that is left alone lives on the rules that it has.
		s.claims.Move(name, *goal.Claim)
	default:
		s.claims.Extend(name, *goal.Claim)
	}
}

func (s *serviceSync) storeHints(ctx context.Context, hints record.Hints) error {
	return s.state.record.StoreHints(ctx, s.service, s.lb.id.Ordinal, hints)
}

// locked runs work under a lane's lock, with a deadline.
func locked(ctx context.Context, lock *semaphore.Weighted, work func(context.Context) (Result, error)) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := lock.Acquire(ctx, 1); err != nil {
		return Result{}, err
	}
	defer lock.Release(1)
	return work(ctx)
}

// requeue is the one way to say "later".
func (s *serviceSync) requeue(within scope.Scope, result Result) {
	if result.RequeueAfter > 0 {
		s.trigger.AddAfter(kube.KeyOf(s.service), within, result.RequeueAfter)
	}
}
