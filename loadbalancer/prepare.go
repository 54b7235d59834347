package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

var errHasty = errors.New("waiting a few seconds, as AWS's reads can trail recent writes")

// prepare is the pipeline up to the plan: parse, observe, filter, diff. It writes nothing.
func (m *Manager) prepare(ctx context.Context, e *entry, service *v1.Service, maxAge time.Duration) (*proposal, error) {
	s, old := m.parse(service), m.recordOf(e, service)
	look := search{id: s.Identity, listed: !e.touched && hasHostname(service), loose: e.memory == nil || e.memory.synced == nil, record: old}
	e.touched, maxAge = true, max(maxAge, look.maxAge())
	justStarted := m.clock.Since(m.started) < readLag
	known, err := m.findBalancer(ctx, e, look, s.Kind)
	if err != nil {
		return nil, err
	}
	facts := known.state.Facts()
	s = readingForKind(s, facts)
	if err := refusal(s, facts); err != nil {
		return nil, err
	}
	// The finalizer tells of an earlier attempt, which the last leader may have made a moment ago.
	if !facts.Exists && (known.hasty || (justStarted && servicehelpers.HasLBFinalizer(service))) {
		return nil, errHasty
	}
	if err := m.readDetails(ctx, e, look, s, known); err != nil {
		return nil, err
	}
	s = readingForListeners(s, known.state)
	v, err := m.observer.readVPC(ctx, maxAge, facts)
	if err == nil && discoversSubnets(s, facts) {
		v.topology, err = m.observer.topology.Get(ctx, maxAge)
	}
	if err != nil {
		return nil, err
	}
	d, err := m.filter(ctx, e, s, known, len(s.Listeners), v)
	if err == nil {
		err = m.findNodeGroups(ctx, d, known, &v)
	}
	if err != nil {
		return nil, err
	}
	ledger := record.NewLedger(old, facts.Exists && !e.met && len(old) == 0)
	if justStarted {
		// The reads may not show what the last leader made.
		ledger.Next.Add(record.TargetGroup, old.Keys(record.TargetGroup)...)
	}
	return m.diff(s, known, v, d, ledger)
}

func (m *Manager) findBalancer(ctx context.Context, e *entry, look search, expected spec.Kind) (known *memory, err error) {
	known = e.newMemory(m.clock.Now())
	if known.state, err = m.observer.locate(ctx, look, expected); err == nil && !known.state.Facts().Exists && !look.loose {
		// It has been deleted behind our back, and may have left target groups.
		e.forget()
		look.loose = true
		known.state, err = m.observer.locate(ctx, look, expected)
	}
	return known, err
}

func (m *Manager) readDetails(ctx context.Context, e *entry, look search, s *spec.Spec, known *memory) error {
	// Members that this process has just read or written are known better than AWS would tell.
	if last := e.memory; last != nil && !last.hasty && (look.listed || known.hasty) && members.Carry(last.state.Registries(), known.state.Registries()) {
		known.membersRead, known.hasty = last.membersRead, known.hasty && m.clock.Since(e.lastEdit) < readLag
	} else if err := m.readMembers(ctx, known, false); err != nil {
		return err
	}
	return known.state.ReadSettings(ctx, m.observer.reader, s, look.record)
}

func (m *Manager) readMembers(ctx context.Context, known *memory, health bool) error {
	known.membersRead, known.freshHealth = m.clock.Now(), health || known.state.Facts().Kind == spec.Network
	return known.state.ReadMembers(ctx, m.observer.reader, health)
}

// readingForKind keeps a load balancer that the incumbent made from a loosely spelt type.
func readingForKind(s *spec.Spec, facts *balancer.Facts) *spec.Spec {
	if facts.Exists && facts.Kind != s.Kind && s.AsWritten != nil && s.AsWritten.Kind == facts.Kind {
		return s.AsWritten
	}
	return s
}

// readingForListeners does the same for its listeners.
func readingForListeners(s *spec.Spec, state balancer.State) *spec.Spec {
	literal := s.AsWritten
	if literal == nil || literal.Kind != s.Kind || len(literal.Problems) > 0 {
		return s
	}
	for i, listener := range literal.Listeners {
		if i < len(s.Listeners) && state.Serves(listener) && !state.Serves(s.Listeners[i]) {
			return literal
		}
	}
	return s
}

func refusal(s *spec.Spec, facts *balancer.Facts) error {
	switch {
	case s.Kind == spec.External:
		return cloudprovider.ImplementedElsewhere
	case facts.Exists && facts.Kind != s.Kind:
		return fmt.Errorf("the load balancer is of kind %s and AWS cannot turn it into %s; it keeps following the nodes, but takes no other edit. "+
			"Undo the edit of %stype, or create a new Service and move clients to it", facts.Kind, s.Kind, spec.Prefix)
	case facts.Failure != "":
		return fmt.Errorf("AWS could not set load balancer %s up (%s); delete it, and it will be made again", s.Name, facts.Failure)
	}
	return s.Refusal(!facts.Exists)
}
