package securitygroup

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// What the AWS Load Balancer Controller ("LBC") has stored in AWS.
const (
	// lbcDescription is on all of its node rules, and names neither owner nor cluster.
	lbcDescription = "elbv2.k8s.aws/targetGroupBinding=shared"
	lbcBackend     = "backend-sg"
)

// LBCBackend returns the group by which nodes admit LBC's load balancers, or nil.
func (g Groups) LBCBackend(cluster awsapi.Cluster) *Group {
	for _, group := range g {
		isTagged := group.Tags[awsapi.LBCClusterTag] == cluster.ID &&
			group.Tags[spec.LBCSharedResourceTag] == lbcBackend
		if isTagged && !group.IsALoadBalancersOwn() {
			return group
		}
	}
	return nil
}

// LBCBackendRules returns the node rules of an NLB that lives on LBC's backend group.
// They are for single ports, so that LBC's own cover them.
func LBCBackendRules(cluster awsapi.Cluster, backendID string, listeners []spec.Listener) Rules {
	rules := Rules{}
	for _, listener := range listeners {
		for _, protocol := range IPProtocols(listener.Backend) {
			rules[onePort(protocol, listener.BackendPort, backendID)] = sharedDescription(cluster.ID)
		}
		rules[onePort(tcp, listener.HealthPort(), backendID)] = sharedDescription(cluster.ID)
	}
	return rules
}

// LBCNetworkRules is NetworkRules as LBC writes them. everyone stands in for a Service's default sources.
func LBCNetworkRules(owner string, s *spec.Spec, in subnets.Subnets, everyone []netip.Prefix) Rules {
	rules := Rules{}
	for _, listener := range s.Listeners {
		sources := s.Sources
		switch {
		case listener.DropsClientIP():
			sources = in.CIDRs(listener.IPv6)
		case s.SourcesUnsaid && len(everyone) > 0:
			sources = everyone
		}
		sources = slices.DeleteFunc(slices.Clone(sources), func(source netip.Prefix) bool {
			return source.Addr().Is6() != listener.IPv6
		})
		for _, cidr := range in.CIDRs(listener.IPv6) {
			isClient := slices.ContainsFunc(sources, func(source netip.Prefix) bool { return covers(source, cidr) })
			if !isClient || listener.Backend == traffic.UDP || listener.HealthPort() != listener.BackendPort {
				rules[onePort(tcp, listener.HealthPort(), cidr.String())] = healthDescription(owner)
			}
		}
		for _, source := range asText(sources) {
			for _, protocol := range IPProtocols(listener.Backend) {
				rules[onePort(protocol, listener.BackendPort, source)] = clientDescription(owner)
			}
		}
	}
	return rules
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// LBCVPCRanges returns the VPC's ranges as far as LBC's rules show them. It admits only those to an internal NLB.
func (g Groups) LBCVPCRanges(owner string, all subnets.Subnets) []netip.Prefix {
	subnetRanges, found := all.Ranges(), sets.New[netip.Prefix]()
	for _, group := range g {
		for rule, description := range group.Rules {
			source, err := netip.ParsePrefix(rule.Source)
			isAround := func(subnet netip.Prefix) bool { return source != subnet && covers(source, subnet) }
			isLBCs := description == lbcDescription || description == clientDescription(owner)
			if err == nil && isLBCs && source.Bits() >= widestVPC && slices.ContainsFunc(subnetRanges, isAround) {
				found.Insert(source)
			}
		}
	}
	return found.UnsortedList()
}

// widestVPC is the shortest prefix that a VPC's range can have.
const widestVPC = 16

// LBCRulesFor returns LBC's rules by address, on any group, for the ports behind these listeners.
func (g Groups) LBCRulesFor(listeners []spec.Listener) Rules {
	rules := Rules{}
	for _, group := range g {
		maps.Copy(rules, group.Rules.Where(func(rule Rule, description string) bool {
			return isLBCsByAddress(rule, description) && slices.ContainsFunc(listeners, rule.isForPortOf)
		}))
	}
	return rules
}

func isLBCsByAddress(rule Rule, description string) bool {
	return description == lbcDescription && !rule.fromGroup()
}

// coverAsLBCs reports whether one of LBC's, which span the lowest to the highest port in use, does the rule's job.
func (r Rules) coverAsLBCs(wanted Rule) bool {
	return wanted.fromGroup() && r.contains(wanted.isCoveredByLBCs)
}

func (r Rule) isCoveredByLBCs(wider Rule, description string) bool {
	return description == lbcDescription && wider.Source == r.Source && wider.Protocol == r.Protocol &&
		wider.From <= r.From && r.To <= wider.To
}

// TakeFromLBC returns the steps that put our description on those of LBC's rules that the load balancer lives on.
// A running LBC revokes the rules with its description that it does not need itself.
func (n NodeRules) TakeFromLBC(groups Groups) plan.Plan {
	var steps plan.Plan
	for _, id := range sets.List(n.Groups.Open) {
		taken := n.Rules.Within(groups.RulesOf(id).Where(isLBCsByAddress))
		steps = append(steps,
			plan.IfChanged(nodeGroupName(id), plan.Added("own rule", taken.Sorted()...), Redescribe{id, taken})...)
	}
	return steps.As(plan.Optional)
}

// RevokeLBCRulesFrom returns the steps that revoke LBC's rules which admit a group.
func (g Groups) RevokeLBCRulesFrom(id string) plan.Plan {
	return g.revokeRulesFrom(id, func(_ Rule, description string) bool { return description == lbcDescription })
}

func (g Groups) revokeRulesFrom(id string, matches func(Rule, string) bool) plan.Plan {
	var steps plan.Plan
	for _, admitting := range g.Admitting(id) {
		rules := g[admitting].Rules.Where(func(rule Rule, _ string) bool { return rule.Source == id }).Where(matches)
		if len(rules) > 0 {
			steps = append(steps, g[admitting].Revoke(rules)...)
		}
	}
	return steps
}

// RemoveLBCBackend returns the steps for when no load balancer carries LBC's backend group.
// The group stays if an operator's rule names it.
func (g Groups) RemoveLBCBackend(cluster awsapi.Cluster) (revoke, remove plan.Plan) {
	backend := g.LBCBackend(cluster)
	if backend == nil {
		return nil, nil
	}
	isOperators := func(_ Rule, description string) bool {
		return description != lbcDescription && description != sharedDescription(cluster.ID)
	}
	if !g.RulesFrom(backend.ID).contains(isOperators) {
		remove = backend.Remove()
	}
	return g.RevokeLBCRulesFrom(backend.ID), remove
}
