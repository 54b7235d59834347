package targetcontroller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	// syncTimeout bounds one sync, waits for the rate limits included. Each call has a much shorter one.
	syncTimeout = 5 * time.Minute
	// healthTTL is how long health that a sync has read stays good while that sync waits for its rate token.
	healthTTL = 10 * time.Second
	// retryDelay is the wait before looking again at what should pass by itself.
	retryDelay = 5 * time.Second
)

// bindingSync is one sync of one binding. It makes passes until one has run its plan.
type bindingSync struct {
	*Controller
	*entry
	purpose Purpose
	// since gives its calls their place in the queue for the rate limits.
	since        time.Time
	urgency      awsapi.Urgency
	token        *awsapi.Token
	healthReadAt time.Time
	// removals is what the latest choice of targets removes.
	removals atomic.Pointer[removals]

	result Result
	// waits are when the binding may need a sync with no event to say so.
	waits []time.Duration
}

// Sync brings a binding's targets up to date, and sees to its own retries. It works whatever is wrong with the Service.
func (c *Controller) Sync(ctx context.Context, key binding.Key, purpose Purpose) (plan.Outcome, error) {
	e := c.entryOf(key)
	if e == nil {
		return plan.Outcome{}, nil
	}
	s := &bindingSync{Controller: c, entry: e, purpose: purpose, since: time.Now(), urgency: awsapi.Registration}
	err := s.run(ctx)
	if err != nil {
		s.waits = append(s.waits, e.failures.Next())
	}
	if wait := queue.Soonest(s.waits...); wait > 0 {
		c.enqueueAfter(key, wait)
	}
	if b := e.published.Load(); b != nil && err != nil {
		err = fmt.Errorf("targets of %s: %w", event.FullNameOf(b.Object), err)
	}
	return s.result.Outcome, err
}

func (s *bindingSync) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.lock.Release(1)
	if s.purpose == ForChange {
		s.waitingSince = cmp.Or(s.waitingSince, s.since)
	}
	for {
		b := s.published.Load()
		if b == nil {
			return nil
		}
		if b.Access == binding.Unread {
			b.Synced(Result{})
			return nil
		}
		ctx := kube.ProfileAs(awsapi.WithRole(awsapi.WithInFlight(ctx, b.Calls), b.Role), b.Object)
		if done, err := s.interruptible(awsapi.WithUrgency(ctx, s.urgency, s.since), b); done {
			s.result.LastingErr = report.Lasting(err, s.failures.Failures())
			s.reporter.TargetsFailure(b.Object,
				cmp.Or(s.result.LastingErr, report.Lasting(s.result.Outcome.Leftover(), 0)))
			b.Synced(s.result)
			return err
		}
	}
}

// pass plans, and runs the plan if it may. It is not done if it has only waited for a rate token, or put
// new targets on record.
func (s *bindingSync) pass(ctx context.Context, b *Published) (done bool, err error) {
	nodesChanged := s.nodeChanges.next()
	if err := s.inheritOwned(ctx, b); err != nil {
		return true, err
	}
	observed := s.Observer.Recall(b.Memory, b.Groups)
	hasHealth := s.Clock.Since(s.healthReadAt) < healthTTL
	if hasHealth {
		observed.Fresh |= binding.Health
	}
	e, err := s.evaluate(ctx, b, observed, s.purpose, func(choice targets.Choice) {
		s.removals.Store(removalsOf(b, choice))
	})
	if err != nil {
		return true, err
	}
	if !hasHealth && e.Observed.Fresh.Has(binding.Health) {
		s.healthReadAt = s.Clock.Now()
	}
	steps, err := e.Plan(s.Observer.SecurityGroups.Last(), s.Claims.Current())
	if err != nil || b.Access == binding.ReadOnly {
		return true, err
	}

	grew, ownErr := s.storeOwned(ctx, b, e.Targets)
	if grew {
		return false, nil
	} else if ownErr != nil {
		// A target that is not on record would never be removed.
		steps = slices.DeleteFunc(steps, func(step *plan.Step) bool { return step.Action == plan.Register }).Feasible()
	}
	// A node that is about to be registered again must not pass for drained from an earlier departure.
	s.noteWaiting(e, e.Observed.Groups)
	if s.Pacer != nil && s.token == nil && (steps.Has(plan.Register) || steps.Has(plan.Deregister)) {
		// The plan is made again afterwards, so all that changes during the wait goes along.
		s.awaitToken(ctx, nodesChanged, e, steps)
		return ctx.Err() != nil, ctx.Err()
	}
	s.result.Outcome = s.apply(ctx, b, steps)
	if steps.Has(plan.Deregister) {
		_, ownErr = s.storeOwned(ctx, b, e.Targets)
	}
	return true, errors.Join(s.report(b, e, steps), ownErr)
}

// awaitToken returns without one if a change may have made a removal of a mere registration.
func (s *bindingSync) awaitToken(ctx, nodesChanged context.Context, e *binding.Evaluation, steps plan.Plan) {
	if s.urgency = awsapi.Registration; steps.Has(plan.Deregister) {
		s.urgency = awsapi.Removal
	}
	ctx, cancel := context.WithCancel(awsapi.WithUrgency(ctx, s.urgency, s.since))
	defer cancel()
	if s.urgency == awsapi.Registration {
		defer context.AfterFunc(nodesChanged, cancel)()
		if !s.debounce(ctx, s.since) {
			return
		}
	}
	api := awsapi.ELBV2
	if e.Observed.Groups[0].IsClassic {
		api = awsapi.ELB
	}
	s.token, _ = s.Pacer.AwaitRegistration(ctx, api) // It fails only when ctx ends.
}

func (s *bindingSync) apply(ctx context.Context, b *Published, steps plan.Plan) plan.Outcome {
	if len(steps) == 0 {
		return plan.Outcome{}
	}
	overdue, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ctx = awsapi.WithToken(awsapi.WithUrgency(ctx, s.urgency, s.since), s.token)
	s.token = nil
	outcome := s.Applier.Apply(ctx, steps, apply.Options{Memory: b.Memory, Overdue: overdue.Done()})
	report.Writes(b.Object, outcome.Done)
	return outcome
}
