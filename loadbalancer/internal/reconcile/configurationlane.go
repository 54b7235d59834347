package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// errDriftLeft ends a drift check that may only report. Nothing has failed.
var errDriftLeft = errors.New("DriftPolicy leaves drift as it is")

// errAdopted ends the pass that has only tagged a load balancer as the Service's.
var errAdopted = errors.New("the load balancer is adopted, but AWS does not show its tags yet")

// configurationSync is a sync in the configuration lane that keeps the load balancer.
type configurationSync struct {
	*serviceSync
	// followNodes says that the targets lane is to run afterwards.
	followNodes bool
	drift       report.Drift
}

func (c *configurationSync) run(ctx context.Context) (Result, error) {
	lane := &c.lb.configuration
	if c.scope != scope.Ensure {
		ctx = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	}
	result, err := c.runIfDue(ctx)
	again := scope.Resync
	if err != nil && c.scope != scope.Ensure && lane.needsSuccessor() == nil {
		// The framework retries its own calls.
		again, result.RequeueAfter = c.scope, lane.backoff.next()
	}
	c.requeue(again, result)
	if c.followNodes {
		// Whatever came of it, the targets follow the nodes and the load balancer as it now is.
		_, _ = c.targetsLane().run(ctx)
	}
	return result, err
}

func (c *configurationSync) runIfDue(ctx context.Context) (Result, error) {
	lane := &c.lb.configuration
	if !c.isDue() {
		return Result{}, nil
	}
	c.followNodes = true
	result, err := c.pipeline(ctx, c)
	if errors.Is(err, errAdopted) {
		result, err = c.pipeline(ctx, c)
	}
	if _, refused := errors.AsType[decide.Refusal](err); refused {
		lane.judged, lane.refusal = c.service, err
	}
	if !errors.Is(err, errDriftLeft) {
		lane.lastErr = err
	}
	switch reporter := c.lb.reporter; {
	case c.scope != scope.DriftCheck || lane.needsSuccessor() != nil:
	case errors.Is(err, errDriftLeft):
		reporter.DriftLeft(c.service, c.drift)
		c.followNodes = false
		return Result{}, nil
	case err != nil:
		reporter.DriftCheckFailed(c.service, c.drift, err)
	default:
		reporter.DriftGone(c.service, c.drift, result.Status)
	}
	return result, err
}

// isDue reports whether the sync is needed.
func (c *configurationSync) isDue() bool {
	lane := &c.lb.configuration
	if c.scope == scope.Ensure || lane.applied == nil {
		// Until the framework has had it applied, it is the framework's to retry.
		return c.scope == scope.Ensure
	}
	if c.scope == scope.DriftCheck && !kube.AskTheSame(lane.applied, c.service) {
		// The plan of an edit is no drift.
		return false
	}
	wanted := c.parse(c.service)
	return wanted.Refusal(false) == nil && !wanted.HandedOver()
}

// beforeApply puts on record every key that the plan may set, so that a sync cut off anywhere can be undone.
func (c *configurationSync) beforeApply(ctx context.Context, decision *decide.Decision) error {
	lane := &c.lb.configuration
	// Whatever comes of the plan, the load balancer fits the Service.
	lane.judged, lane.refusal = c.service, nil
	if c.scope == scope.DriftCheck {
		c.drift = report.FindDrift(decision, lane.denied)
	}
	if len(c.drift) > 0 && c.config.LoadBalancer.DriftPolicy == cloudconfig.DriftReport {
		return errDriftLeft
	}
	if err := c.state.record.Current().WithHints(c.lb.id.Ordinal, decision.HintsAhead()).CheckSize(); err != nil {
		return decide.Refusal{Err: err}
	}
	if len(decision.Plan) == 0 {
		return nil
	}
	if decision.Adopts() && decision.FormerName() != c.lb.id.Name {
		c.claims.Drop(decision.FormerName())
	}
	lane.settled = false
	if len(decision.Switchover) > 0 || !maps.Equal(decision.Need.Rules, c.lb.shared.SettledRules()) {
		// Meanwhile the targets lane goes by the rules that the nodes have.
		c.lb.shared.SetSettledRules(nil)
	}
	return c.storeHints(ctx, decision.HintsAhead())
}

func (c *configurationSync) apply(ctx context.Context, steps plan.Plan) plan.Outcome {
	outcome := c.applier.Apply(ctx, steps, apply.Options{Memory: c.lb.memory, ChangeTargets: c.changeTargets})
	report.Writes(c.service, slices.DeleteFunc(slices.Clone(outcome.Done), func(step *plan.Step) bool {
		_, loggedByTargetsLane := targets.ChangeOf(step)
		return loggedByTargetsLane
	}))
	return outcome
}

// changeTargets has the targets lane carry out a step. That lane plans afresh: the nodes may have changed since.
func (c *configurationSync) changeTargets(ctx context.Context, step *plan.Step) error {
	lane := c.targetsLane()
	lane.appliesPorts = true
	_, err := lane.run(ctx)
	same := func(done *plan.Step) bool { return done.Action == step.Action && done.Resource == step.Resource }
	if err != nil && !slices.ContainsFunc(lane.outcome.Done, same) {
		return err
	}
	change, _ := targets.ChangeOf(step)
	lb, _ := c.lb.memory.Last()
	switch group, listed := lb.TargetGroups.Named(change.Group().Name); {
	case !listed:
		return errors.New("AWS does not list it yet")
	case step.Action == plan.Register && !group.InUse && len(group.Members.Registered) == 0:
		return errors.New("ELB took none of the instances")
	}
	return nil
}

// targetsLane returns a sync in that lane, which sees to its own retries.
func (c *configurationSync) targetsLane() *targetsSync {
	lane := newTargetsSync(c.newSync(c.service, c.state, c.lb, scope.Targets))
	lane.forConfiguration = true
	return lane
}

func (c *configurationSync) afterApply(
	ctx context.Context, decision *decide.Decision, outcome plan.Outcome,
) (Result, error) {
	lane, reporter := &c.lb.configuration, c.lb.reporter
	if decision.Adopts() {
		reporter.Settings(c.service, decision, outcome)
		return Result{}, cmp.Or(outcome.Err(), errAdopted)
	}
	after, _ := c.lb.memory.Last()
	c.lb.shared.NoteRefusals(outcome, after.TargetGroups, c.clock.Now())
	lane.unapplied = report.Unapplied(reporter.Settings(c.service, decision, outcome))
	if err := outcome.Err(); err != nil {
		return Result{}, errors.Join(err, c.storeHints(ctx, decision.HintsAfter(outcome, false, c.clock.Now())))
	}
	reporter.Cleanup(c.service, outcome.Leftover(), lane.backoff.failures())
	unfinished := cmp.Or(outcome.Leftover(), c.settleRules(decision, outcome))
	lane.denied = len(outcome.Denied())+len(outcome.RefusedValues) > 0
	whole := unfinished == nil && !lane.denied && decision.Unread == 0
	unfinished = cmp.Or(unfinished, c.storeHints(ctx, decision.HintsAfter(outcome, whole, c.clock.Now())))
	lane.applied, lane.settled = c.service, unfinished == nil
	lane.status = report.Status(after.Hostname, decision.Wanted)
	if unfinished != nil {
		// The Service works, so it gets its status now; the rest holds no worker.
		klog.V(2).InfoS("Some cleanup must wait", "service", klog.KObj(c.service), "reason", unfinished)
		return Result{Status: lane.status, RequeueAfter: lane.backoff.next()}, nil
	}
	lane.backoff.reset()
	return Result{Status: lane.status}, nil
}

// settleRules gives up the claim to the old node rules if traffic has left them, and says what is then left to do.
func (c *configurationSync) settleRules(decision *decide.Decision, outcome plan.Outcome) error {
	if !outcome.Completed(decision.Switchover) {
		c.lb.shared.SetSettledRules(nil)
		return nil
	}
	groups := c.observer.SecurityGroups()
	claim := decision.Need.Claim
	claim.Rules = groups.WithIDs(claim.Rules)
	c.lb.shared.SetSettledRules(claim.Rules)
	c.claims.SetRules(c.lb.id.Name, claim)
	// Read again, after the claim has narrowed: of two that leave a rule together, one must see it free.
	return decision.Unfinished(c.observer.SecurityGroups(), c.claims.Current())
}
