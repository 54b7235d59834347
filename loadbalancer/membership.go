package loadbalancer

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// memberChange is the plan for a node change.
type memberChange struct {
	steps    plan.Plan
	spec     *spec.Spec
	decision *decision
	need     securitygroup.Need
	vpc      vpc
}

// prepareMembers returns nil if there is no load balancer. With both a change and
// an error, the change is the part that can be made without what failed.
func (m *Manager) prepareMembers(ctx context.Context, e *entry, service *v1.Service) (*memberChange, error) {
	s := m.parse(service)
	if s.HandedOver() {
		return nil, m.claimHandedOver(ctx, e, service, s)
	}
	known, err := m.recall(ctx, e, service, s)
	if err != nil {
		e.forget()
		return nil, err
	}
	facts := known.state.Facts()
	if s = readingForKind(s, facts); s.Kind == spec.External {
		return nil, m.claimHandedOver(ctx, e, service, s)
	}
	if !facts.Exists {
		m.observer.groups.Claim(securitygroup.Need{Owner: s.Name})
		return nil, nil
	}
	change := &memberChange{spec: s}
	var vpcErr error
	change.vpc, vpcErr = m.observer.readVPC(ctx, anyAge, facts)
	if change.decision, err = m.filter(ctx, e, s, known, len(known.state.Registries()), change.vpc); err != nil {
		e.forget()
		return nil, err
	}
	var register, deregister, open, shut plan.Plan
	for _, registry := range known.state.Registries() {
		register = append(register, change.decision.sync.Register(registry)...)
		deregister = append(deregister, change.decision.sync.Deregister(registry)...)
	}
	if err = vpcErr; err == nil {
		err = m.findNodeGroups(ctx, change.decision, known, &change.vpc)
	}
	if err != nil {
		// EC2 is needed to let a node in, but not to take one out.
		change.steps = deregister
		return change, err
	}
	change.need = m.liveNeed(e, service, change)
	if store := m.observer.groups; !m.config.LoadBalancer.DisableNodeRules {
		store.Claim(change.need)
		open = store.Open(store.Current(), change.need)
		// What is undecided now is left to the next full sync.
		shut, _ = store.Close(change.vpc.groups, change.need)
	}
	change.steps = slices.Concat(open, register, deregister, shut)
	return change, nil
}

// recall returns what is remembered of the load balancer, reading what is not.
func (m *Manager) recall(ctx context.Context, e *entry, service *v1.Service, s *spec.Spec) (*memory, error) {
	if known := e.memory; known != nil && (!known.hasty || m.clock.Since(known.membersRead) < readLag) {
		if known.draining && m.clock.Since(known.membersRead) >= drainingDelay {
			return known, m.readMembers(ctx, known, false)
		}
		return known, nil
	}
	known := e.newMemory(m.clock.Now())
	var err error
	if known.state, err = m.observer.locate(ctx, search{id: s.Identity, listed: !e.touched && hasHostname(service)}, s.Kind); err != nil {
		return nil, err
	}
	// The last leader may have made it a moment ago.
	known.hasty = known.hasty || (!known.state.Facts().Exists && m.clock.Since(e.lastCreate) < readLag)
	if e.memory = known; known.hasty {
		e.touched = true
		m.kube.watcher.FollowNodesAfter(keyOf(service), readLag)
	}
	return known, m.readMembers(ctx, known, false)
}

// liveNeed returns the node rules of the load balancer as it is, not as its Service would have it.
func (m *Manager) liveNeed(e *entry, service *v1.Service, change *memberChange) securitygroup.Need {
	s, v, known := change.spec, change.vpc, e.memory
	facts := known.state.Facts()
	need := m.needOf(s, facts, v.groups, change.decision, m.attachedRefs(s, facts, v.groups), record.NewLedger(m.recordOf(e, service), false))
	need.OnlyUnusedGroups = true
	switch in := v.subnets.Only(facts.SubnetIDs); {
	case known.rules != nil:
		need.Rules = v.groups.WithIDs(known.rules)
	case facts.Kind == spec.Network && s.Groups.NodeRules == spec.WithoutNodeRules:
	case need.Backend:
		backend := m.backendRef(v.groups)
		need.Rules = securitygroup.BackendRules(m.cluster, backend, known.state.Backends())
	case facts.Kind == spec.Network:
		// Groups that back no target can hold rules from long ago, so they are the last to be asked.
		live := func(keep func(*securitygroup.Group) bool) securitygroup.Rules {
			return securitygroup.LiveNetworkRules(v.groups.Where(keep), s.Name, known.state.Backends(), in)
		}
		if need.Rules = live(func(group *securitygroup.Group) bool { return need.Groups.Open.Has(group.ID) }); len(need.Rules) > 0 {
			break
		}
		if refusal(s, facts) == nil && s.Groups.NodeRules == spec.WithNodeRules && (!s.Groups.Backend || len(facts.GroupIDs) == 0) {
			need.Rules = securitygroup.NetworkRules(s, in)
		} else {
			need.Rules = live(func(group *securitygroup.Group) bool { return m.cluster.Includes(group.Tags) })
		}
	}
	return need
}

// settle ends a sync, full or not, that has brought the members up to date.
func (m *Manager) settle(e *entry, service *v1.Service, s *spec.Spec, d *decision, need securitygroup.Need, v vpc) {
	m.observer.groups.Settle(need)
	m.announce(e, service, d)
	e.memory.draining = d.draining
	if len(need.Rules) > 0 {
		e.memory.rules = need.Rules
	}
	if d.sync.Full {
		e.ceiling = ceiling{placesTaken(e.memory.state.Registries()), m.clock.Now().Add(ceilingLife)}
	}
	facts := e.memory.state.Facts()
	zones := v.subnets.Only(facts.SubnetIDs)
	fresh := m.warn(e, service, aboutNodes, nodeWarnings(s, d, zones))
	if discoversSubnets(s, facts) && slices.ContainsFunc(fresh, func(w spec.Warning) bool { return w.Reason == spec.ZoneNotEnabled }) {
		// The node's zone may have a subnet by now.
		m.kube.watcher.SyncAgain(keyOf(service))
	}
	if wait := d.lookAgainIn(e, m.clock.Now()); wait > 0 {
		m.kube.watcher.FollowNodesAfter(keyOf(service), wait)
	}
}
