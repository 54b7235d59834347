package decide

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// owner implements binding.Owner for a load balancer as it is, not as its Service would have it.
type owner struct {
	Input
	// forTargets is the Service as it applies to the binding's target type.
	forTargets *spec.Spec
	// takesServicesRules is false if the Service cannot be applied, or describes a successor: its sources can be wider.
	takesServicesRules bool
}

func (o owner) goal(reads binding.Reads) *Goal {
	in := o.Input
	in.Observed.Reads = reads
	return newGoal(in)
}

// Prove implements binding.Owner.
func (o owner) Prove(steps plan.Plan, rules securitygroup.NodeRules, groups securitygroup.Groups) error {
	d := Decision{Goal: o.goal(binding.Reads{SecurityGroups: groups}), Plan: steps}
	d.NodeRules = rules
	return d.proveOwnership(groups)
}

// NodeRules implements binding.Owner.
func (o owner) NodeRules(e binding.Evaluation) securitygroup.NodeRules {
	g := o.goal(e.Observed.Reads)
	g.Targets = e.Targets
	lb := g.Observed.LoadBalancer
	live := g.nodeRulesOf(lb, g.attachedRefs(lb), g.Update)
	backends := g.behind(balancer.Backends(e.Observed.Groups))
	// The rules for pods change with their ports.
	targetsPods := e.TargetType == traffic.IP
	rulesAreDerived := targetsPods || g.ID.Class.InheritsFromLBC

	switch {
	case g.SettledRules != nil && !targetsPods && !g.isReplaced():
		live.Rules = g.Observed.SecurityGroups.WithIDs(g.SettledRules)
	case !lb.Exists || lb.Kind == spec.Classic || e.Rules != binding.ManageRules:
	case live.Backend || g.lbcBackendIn(lb.GroupIDs) != "":
		live.Rules = g.backendRules(lb.GroupIDs, backends)
	case rulesAreDerived && len(lb.GroupIDs) > 0:
	case rulesAreDerived && o.takesServicesRules:
		live.Rules = o.servicesRules(g)
	default:
		live.Rules = o.addressRules(g, e, live, backends)
	}
	return live
}

func (o owner) servicesRules(g *Goal) securitygroup.Rules {
	return g.addressRules(o.forTargets, g.behind(o.forTargets.Listeners), g.Observed.OwnSubnets())
}

// addressRules reads the rules by address off the security groups.
func (o owner) addressRules(
	g *Goal, e binding.Evaluation, live securitygroup.NodeRules, backends []spec.Listener,
) securitygroup.Rules {
	rules := o.namedAddressRules(g, e, live, backends)
	if g.ID.Class.InheritsFromLBC {
		lbcs := g.Observed.SecurityGroups.LBCRulesFor(slices.Concat(backends, registeredBackends(e.Observed.Groups)))
		rules = rules.WithoutICMP().Union(lbcs)
	}
	if g.isReplaced() {
		return rules.Repointed(g.ID.Name, backends, g.Observed.OwnSubnets())
	}
	return rules
}

// namedAddressRules looks in the targets' groups first: the others can hold rules from long ago.
func (o owner) namedAddressRules(
	g *Goal, e binding.Evaluation, live securitygroup.NodeRules, backends []spec.Listener,
) securitygroup.Rules {
	rulesOn := func(matches func(*securitygroup.Group) bool) securitygroup.Rules {
		return live.LiveNetworkRules(g.Observed.SecurityGroups.Where(matches), backends, g.Observed.OwnSubnets())
	}
	if rules := rulesOn(func(group *securitygroup.Group) bool { return e.Behind.Open.Has(group.ID) }); len(rules) > 0 {
		return rules
	}
	if rules := e.Claimed.ByAddress(); len(rules) > 0 {
		return rules
	}
	asked := o.forTargets.SecurityGroups
	wantsThem := asked.NodeRules == spec.WithNodeRules && (!asked.Backend || len(g.Observed.GroupIDs) == 0)
	// What is dormant is only a guess until it is on record.
	isCertain := len(g.Wanted.Dormant) == 0 || g.Hints.KnowsDormant
	if wantsThem && isCertain && o.takesServicesRules {
		return o.servicesRules(g)
	}
	return rulesOn(func(group *securitygroup.Group) bool { return g.ID.Cluster.Includes(group.Tags) })
}
