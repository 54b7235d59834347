package loadbalancer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

const certC = "arn:aws:acm:us-east-1:123456789012:certificate/c"

var (
	fullProfile = annotate("profile", "full")
	dualStack   = families(v1.IPv4Protocol, v1.IPv6Protocol)
)

func families(list ...v1.IPFamily) serviceEdit {
	return func(s *v1.Service) { s.Spec.IPFamilies = list }
}

func sessionAffinity(affinity v1.ServiceAffinity) serviceEdit {
	return func(s *v1.Service) { s.Spec.SessionAffinity = affinity }
}

func eachGroupsAttribute(key string) func(*harness) string {
	return ofNLB(func(lb fake.NLBView) string {
		return show(lb.TargetGroups[0].Attributes[key], lb.TargetGroups[1].Attributes[key])
	})
}

var borrowedCases = []editCase{
	{"ip-address-type", withFull, [2]string{"ipv4", "DualStack"}, func(h *harness) string {
		return show(h.nlb(svcName).IPAddressType, admitted(h))
	},
		[3]string{"ipv4 0.0.0.0/0", "dualstack 0.0.0.0/0,::/0", "ipv4 0.0.0.0/0"}},
	{"security-group-prefix-lists", withFull, [2]string{"pl-1", "pl-2,pl-3"}, admitted,
		[3]string{"pl-1", "pl-2,pl-3", "0.0.0.0/0"}},
	{"manage-backend-security-group-rules", withFull, [2]string{"true", "false"},
		func(h *harness) string {
			return show(len(h.nlb(svcName).SecurityGroupIDs), len(h.rules(h.aws.NodeSecurityGroup)))
		}, [3]string{"2 2", "1 0", "2 2"}},
	{"inbound-sg-rules-on-private-link-traffic", withFull, [2]string{"off", "OFF"},
		ofNLB(func(lb fake.NLBView) string { return lb.PrivateLinkRules }), [3]string{"off", "off", "on"}},
	{"alpn-policy", slices.Concat(withFull, withCert), [2]string{"http2only", "HTTP1Only"},
		ofNLB(func(lb fake.NLBView) string { return lb.Listeners[0].ALPN }),
		[3]string{"HTTP2Only", "HTTP1Only", "None"}},
	{"ssl-cert", nil, [2]string{certA + ", " + certB, certC + "," + certA}, ofNLB(func(lb fake.NLBView) string {
		return show(lb.Listeners[0].CertificateARN, lb.Listeners[0].ExtraCertificateARNs)
	}),
		[3]string{certA + " [" + certB + "]", certC + " [" + certA + "]", "[]"}},
	{"attributes", withFull, [2]string{
		"zonal_shift.config.enabled=true,load_balancing.cross_zone.enabled=true",
		"dns_record.client_routing_policy=availability_zone_affinity",
	},
		ofNLB(func(lb fake.NLBView) string {
			return show(lb.Attributes["zonal_shift.config.enabled"], lb.Attributes[spec.CrossZoneKey],
				lb.Attributes["dns_record.client_routing_policy"])
		}), [3]string{
			"true true any_availability_zone", "false false availability_zone_affinity",
			"false false any_availability_zone",
		}},
	{"listener-attributes.tcp-443", withFull, [2]string{"tcp.idle_timeout.seconds=600", "tcp.idle_timeout.seconds=60"},
		ofNLB(func(lb fake.NLBView) string {
			return show(lb.Listeners[0].Attributes["tcp.idle_timeout.seconds"],
				lb.Listeners[1].Attributes["tcp.idle_timeout.seconds"])
		}), [3]string{"350 600", "350 60", "350 350"}},
	{"target-group-attributes.443",
		append(withFull, annotate("target-group-attributes", "deregistration_delay.timeout_seconds=30")),
		[2]string{"deregistration_delay.timeout_seconds=1", "stickiness.enabled=true"},
		eachGroupsAttribute("deregistration_delay.timeout_seconds"), [3]string{"30 1", "30 30", "30 30"}},
	{"proxy-protocol-per-target-group", withFull, [2]string{"443", "80"}, eachGroupsAttribute(spec.ProxyProtocolKey),
		[3]string{"false true", "true false", "false false"}},
	{"healthcheck-success-codes", slices.Concat(withFull, withHTTP), [2]string{"200, 404", "200-299"},
		ofHealth(func(c fake.HealthCheck) string { return c.Matcher }),
		[3]string{"200,404", "200-299", "200-399"}},
	{"healthcheck-port", nil, [2]string{"https", "9000"}, ofHealth(func(c fake.HealthCheck) string { return c.Port }),
		[3]string{"30443", "9000", "traffic-port"}},
	{"security-groups", withFull, [2]string{"office", "$yours"}, groupNames, [3]string{"mine", "yours", "own"}},
}

func TestBorrowedKeysHaveNoEffectUnderCompatible(t *testing.T) {
	for _, c := range borrowedCases {
		if c.name == "ssl-cert" || c.name == "healthcheck-port" {
			continue // The incumbent refuses these values, so they work under both profiles.
		}
		h := newHarness(t, compatible)
		h.create(svcName, asNLB)
		equal(h, "writes for "+c.name, h.writesOf(func() { h.edit(svcName, annotate(c.name, c.values[0])) }), nil)
		h.wantOneEvent("Warning IgnoredSetting", c.name, "profile: full")
	}
}

func TestTCPAndUDPOnOnePort(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1")
	before := h.aws.Snapshot()
	protocols := func() (list []string) {
		lb := h.nlb("dns")
		for i := range lb.Listeners {
			list = append(list, show(lb.Listeners[i].Port, lb.Listeners[i].Protocol, lb.TargetGroups[i].Protocol))
		}
		return list
	}
	h.create("dns", asNLB, ports(tcp(53, 30053), udp(53, 30053), tcp(443, 30443)))
	equal(h, "listeners", protocols(), []string{"53 TCP_UDP TCP_UDP", "443 TCP TCP"})
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
		[]string{"icmp 3 0.0.0.0/0", "tcp 30053 0.0.0.0/0", "tcp 30443 0.0.0.0/0", "udp 30053 0.0.0.0/0"})

	h.editService("dns", ports(tcp(53, 30053), udp(53, 30054)))
	h.wantError(h.ensure("dns"), "30053 and 30054", "same nodePort")
	h.edit("dns", ports(udp(53, 30053), tcp(443, 30443), udp(443, 30443)), fullProfile)
	equal(h, "listeners", protocols(), []string{"53 UDP UDP", "443 TCP_UDP TCP_UDP"})
	equal(h, "ports in the status", h.service("dns").Status.LoadBalancer.Ingress[0].Ports,
		[]v1.PortStatus{{Port: 53, Protocol: "UDP"}, {Port: 443, Protocol: "TCP"}, {Port: 443, Protocol: "UDP"}})
	h.delete("dns")
	h.wantAccountAs(before)
}

func TestFortyServicesLeaveAHandfulOfNodeRules(t *testing.T) {
	h := newHarness(t, full, sharedProbes)
	h.addWorkers("w1", "w2")
	before := h.aws.Snapshot()
	for i := range int32(40) {
		h.create(fmt.Sprint("s", i), asNLB, sources("192.0.2.0/24", "198.51.100.0/24"),
			ports(tcp(80, 30100+i), udp(53, 30200+i)), local((31000+i)*(i%2)))
	}
	backend := h.aws.Rules(h.aws.NodeSecurityGroup)[0].Peer
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
		[]string{"icmp 3 " + backend, "tcp 10256 " + backend, "tcp 30000 " + backend, "udp 30000 " + backend})
	equal(h, "carries the backend group", slices.Contains(h.nlb("s7").SecurityGroupIDs, backend), true)

	h.restart()
	equal(h, "writes after a restart", h.writesOf(h.followNodes), nil)
	for _, name := range h.serviceNames() {
		_, exists := h.aws.SecurityGroup(backend)
		equal(h, "the backend group exists before the last deletion", exists, true)
		h.delete(name)
	}
	h.wantAccountAs(before)
}

func TestNLBWithoutAGroupKeepsItsAddressRules(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1")
	before := h.aws.Snapshot()
	h.create("inherited", asNLB, sources("192.0.2.0/24"))
	equal(h, "writes for the full profile", h.writesOf(func() { h.edit("inherited", fullProfile) }), nil)
	h.editService("inherited", annotate("security-group-prefix-lists", "pl-1"))
	h.wantError(h.ensure("inherited"), "needs an NLB that was made with a security group")

	h.create("disabled", asNLB, fullProfile, annotate("disable-nlb-sg", "true"))
	equal(h, "groups", h.nlb("disabled").SecurityGroupIDs, nil)
	equal(h, "has a client rule", slices.Contains(h.rules(h.aws.NodeSecurityGroup), "tcp 30002 0.0.0.0/0"), true)
	equal(h, "writes for enabling groups", h.writesOf(func() {
		h.edit("disabled", annotate("disable-nlb-sg", "false"))
		h.edit("disabled", unannotate("disable-nlb-sg"))
	}), nil)

	h.create("enabled", asNLB, fullProfile)
	equal(h, "writes for disabling groups",
		h.writesOf(func() { h.edit("enabled", annotate("disable-nlb-sg", "true")) }), nil)
	h.wantOneEvent("Warning EditRefused", "disable-nlb-sg")
	for _, name := range h.serviceNames() {
		h.delete(name)
	}
	h.wantAccountAs(before)
}

func TestManagedNLBMovesToTheBackendGroupWithoutAGap(t *testing.T) {
	h := newHarness(t, managedGroups, compatible)
	h.addWorkers("w1")
	h.create("web", asNLB)
	equal(h, "writes", h.writesOf(func() { h.edit("web", fullProfile) }),
		[]string{
			"CreateSecurityGroup", "AuthorizeSecurityGroupIngress", "SetSecurityGroups", "RevokeSecurityGroupIngress",
		})
	equal(h, "open to the world", slices.ContainsFunc(h.rules(h.aws.NodeSecurityGroup), func(rule string) bool {
		return strings.HasSuffix(rule, "/0")
	}), false)
	equal(h, "writes of the way back", h.writesOf(func() { h.edit("web", unannotate("profile")) }),
		[]string{
			"AuthorizeSecurityGroupIngress", "SetSecurityGroups", "RevokeSecurityGroupIngress", "DeleteSecurityGroup",
		})
}

func TestClientIPPreservationAndItsRulesChangeTogether(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1")
	h.create(svcName, asNLB, annotate("internal", "true"), annotate("disable-nlb-sg", "true"), ports(tcp(80, 30080)))
	preserving := h.rules(h.aws.NodeSecurityGroup)

	h.edit(svcName, annotate("target-group-attributes", "preserve_client_ip.enabled=false"))
	equal(h, "attribute", groupAttribute(spec.PreserveClientIPKey)(h), "false")
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), slices.Concat(h.fromSubnets("icmp 3 ",
		h.aws.PrivateSubnets), h.fromSubnets("tcp 30080 ", h.aws.PrivateSubnets)))

	h.edit(svcName, unannotate("target-group-attributes"))
	equal(h, "attribute", groupAttribute(spec.PreserveClientIPKey)(h), "true")
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), preserving)
}

func TestDualStackFromIPFamilies(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1")
	before := h.aws.Snapshot()
	h.create(svcName, asNLB, dualStack, sources("192.0.2.0/24", "2001:db8::/32"))
	equal(h, "address type", h.nlb(svcName).IPAddressType, "dualstack")
	equal(h, "sources", admitted(h), "192.0.2.0/24,2001:db8::/32")

	h.edit(svcName, ports(tcp(80, 30080), udp(80, 30080)))
	lb := h.nlb(svcName)
	equal(h, "UDP", show(lb.PrefixSourceNAT, lb.Listeners[0].Protocol, lb.TargetGroups[0].IPAddressType,
		len(lb.TargetGroups[0].Targets)), "true TCP_UDP ipv6 1")
	h.editService(svcName, families(v1.IPv4Protocol))
	h.wantError(h.ensure(svcName), "cannot change while the NLB has UDP listeners")

	h.edit(svcName, dualStack, ports(tcp(80, 30080)))
	h.edit(svcName, families(v1.IPv4Protocol))
	equal(h, "address type", h.nlb(svcName).IPAddressType, "ipv4")

	h.create("six", asNLB, families(v1.IPv6Protocol), annotate("disable-nlb-sg", "true"), ports(tcp(80, 30086)))
	equal(h, "targets of an IPv6-only Service", h.nlb("six").TargetGroups[0].IPAddressType, "ipv6")
	for _, peer := range []string{"::/0", h.aws.Snapshot().Subnets[h.aws.PublicSubnets[0]].IPv6CIDR} {
		equal(h, "admits "+peer, slices.Contains(h.rules(h.aws.NodeSecurityGroup), "tcp 30086 "+peer), true)
	}
	h.delete("six")
	h.delete(svcName)
	h.wantAccountAs(before)

	for _, id := range h.aws.PublicSubnets {
		h.aws.EditSubnet(id, func(s *fake.Subnet) { s.IPv6CIDR = "" })
	}
	h.addService("nowhere", asNLB, dualStack)
	h.wantError(h.ensure("nowhere"), "an IPv6 range")
}

func TestSessionAffinityIsStickiness(t *testing.T) {
	h := newHarness(t)
	h.create(svcName, asNLB, sessionAffinity(v1.ServiceAffinityClientIP))
	equal(h, "stickiness", show(groupAttribute(spec.StickinessKey)(h), groupAttribute(spec.StickinessTypeKey)(h)),
		"true source_ip")
	h.editService(svcName, withCert...)
	h.wantError(h.ensure(svcName), "TLS listener cannot have stickiness")
	h.edit(svcName, sessionAffinity(v1.ServiceAffinityNone))
	equal(h, "stickiness", groupAttribute(spec.StickinessKey)(h), "false")
}

func TestDeletionProtectionHoldsTheFinalizer(t *testing.T) {
	for name, lift := range map[string]serviceEdit{
		"removed":      unannotate("attributes"),
		"set to false": annotate("attributes", "deletion_protection.enabled=false"),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, full)
			h.addWorkers("w1")
			before := h.aws.Snapshot()
			h.create("web", asNLB, annotate("attributes", "deletion_protection.enabled=true"))
			h.wantError(h.tryDelete("web"), "deletion protection is on", "annotation attributes")
			h.addWorkers("w2")
			h.followNodes()
			h.wantTargets("web", "w1", "w2")

			h.editService("web", lift)
			h.restart()
			h.delete("web")
			h.wantAccountAs(before)
		})
	}
}

func TestKeysThatOthersSetAreLeft(t *testing.T) {
	h := newHarness(t, full)
	h.create("web", asNLB, annotate("ssl-cert", certA+","+certB),
		annotate("attributes", "zonal_shift.config.enabled=true"), annotate("additional-resource-tags", "team=a"))
	h.aws.EditNLB(h.balancerName("web"), func(lb *fake.NLB) {
		lb.Attributes[spec.DeletionProtectionKey], lb.Tags["billing"], lb.Listeners[0].SSLPolicy = "true", "x", tls12
		lb.Listeners[0].ExtraCertificateARNs = append(lb.Listeners[0].ExtraCertificateARNs, certC)
	})
	h.edit("web", annotate("ssl-cert", certA), unannotate("attributes"), unannotate("additional-resource-tags"))
	lb := h.nlb("web")
	equal(h, "what is left", show(lb.Attributes["zonal_shift.config.enabled"], lb.Tags["team"]+lb.Tags["billing"],
		lb.Listeners[0].SSLPolicy, lb.Listeners[0].ExtraCertificateARNs),
		show("false x", tls12, []string{certC}))
	h.wantError(h.tryDelete("web"), "deletion protection is on")
}

func TestUnsupportedFeaturesAreNamed(t *testing.T) {
	for key, c := range map[string]struct{ value, feature string }{

		"quic-enabled-ports":      {"443", "QUIC"},
		"enable-tcp-udp-listener": {"false", "separate TCP and UDP listeners"},
	} {
		h := newHarness(t, compatible)
		h.create("compatible", asNLB, annotate(key, c.value))
		h.wantOneEvent("Warning UnsupportedSetting", c.feature)
		h.addService("full", asNLB, fullProfile, annotate(key, c.value))
		h.wantError(h.ensure("full"), c.feature, "does not support")
	}
	h := newHarness(t, full)
	h.addWorkers("w1")
	h.create("web", asNLB, annotate("nlb-target-type", "instance"), annotate("enable-tcp-udp-listener", "true"),
		annotate("enable-icmp-for-path-mtu-discovery", "on"))
	equal(h, "warnings", h.eventsWith("Warning"), nil)
}

func TestFixedIPv6AddressesGoToTheirSubnets(t *testing.T) {
	h := newHarness(t)
	var sent *elbv2.CreateLoadBalancerInput
	h.aws.Intercept(func(_ context.Context, call fake.Call, proceed func() error) error {
		if input, creates := call.Input.(*elbv2.CreateLoadBalancerInput); creates {
			sent = input
		}
		return proceed()
	})
	h.create("web", asNLB, annotate("ip-address-type", "dualstack"),
		annotate("subnets", strings.Join(h.aws.PublicSubnets[:2], ",")),
		annotate("ipv6-addresses", "2001:db8:0:3::7, 2001:DB8:0:1::7"),
		annotate("enable-prefix-for-ipv6-source-nat", "on"),
		annotate("source-nat-ipv6-prefixes", "2001:db8:0:1:1::/80, auto_assigned"))
	first := sent.SubnetMappings[0]
	equal(h, "the first subnet",
		show(*first.IPv6Address, *first.SourceNatIpv6Prefix, sent.EnablePrefixForIpv6SourceNat),
		"2001:db8:0:1::7 2001:db8:0:1:1::/80 on")
	h.editService("web", annotate("ipv6-addresses", "2001:db8:0:1::8"), unannotate("source-nat-ipv6-prefixes"))
	h.must(h.ensure("web"))
	h.wantOneEvent("Warning EditRefused", "ipv6-addresses")
}

func TestPodTargetsAndNamesNeedAnNLB(t *testing.T) {
	for name, value := range map[string]string{"nlb-target-type": "ip", "name": "shop"} {
		h := newHarness(t)
		h.addService("web", annotate(name, value))
		h.wantError(h.ensure("web"), name, "needs type: nlb")
	}
}
