package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
)

// repointTimeout keeps a replaced load balancer that hangs from holding up its successor.
const repointTimeout = 30 * time.Second

// repoint keeps a replaced load balancer on ports that answer, once for each edit of the Service.
func (s *loadBalancerSync) repoint(ctx context.Context) error {
	state := &s.lb.configuration
	lb, known := s.lb.memory.Last()
	isDone := state.repointed != nil && kube.AskTheSame(state.repointed, s.service)
	if isDone || (known && !lb.Exists) || s.lb.isForeign.Load() || len(s.asked.Problems) > 0 {
		return nil
	}
	// Should it come back, it has to be configured again.
	state.applied, state.settled = nil, false
	ctx, cancel := context.WithTimeout(ctx, repointTimeout)
	defer cancel()
	// Targets that move to a new node port do so first. That sees to its own retries.
	_ = s.bind(ctx, Resync)

	decision, err := s.decideRepointing(ctx)
	if err != nil {
		return err
	}
	s.lb.reporter.Repointing(s.service, decision)
	if len(decision.Plan) > 0 {
		if err := s.storeHints(ctx, decision.HintsAhead()); err != nil {
			return err
		}
	}
	outcome := s.apply(ctx, decision.Plan)
	if err := errors.Join(outcome.Err(), outcome.Leftover()); err != nil {
		return err
	}
	if !decision.TargetsHaveMoved() {
		return errors.New("some targets are still on the old node port")
	}
	if decision.Observed.Exists {
		s.settleRules(decision, outcome)
	}
	state.repointed = s.service
	return nil
}

func (s *loadBalancerSync) decideRepointing(ctx context.Context) (*decide.Decision, error) {
	request := s.request()
	observed, err := s.observer.For(request).Forwarding(ctx)
	if s.noteRead(err); err != nil {
		return nil, err
	}
	goal, err := s.aim(ctx, request, observed, decide.Repointing)
	if err != nil {
		return nil, err
	}
	return s.plan(goal)
}
