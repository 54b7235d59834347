package reconcile

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Prospect is what a sync would do to one of a Service's load balancers.
type Prospect struct {
	record.Role
	// Decision is nil with an Err. That of a retiring or unwanted one is its deletion.
	*decide.Decision
	Err error
}

// Decide returns what a sync would do to the active load balancer, and does none of it.
func (r *Reconciler) Decide(ctx context.Context, service *v1.Service, within scope.Scope) (*decide.Decision, error) {
	state := r.stateOf(service)
	if err := r.discoverBeforeEdit(ctx, service, state); err != nil {
		return nil, err
	}
	return r.decideFor(ctx, service, state.active(), within)
}

func (r *Reconciler) decideFor(
	ctx context.Context, service *v1.Service, lb *loadBalancerState, within scope.Scope,
) (*decide.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return r.newSync(service, r.stateOf(service), lb, within).decide(ctx)
}

// HasOthers reports whether the Service has a load balancer besides its active one.
func (r *Reconciler) HasOthers(service *v1.Service) bool { return len(r.stateOf(service).roles()) > 1 }

// DecideOthers is Decide for the rest of the Service's load balancers. activeErr is what Decide has returned.
// If that asks for a successor, the first prospect is of that one.
func (r *Reconciler) DecideOthers(
	ctx context.Context, service *v1.Service, within scope.Scope, activeErr error,
) []Prospect {
	state := r.stateOf(service)
	roles := state.roles().Without(state.roles().Active())
	var prospects []Prospect
	if needs, replaces := errors.AsType[*balancer.NeedsSuccessor](activeErr); replaces {
		ordinal, prospect := r.decideSuccessor(ctx, service, within, needs)
		prospects, roles = append(prospects, prospect), roles.Without(ordinal)
	}
	for _, ordinal := range roles.All() {
		prospect := Prospect{Role: roles[ordinal]}
		if prospect.Stage == record.Successor {
			prospect.Stage = record.Unwanted
		}
		prospect.Decision, prospect.Err = r.decideFor(ctx, spec.ForReplaced(service),
			state.loadBalancer(ordinal), scope.Deletion)
		prospects = append(prospects, prospect)
	}
	return prospects
}

func (r *Reconciler) decideSuccessor(
	ctx context.Context, service *v1.Service, within scope.Scope, needs *balancer.NeedsSuccessor,
) (record.Ordinal, Prospect) {
	state, prospect := r.stateOf(service), Prospect{Role: record.Role{Stage: record.Successor}}
	for _, begun := range state.roles().In(record.Successor) {
		prospect.Decision, prospect.Err = r.decideFor(ctx, service, state.loadBalancer(begun), within)
		if _, isOutdated := errors.AsType[*balancer.NeedsSuccessor](prospect.Err); !isOutdated {
			return begun, prospect
		}
	}
	ordinal, err := r.nextSuccessor(ctx, service, state, needs)
	if prospect.Err = err; err == nil {
		prospect.Decision, prospect.Err = r.decideFor(ctx, service, state.loadBalancer(ordinal), within)
	}
	return ordinal, prospect
}
