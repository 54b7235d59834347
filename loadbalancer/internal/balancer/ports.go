package balancer

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Port is one of a Service's, as its load balancer has it.
type Port struct {
	Number int32
	// Group is empty while the port has no listener.
	targets.TargetGroup
}

// Healthy counts the port's healthy targets.
func (p Port) Healthy() int { return p.Members.Count(nodefilter.Healthy) }

// Reasons returns AWS's for the port's unhealthy targets, each once.
func (p Port) Reasons() []string {
	var reasons []string
	for target, reason := range p.Members.Reasons {
		if reason != "" && p.Members.Has(target) {
			reasons = append(reasons, reason)
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

// Ports returns those of the Service that can have a listener, in order, whatever else is wrong with the Service.
func (lb LoadBalancer) Ports(wanted *spec.Spec) (ports []Port) {
	groups := lb.TargetGroups.For("").InUse()
	byHealth := func(a, b Port) int { return a.Healthy() - b.Healthy() }
	for _, number := range slices.Sorted(maps.Keys(wanted.ServicePorts)) {
		asked := wanted.ServicePorts[number]
		var found []Port
		for _, group := range groups {
			if serves(group, asked) {
				found = append(found, Port{number, group})
			}
		}
		switch names, isWeighted := lb.Weighted[number]; {
		case isWeighted && len(names) == 0:
		// Whoever fills the target groups that it names must watch them.
		case isWeighted:
			// A group without a healthy target loses its share of the clients.
			ports = append(ports, slices.MinFunc(lb.portsTo(number, names), byHealth))
		case len(found) > 0:
			// A port has two groups while its target type changes.
			ports = append(ports, slices.MaxFunc(found, byHealth))
		case asked.NodePort != 0 || wanted.TargetType == traffic.IP:
			ports = append(ports, Port{Number: number})
		}
	}
	return ports
}

func (lb LoadBalancer) portsTo(number int32, groupNames []string) (ports []Port) {
	for _, name := range groupNames {
		group, _ := lb.TargetGroups.Named(name)
		ports = append(ports, Port{number, group})
	}
	return ports
}

func serves(group targets.TargetGroup, port v1.ServicePort) bool {
	if group.TargetType == traffic.IP {
		return group.ServicePort == port.Port
	}
	return group.IsClassic || group.Port == port.NodePort || group.Members.RegisteredPorts().Has(port.NodePort)
}

// PortsWithoutHealthyTarget returns those that no client could use.
func (lb LoadBalancer) PortsWithoutHealthyTarget(wanted *spec.Spec) (numbers []int32) {
	for _, port := range lb.Ports(wanted) {
		if port.Healthy() == 0 {
			numbers = append(numbers, port.Number)
		}
	}
	return numbers
}
