package reconcile

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// loadBalancerSync is one sync of one load balancer. Its methods hand each stage what it needs.
type loadBalancerSync struct {
	*Reconciler
	service *v1.Service
	asked   *spec.Spec
	lb      *loadBalancerState
}

func (r *Reconciler) syncOf(service *v1.Service, lb *loadBalancerState) *loadBalancerSync {
	return r.syncOfParsed(service, r.parse(service), lb)
}

func (r *Reconciler) syncOfParsed(service *v1.Service, parsed *spec.Spec, lb *loadBalancerState) *loadBalancerSync {
	s := &loadBalancerSync{Reconciler: r, service: service, lb: lb}
	s.asked = parsed.Recorded(s.hints())
	return s
}

func (s *loadBalancerSync) hints() record.Hints {
	return s.lb.service.record.Current().Hints[s.lb.id.Ordinal]
}

func (s *loadBalancerSync) storeHints(ctx context.Context, hints record.Hints) error {
	return s.lb.service.record.StoreHints(ctx, s.service, s.lb.id.Ordinal, hints)
}

func (s *loadBalancerSync) request() observe.Request {
	hasPodWith := func(address netip.Addr) (bool, error) { return s.kube.HasPodWith(kube.KeyOf(s.service), address) }
	return observe.Request{
		Memory:         s.lb.memory,
		Asked:          s.asked,
		Hints:          s.hints(),
		Roles:          s.lb.service.roles(),
		Hostname:       kube.Hostname(s.service),
		HasPodWith:     hasPodWith,
		IsNodeInstance: s.kube.Nodes.HasInstance,
		NodeGroupIDs:   s.kube.Nodes.GroupIDs,
		LBCStays:       s.kube.LBC().Stays(),
		TakesFromLBC:   s.takesFromLBC,
	}
}

// noteRead takes what came of a read of the load balancer.
func (s *loadBalancerSync) noteRead(err error) {
	isForeign := ownership.IsForeign(err)
	if isForeign || (errors.Is(err, observe.ErrTagsHidden) && !kube.HasHostname(s.service)) {
		s.claimNothing()
	}
	if (isForeign || err == nil) && s.lb.isForeign.Swap(isForeign) != isForeign {
		s.lb.service.publish()
	}
}

// claimNothing is for a load balancer that needs none of our rules. Others must not wait to hear that.
func (s *loadBalancerSync) claimNothing() {
	// The load balancer of a class that is served no more is not seen here, so its claim stays.
	if !s.asked.LostClass {
		s.claims.Extend(s.lb.id.Name, securitygroup.Claim{})
	}
}

// recall returns what is remembered of the load balancer, and whether it is.
func (s *loadBalancerSync) recall() (balancer.Observed, bool) {
	lb, known := s.lb.memory.Last()
	return balancer.Observed{LoadBalancer: lb}, known
}

// input lacks the targets.
func (s *loadBalancerSync) input(observed balancer.Observed) decide.Input {
	state := s.lb.service
	current := state.record.Current()
	hints := current.Hints[s.lb.id.Ordinal]
	return decide.Input{
		ID: s.lb.id, Service: s.service, Observed: observed, Wanted: observed.EffectiveSpec(s.asked, hints),
		LastSelection: state.selection.Load(), OwnedTargets: state.shared.Of,
		OtherServices: s.kube.ServicesNamed(s.service.Namespace, observed.TargetGroups.OtherServices()),
		Hints:         hints, FirstSight: !state.record.IsSynced(s.lb.id.Ordinal),
		Roles: current.Roles, MayHavePredecessors: current.LastOrdinal > 0 && state.discovery.done.Load(),
		SettledRules: ptr.Deref(s.lb.settledRules.Load(), nil),
		TagsHidden:   s.observer.Permissions.HidesTags(), NLBGroupsDenied: s.observer.Permissions.DeniesNLBGroups(),
		Config: s.config.LoadBalancer, ClusterName: s.clusterName,
	}
}

// aim runs the filter, and makes the reads that the goal asks for.
func (s *loadBalancerSync) aim(
	ctx context.Context, request observe.Request, observed balancer.Observed, goalOf func(decide.Input) *decide.Goal,
) (*decide.Goal, error) {
	for {
		in := s.input(observed)
		in.ClaimedRules = s.claims.Current()[s.lb.id.Name].Rules
		main := decide.MainBinding(in)
		var err error
		groups := observed.Of(observed.WithMembers(main.Groups))
		in.Targets, err = s.Targets.Choose(main, groups, targetcontroller.DuringEdit)
		if err != nil {
			return nil, err
		}
		goal := goalOf(in)
		if goal.Lacks == 0 {
			return goal, nil
		}
		more := s.observer.Complete(ctx, observe.Completion{
			Memory: s.lb.memory, Unlocated: goal.Evaluation.Unlocated, ReportOnly: request.ReportOnly,
			SecurityGroupIDs: slices.Concat(s.kube.Nodes.GroupIDs(), main.SecurityGroupIDs),
		}, observed.Of(observed.TargetGroups), goal.Lacks)
		observed.TargetGroups, observed.Reads = more.Groups, more.Reads
	}
}

// plan claims the goal's rules before any other load balancer may revoke them, and returns the steps.
func (s *loadBalancerSync) plan(goal *decide.Goal) (*decide.Decision, error) {
	if goal.Refusal != nil {
		return nil, goal.Refuse()
	}
	if goal.Claim != nil && !s.asked.LostClass {
		s.claims.Extend(s.lb.id.Name, *goal.Claim)
	}
	return decide.Decide(goal, s.observer.SecurityGroups.Last(), s.claims.Current())
}

// apply leaves the steps that change targets to the targets controller.
func (s *loadBalancerSync) apply(ctx context.Context, steps plan.Plan) plan.Outcome {
	outcome := s.applier.Apply(ctx, steps, apply.Options{Memory: s.lb.memory, ChangeTargets: s.changeTargets})
	report.Writes(s.service, slices.DeleteFunc(slices.Clone(outcome.Done), func(step *plan.Step) bool {
		_, isLogged := targets.ChangeOf(step)
		return isLogged
	}))
	return outcome
}

// changeTargets has a step carried out by a sync of its binding, which plans afresh: the nodes may have changed.
func (s *loadBalancerSync) changeTargets(ctx context.Context, step *plan.Step) error {
	change, _ := targets.ChangeOf(step)

	key := binding.Key{LoadBalancer: s.lb.id.Name, TargetType: change.Group().TargetType}
	outcome, err := s.Targets.Sync(ctx, key, targetcontroller.DuringEdit)
	same := func(done *plan.Step) bool { return done.Action == step.Action && done.Resource == step.Resource }
	if err != nil && !slices.ContainsFunc(outcome.Done, same) {
		return err
	}
	lb, _ := s.lb.memory.Last()
	switch group, listed := lb.TargetGroups.Named(change.Group().Name); {
	case !listed:
		return errors.New("AWS does not list it yet")
	case step.Action == plan.Register && !group.InUse && len(group.Members.Registered) == 0:
		return errors.New("ELB took none of the targets")
	}
	return nil
}

// settleRules gives up the claim to the old node rules if traffic has left them, and reports whether it has.
func (s *loadBalancerSync) settleRules(decision *decide.Decision, outcome plan.Outcome) bool {
	if !outcome.Completed(decision.Switchover) {
		s.lb.setSettledRules(nil)
		return false
	}
	claim := decision.NodeRules.Claim
	claim.Rules = s.observer.SecurityGroups.Last().WithIDs(claim.Rules)
	s.lb.setSettledRules(claim.Rules)
	s.claims.SetRules(s.lb.id.Name, claim)
	return true
}

// unfinished reads the claims again: of two load balancers that leave a rule together, one must see it free.
func (s *loadBalancerSync) unfinished(decision *decide.Decision) error {
	return decision.Unfinished(s.observer.SecurityGroups.Last(), s.claims.Current())
}
