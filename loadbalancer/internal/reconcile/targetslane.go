package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// retryDelay is the wait before looking again at what should pass by itself.
const retryDelay = 5 * time.Second

// These end a pass through the pipeline early. Nothing is wrong.
var (
	errStartOver = errors.New("the plan is out of date")
	errNoToken   = errors.New("the plan needs a rate token")
)

// targetsSync is a sync in the targets lane. It works whatever is wrong with the Service.
type targetsSync struct {
	*serviceSync
	// since gives its calls their place in the queue for the rate limits.
	since time.Time
	// forConfiguration says that the other lane has asked for it, and no node change.
	forConfiguration bool

	// nodesChanged ends when nodes change after the pass began.
	nodesChanged context.Context
	api          string
	token        *awsapi.Token
	urgency      awsapi.Urgency
	outcome      plan.Outcome
}

func newTargetsSync(s *serviceSync) *targetsSync {
	return &targetsSync{serviceSync: s, since: time.Now(), urgency: awsapi.Registration}
}

func (t *targetsSync) run(ctx context.Context) (Result, error) {
	result, err := locked(ctx, t.lb.targets.lock, t.runLocked)
	if errors.Is(err, cloudprovider.ImplementedElsewhere) || ownership.IsForeign(err) {
		t.noteNotOurs(t.service)
	}
	if _, leftAlone := errors.AsType[ownership.UnmanageableError](err); leftAlone {
		// With pod targets the gates stay shut: a rollout would end every pod that the load balancer has.
		if lb, _ := t.lb.memory.Last(); lb.TargetGroups.TargetType() != spec.TargetType(true) {
			t.gates.Note(t.service, nil)
		}
		t.drains.NoteNotOurs(t.service)
		return Result{}, nil
	}
	if errors.Is(err, cloudprovider.ImplementedElsewhere) {
		return Result{}, err
	}
	if err != nil {
		result.RequeueAfter = soonest(result.RequeueAfter, t.lb.targets.backoff.next())
	}
	t.requeue(scope.Targets, result)
	return result, err
}

func (t *targetsSync) runLocked(ctx context.Context) (Result, error) {
	lane := &t.lb.targets
	if !t.forConfiguration {
		lane.waitingSince = cmp.Or(lane.waitingSince, t.since)
	}
	for {
		latest := t.kube.Latest(t.service)
		role, isListed := t.state.roles()[t.lb.id.Ordinal]
		if !t.kube.WantsLoadBalancer(latest) || t.state.deleted.Load() || !isListed || role.Stage == record.Unwanted {
			return Result{}, nil
		}
		if latest.DeletionTimestamp != nil || role.Stage == record.Retiring {
			t.lb.memory.NoteUnconfigured()
		}
		t.service, t.nodesChanged = latest, t.trigger.NextNodeChange()
		result, err := t.interruptible(awsapi.WithUrgency(ctx, t.urgency, t.since))
		if !errors.Is(err, errStartOver) {
			t.lb.reporter.TargetsFailure(t.service, cmp.Or(err, t.outcome.Leftover()))
			return result, err
		}
	}
}

// isBeingRetained reports whether the deletion is emptying the load balancer. It cannot while IAM hides tags.
func (t *targetsSync) isBeingRetained(decision *decide.Decision) bool {
	return t.service.DeletionTimestamp != nil && decision.Wanted.Life.Retain && t.lb == t.state.active() &&
		!t.observer.HidesTags()
}

// beforeApply drops a plan that has no rate token yet. All that changes during the wait then goes along.
func (t *targetsSync) beforeApply(_ context.Context, decision *decide.Decision) error {
	if t.isBeingRetained(decision) {
		decision.Plan = nil
	}
	// A node that is about to be registered again must not pass for drained from an earlier departure.
	t.noteDepartures(decision, decision.Observed.LoadBalancer)
	removes := decision.Plan.Has(plan.Deregister)
	if t.pacer == nil || t.token != nil || (!removes && !decision.Plan.Has(plan.Register)) {
		return nil
	}
	t.urgency, t.api = awsapi.Registration, awsapi.ELBV2
	if removes {
		t.urgency = awsapi.Removal
	}
	if decision.Observed.Kind == spec.Classic {
		t.api = awsapi.ELB
	}
	return errNoToken
}

// awaitToken returns errStartOver once it has one, or if a change may have made a removal of a mere registration.
func (t *targetsSync) awaitToken(ctx context.Context) error {
	waiting, cancel := context.WithCancel(awsapi.WithUrgency(ctx, t.urgency, t.since))
	defer cancel()
	var err error
	if t.urgency == awsapi.Registration {
		defer context.AfterFunc(t.nodesChanged, cancel)()
		err = t.trigger.Debounce(waiting, t.since)
	}
	if err == nil {
		t.token, _ = t.pacer.AwaitRegistration(waiting, t.api) // It fails only when waiting ends.
	}
	return cmp.Or(ctx.Err(), errStartOver)
}

func (t *targetsSync) apply(ctx context.Context, steps plan.Plan) plan.Outcome {
	overdue, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ctx = awsapi.WithToken(awsapi.WithUrgency(ctx, t.urgency, t.since), t.token)
	t.token = nil
	t.outcome = t.applier.Apply(ctx, steps, apply.Options{Memory: t.lb.memory, Overdue: overdue.Done()})
	report.Writes(t.service, t.outcome.Done)
	return t.outcome
}

func (t *targetsSync) afterApply(_ context.Context, decision *decide.Decision, outcome plan.Outcome) (Result, error) {
	lane, reporter := &t.lb.targets, t.lb.reporter
	err := errors.Join(decision.Observed.Err, outcome.Err())
	var waits []time.Duration
	after, _ := t.lb.memory.Last()
	if t.lb == t.state.active() && (decision.Observed.Exists || kube.HasHostname(t.service)) {
		t.noteTargets(t.service, t.state, after.Ports(decision.Wanted), len(outcome.Done) > 0)
	}
	if decision.Observed.Exists {
		if t.noteDepartures(decision, after).AwaitAWS() {
			waits = append(waits, decide.DepartureCheckInterval)
		}
		if wait, waiting := decision.Targets.GateCheckIn(after.TargetGroups, t.clock.Now()); waiting && err == nil {
			waits = append(waits, max(wait, time.Millisecond))
		}
		t.lb.shared.NoteRefusals(outcome, after.TargetGroups, t.clock.Now())
		reporter.TargetsChanged(t.service, decision.Targets, after.TargetGroups, lane.waitingSince)
	}
	if decision.Targets.Unwanted().Len() > len(decision.Targets.Leaving) {
		// Nodes wait for others to be healthy, and nothing tells when they are.
		waits = append(waits, retryDelay)
	}
	undone := outcome.Undone(decision.Plan)
	if decision.Observed.Err == nil && !undone.Has(plan.Register) && !undone.Has(plan.Deregister) {
		lane.waitingSince = time.Time{}
	}
	if err != nil {
		return Result{RequeueAfter: soonest(waits...)}, err
	}
	if leftover := outcome.Leftover(); leftover != nil {
		klog.ErrorS(leftover, "Some cleanup must wait", "service", klog.KObj(t.service))
		waits = append(waits, lane.backoff.next())
	} else {
		lane.backoff.reset()
		waits = append(waits, t.observer.RereadIn(t.lb.memory, decision.Observed.Exists)...)
	}
	if decision.Observed.Exists {
		waits = append(waits, t.timeLimits(decision, outcome)...)
		if reporter.Nodes(t.service, decision.Goal) && decision.Observed.DiscoversSubnets(decision.Wanted) {
			// The node's zone may have a subnet by now.
			t.requeue(scope.Resync, Result{RequeueAfter: retryDelay})
		}
	}
	return Result{RequeueAfter: soonest(waits...)}, nil
}

func (t *targetsSync) noteDepartures(decision *decide.Decision, lb balancer.LoadBalancer) targets.Departures {
	if !lb.Exists || t.isBeingRetained(decision) {
		lb = balancer.LoadBalancer{}
	}
	departures := decision.Targets.Departures(lb.TargetGroups, lb.Provisional)
	t.noteWaiters(t.service, t.state, t.lb, waiters{departures, decision.Targets.Gates(lb.TargetGroups)})
	return departures
}

// timeLimits returns when the decision may change with no event to say so.
func (t *targetsSync) timeLimits(decision *decide.Decision, outcome plan.Outcome) []time.Duration {
	waits := t.lb.shared.Refusals().Expiries(t.clock.Now())
	if decision.Draining {
		waits = append(waits, decide.DrainingCheckInterval)
	}
	if unlisted := t.lb.targets.unlisted; decision.Need.Groups.Unlisted || decision.AwaitsInterface {
		waits = append(waits, unlisted.next())
	} else {
		unlisted.reset()
	}
	// The filter has yet to hear of these. It can do nothing about a quota that leaves no room at all.
	if len(outcome.Rejected) > 0 {
		waits = append(waits, time.Second)
	}
	if full := t.lb.targets.full; outcome.Full {
		waits = append(waits, full.next())
	} else {
		full.reset()
	}
	return waits
}

// soonest returns the shortest of the waits that are more than zero, or 0.
func soonest(waits ...time.Duration) (shortest time.Duration) {
	for _, wait := range waits {
		if wait > 0 && (shortest == 0 || wait < shortest) {
			shortest = wait
		}
	}
	return shortest
}
