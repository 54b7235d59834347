package loadbalancer

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

var errTooSoon = errors.New("all that AWS shows is deleted, but its reads can trail recent writes; checking once more shortly")

// remains is what a Service has in AWS, of both kinds, whatever its annotations and ports now say.
type remains struct {
	id       spec.Identity
	hostname string
	// balancers deletes load balancers and target groups.
	balancers plan.Plan
	ledger    *record.Ledger
	namesake  bool
	// tooSoon says that there may be more than the reads showed.
	tooSoon bool
}

func (m *Manager) findRemains(ctx context.Context, e *entry, service *v1.Service) (*remains, error) {
	s, old := m.parse(service), m.recordOf(e, service)
	r := &remains{id: s.Identity, ledger: record.NewLedger(old, !e.met && len(old) == 0), tooSoon: m.clock.Since(e.lastCreate) < readLag}
	groups, err := m.observer.groups.Observe(ctx, shared.Now)
	if err != nil {
		return nil, err
	}
	m.nodes.learn(ctx, nil)
	for _, find := range []func(context.Context, search) (balancer.State, error){m.observer.findClassic, m.observer.findNetwork} {
		state, err := find(ctx, search{id: r.id, loose: true, record: old})
		if _, foreign := errors.AsType[balancer.ForeignError](err); foreign {
			r.namesake = true
			continue
		} else if err != nil {
			return nil, err
		}
		r.balancers = append(r.balancers, state.Removal(s, r.ledger)...)
		if facts := state.Facts(); facts.Exists {
			r.hostname = facts.Hostname
			roster, err := m.nodes.roster(e.offered.Load())
			if err != nil {
				return nil, err
			}
			// This records the shared groups that it carries, of which nothing tells once the load balancer is gone.
			m.needOf(s, facts, groups, &decision{roster: roster}, m.attachedRefs(s, facts, groups), r.ledger)
		}
	}
	return r, nil
}

// groupSteps returns the steps that follow the load balancers': node rules, then own groups.
func (m *Manager) groupSteps(r *remains) (steps plan.Plan, undecided error) {
	groups := m.observer.groups.Current()
	need := m.noNeed(r.id, groups, r.ledger)
	need.Namesake = r.namesake
	steps, undecided = m.closeRules(groups, need, r.ledger)
	return slices.Concat(steps, m.removeOwnGroup(spec.Classic, r.id, groups, nil), m.removeOwnGroup(spec.Network, r.id, groups, nil)), undecided
}

func (m *Manager) anythingLeft(ctx context.Context, e *entry, service *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	r, err := m.findRemains(ctx, e, service)
	if err != nil {
		return nil, false, err
	}
	if r.hostname != "" {
		return statusOf(r.hostname, m.parse(service)), true, nil
	}
	if wantsLoadBalancer(service) && service.DeletionTimestamp == nil {
		// The framework is only asking, after a failed update. The load balancer is for a sync to make again.
		steps, _ := m.groupSteps(r)
		return &v1.LoadBalancerStatus{}, len(r.balancers)+len(steps) > 0, nil
	}
	// The framework skips the deletion on "no", so what the deletion would let go of goes now.
	e.forget()
	m.observer.groups.Settle(securitygroup.Need{Owner: r.id.Name})
	steps, undecided := m.groupSteps(r)
	if len(r.balancers)+len(steps) == 0 && undecided == nil && !r.tooSoon {
		e.deleted = true
		stopMeasuring(r.id.Service)
		return nil, false, m.storeRecord(ctx, e, service, record.Record{})
	}
	return &v1.LoadBalancerStatus{}, true, nil
}

func (m *Manager) remove(ctx context.Context, e *entry, service *v1.Service) error {
	r, err := m.findRemains(ctx, e, service)
	if err != nil {
		return err
	}
	if err := m.storeRecord(ctx, e, service, r.ledger.Ahead()); err != nil {
		return err
	}
	e.forget()
	balancers := m.apply(ctx, e, service, r.balancers, nil)
	// A load balancer that AWS will not delete goes on serving, and so on following the nodes.
	if e.deleted = balancers.Err == nil; !e.deleted {
		return balancers.Err
	}
	// The claim goes before the diff, so that of two last users of a rule at least one sees it free.
	m.observer.groups.Settle(securitygroup.Need{Owner: r.id.Name})
	steps, undecided := m.groupSteps(r)
	groups := m.apply(ctx, e, service, steps, nil)
	if err := errors.Join(balancers.Leftover, groups.Err, groups.Leftover, undecided); err != nil {
		return err
	}
	if r.tooSoon {
		return errTooSoon
	}
	clear(e.warned)
	stopMeasuring(r.id.Service)
	return m.storeRecord(ctx, e, service, record.Record{})
}
