package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// noNodeRules is for a load balancer that is gone: it says only which rules were its.
func (g *Goal) noNodeRules() securitygroup.NodeRules {
	nodeRules := securitygroup.NodeRules{
		Cluster: g.ID.Cluster, Owner: g.ID.Name, Service: g.ID.UID, Predecessors: g.predecessors(),
		LBCRulesOn: g.groupsWithLBCRulesOfOurs(), RuleQuota: g.Config.RulesPerSecurityGroup,
	}
	if carried := g.Observed.CarriedByOthers; carried != nil && !carried.Has(g.backendRef()) {
		nodeRules.FreeBackend = g.backendRef()
	}
	if own := g.ownGroup(spec.Classic).Find(g.Observed.SecurityGroups, g.ID.Cluster); own != nil {
		nodeRules.OwnGroup = own.ID
	}
	return nodeRules
}

// predecessors returns the Service's load balancers that are gone, and whose names some node rules still bear.
func (g *Goal) predecessors() sets.Set[string] {
	if !g.MayHavePredecessors {
		return nil
	}
	names := sets.New[string]()
	for name, ordinal := range g.Observed.SecurityGroups.OwnersOf(g.ID.UID) {
		if !g.Roles.Has(ordinal) {
			names.Insert(name)
		}
	}
	return names
}

// nodeRulesOf returns what a load balancer with these groups needs of the nodes' groups.
// An NLB's rules depend on its ports, and are for the caller to add.
func (g *Goal) nodeRulesOf(lb balancer.LoadBalancer, refs []string, update *record.Update) securitygroup.NodeRules {
	nodeRules := g.noNodeRules()
	if lb.Kind == spec.Classic && len(refs) > 0 {
		nodeRules.Rules = g.classicRules(lb, refs)
	}

	nodeRules.Backend = slices.Contains(refs, g.backendRef())
	if nodeRules.Backend {
		update.Next.Settings.Add(record.BackendGroup)
	}
	return nodeRules
}

func (g *Goal) classicRules(lb balancer.LoadBalancer, refs []string) securitygroup.Rules {
	groups := g.Observed.SecurityGroups
	own := groups.Ref(g.ownGroup(spec.Classic).Name)
	// The incumbent wrote rules from an operator's group only in place of its own.
	// Those from a nodes' group are how nodes reach each other, whatever it is attached to.
	replacesOwn := len(g.Wanted.SecurityGroups.Given) > 0 && !slices.Contains(lb.GroupIDs, own)
	mayBeInherited := func(id string) bool {
		return replacesOwn && slices.Contains(lb.GroupIDs, id) && !g.Targets.Nodes.HasGroup(id)
	}
	primary := groups.Primary(g.ID.Cluster, refs, mayBeInherited)
	return securitygroup.ClassicRules(g.ID.Cluster, primary, primary == own)
}

// wantedNetworkRules returns the node rules that an NLB's Service asks for.
func (g *Goal) wantedNetworkRules(goal *balancer.Goal, carriesBackend bool) securitygroup.Rules {
	backends := slices.Concat(g.behind(goal.Listeners), g.otherBackends(), g.backendsOfOtherBindings())
	switch mode := goal.SecurityGroups.NodeRules; {
	case mode == spec.WithoutNodeRules:
		return nil
	case carriesBackend || g.lbcBackendIn(goal.GroupRefs) != "":
		return g.backendRules(goal.GroupRefs, backends)
	case mode == spec.InheritedNodeRules && len(goal.GroupRefs) > 0:
		if !g.livesOnNodeRules() {
			return nil
		}
		// With no target for a while, no rule would be left to tell.
		g.Update.Next.Settings.Add(record.NodeRules)
	}
	goal.ByAddress = true
	return g.addressRules(goal.Spec, backends, goal.Subnets)
}

// behind returns a listener for each port that traffic goes to behind these.
func (g *Goal) behind(listeners []spec.Listener) (backends []spec.Listener) {
	for _, listener := range listeners {
		for _, listener.BackendPort = range g.Targets.PortsBehind(listener.Port, listener.BackendPort) {
			backends = append(backends, listener)
		}
	}
	return backends
}

// backendsOfOtherBindings returns the ports that traffic goes to behind target groups of another type or Service.
func (g *Goal) backendsOfOtherBindings() []spec.Listener {
	backends, wanted := registeredBackends(g.groupsOfOtherBindings()), slices.Concat(g.Wanted.Listeners,
		g.Wanted.OtherListeners())
	for i, backend := range backends {
		isSamePort := func(want spec.Listener) bool {
			return want.Port == backend.Port && want.OtherService == backend.OtherService
		}
		if at := slices.IndexFunc(wanted, isSamePort); at >= 0 {
			backends[i].TargetGroupAttributes = wanted[at].TargetGroupAttributes
		}
	}
	return backends
}

// registeredBackends returns a listener for each port that a target is on.
func registeredBackends(groups targets.TargetGroups) (backends []spec.Listener) {
	for i, backend := range balancer.Backends(groups) {
		for _, backend.BackendPort = range sets.List(groups[i].Members.Ports()) {
			backends = append(backends, backend)
		}
	}
	return backends
}

// backendRules returns the node rules of an NLB that has a backend group among these.
func (g *Goal) backendRules(refs []string, backends []spec.Listener) securitygroup.Rules {
	if !slices.Contains(refs, g.backendRef()) {
		return securitygroup.LBCBackendRules(g.ID.Cluster, g.lbcBackendIn(refs), backends)
	}
	return securitygroup.BackendRules(g.ID.Cluster, g.backendRef(), backends)
}

// livesOnNodeRules is for an NLB with an operator's groups, which gets no node rules if it is new.
func (g *Goal) livesOnNodeRules() bool {
	mentioning := g.Observed.SecurityGroups.Mentioning(securitygroup.NodeRules{
		Owner: g.ID.Name, Predecessors: g.predecessors(),
	})
	// The incumbent writes them for every NLB, but one without targets has none to show for it.
	mayBeTheIncumbents := g.Update.Inherited && g.Config.ManagedNLBSecurityGroups && g.Targets.Len() == 0
	return g.Hints.Settings.Has(record.NodeRules) || len(mentioning) > 0 || mayBeTheIncumbents
}

func (g *Goal) checkRuleLimits() error {
	if g.Config.DisableNodeRules {
		return nil
	}
	rules := g.NodeRules.Rules.WithoutPortsForGroups()
	for id := range g.NodeRules.Groups.Open {
		if err := rules.CheckLimit(g.Observed.SecurityGroups[id], g.Config.RulesPerSecurityGroup); err != nil {
			return err
		}
	}
	return nil
}
