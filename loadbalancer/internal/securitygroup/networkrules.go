package securitygroup

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// NetworkRules returns the node rules of an NLB that nodes know by address: its
// clients' on each node port, and its subnets' on each health check port.
func NetworkRules(s *spec.Spec, in subnets.Subnets) Rules {
	rules := Rules{}
	nodePorts, healthPorts := sets.New[int32](), sets.New[int32]()
	for _, listener := range s.Listeners {
		if slices.Contains(IPProtocols(listener.Backend), TCP) {
			nodePorts.Insert(listener.NodePort)
		}
		healthPorts.Insert(cmp.Or(listener.Health.Port, listener.NodePort))
	}
	if openToAll := slices.Equal(s.Sources, []netip.Prefix{spec.AnyIPv4}); !openToAll || !nodePorts.Equal(healthPorts) {
		for port := range healthPorts {
			maps.Copy(rules, healthRules(s.Name, port, in))
		}
	}
	for _, listener := range s.Listeners {
		for _, source := range s.Sources {
			rules[PathMTU(source.String())] = mtuDescription
			for _, protocol := range IPProtocols(listener.Backend) {
				rules[Port(protocol, listener.NodePort, source.String())] = clientDescription(s.Name)
			}
		}
	}
	return rules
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
				rules[PathMTU(rule.Source)] = mtuDescription
			}
		}
	}
	// The rule for a shared health port may carry another NLB's name.
	for _, backend := range backends {
		if port := backend.Health.Port; len(rules) > 0 && port != 0 && port != backend.NodePort {
			maps.Copy(rules, healthRules(owner, port, in))
		}
	}
	return rules
}

func healthRules(owner string, port int32, in subnets.Subnets) Rules {
	rules := Rules{}
	for _, subnet := range in {
		if subnet.CIDR.IsValid() {
			rules[Port(TCP, port, subnet.CIDR.String())] = healthDescription(owner)
		}
	}
	return rules
}
