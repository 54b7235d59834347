package reconcile

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
)

// syncTimeout bounds one sync, waits for the rate limits included. Each call has a much shorter one.
const syncTimeout = 5 * time.Minute

// Result is what came of a sync.
type Result struct {
	// Status is set by a configuration that has been applied.
	Status *v1.LoadBalancerStatus
	// RequeueAfter is when to sync again although nothing changes, or 0. Sync has already told the queue.
	RequeueAfter time.Duration
}

// Sync brings the Service's load balancers up to date, as far as the scope goes.
func (r *Reconciler) Sync(ctx context.Context, service *v1.Service, within scope.Scope) (Result, error) {
	// A profile can then tell whose work is whose.
	ctx = pprof.WithLabels(ctx, pprof.Labels("namespace", service.Namespace, "service", service.Name))
	pprof.SetGoroutineLabels(ctx)
	state := r.stateOf(service)
	defer r.forgetIfGone(service)
	if within == scope.Health {
		return Result{}, r.checkHealth(ctx, service, state)
	}
	ctx = awsapi.WithInFlight(ctx, &state.calls)
	all := &replacementSync{Reconciler: r, service: service, state: state, scope: within}
	switch within {
	case scope.Targets:
		return r.syncTargets(ctx, service, state)
	case scope.Deletion:
		return locked(ctx, state.lock, all.deleteAll)
	}
	return locked(ctx, state.lock, all.run)
}

// syncTargets runs the targets lanes side by side, and returns what came of the active load balancer's.
func (r *Reconciler) syncTargets(ctx context.Context, service *v1.Service, state *serviceState) (Result, error) {
	if !state.knowsPublished(service) {
		if err := r.discover(ctx, service, state); err != nil {
			r.trigger.AddAfter(kube.KeyOf(service), scope.Targets, state.active().targets.backoff.next())
			return Result{}, err
		}
	}
	var others sync.WaitGroup
	defer others.Wait()
	roles := state.roles()
	for _, ordinal := range roles.In(record.Successor, record.Retiring) {
		lane := newTargetsSync(r.newSync(service, state, state.loadBalancer(ordinal), scope.Targets))
		others.Go(func() { _, _ = lane.run(ctx) }) // It asks for its own retry.
	}
	return newTargetsSync(r.newSync(service, state, state.loadBalancer(roles.Active()), scope.Targets)).run(ctx)
}

// lane is what differs between the scopes, on either side of applying a plan.
type lane interface {
	beforeApply(context.Context, *decide.Decision) error
	apply(context.Context, plan.Plan) plan.Outcome
	afterApply(context.Context, *decide.Decision, plan.Outcome) (Result, error)
}

// pipeline is every sync, whatever starts it. The caller holds the lane's lock.
func (s *serviceSync) pipeline(ctx context.Context, lane lane) (Result, error) {
	decision, err := s.decide(ctx)
	if err != nil {
		return Result{}, err
	}
	if err := lane.beforeApply(ctx, decision); err != nil { // takes a rate token, or writes the record ahead
		return Result{}, err
	}
	outcome := lane.apply(ctx, decision.Plan)
	return lane.afterApply(ctx, decision, outcome) // gives up claims, reports, and says when to come back
}

// decide is the pipeline up to the plan. It writes nothing.
func (s *serviceSync) decide(ctx context.Context) (*decide.Decision, error) {
	asked := s.parse(s.service)
	request := s.request(asked)
	observed, err := s.observe(ctx, request)
	if err != nil {
		return nil, err
	}
	for {
		chosen, err := s.chooseTargets(s.service, asked, observed) // the one node filter
		if err != nil {
			return nil, err
		}
		goal := s.goal(asked, observed, chosen)
		if goal.Lacks != 0 {
			observed = s.complete(ctx, request, goal) // such as fresh health, before a removal rests on it
			continue
		}
		s.claim(goal) // before any other Service may revoke these rules
		if goal.Refusal != nil {
			return nil, goal.Refuse()
		}
		return decide.Decide(goal, s.observer.SecurityGroups(), s.claims.Current())
	}
}
