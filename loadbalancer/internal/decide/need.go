package decide

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Settings on record.
const (
	// usesBackend marks a Service that must see to the backend group when it leaves it.
	usesBackend = "backend-group"
	// inheritedRules marks an NLB with an operator's groups that lives on node rules of ours.
	inheritedRules = "node-rules"
)

// noNeed is the need of a load balancer that is gone: it says only which rules were its.
func (g *Goal) noNeed(ledger *record.Ledger) securitygroup.Need {
	need := securitygroup.Need{Cluster: g.ID.Cluster, Owner: g.ID.Name}
	// Whoever can edit a Service can edit its record, so it is never believed about a nodes' own group.
	need.Inherited = slices.DeleteFunc(ledger.Ahead().Keys(record.InheritedSourceGroup), g.Targets.Roster.HasGroup)
	if own := g.ownGroup(spec.Classic).Find(g.Observed.SecurityGroups, g.ID.Cluster); own != nil {
		need.OwnGroup = own.ID
	}
	return need
}

// needOf returns what a load balancer with these groups needs of the nodes' groups.
// An NLB's rules depend on its ports, and are for the caller to add.
func (g *Goal) needOf(lb balancer.LoadBalancer, refs []string, ledger *record.Ledger) securitygroup.Need {
	var rules securitygroup.Rules
	if lb.Kind == spec.Classic && len(refs) > 0 {
		rules = g.classicRules(lb, refs, ledger)
	}
	need := g.noNeed(ledger)
	need.Rules = rules
	need.Backend = slices.Contains(refs, g.backendRef())
	if lb.Kind != spec.Classic {
		need.Inherited = nil
	}
	if need.Backend {
		ledger.Next.Add(record.Setting, usesBackend)
	}
	return need
}

func (g *Goal) classicRules(lb balancer.LoadBalancer, refs []string, ledger *record.Ledger) securitygroup.Rules {
	groups := g.Observed.SecurityGroups
	own := groups.Ref(g.ownGroup(spec.Classic).Name)
	// The incumbent wrote rules from an operator's group only in place of its own.
	// Those from a nodes' group are how nodes reach each other, whatever it is attached to.
	replacesOwn := len(g.Wanted.Groups.Given) > 0 && !slices.Contains(lb.GroupIDs, own)
	mayBeInherited := func(id string) bool {
		return replacesOwn && slices.Contains(lb.GroupIDs, id) && !g.Targets.Roster.HasGroup(id)
	}
	primary := groups.Primary(g.ID.Cluster, refs, mayBeInherited)
	switch {
	case primary == own:
	case ledger.Old.Has(record.InheritedSourceGroup, primary) || (ledger.Inherited && mayBeInherited(primary)):
		ledger.Next.Add(record.InheritedSourceGroup, primary)
	default:
		ledger.Next.Add(record.SourceGroup, primary)
	}
	return securitygroup.ClassicRules(g.ID.Cluster, primary, primary == own)
}

// wantedNetworkRules returns the node rules that an NLB's Service asks for.
func (g *Goal) wantedNetworkRules(goal *balancer.Goal) securitygroup.Rules {
	switch mode := goal.Groups.NodeRules; {
	case mode == spec.WithoutNodeRules:
		return nil
	case g.Need.Backend:
		return securitygroup.BackendRules(g.ID.Cluster, g.backendRef(), goal.Listeners)
	case mode == spec.InheritedNodeRules && len(goal.GroupRefs) > 0:
		mentioning := g.Observed.SecurityGroups.Mentioning(securitygroup.Need{Owner: g.ID.Name})
		if !g.Record.Has(record.Setting, inheritedRules) && len(mentioning) == 0 {
			return nil
		}
		// With no target for a while, no rule would be left to tell.
		g.Ledger.Next.Add(record.Setting, inheritedRules)
	}
	if len(goal.GroupRefs) == 0 && goal.IsRestricted() && slices.ContainsFunc(goal.Listeners, goal.HidesClients) {
		goal.Warn(spec.IgnoredSetting, "source ranges cannot keep out clients whose address nodes do not see, "+
			"as this NLB has no security group; preserve client IPs and use IPv4 only, or create a new Service")
	}
	goal.ByAddress = true
	return securitygroup.NetworkRules(g.ID.Name, goal.Spec, goal.Subnets)
}

// liveNeed returns the node rules of the load balancer as it is, not as its Service would have it.
func (g *Goal) liveNeed(groups securitygroup.NodeGroups, ledger *record.Ledger) securitygroup.Need {
	lb := g.Observed.LoadBalancer
	need := g.needOf(lb, g.attachedRefs(lb), ledger)
	need.Groups = groups
	switch {
	case g.SettledRules != nil:
		need.Rules = g.Observed.SecurityGroups.WithIDs(g.SettledRules)
	case !lb.Exists || lb.Kind == spec.Classic || g.Wanted.Groups.NodeRules == spec.WithoutNodeRules:
	case need.Backend:
		need.Rules = securitygroup.BackendRules(g.ID.Cluster, g.backendRef(), lb.Backends())
	default:
		need.Rules = g.liveAddressRules(groups)
	}
	return need
}

// liveAddressRules asks the best witness first: groups that back no target can hold rules from long ago.
func (g *Goal) liveAddressRules(groups securitygroup.NodeGroups) securitygroup.Rules {
	observed, wanted := g.Observed, g.Wanted
	rulesOn := func(matches func(*securitygroup.Group) bool) securitygroup.Rules {
		witnesses := observed.SecurityGroups.Where(matches)
		return securitygroup.LiveNetworkRules(witnesses, g.ID.Name, observed.Backends(), observed.OwnSubnets())
	}
	if rules := rulesOn(func(group *securitygroup.Group) bool { return groups.Open.Has(group.ID) }); len(rules) > 0 {
		return rules
	}
	if rules := g.ClaimedRules.ByAddress(); len(rules) > 0 {
		return rules
	}
	wantsThem := wanted.Groups.NodeRules == spec.WithNodeRules &&
		(!wanted.Groups.Backend || len(observed.GroupIDs) == 0)
	if wantsThem && observed.Refusal(wanted) == nil {
		return securitygroup.NetworkRules(g.ID.Name, wanted, observed.OwnSubnets())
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
