package reconcile

import (
	"cmp"
	"context"
	"errors"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
)

var errTooSoon = errors.New("all that AWS shows is deleted, but its reads can trail recent writes; " +
	"checking once more shortly")

// deletionSync is a sync in the configuration lane that removes everything of the Service's, or fails.
// A load balancer that AWS will not delete goes on following the nodes while its Service's type is LoadBalancer.
type deletionSync struct {
	*serviceSync
	// removed says that the load balancer itself is gone or emptied, whatever cleanup is left.
	removed bool
}

func (d *deletionSync) run(ctx context.Context) (Result, error) {
	lane := &d.lb.configuration
	lane.applied, lane.judged, lane.refusal, lane.settled = nil, nil, nil, false
	if d.kube.Latest(d.service) == nil {
		// Its finalizer was removed by force, and with the Service went what was known of recent writes.
		d.lb.memory.NoteEdit()
	}
	if d.parse(d.service).Life.Retain {
		// The targets lane now stops, and the read must show the last thing that it did.
		if _, err := locked(ctx, d.lb.targets.lock, d.awaitReadLag); err != nil {
			return Result{}, err
		}
	}
	return d.pipeline(ctx, d)
}

func (d *deletionSync) awaitReadLag(context.Context) (Result, error) {
	d.lb.memory.NoteEdit()
	return Result{}, nil
}

func (d *deletionSync) beforeApply(ctx context.Context, decision *decide.Decision) error {
	if len(decision.Plan) == 0 {
		return nil
	}
	return d.storeHints(ctx, decision.HintsAhead())
}

func (d *deletionSync) apply(ctx context.Context, steps plan.Plan) plan.Outcome {
	outcome := d.applier.Apply(ctx, steps, apply.Options{Memory: d.lb.memory})
	report.Writes(d.service, outcome.Done)
	return outcome
}

func (d *deletionSync) afterApply(
	ctx context.Context, decision *decide.Decision, outcome plan.Outcome,
) (Result, error) {
	if err := outcome.Err(); err != nil {
		return Result{}, err
	}
	d.removed = true
	d.lb.memory.Changed(func(lb *balancer.LoadBalancer) { *lb = balancer.LoadBalancer{Kind: lb.Kind} })
	d.lb.shared.SetSettledRules(nil)
	// The targets lane may be opening a rule. Once it has finished, it finds no load balancer to work for.
	if _, err := locked(ctx, d.lb.targets.lock, d.dropClaim); err != nil {
		return Result{}, err
	}
	unfinished := decision.Unfinished(d.observer.SecurityGroups(), d.claims.Current())
	if d.lb.memory.MayHaveMissedAWrite(decision.Observed.At) {
		unfinished = cmp.Or(unfinished, errTooSoon)
	}
	if err := cmp.Or(outcome.Leftover(), unfinished); err != nil {
		return Result{}, errors.Join(err, d.storeHints(ctx, decision.HintsAhead()))
	}
	// A retained one must be found again while the Service's other load balancers are being deleted.
	return Result{}, d.storeHints(ctx, record.Hints{Name: decision.Hints.Name})
}

func (d *deletionSync) dropClaim(context.Context) (Result, error) {
	d.claims.Drop(d.lb.id.Name)
	return Result{}, nil
}
