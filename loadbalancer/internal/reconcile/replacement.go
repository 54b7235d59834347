package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/replacement"
)

// checkedSuccessor is one that has all that the Service asks for.
type checkedSuccessor struct {
	ordinal        record.Ordinal
	unhealthyPorts []int32
}

// nextMove asks package replacement. It reads nothing for a Service with one load balancer that fits.
func (s *serviceSync) nextMove(ctx context.Context) (replacement.Move, error) {
	if roles := s.state.roles(); len(roles) == 1 && !s.parse(s.service).Lifecycle.Replace {
		return replacement.Move{Roles: roles}, nil
	}
	move := replacement.Next(s.standing(ctx))
	if !s.state.discovery.done.Load() && (move.Roles.Wanted() != move.Roles.Active() || move.Err != nil) {
		// The record may lack a load balancer that fits.
		if err := s.discover(ctx, s.service, s.state); err != nil {
			return replacement.Move{Roles: s.state.roles()}, err
		}
		move = replacement.Next(s.standing(ctx))
	}
	if !s.state.discovery.done.Load() {
		return replacement.Move{Roles: s.state.roles()}, nil
	}
	return move, move.Err
}

// standing compares each load balancer with the Service.
func (s *serviceSync) standing(ctx context.Context) replacement.Input {
	current := s.state.record.Current()
	in := replacement.Input{
		Roles: current.Roles, NextOrdinal: current.NextOrdinal(), Lifecycle: s.parse(s.service).Lifecycle,
		LoadBalancers: map[record.Ordinal]replacement.LoadBalancer{},
		Hostname:      kube.Hostname(s.withLastStatus()), Now: s.clock.Now(),
	}
	for _, ordinal := range current.Roles.In(record.Active, record.Successor, record.Retiring) {
		one := s.syncOf(s.service, s.state.loadBalancer(ordinal))
		// The one that the Service describes is read when it is configured.
		if _, known := one.recall(); !known && ordinal != current.Roles.Wanted() {
			brief, cancel := context.WithTimeout(ctx, repointTimeout)
			_ = one.describe(brief) // It asks for its own retry, and the load balancer stays unknown meanwhile.
			cancel()
		}
		if observed, known := one.recall(); known || one.lb.isForeign.Load() {
			lb := replacement.Compare(observed, one.asked, one.hints())
			if s.checked != nil && s.checked.ordinal == ordinal {
				lb.IsChecked, lb.UnhealthyPorts = true, s.checked.unhealthyPorts
			}
			in.LoadBalancers[ordinal] = lb
		}
	}
	return in
}

// afterMove returns the record with the move made.
func (s *serviceSync) afterMove(move replacement.Move) func(record.Record) record.Record {
	active := s.syncOf(s.service, s.state.active())
	observed, _ := active.recall()
	hints := observed.SuccessorHints(active.input(observed).Wanted)
	return func(old record.Record) record.Record {
		if successor := move.Roles.Wanted(); !old.Roles.Has(successor) {
			old = old.WithHints(successor, hints)
		}
		return old.WithRoles(move.Roles)
	}
}

// advance makes the next move.
func (s *serviceSync) advance(ctx context.Context) (replacement.Move, error) {
	move, err := s.nextMove(ctx)
	before := s.state.roles()
	if maps.Equal(before, move.Roles) {
		return move, err
	}
	if err := s.state.store(ctx, s.service, s.afterMove(move)); err != nil {
		return replacement.Move{Roles: before}, err
	}
	if before.Active() != move.Roles.Active() {
		s.state.hasPublished.Store(true)
	}
	s.trigger.AddAfter(kube.KeyOf(s.service), Bind, 0)
	return move, err
}

// buildSuccessor configures it as far as that is needed, and reads its health.
func (s *serviceSync) buildSuccessor(ctx context.Context, lb *loadBalancerState) (err error) {
	switch state := &lb.configuration; {
	case state.applied == nil || state.progress.Err != nil || !kube.AskTheSame(state.applied, s.service):
		_, err = s.configurationOf(s.service, lb, Ensure).run(ctx)
	case !state.settled || s.task == CheckDrift:
		_, err = s.configurationOf(s.service, lb, Resync).run(ctx)
	}
	if err != nil {
		return err
	}
	ports, err := s.syncOf(s.service, lb).unhealthyPorts(ctx)
	if err == nil {
		s.checked = &checkedSuccessor{lb.id.Ordinal, ports}
	}
	return err
}

// unhealthyPorts reads which ports no client could use.
func (s *loadBalancerSync) unhealthyPorts(ctx context.Context) ([]int32, error) {
	observed, _ := s.recall()
	fresh := s.observer.Complete(ctx, observe.Completion{Memory: s.lb.memory},
		observed.Of(observed.TargetGroups), binding.Health)
	observed.TargetGroups = fresh.Groups
	return observed.PortsWithoutHealthyTarget(s.input(observed).Wanted), fresh.Err
}

var errUndiscovered = errors.New("AWS has not said yet which load balancers the Service has")

// retire deletes the load balancers that are unwanted, and keeps in service the others that have been replaced.
// blocked is for the Service's owner to hear of, and leftover only to be tried again.
func (s *serviceSync) retire(ctx context.Context) (blocked, leftover error) {
	if !s.state.discovery.done.Load() {
		return nil, errUndiscovered
	}
	blocked, leftover = s.deleteUnwanted(ctx)
	for _, lb := range s.state.all() {
		if lb.id.Ordinal == s.state.roles().Wanted() {
			continue
		}
		if err := s.syncOf(s.service, lb).repoint(ctx); awsapi.IsDenied(err) {
			blocked = errors.Join(blocked, fmt.Errorf("the replaced %s cannot follow the Service's ports: %w",
				lb.id, awsapi.Brief(err)))
		} else {
			leftover = errors.Join(leftover, err)
		}
	}
	return blocked, leftover
}
