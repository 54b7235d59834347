package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

const (
	// driftMaxAge lets drift checks that are close in time share a read of the VPC.
	driftMaxAge = 30 * time.Second
	// longestEditWait is how rarely a load balancer is looked at while an edit waits for a healthy target.
	longestEditWait = time.Minute
)

// configurationSync makes one load balancer match its Service. The caller holds the Service's lock.
type configurationSync struct {
	*loadBalancerSync
	*configurationState
	task Task
}

func (r *Reconciler) configurationOf(service *v1.Service, lb *loadBalancerState, task Task) configurationSync {
	return configurationSync{r.syncOf(service, lb), &lb.configuration, task}
}

// run returns no status if there was nothing to do.
func (c configurationSync) run(ctx context.Context) (*v1.LoadBalancerStatus, error) {
	if !c.isDue() {
		return nil, nil
	}
	if c.task != Ensure {
		ctx = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	}
	c.repointed = nil
	decision, err := c.decideOwn(ctx)

	var drift report.Drift
	if err == nil && c.task == CheckDrift {
		drift = report.FindDrift(decision, c.denied)
	}
	if len(drift) > 0 && c.onlyReports() {
		c.lb.reporter.DriftLeft(c.service, drift)
		return nil, nil
	}
	var status *v1.LoadBalancerStatus
	if err == nil {
		status, err = c.carryOut(ctx, decision)
	}
	c.report(drift, status, err)
	// Whatever came of it, the targets follow the nodes and the load balancer as it now is.
	_ = c.bind(ctx, c.task)
	return status, err
}

func (c configurationSync) onlyReports() bool {
	return c.task == CheckDrift && c.config.LoadBalancer.DriftPolicy == cloudconfig.DriftReport
}

func (c configurationSync) isDue() bool {
	if c.task == Resync && len(spec.OtherServicesOf(c.service)) > 0 {
		// What is wrong with another Service comes and goes with no edit of this one.
		return true
	}
	if c.task == Ensure || c.applied == nil {
		// Until the framework has had it applied, it is the framework's to retry.
		return c.task == Ensure
	}
	if c.task == CheckDrift && (!kube.AskTheSame(c.applied, c.service) || len(c.progress.Waits) > 0) {
		// The plan of an edit is no drift.
		return false
	}
	observed, _ := c.recall()
	return observed.EffectiveSpec(c.asked, c.hints()).Refusal(false) == nil && !c.asked.HandedOver()
}

// decideOwn first tags a load balancer that the Service takes over, and then plans for it as for any other.
func (c configurationSync) decideOwn(ctx context.Context) (*decide.Decision, error) {
	decision, err := c.decide(ctx)
	if err != nil || !decision.Adopts() || c.onlyReports() {
		return decision, err
	}
	if decision.FormerName() != c.lb.id.Name {
		c.claims.Drop(decision.FormerName())
	}
	if err := c.recordAhead(ctx, decision); err != nil {
		return nil, err
	}
	outcome := c.apply(ctx, decision.Plan)
	c.lb.reporter.Settings(c.service, decision, outcome)
	if err := outcome.Err(); err != nil {
		return nil, err
	}
	if decision, err = c.decide(ctx); err == nil && decision.Adopts() {
		return nil, errors.New("the load balancer is adopted, but AWS does not show its tags yet")
	}
	return decision, err
}

// decide is the pipeline up to the plan. It writes nothing.
func (c configurationSync) decide(ctx context.Context) (*decide.Decision, error) {
	request := c.request()
	if request.IsAnotherControllers() {
		c.claimNothing()
		return nil, cloudprovider.ImplementedElsewhere
	}
	request.Settled, request.ReportOnly = c.settled, c.onlyReports()
	if c.task == CheckDrift {
		request.VPCMaxAge = min(driftMaxAge, c.config.LoadBalancer.DriftInterval/2)
	}
	observed, err := c.observer.For(request).Configuration(ctx)
	if c.noteRead(err); err != nil {
		return nil, err
	}
	brief, cancel := context.WithTimeout(ctx, discoveryPatience)
	defer cancel()
	_ = c.claimOrphans(brief, c.lb.id.Identity) // Until it has succeeded, no shared rule is revoked.
	goal, err := c.aim(ctx, request, observed, func(in decide.Input) *decide.Goal {
		in.Wanted = decide.EffectiveSpec(c.asked, in, c.claims.Current())
		return decide.Configuration(in)
	})
	switch {
	case err != nil:
		return nil, err
	case goal.Refusal == nil || c.asked.LostClass:
	case observed.Exists:
		c.claims.AbandonEdit(c.lb.id.Name)
	default:
		c.claims.SetRules(c.lb.id.Name, securitygroup.Claim{})
	}
	return c.plan(goal)
}

// recordAhead stores every key that the plan may set, so that a sync that is cut off anywhere can be undone.
func (c configurationSync) recordAhead(ctx context.Context, decision *decide.Decision) error {
	c.judged = c.service
	ahead := decision.HintsAhead()
	if err := c.lb.service.record.Current().WithHints(c.lb.id.Ordinal, ahead).CheckSize(); err != nil {
		return decide.Refusal{Err: err}
	}
	if len(decision.Plan) == 0 {
		return nil
	}
	c.settled = false
	if len(decision.Switchover) > 0 || !maps.Equal(decision.NodeRules.Rules, decision.SettledRules) {
		// Meanwhile the bindings go by the rules that the nodes have.
		c.lb.setSettledRules(nil)
	}
	return c.storeHints(ctx, ahead)
}

func (c configurationSync) carryOut(ctx context.Context, decision *decide.Decision) (*v1.LoadBalancerStatus, error) {
	if err := c.recordAhead(ctx, decision); err != nil {
		return nil, err
	}
	outcome := c.apply(ctx, decision.Plan)
	c.Targets.NoteRefusals(decision.Evaluation.Key, outcome)
	c.progress.Unapplied = report.Unapplied(c.lb.reporter.Settings(c.service, decision, outcome))
	c.progress.Waits = decision.Waits
	if err := outcome.Err(); err != nil {
		return nil, errors.Join(err, c.storeHints(ctx, decision.HintsAfter(outcome, false, c.clock.Now())))
	}

	unfinished := outcome.Leftover()
	c.lb.reporter.Cleanup(c.service, unfinished, c.backoff.Failures())
	if c.settleRules(decision, outcome) {
		unfinished = cmp.Or(unfinished, c.unfinished(decision))
	}
	if len(decision.Waits) > 0 {
		unfinished = cmp.Or(unfinished, errors.New(decision.Waits[0].Message))
	}
	c.denied = len(outcome.Denied())+len(outcome.RefusedValues) > 0
	whole := unfinished == nil && !c.denied && decision.Unread == 0
	unfinished = cmp.Or(unfinished, c.storeHints(ctx, decision.HintsAfter(outcome, whole, c.clock.Now())))

	after, _ := c.lb.memory.Last()
	c.applied, c.settled, c.status = c.service, unfinished == nil, report.Status(after.Hostname, decision.Wanted)
	wait := c.backoff.NextIf(unfinished != nil)
	if len(decision.Waits) > 0 || decision.HasFormerGroups() {
		wait = min(wait, longestEditWait)
	}
	if unfinished != nil {
		// The Service works, so it gets its status now; the rest holds no worker.
		klog.V(2).InfoS("Some cleanup must wait", "service", klog.KObj(c.service), "reason", unfinished)
		c.requeue(c.service, Resync, wait)
	}
	return c.status, nil
}

func (c configurationSync) report(drift report.Drift, status *v1.LoadBalancerStatus, err error) {
	c.progress.Err = err
	if _, refused := errors.AsType[decide.Refusal](err); refused {
		c.judged = c.service
	}
	if err != nil && c.task != Ensure {
		// The framework retries its own calls.
		c.requeue(c.service, c.task, c.backoff.Next())
	}
	switch {
	case c.task != CheckDrift:
	case err != nil:
		c.lb.reporter.DriftCheckFailed(c.service, drift, err)
	default:
		c.lb.reporter.DriftGone(c.service, drift, status)
	}
}
