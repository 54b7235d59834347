package decide

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// noNeed is the need of a load balancer that is gone: it says only which rules were its.
func (g *Goal) noNeed() securitygroup.Need {
	need := securitygroup.Need{Cluster: g.ID.Cluster, Owner: g.ID.Name, LBCRulesOn: g.groupsWithLBCRulesOfOurs()}
	if carried := g.Observed.CarriedByOthers; carried != nil && !carried.Has(g.backendRef()) {
		need.FreeBackend = g.backendRef()
	}
	if own := g.ownGroup(spec.Classic).Find(g.Observed.SecurityGroups, g.ID.Cluster); own != nil {
		need.OwnGroup = own.ID
	}
	return need
}

// needOf returns what a load balancer with these groups needs of the nodes' groups.
// An NLB's rules depend on its ports, and are for the caller to add.
func (g *Goal) needOf(lb balancer.LoadBalancer, refs []string, update *record.Update) securitygroup.Need {
	need := g.noNeed()
	if lb.Kind == spec.Classic && len(refs) > 0 {
		need.Rules = g.classicRules(lb, refs)
	}

	need.Backend = slices.Contains(refs, g.backendRef())
	if need.Backend {
		update.Next.Settings.Add(record.BackendGroup)
	}
	return need
}

func (g *Goal) classicRules(lb balancer.LoadBalancer, refs []string) securitygroup.Rules {
	groups := g.Observed.SecurityGroups
	own := groups.Ref(g.ownGroup(spec.Classic).Name)
	// The incumbent wrote rules from an operator's group only in place of its own.
	// Those from a nodes' group are how nodes reach each other, whatever it is attached to.
	replacesOwn := len(g.Wanted.Groups.Given) > 0 && !slices.Contains(lb.GroupIDs, own)
	mayBeInherited := func(id string) bool {
		return replacesOwn && slices.Contains(lb.GroupIDs, id) && !g.Targets.Roster.HasGroup(id)
	}
	primary := groups.Primary(g.ID.Cluster, refs, mayBeInherited)
	return securitygroup.ClassicRules(g.ID.Cluster, primary, primary == own)
}

// wantedNetworkRules returns the node rules that an NLB's Service asks for.
func (g *Goal) wantedNetworkRules(goal *balancer.Goal) securitygroup.Rules {
	switch mode := goal.Groups.NodeRules; {
	case mode == spec.WithoutNodeRules:
		return nil
	case g.Need.Backend || g.lbcBackendIn(goal.GroupRefs) != "":
		return g.backendRules(goal.GroupRefs, goal.Listeners)
	case mode == spec.InheritedNodeRules && len(goal.GroupRefs) > 0:
		if !g.livesOnNodeRules() {
			return nil
		}
		// With no target for a while, no rule would be left to tell.
		g.Update.Next.Settings.Add(record.NodeRules)
	}
	goal.ByAddress = true
	return g.addressRules(goal.Spec, goal.Subnets)
}

// backendRules returns the node rules of an NLB that has a backend group among these.
func (g *Goal) backendRules(refs []string, listeners []spec.Listener) securitygroup.Rules {
	if !slices.Contains(refs, g.backendRef()) {
		return securitygroup.LBCBackendRules(g.ID.Cluster, g.lbcBackendIn(refs), g.Targets.Backends(listeners))
	}
	return securitygroup.BackendRules(g.ID.Cluster, g.backendRef(), g.Targets.Backends(listeners))
}

// livesOnNodeRules is for an NLB with an operator's groups, which gets no node rules if it is new.
func (g *Goal) livesOnNodeRules() bool {
	mentioning := g.Observed.SecurityGroups.Mentioning(securitygroup.Need{Owner: g.ID.Name})
	// The incumbent writes them for every NLB, but one without targets has none to show for it.
	mayBeTheIncumbents := g.Update.Inherited && g.Config.ManagedNLBSecurityGroups && g.Targets.Len() == 0
	return g.Hints.Settings.Has(record.NodeRules) || len(mentioning) > 0 || mayBeTheIncumbents
}

// liveNeed returns the node rules of the load balancer as it is, not as its Service would have it.
func (g *Goal) liveNeed(groups securitygroup.NodeGroups, update *record.Update) securitygroup.Need {
	lb := g.Observed.LoadBalancer
	need := g.needOf(lb, g.attachedRefs(lb), update)
	need.Groups = groups
	switch {
	// The rules for pods change with their ports.
	case g.SettledRules != nil && !g.Wanted.Pods:
		need.Rules = g.Observed.SecurityGroups.WithIDs(g.SettledRules)
	case !lb.Exists || lb.Kind == spec.Classic || g.Wanted.Groups.NodeRules == spec.WithoutNodeRules:
	case need.Backend || g.lbcBackendIn(lb.GroupIDs) != "":
		need.Rules = g.backendRules(lb.GroupIDs, lb.Backends())
	case len(lb.GroupIDs) > 0 && (g.Wanted.Pods || g.ID.Classed):
	case (g.Wanted.Pods || g.ID.Classed) && g.takesServicesRules():
		need.Rules = g.addressRules(g.Wanted, g.Observed.OwnSubnets())
	case g.ID.Classed:
		need.Rules = g.liveAddressRules(groups).WithoutICMP().
			Union(g.Observed.SecurityGroups.LBCRulesFor(g.Targets.Backends(lb.Backends())))
	default:
		need.Rules = g.liveAddressRules(groups)
	}
	return need
}

// takesServicesRules is false if the Service cannot be applied, or may describe a successor: its sources can be wider.
func (g *Goal) takesServicesRules() bool {
	return g.Observed.Refusal(g.Wanted) == nil && len(g.Observed.Mismatches(g.Wanted)) == 0
}

// liveAddressRules asks the best witness first: groups that back no target can hold rules from long ago.
func (g *Goal) liveAddressRules(groups securitygroup.NodeGroups) securitygroup.Rules {
	observed, wanted := g.Observed, g.Wanted
	rulesOn := func(matches func(*securitygroup.Group) bool) securitygroup.Rules {
		witnesses := observed.SecurityGroups.Where(matches)
		return securitygroup.LiveNetworkRules(witnesses, g.ID.Name, g.Targets.Backends(observed.Backends()),
			observed.OwnSubnets())
	}
	if rules := rulesOn(func(group *securitygroup.Group) bool { return groups.Open.Has(group.ID) }); len(rules) > 0 {
		return rules
	}
	if rules := g.ClaimedRules.ByAddress(); len(rules) > 0 {
		return rules
	}
	wantsThem := wanted.Groups.NodeRules == spec.WithNodeRules &&
		(!wanted.Groups.Backend || len(observed.GroupIDs) == 0)
	// What is dormant is only presumed until it is on record.
	isCertain := len(wanted.Dormant) == 0 || g.Hints.KnowsDormant
	if wantsThem && isCertain && g.takesServicesRules() {
		return g.addressRules(wanted, observed.OwnSubnets())
	}
	return rulesOn(func(group *securitygroup.Group) bool { return g.ID.Cluster.Includes(group.Tags) })
}

func (g *Goal) checkRuleLimits() error {
	if g.Config.DisableNodeRules {
		return nil
	}
	for id := range g.Need.Groups.Open {
		if err := g.Need.Rules.CheckLimit(g.Observed.SecurityGroups[id], g.Config.RulesPerSecurityGroup); err != nil {
			return err
		}
	}
	return nil
}
