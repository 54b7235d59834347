package e2e

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestClassicLifecycle(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	l.StartController(lab.Controller{})

	web := l.CreateService("web", lab.Ports(v1.ProtocolTCP, 80, 443), lab.SourceRanges("192.0.2.0/24"))
	hostname := l.WaitForHostname(web)
	l.WaitForTargets(web, "a", "b")
	balancer := l.Classic(web)
	group := balancer.SecurityGroups[0]
	equal(t, "hostname", hostname, *balancer.DNSName)
	equal(t, "scheme", *balancer.Scheme, "internet-facing")
	equal(t, "subnets", sorted(balancer.Subnets), subnetIDs(l.PublicSubnets))
	equal(t, "listeners", classicListeners(l, web), wantedListeners(web))
	equal(t, "health check", *balancer.HealthCheck.Target, fmt.Sprint("TCP:", web.Spec.Ports[0].NodePort))
	l.WaitForRules(group, "tcp 80 from 192.0.2.0/24", "tcp 443 from 192.0.2.0/24", "icmp 3-4 from 192.0.2.0/24")
	l.WaitForRules(l.NodeSecurityGroup, "all from "+group)

	web = l.EditService(web, lab.Ports(v1.ProtocolTCP, 443, 8080), lab.SourceRanges("198.51.100.0/24"))
	l.WaitForTargets(web, "a", "b")
	l.WaitForRules(group, "tcp 443 from 198.51.100.0/24", "tcp 8080 from 198.51.100.0/24",
		"icmp 3-4 from 198.51.100.0/24")
	equal(t, "listeners after the edit", classicListeners(l, web), wantedListeners(web))

	private := l.CreateService("private", lab.Annotate("internal", "true"))
	l.WaitForTargets(private, "a", "b")
	balancer = l.Classic(private)
	equal(t, "internal scheme", *balancer.Scheme, "internal")
	equal(t, "internal subnets", sorted(balancer.Subnets), subnetIDs(l.PrivateSubnets))

	l.DeleteServices(web)
	l.WaitForRules(l.NodeSecurityGroup, "all from "+balancer.SecurityGroups[0])
	l.DeleteServices(private)
	l.NothingLeft()
}

func TestLifecycleOfAnNLBUnderCompatible(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	l.StartController(underCompatible)

	web := l.CreateService("web", lab.AsNLB, lab.Ports(v1.ProtocolTCP, 80, 443), lab.SourceRanges("192.0.2.0/24"))
	hostname := l.WaitForHostname(web)
	l.WaitForTargets(web, "a", "b")
	balancer := l.NLB(web)
	equal(t, "hostname", hostname, *balancer.DNSName)
	equal(t, "scheme", balancer.Scheme, "internet-facing")
	equal(t, "subnets", nlbSubnets(balancer), subnetIDs(l.PublicSubnets))
	equal(t, "listeners", nlbListeners(balancer), wantedListeners(web))
	l.WaitForRules(l.NodeSecurityGroup, nlbNodeRules(web, "tcp", "192.0.2.0/24", l.PublicSubnets)...)

	web = l.EditService(web, lab.Ports(v1.ProtocolTCP, 443, 8080), lab.SourceRanges("198.51.100.0/24"))
	l.WaitForTargets(web, "a", "b")
	l.WaitForRules(l.NodeSecurityGroup, nlbNodeRules(web, "tcp", "198.51.100.0/24", l.PublicSubnets)...)
	equal(t, "listeners after the edit", nlbListeners(l.NLB(web)), wantedListeners(web))

	dns := l.CreateService("dns", lab.AsNLB, lab.Ports(v1.ProtocolUDP, 53), lab.Annotate("internal", "true"))
	l.WaitForTargets(dns, "a", "b")
	balancer = l.NLB(dns)
	equal(t, "internal scheme", balancer.Scheme, "internal")
	equal(t, "internal subnets", nlbSubnets(balancer), subnetIDs(l.PrivateSubnets))
	equal(t, "UDP listeners", nlbListeners(balancer), wantedListeners(dns))

	l.DeleteServices(web)
	l.WaitForRules(l.NodeSecurityGroup, nlbNodeRules(dns, "udp", "0.0.0.0/0", l.PrivateSubnets)...)
	l.DeleteServices(dns)
	l.NothingLeft()
}

func TestRestartWritesNothing(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	controller := l.StartController(lab.Controller{})
	services := bothKinds(l, lab.Ports(v1.ProtocolTCP, 80, 443))
	waitForSyncs(t, l, services, 1)
	controller.Kill()

	before := len(l.Gateway.Calls())
	l.StartController(lab.Controller{})
	waitForSyncs(t, l, services, 2)
	l.WaitForQuiet()
	equal(t, "writes after the restart", l.Gateway.Calls()[before:].Writes().String(), "")
}

// waitForSyncs waits until that many controller processes have each synced every Service.
func waitForSyncs(t *testing.T, l *lab.Lab, services []*v1.Service, processes int) {
	t.Helper()
	for _, service := range services {
		l.WaitUntil(service.Name+" to be synced", func() error {
			if got := syncers(l, service); got < processes {
				return fmt.Errorf("%d of %d EnsuredLoadBalancer events", got, processes)
			}
			return nil
		})
	}
}

// syncers counts the controller processes that have synced a Service. One process's repeats share an event.
func syncers(l *lab.Lab, service *v1.Service) int {
	return len(slices.DeleteFunc(l.Events(service, v1.EventTypeNormal),
		func(event v1.Event) bool { return event.Reason != "EnsuredLoadBalancer" }))
}

func nlbNodeRules(service *v1.Service, protocol, source string, subnets []lab.Subnet) []string {
	const described = "%s %d from %s (kubernetes.io/rule/nlb/%s=%s)"
	rules := []string{"icmp 3-4 from " + source + " (kubernetes.io/rule/nlb/mtu)"}
	for _, port := range service.Spec.Ports {
		rules = append(rules,
			fmt.Sprintf(described, protocol, port.NodePort, source, "client", lab.BalancerName(service)))
		for _, subnet := range subnets {
			rules = append(rules,
				fmt.Sprintf(described, "tcp", port.NodePort, subnet.CIDR, "health", lab.BalancerName(service)))
		}
	}
	return rules
}

const listenerFormat = "%s:%d to %s:%d"

func wantedListeners(service *v1.Service) (listeners []string) {
	for _, port := range service.Spec.Ports {
		listeners = append(listeners,
			fmt.Sprintf(listenerFormat, port.Protocol, port.Port, port.Protocol, port.NodePort))
	}
	return sorted(listeners)
}

func classicListeners(l *lab.Lab, service *v1.Service) (listeners []string) {
	for _, description := range l.Classic(service).ListenerDescriptions {
		got := description.Listener
		listeners = append(listeners,
			fmt.Sprintf(listenerFormat, *got.Protocol, got.LoadBalancerPort, *got.InstanceProtocol, *got.InstancePort))
	}
	return sorted(listeners)
}

func nlbListeners(balancer *lab.NLB) (listeners []string) {
	for _, got := range balancer.Listeners {
		listeners = append(listeners,
			fmt.Sprintf(listenerFormat, got.Protocol, *got.Port, got.Group.Protocol, *got.Group.Port))
	}
	return sorted(listeners)
}

func nlbSubnets(balancer *lab.NLB) (ids []string) {
	for _, zone := range balancer.AvailabilityZones {
		ids = append(ids, *zone.SubnetId)
	}
	return sorted(ids)
}

func subnetIDs(subnets []lab.Subnet) (ids []string) {
	for _, subnet := range subnets {
		ids = append(ids, subnet.ID)
	}
	return sorted(ids)
}

func sorted(items []string) []string { return slices.Sorted(slices.Values(items)) }
