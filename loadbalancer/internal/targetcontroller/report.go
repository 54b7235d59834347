package targetcontroller

import (
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// report tells what has come of a plan, notes when to look again, and returns why the sync has failed.
func (s *bindingSync) report(b *Published, e *binding.Evaluation, steps plan.Plan) error {
	outcome, now := s.result.Outcome, s.Clock.Now()
	if b.Access == binding.Absent {
		s.waitingSince = time.Time{}
		return nil
	}
	err := errors.Join(e.Observed.Err, outcome.Err())
	after := s.Observer.Recall(b.Memory, b.Groups).Groups
	s.result.Targets = e.Targets
	s.noteRefusals(outcome, after, now)
	s.reporter.TargetsChanged(e, after, s.waitingSince)
	undone := outcome.Undone(steps)
	if e.Observed.Err == nil && !undone.Has(plan.Register) && !undone.Has(plan.Deregister) {
		s.waitingSince = time.Time{}
	}

	if s.noteWaiting(e, after).AwaitAWS() {
		// Looking again costs no call unless one is due.
		s.waits = append(s.waits, targets.DrainCheckInterval, after.DrainCheckIn(now))
	}
	if e.Targets.Unwanted().Len() > len(e.Targets.Leaving) {
		// Targets wait for others to be healthy, and nothing tells when they are.
		s.waits = append(s.waits, retryDelay)
	}
	if err != nil {
		return err
	}
	if leftover := outcome.Leftover(); leftover != nil {
		klog.ErrorS(leftover, "Some cleanup must wait", "service", klog.KObj(b.Object))
		s.waits = append(s.waits, s.failures.Next())
	} else {
		s.failures.Reset()
	}
	s.noteTimeLimits(e, after)
	s.result.InNewZone = s.reporter.Targets(e)
	return nil
}

// noteWaiting tells drain and gates where the leaving nodes and the gated pods stand in these groups.
func (s *bindingSync) noteWaiting(e *binding.Evaluation, groups targets.TargetGroups) targets.NodeDrains {
	drains := e.NodeDrains(groups)
	s.Drains.Note(e.Binding, drains)
	s.Gates.Note(e.Binding, e.Targets.Gates(groups, e.Gates))
	return drains
}

// noteTimeLimits notes when the evaluation may change with no event to say so.
func (s *bindingSync) noteTimeLimits(e *binding.Evaluation, after targets.TargetGroups) {
	outcome, now := s.result.Outcome, s.Clock.Now()
	if outcome.Done.Has(plan.Deregister) {
		// There is room again, at the latest once those targets have drained.
		s.full.Reset()
	}
	s.waits = append(s.waits, s.currentRefusals().Expiries(now)...)
	s.waits = append(s.waits,
		s.Observer.SecurityGroups.RereadIn(),
		s.unlisted.NextIf(e.Behind.Unlisted || e.AwaitsInterface),
		s.full.NextIf(outcome.Full),
	)
	wait, waiting := e.Targets.GateCheckIn(after, e.Gates, now)
	if s.gateChecks.note(e.Key, waiting, e.Targets.ForNext().ShortestStart); waiting {
		s.waits = append(s.waits, max(wait, time.Millisecond))
	}
	if e.Draining {
		s.waits = append(s.waits, binding.DrainingCheckInterval)
	}
	if len(outcome.Rejected) > 0 {
		// The filter has yet to hear of these.
		s.waits = append(s.waits, time.Second)
	}
}
