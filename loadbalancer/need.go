package loadbalancer

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// noNeed is the need of a load balancer that is gone: it says only which rules were its.
func (m *Manager) noNeed(id spec.Identity, groups securitygroup.Groups, ledger *record.Ledger) securitygroup.Need {
	need := securitygroup.Need{Owner: id.Name, Undecided: m.undecided(id.Name)}
	// Whoever can edit a Service can edit its record, so it is never believed about a nodes' own group.
	for _, group := range ledger.Ahead().Keys(record.InheritedSourceGroup) {
		if roster, err := m.nodes.roster(nil); err == nil && !roster.HasGroup(group) {
			need.Inherited = append(need.Inherited, group)
		}
	}
	if own := securitygroup.OwnGroup(spec.Classic, id, m.clusterName).Find(groups, m.cluster); own != nil {
		need.OwnGroup = own.ID
	}
	return need
}

// needOf returns what a load balancer with these groups needs of the nodes' groups.
// An NLB's rules depend on its ports, and are for the caller to add.
func (m *Manager) needOf(s *spec.Spec, facts *balancer.Facts, groups securitygroup.Groups, d *decision, refs []string, ledger *record.Ledger) securitygroup.Need {
	var rules securitygroup.Rules
	if facts.Kind == spec.Classic && len(refs) > 0 {
		own := groups.Ref(securitygroup.OwnGroup(spec.Classic, s.Identity, m.clusterName).Name)
		// The incumbent wrote rules from an operator's group only in place of its own.
		// Those from a nodes' group are how nodes reach each other, whatever it is attached to.
		mayBeInherited := func(id string) bool {
			return len(s.Groups.Given) > 0 && slices.Contains(facts.GroupIDs, id) && !slices.Contains(facts.GroupIDs, own) && !d.roster.HasGroup(id)
		}
		primary := groups.Primary(m.cluster, refs, mayBeInherited)
		isOwn := primary == own
		rules = securitygroup.ClassicRules(m.cluster, primary, isOwn)
		switch {
		case isOwn:
		case ledger.Old.Has(record.InheritedSourceGroup, primary) || (ledger.Inherited && mayBeInherited(primary)):
			ledger.Next.Add(record.InheritedSourceGroup, primary)
		default:
			ledger.Next.Add(record.SourceGroup, primary)
		}
	}
	need := m.noNeed(s.Identity, groups, ledger)
	if need.Rules, need.Groups = rules, d.groups; facts.Kind != spec.Classic {
		need.Inherited = nil
	}
	if need.Backend = slices.Contains(refs, m.backendRef(groups)); need.Backend {
		ledger.Next.Add(record.Setting, usesBackend)
	}
	return need
}

// attachedRefs returns a live load balancer's groups, the primary one first as far as the Service tells.
func (m *Manager) attachedRefs(s *spec.Spec, facts *balancer.Facts, groups securitygroup.Groups) []string {
	own := securitygroup.OwnGroup(facts.Kind, s.Identity, m.clusterName)
	preferred := slices.Concat([]string{groups.Ref(own.Name)}, s.Groups.Given, s.Groups.Extra, slices.Sorted(slices.Values(facts.GroupIDs)))
	return slices.DeleteFunc(preferred, func(id string) bool { return !slices.Contains(facts.GroupIDs, id) })
}

// undecided returns the test for whether a Service that has not been looked at
// since start-up may need a rule. It may live on an equal rule of anyone's.
func (m *Manager) undecided(owner string) func(securitygroup.Rule) bool {
	pending := sync.OnceValue(func() []*spec.Spec {
		var specs []*spec.Spec
		for _, service := range m.kube.servicesWithLoadBalancers() {
			if name := spec.IdentityOf(service, m.cluster).Name; name != owner && !m.observer.groups.HasClaimed(name) {
				specs = append(specs, m.parse(service))
			}
		}
		return specs
	})
	backend := m.backendRef(m.observer.groups.Current())
	return func(rule securitygroup.Rule) bool {
		return slices.ContainsFunc(pending(), func(s *spec.Spec) bool {
			usesPort := func(l spec.Listener) bool {
				return rule.From > 0 && rule.From == rule.To && (rule.From == l.Health.Port || rule.From == l.NodePort)
			}
			return slices.Contains(s.Groups.Given, rule.Source) || (s.Kind == spec.External && rule.Source == backend) || (s.Kind == spec.Network && (rule.Source == backend || slices.ContainsFunc(s.Listeners, usesPort)))
		})
	}
}

// claimHandedOver keeps the backend group's rules for an NLB whose Service now names another controller. It still serves.
func (m *Manager) claimHandedOver(ctx context.Context, e *entry, service *v1.Service, s *spec.Spec) error {
	need := securitygroup.Need{Owner: s.Name, Backend: m.recordOf(e, service).Has(record.Setting, usesBackend)}
	if need.Backend {
		groups, err := m.observer.groups.Observe(ctx, anyAge)
		if err != nil {
			return err
		}
		backend := m.backendRef(groups)
		need.Rules, need.Groups.Incomplete = groups.RulesFrom(backend), true
	}
	m.observer.groups.Claim(need)
	return cloudprovider.ImplementedElsewhere
}
