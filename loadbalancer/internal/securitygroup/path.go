package securitygroup

import (
	"net/netip"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// Path is the steps of a plan that change how traffic reaches the load balancer and its nodes.
// A rule is revoked only after those that end the need for it.
type Path struct {
	// Groups attach security groups, and ClientIP switch the preservation of client addresses.
	Groups, Listeners, HealthChecks, Subnets, AddressType, ClientIP plan.Plan
	// SubnetRanges are those of the load balancer's subnets, before and after.
	SubnetRanges []netip.Prefix
}

// Steps returns all of the steps.
func (p Path) Steps() plan.Plan {
	return slices.Concat(p.Groups, p.Listeners, p.HealthChecks, p.Subnets, p.AddressType, p.ClientIP)
}

// ending returns the steps after which no traffic needs the rule. It names no more than it must:
// a source range that the Service has dropped must not stay open because an unrelated edit fails.
func (p Path) ending(rule Rule, wanted Rules) plan.Plan {
	samePorts := wanted.Where(func(other Rule, _ string) bool {
		return !other.fromGroup() && other.Protocol == rule.Protocol && other.From == rule.From && other.To == rule.To
	})
	forClients := samePorts.Where(func(other Rule, _ string) bool { return !p.isSubnet(other.Source) })
	var steps plan.Plan
	switch {
	case rule.Protocol == allProtocols:
		return p.Groups
	case rule.fromGroup() || (len(samePorts) == 0 && !rule.isICMP()):
		return slices.Concat(p.Groups, p.Listeners, p.HealthChecks)
	case p.isSubnet(rule.Source):
		steps = slices.Concat(p.Groups, p.Subnets, p.AddressType, p.ClientIP, p.HealthChecks)
	case len(forClients) == 0:
		steps = slices.Concat(p.Groups, p.AddressType, p.ClientIP)
	case isIPv6(rule.Source):
		steps = p.AddressType
	}
	if rule.isICMP() {
		// It serves every port of its source.
		return slices.Concat(steps, p.Listeners)
	}
	return steps
}

func (p Path) isSubnet(source string) bool {
	return slices.ContainsFunc(p.SubnetRanges, func(cidr netip.Prefix) bool { return cidr.String() == source })
}

// revocation is rules that wait for the same steps, and so go in one call.
type revocation struct {
	rules    Rules
	requires plan.Plan
}

func (p Path) revocations(surplus, wanted Rules) []revocation {
	var all []revocation
	for _, rule := range surplus.Sorted() {
		requires := p.ending(rule, wanted)
		i := slices.IndexFunc(all, func(other revocation) bool { return slices.Equal(other.requires, requires) })
		if i < 0 {
			i = len(all)
			all = append(all, revocation{Rules{}, requires})
		}
		all[i].rules[rule] = surplus[rule]
	}
	return all
}

func (r revocation) step(resource string, operation plan.Operation) *plan.Step {
	return &plan.Step{
		Action: plan.Revoke, Resource: resource, Changes: plan.Removed("rule", r.rules.Sorted()...),
		Operation: operation, Requires: slices.Clone(r.requires), Importance: plan.Cleanup,
	}
}
