package balancer

import (
	"maps"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Port is one of a Service's, as its load balancer has it.
type Port struct {
	Number int32
	// Group is empty while the port has no listener.
	targets.Group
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
	groups := lb.TargetGroups.InUse()
	for _, number := range slices.Sorted(maps.Keys(wanted.ServicePorts)) {
		nodePort := wanted.ServicePorts[number].NodePort
		serves := func(group targets.Group) bool {
			return group.Kind == spec.Classic || (group.Pods && group.ServicePort == number) ||
				(!group.Pods && group.Port == nodePort)
		}
		if i := slices.IndexFunc(groups, serves); i >= 0 {
			ports = append(ports, Port{number, groups[i]})
		} else if nodePort != 0 || wanted.Pods {
			ports = append(ports, Port{Number: number})
		}
	}
	return ports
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
