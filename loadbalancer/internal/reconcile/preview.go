package reconcile

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/replacement"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
)

// These methods run the pipeline up to the plan for the commands, and write nothing.

// PreviewConfiguration returns what a sync would do to make the active load balancer match the Service.
func (r *Reconciler) PreviewConfiguration(ctx context.Context, service *v1.Service) (*decide.Decision, error) {
	lb, err := r.discoverActive(ctx, service)
	if err != nil {
		return nil, err
	}
	return r.configurationOf(service, lb, Ensure).decide(ctx)
}

// PreviewDeletion returns what the Service's deletion would do to the active load balancer.
func (r *Reconciler) PreviewDeletion(ctx context.Context, service *v1.Service) (*decide.Decision, error) {
	lb, err := r.discoverActive(ctx, service)
	if err != nil {
		return nil, err
	}
	return r.syncOf(service, lb).decideDeletion(ctx)
}

func (r *Reconciler) discoverActive(ctx context.Context, service *v1.Service) (*loadBalancerState, error) {
	state := r.stateOf(service)
	err := r.discoverBeforeEdit(ctx, service, state)
	return state.active(), err
}

// TargetsPreview is what the targets controller would do to the active load balancer.
type TargetsPreview struct {
	// LoadBalancer has the members that the previews rest on.
	balancer.LoadBalancer
	Wanted *spec.Spec
	// Bindings has the one that the Service describes first.
	Bindings []targetcontroller.Preview
}

// PreviewTargets makes these reads besides those of a sync.
func (r *Reconciler) PreviewTargets(
	ctx context.Context, service *v1.Service, reads binding.Parts,
) (preview TargetsPreview, err error) {
	lb, err := r.discoverActive(ctx, service)
	if err != nil {
		return preview, err
	}
	s := r.syncOf(service, lb)
	if s.request().IsAnotherControllers() {
		s.claimNothing()
		return preview, cloudprovider.ImplementedElsewhere
	}
	if err := s.describe(ctx); err != nil {
		return preview, err
	}
	observed, _ := s.recall()
	in := s.input(observed)
	for _, b := range decide.Bindings(in) {
		one, err := r.Targets.Preview(ctx, targetcontroller.Published{Binding: b, Memory: lb.memory}, reads)
		if err != nil {
			return preview, err
		}
		if b.TargetType == in.Wanted.TargetType && b.OtherService == "" {
			preview.Bindings = slices.Insert(preview.Bindings, 0, one)
		} else {
			preview.Bindings = append(preview.Bindings, one)
		}
	}
	preview.LoadBalancer, _ = lb.memory.Last()
	switch preview.Wanted = in.Wanted; {
	case in.Wanted.Unmanageable != "":
		return preview, ownership.UnmanageableError(in.Wanted.Unmanageable)
	case len(preview.Bindings) == 0:
		return preview, cloudprovider.ImplementedElsewhere
	}
	return preview, nil
}

// ReplacementPreview is the next move of a Service's load balancers.
type ReplacementPreview struct {
	replacement.Move
	// LoadBalancers lacks the active one, unless that is being replaced.
	LoadBalancers []LoadBalancerPreview
}

// LoadBalancerPreview is one of several that a Service has.
type LoadBalancerPreview struct {
	Ordinal record.Ordinal
	Name    string
	// Decision is what a sync would do to it. It is nil with an Err.
	Decision *decide.Decision
	Err      error
}

// PreviewReplacement makes the move in memory. The active load balancer must have been previewed.
func (r *Reconciler) PreviewReplacement(ctx context.Context, service *v1.Service) (ReplacementPreview, error) {
	s := &serviceSync{Reconciler: r, service: service, state: r.stateOf(service)}
	before := s.state.record.Current()
	for _, ordinal := range before.Roles.In(record.Successor) {
		if err := r.syncOf(service, s.state.loadBalancer(ordinal)).describe(ctx); err != nil {
			return ReplacementPreview{}, err
		}
	}
	move, err := s.nextMove(ctx)
	if err != nil || len(move.Roles) == 1 {
		return ReplacementPreview{Move: move}, err
	}
	s.state.record.Edit(s.afterMove(move))
	defer s.state.record.Edit(func(record.Record) record.Record { return before })

	preview := ReplacementPreview{Move: move}
	for _, lb := range s.state.all() {
		other := LoadBalancerPreview{Ordinal: lb.id.Ordinal}
		switch stage := move.Roles[lb.id.Ordinal].Stage; {
		case stage == record.Active && move.Roles.Wanted() == lb.id.Ordinal:
			continue
		case stage == record.Successor:
			other.Decision, other.Err = r.configurationOf(service, lb, Ensure).decide(ctx)
		case stage == record.Unwanted:
			other.Decision, other.Err = r.syncOf(spec.ForReplaced(service), lb).decideDeletion(ctx)
		default:
			other.Decision, other.Err = r.syncOf(service, lb).decideRepointing(ctx)
		}
		if other.Err == nil {
			other.Name = other.Decision.Name()
		}
		preview.LoadBalancers = append(preview.LoadBalancers, other)
	}
	return preview, nil
}
