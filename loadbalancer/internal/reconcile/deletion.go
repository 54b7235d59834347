package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

var errTooSoon = errors.New("all that AWS shows is deleted, but its reads can trail recent writes; " +
	"checking once more shortly")

// deleteAll begins with the active one. While that cannot be deleted or retained, the others serve on too.
func (s *serviceSync) deleteAll(ctx context.Context) error {
	s.observer.Takeover.Await()
	if err := s.discover(ctx, s.service, s.state); err != nil {
		return err
	}
	if unreadable := s.parse(s.service).Lifecycle.DeletionUnreadable; unreadable != nil && len(s.state.roles()) > 1 {
		return unreadable
	}
	removed, err := s.syncOf(s.service, s.state.active()).delete(ctx)
	if errors.Is(err, decide.ErrNotRetainedYet) {
		removed, err = s.syncOf(s.service, s.state.active()).delete(ctx)
	}
	if removed {
		err = errors.Join(err, s.deleteOthers(ctx))
	}
	if err != nil {
		// What stays must follow the nodes, and say so: others' deletions and the nodes' holds wait for that.
		s.trigger.AddAfter(kube.KeyOf(s.service), Bind, 0)
		return err
	}
	s.state.setDeleted(true)
	s.state.lastStatus.Store(nil)
	s.state.active().reporter.Deleted(s.service)
	s.state.health.forget()
	s.reportProgress(ctx, s.state, nil, report.Progress{})
	s.state.conditions.Remove(ctx, s.service)
	return s.state.store(ctx, s.service, record.Record.AfterDeletion)
}

func (s *serviceSync) deleteOthers(ctx context.Context) error {
	roles := s.state.roles()
	for _, ordinal := range roles.In(record.Successor, record.Retiring) {
		roles = roles.With(ordinal, record.Role{Stage: record.Unwanted})
	}
	if err := s.state.setRoles(ctx, s.service, roles); err != nil {
		return err
	}
	return errors.Join(s.deleteUnwanted(ctx))
}

// deleteUnwanted returns why some load balancer still serves, and why some that is gone has left something behind.
func (s *serviceSync) deleteUnwanted(ctx context.Context) (blocked, leftover error) {
	for _, ordinal := range s.state.roles().In(record.Unwanted) {
		lb := s.state.loadBalancer(ordinal)
		_, err := s.syncOf(spec.ForReplaced(s.service), lb).delete(ctx)
		if err == nil {
			err = s.state.setRoles(ctx, s.service, s.state.roles().Without(ordinal))
		}
		if last, _ := lb.memory.Last(); err != nil && (last.Exists || awsapi.IsDenied(err)) {
			blocked = errors.Join(blocked, fmt.Errorf("the replaced load balancer %s cannot be deleted: %w",
				cmp.Or(last.Name, lb.id.Name), awsapi.Brief(err)))
		} else {
			leftover = errors.Join(leftover, err)
		}
	}
	return blocked, leftover
}

// delete removes all that the load balancer has in AWS, or fails. It keeps its bindings until AWS has deleted it.
// removed says that the load balancer itself is gone or emptied, whatever cleanup is left.
func (s *loadBalancerSync) delete(ctx context.Context) (removed bool, err error) {
	state := &s.lb.configuration
	state.applied, state.judged, state.settled = nil, nil, false
	s.claims.AbandonEdit(s.lb.id.Name)
	if s.kube.Latest(s.service) == nil {
		// Its finalizer was removed by force, and with the Service went what was known of recent writes.
		s.lb.memory.NoteEdit()
	}
	if s.asked.Lifecycle.Retain {
		// Its bindings register no more, and the read must show the last target that they have.
		s.lb.service.publish()
		if err := s.Targets.Exclusively(ctx, s.lb.id.Name, s.lb.memory.NoteEdit); err != nil {
			return false, err
		}
	}
	decision, err := s.decideDeletion(ctx)
	if err == nil && len(decision.Plan) > 0 {
		err = s.storeHints(ctx, decision.HintsAhead())
	}
	if err != nil {
		return false, err
	}
	outcome := s.apply(ctx, decision.Plan)
	if err := outcome.Err(); err != nil {
		return false, err
	}
	return true, s.finishDeletion(ctx, decision, outcome)
}

func (s *loadBalancerSync) decideDeletion(ctx context.Context) (*decide.Decision, error) {
	observed, err := s.observer.For(s.request()).EachKind(ctx)
	if err != nil {
		s.noteRead(err)
		return nil, err
	}
	if err := s.claimOrphans(ctx, s.lb.id.Identity); err != nil {
		return nil, err
	}
	in := s.input(observed)
	if in.Targets.Nodes, err = s.kube.Nodes.List(); err != nil {
		return nil, err
	}
	return s.plan(decide.Deletion(in))
}

func (s *loadBalancerSync) finishDeletion(ctx context.Context, decision *decide.Decision, outcome plan.Outcome) error {
	s.lb.memory.Changed(func(lb *balancer.LoadBalancer) { *lb = balancer.LoadBalancer{Kind: lb.Kind} })
	s.lb.setSettledRules(nil)
	// A sync of a binding may be opening a rule. The next finds no load balancer to work for.
	if err := s.Targets.Exclusively(ctx, s.lb.id.Name, func() { s.claims.Drop(s.lb.id.Name) }); err != nil {
		return err
	}
	unfinished := s.unfinished(decision)
	if s.lb.memory.MayHaveMissedAWrite(decision.Observed.At) {
		unfinished = cmp.Or(unfinished, errTooSoon)
	}
	if err := cmp.Or(outcome.Leftover(), unfinished); err != nil {
		return errors.Join(err, s.storeHints(ctx, decision.HintsAhead()))
	}
	if decision.Retains() {
		s.lb.reporter.Retained(s.service, decision.Name())
	}
	// A retained one must be found again while the Service's other load balancers are being deleted.
	return s.storeHints(ctx, record.Hints{Name: decision.Hints.Name})
}
