package securitygroup

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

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
			sources = slices.Concat(asText(s.Sources), s.SecurityGroups.PrefixLists)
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
func (n NodeRules) LiveNetworkRules(groups Groups, backends []spec.Listener, in subnets.Subnets) Rules {
	rules, owner := Rules{}, n.Owner
	for _, group := range groups {
		for rule, description := range group.Rules {
			switch {
			case !n.isNamedIn(description):
			case strings.HasPrefix(description, clientPrefix):
				rules[rule], rules[pathMTU(rule.Source)] = clientDescription(owner), mtuDescription
			default:
				rules[rule] = healthDescription(owner)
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

// Repointed returns an NLB's rules by address for the ports that it uses now. A new port gets the others' sources.
func (r Rules) Repointed(owner string, backends []spec.Listener, in subnets.Subnets) Rules {
	forClients := r.Where(func(rule Rule, description string) bool {
		return !rule.isICMP() && description != healthDescription(owner)
	})
	if len(forClients) == 0 || len(backends) == 0 {
		return r
	}
	rules := r.Where(func(rule Rule, _ string) bool {
		return rule.isICMP() || slices.ContainsFunc(backends, rule.isForPortOf)
	})
	for _, backend := range backends {
		if forClients.contains(func(rule Rule, _ string) bool { return rule.From == backend.BackendPort }) {
			continue
		}
		for rule := range forClients {
			for _, protocol := range IPProtocols(backend.Backend) {
				rules[onePort(protocol, backend.BackendPort, rule.Source)] = clientDescription(owner)
			}
		}
	}
	for _, backend := range backends {
		for _, subnet := range in.CIDRs(backend.IPv6) {
			if !rules.admitsCheck(backend.HealthPort(), subnet) {
				rules[onePort(tcp, backend.HealthPort(), subnet.String())] = healthDescription(owner)
			}
		}
	}
	return rules
}

func (r Rules) admitsCheck(port int32, from netip.Prefix) bool {
	return r.contains(func(rule Rule, _ string) bool {
		source, err := netip.ParsePrefix(rule.Source)
		return err == nil && rule.Protocol == tcp && rule.From == port && covers(source, from)
	})
}
