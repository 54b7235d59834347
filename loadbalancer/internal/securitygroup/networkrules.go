package securitygroup

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// NetworkRules returns the node rules of an NLB that nodes know by address: its
// clients' on each node port, and its subnets' on each health check port.
func NetworkRules(owner string, s *spec.Spec, in subnets.Subnets) Rules {
	rules := Rules{}
	nodePorts, healthPorts := sets.New[int32](), sets.New[int32]()
	for _, listener := range s.Listeners {
		if slices.Contains(IPProtocols(listener.Backend), tcp) {
			nodePorts.Insert(listener.BackendPort)
		}
		healthPorts.Insert(listener.HealthPort())
	}
	clientRulesDo := slices.Equal(s.Sources, []netip.Prefix{spec.AnyIPv4}) && nodePorts.Equal(healthPorts)
	for _, listener := range s.Listeners {
		if !clientRulesDo || listener.IPv6 {
			maps.Copy(rules, healthRules(owner, listener, in))
		}
	}
	for _, listener := range s.Listeners {
		var sources []string
		if !s.RulesFollowClientIP || !listener.DropsClientIP() {
			sources = slices.Concat(asText(s.Sources), s.Groups.PrefixLists)
		}
		if s.AddressType == spec.DualStack || (s.RulesFollowClientIP && listener.DropsClientIP()) {
			sources = append(sources, asText(in.CIDRs(listener.IPv6))...)
		}
		for _, source := range sources {
			rules[pathMTU(source)] = mtuDescription
			for _, protocol := range IPProtocols(listener.Backend) {
				rules[onePort(protocol, listener.BackendPort, source)] = clientDescription(owner)
			}
		}
	}
	return rules
}

func asText(ranges []netip.Prefix) []string {
	text := make([]string, len(ranges))
	for i, cidr := range ranges {
		text[i] = cidr.String()
	}
	return text
}

// LiveNetworkRules returns the node rules that an NLB lives on now, read from the
// groups and not from its Service, which may be mid-edit or wrong. It is empty if
// no rule names the NLB.
func LiveNetworkRules(groups Groups, owner string, backends []spec.Listener, in subnets.Subnets) Rules {
	rules := Rules{}
	for _, group := range groups {
		for rule, description := range group.Rules {
			if NamedOwner(description) == owner {
				rules[rule] = description
			}
			if description == clientDescription(owner) {
				rules[pathMTU(rule.Source)] = mtuDescription
			}
		}
	}
	// The rule for a shared health port may carry another NLB's name.
	for _, backend := range backends {
		if port := backend.Health.Port; len(rules) > 0 && port != 0 && port != backend.BackendPort {
			maps.Copy(rules, healthRules(owner, backend, in))
		}
	}
	return rules
}

func healthRules(owner string, listener spec.Listener, in subnets.Subnets) Rules {
	rules := Rules{}
	for _, cidr := range in.CIDRs(listener.IPv6) {
		rules[onePort(tcp, listener.HealthPort(), cidr.String())] = healthDescription(owner)
	}
	return rules
}
