package loadbalancer

import (
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// These tests cover edits that AWS takes only in a certain order or form, or not at all.

func TestSecondaryAddressesAreNeverLowered(t *testing.T) {
	const key = "secondary_ips.auto_assigned.per_subnet"
	for _, lower := range []serviceEdit{annotate("attributes", key+"=1"), unannotate("attributes")} {
		h := newHarness(t, full)
		h.create(svcName, asNLB, annotate("attributes", key+"=2"))
		h.edit(svcName, lower, ports(tcp(81, 30081)))
		h.wantOneEvent("Warning EditRefused", key, "stays at 2")
		equal(h, "the attribute, and the rest of the edit",
			show(h.nlb(svcName).Attributes[key], h.nlb(svcName).Listeners[0].Port), "2 81")
	}
}

func TestUDPNeverClosesUnhealthyConnections(t *testing.T) {
	h := newHarness(t, full)
	h.create(svcName, asNLB, ports(udp(53, 30053)),
		annotate("target-group-attributes", spec.CloseUnhealthyKey+"=false"))
	equal(h, "writes", h.writesOf(func() { h.edit(svcName, unannotate("target-group-attributes")) }), nil)
	h.editService(svcName, annotate("target-group-attributes", spec.CloseUnhealthyKey+"=true"))
	h.wantError(h.ensure(svcName), "cannot be true for UDP")
}

func TestClassicNodePortMovesToATLSListener(t *testing.T) {
	toTLS := []serviceEdit{
		annotate("ssl-cert", certA), annotate("ssl-ports", "443"), annotate("backend-protocol", "ssl"),
	}
	for want, edit := range map[string]serviceEdit{
		"443 SSL 30080":               ports(tcp(443, 30080)),
		"80 TCP 30081, 443 SSL 30080": ports(tcp(443, 30080), tcp(80, 30081)),
	} {
		h := newHarness(t)
		h.create(svcName, ports(tcp(80, 30080)))
		h.edit(svcName, append(toTLS, edit)...)
		var got []string
		for _, l := range h.classic(svcName).Listeners {
			got = append(got, show(l.Port, l.InstanceProtocol, l.InstancePort))
		}
		equal(h, "listeners", strings.Join(got, ", "), want)
	}
}

func TestClassicTLSPolicyKeepsStickiness(t *testing.T) {
	h := newHarness(t)
	h.create(svcName, annotate("ssl-cert", certA), annotate("backend-protocol", "http"))
	h.aws.EditClassic(h.balancerName(svcName), func(lb *fake.Classic) {
		lb.Policies["cookie"] = fake.ClassicPolicy{Type: fake.CookiePolicyType}
		lb.Listeners[0].Policies = append(lb.Listeners[0].Policies, "cookie")
	})
	h.edit(svcName, annotate("ssl-negotiation-policy", tls12))
	equal(h, "policies", h.classic(svcName).Listeners[0].Policies,
		[]string{"cookie", "k8s-SSLNegotiationPolicy-" + tls12})
}

func TestDrainingClassicInstanceIsNotHealthy(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.create(svcName, annotate("connection-draining-enabled", "true"), annotate("connection-draining-timeout", "300"))
	h.editNode("w2", taint("karpenter.sh/disrupted"))
	h.followNodes()
	node := h.explained(svcName).Nodes[1]
	equal(h, "verdict", show(node.Name, node.Registered, node.Health), "w2 false draining")
}

func TestPrivateAddressesNeedAnInternalNLB(t *testing.T) {
	h := newHarness(t)
	h.addService(svcName, asNLB, annotate("private-ipv4-addresses", "10.0.0.10,10.0.32.10,10.0.64.10"))
	equal(h, "writes", h.writesOf(func() { h.wantError(h.ensure(svcName), "is for internal load balancers") }), nil)
}

func TestNLBLeavesDualStackBeforeItTakesAnIPv4Subnet(t *testing.T) {
	h := newHarness(t, full)
	subnets := h.aws.PublicSubnets
	h.aws.EditSubnet(subnets[2], func(s *fake.Subnet) { s.IPv6CIDR = "" })
	h.create(svcName, asNLB, dualStack, annotate("subnets", strings.Join(subnets[:2], ",")), ports(udp(53, 30053)))
	h.edit(svcName, ports(tcp(80, 30080)))
	h.edit(svcName, families(v1.IPv4Protocol), annotate("subnets", strings.Join(subnets, ",")))
	lb := h.nlb(svcName)
	equal(h, "address type, source NAT and subnets", show(lb.IPAddressType, lb.PrefixSourceNAT, len(lb.Subnets)),
		"ipv4 false 3")
}

func TestNewZoneKeepsAddressesOfBothFamilies(t *testing.T) {
	h := newHarness(t, full)
	subnets := h.aws.PublicSubnets
	h.create(svcName, asNLB, dualStack, annotate("subnets", subnets[0]), annotate("eip-allocations", "eipalloc-1"))
	h.aws.EditNLB(h.balancerName(svcName), func(lb *fake.NLB) { lb.Subnets[0].IPv6 = "2001:db8:0:1::10" })
	before := h.nlb(svcName).Subnets[0]
	h.edit(svcName, annotate("subnets", subnets[0]+","+subnets[1]),
		annotate("eip-allocations", "eipalloc-1,eipalloc-2"))
	after := h.nlb(svcName).Subnets
	equal(h, "zones, and whether the first is as it was", show(len(after), slices.Contains(after, before)), "2 true")
	equal(h, "refusals", h.eventsWith("EditRefused"), nil)
}

func TestDualStackUDPListenerTakesANewNodePortInPlace(t *testing.T) {
	h := newHarness(t, full)
	h.create(svcName, asNLB, dualStack, ports(udp(53, 30053)))
	before := h.nlb(svcName).Listeners[0].ARN
	h.edit(svcName, ports(udp(53, 30054)))
	equal(h, "listener and node port",
		show(h.nlb(svcName).Listeners[0].ARN, h.nlb(svcName).TargetGroups[0].Port), before+" 30054")
}

func TestOneEditAddsDualStackAndUDP(t *testing.T) {
	h := newHarness(t, full)
	h.create(svcName, asNLB, ports(tcp(80, 30080)))
	h.edit(svcName, dualStack, ports(tcp(80, 30080), udp(80, 30080)))
	equal(h, "address type and protocol", show(h.nlb(svcName).IPAddressType, h.nlb(svcName).Listeners[0].Protocol),
		"dualstack TCP_UDP")
}

func TestListenerWithALPNGoesBackToTCP(t *testing.T) {
	h := newHarness(t, full)
	h.create(svcName, asNLB, annotate("ssl-cert", certA), annotate("alpn-policy", "HTTP2Only"))
	h.edit(svcName, unannotate("ssl-cert"), unannotate("alpn-policy"))
	equal(h, "protocol and ALPN", show(h.nlb(svcName).Listeners[0].Protocol, h.nlb(svcName).Listeners[0].ALPN), "TCP")
}
