package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// nlbFeature is a Service that is created with a feature, which is then changed, then removed.
type nlbFeature struct {
	name   string
	read   func(liveNLB) string
	stages [3]nlbStage
}

// nlbStage is an edit, and what AWS has after it.
type nlbStage struct {
	want  string
	edits []lab.ServiceEdit
}

func becomes(want string, edits ...lab.ServiceEdit) nlbStage { return nlbStage{want, edits} }

func tcpAndUDP(port, nodePort int32) lab.ServiceEdit {
	return func(service *v1.Service) {
		service.Spec.Ports = []v1.ServicePort{
			{Name: "tcp", Protocol: v1.ProtocolTCP, Port: port, NodePort: nodePort},
			{Name: "udp", Protocol: v1.ProtocolUDP, Port: port, NodePort: nodePort},
		}
	}
}

func ipFamilies(policy v1.IPFamilyPolicy) lab.ServiceEdit {
	return func(service *v1.Service) { service.Spec.IPFamilyPolicy = &policy }
}

func affinity(affinity v1.ServiceAffinity) lab.ServiceEdit {
	return func(service *v1.Service) { service.Spec.SessionAffinity = affinity }
}

func sslCerts(names ...string) lab.ServiceEdit {
	return lab.Annotate("ssl-cert", lab.CertificatePrefix+strings.Join(names, ", "+lab.CertificatePrefix))
}

func listenerFeatures() []nlbFeature {
	set, unset := lab.Annotate, lab.Unannotate
	const tls13 = "ELBSecurityPolicy-TLS13-1-2-2021-06"
	tls := func(n liveNLB) string {
		listener := n.Listeners[0]
		return words(listener.Protocol, n.certificates(listener), listener.AlpnPolicy, aws.ToString(listener.SslPolicy))
	}
	return []nlbFeature{
		{"tcp-udp", func(n liveNLB) string {
			return words(n.eachListener(func(l lab.Listener) string { return words(l.Protocol, l.Group.Protocol) }),
				n.statusPorts())
		}, [3]nlbStage{
			becomes("TCP_UDP TCP_UDP [53/TCP 53/UDP]", tcpAndUDP(53, 30053)),
			becomes("TCP_UDP TCP_UDP [54/TCP 54/UDP]", tcpAndUDP(54, 30054)),
			becomes("TCP TCP [54/TCP]", lab.Ports(v1.ProtocolTCP, 54)),
		}},
		{"certificates", tls, [3]nlbStage{
			becomes("TLS [a b] [HTTP2Preferred] "+tls13, sslCerts("a", "b"), set("alpn-policy", "HTTP2Preferred"),
				set("ssl-negotiation-policy", tls13)),
			becomes("TLS [c a] [HTTP1Only] ELBSecurityPolicy-FS-2018-06", sslCerts("c", "a"),
				set("alpn-policy", "HTTP1Only"), set("ssl-negotiation-policy", "ELBSecurityPolicy-FS-2018-06")),
			becomes("TLS [c] [None] ELBSecurityPolicy-2016-08", sslCerts("c"), unset("alpn-policy"),
				unset("ssl-negotiation-policy")),
		}},
		{"tcp-to-tls", tls, [3]nlbStage{
			becomes("TCP [] []"),
			becomes("TLS [a b] [] ELBSecurityPolicy-2016-08", sslCerts("a", "b")),
			becomes("TCP [] []", unset("ssl-cert")),
		}},
		{"dual-stack", func(n liveNLB) string { return words(n.IpAddressType, n.sources()) }, [3]nlbStage{
			becomes("dualstack [0.0.0.0/0 ::/0]", ipFamilies(v1.IPFamilyPolicyRequireDualStack)),
			becomes("dualstack [192.0.2.0/24 2001:db8::/32]", lab.SourceRanges("192.0.2.0/24", "2001:db8::/32")),
			becomes("ipv4 [0.0.0.0/0]", ipFamilies(v1.IPFamilyPolicySingleStack), lab.SourceRanges()),
		}},
		{"address-type", func(n liveNLB) string {
			return words(n.IpAddressType, n.EnablePrefixForIpv6SourceNat, n.Listeners[0].Protocol,
				n.Listeners[0].Group.IpAddressType)
		}, [3]nlbStage{
			becomes("dualstack TCP ipv4", set("ip-address-type", "dualstack")),
			becomes("dualstack on TCP_UDP ipv6", ipFamilies(v1.IPFamilyPolicyRequireDualStack), tcpAndUDP(80, 30080)),
			becomes("dualstack on TCP ipv4", lab.Ports(v1.ProtocolTCP, 80)),
		}},
	}
}

func attributeFeatures() []nlbFeature {
	set, unset := lab.Annotate, lab.Unannotate
	const (
		zonalShift = "zonal_shift.config.enabled"
		idle       = "tcp.idle_timeout.seconds"
		delay      = "deregistration_delay.timeout_seconds"
	)
	const routing, proxy = "dns_record.client_routing_policy", "proxy_protocol_v2.enabled"
	return []nlbFeature{
		{"attributes", func(n liveNLB) string {
			return words(n.attribute(routing), n.attribute(zonalShift), n.listenerAttribute(idle), n.tag("team"))
		}, [3]nlbStage{
			becomes("availability_zone_affinity unset 600 [a a a]",
				set("attributes", routing+"=availability_zone_affinity"),
				set("listener-attributes.TCP-80", idle+"=600"), set("additional-resource-tags", "team=a")),
			becomes("any_availability_zone true 60 [b b b]", set("attributes", zonalShift+"=true"),
				set("listener-attributes.TCP-80", idle+"=60"), set("additional-resource-tags", "team=b")),
			becomes("any_availability_zone false 350 [unset unset unset]", unset("attributes"),
				unset("listener-attributes.TCP-80"), unset("additional-resource-tags")),
		}},
		{"group-attributes", func(n liveNLB) string {
			return words(n.groupAttribute(delay), n.groupAttribute(proxy))
		}, [3]nlbStage{
			becomes("30, 5 false, true", lab.Ports(v1.ProtocolTCP, 80, 443),
				set("target-group-attributes", delay+"=30"), set("target-group-attributes.443", delay+"=5"),
				set("proxy-protocol-per-target-group", "443")),
			becomes("60, 60 true, true",
				set("target-group-attributes", delay+"=60"), unset("target-group-attributes.443"),
				unset("proxy-protocol-per-target-group"), set("proxy-protocol", "*")),
			becomes("300, 300 false, false", unset("target-group-attributes"), unset("proxy-protocol")),
		}},
		{"health", func(n liveNLB) string {
			return words(*n.Listeners[0].Group.HealthCheckTimeoutSeconds, *n.Listeners[0].Group.Matcher.HttpCode)
		}, [3]nlbStage{
			becomes("4 200", set("healthcheck-protocol", "HTTP"), set("healthcheck-timeout", "4"),
				set("healthcheck-success-codes", "200")),
			becomes("8 200-299", set("healthcheck-timeout", "8"), set("healthcheck-success-codes", "200-299")),
			becomes("6 200-399", unset("healthcheck-timeout"), unset("healthcheck-success-codes")),
		}},
		{"sticky", func(n liveNLB) string {
			return words(n.groupAttribute("stickiness.enabled"), n.groupAttribute("stickiness.type"))
		}, [3]nlbStage{
			becomes("true source_ip", affinity(v1.ServiceAffinityClientIP)),
			becomes("true, true source_ip, source_ip", lab.Ports(v1.ProtocolTCP, 80, 443)),
			becomes("false, false source_ip, source_ip", affinity(v1.ServiceAffinityNone)),
		}},
	}
}

func networkFeatures(t *testing.T, l *lab.Lab) []nlbFeature {
	set, unset := lab.Annotate, lab.Unannotate
	prefixList := func(name string) string {
		return *must(l.EC2.CreateManagedPrefixList(t.Context(), &ec2.CreateManagedPrefixListInput{
			PrefixListName: &name, AddressFamily: new("IPv4"), MaxEntries: new(int32(1)),
		}))(t).PrefixList.PrefixListId
	}
	office, partners := prefixList("office"), prefixList("partners")
	l.CreateSecurityGroup("mine", map[string]string{"Name": "mine"})
	groups := func(n liveNLB) string { return words(slices.Sorted(maps.Keys(n.groups()))) }
	const (
		lists       = "security-group-prefix-lists"
		manage      = "manage-backend-security-group-rules"
		privateLink = "inbound-sg-rules-on-private-link-traffic"
	)
	a, b := l.PublicSubnets[0].ID, l.PublicSubnets[1].ID
	inZoneA := set("target-node-labels", v1.LabelTopologyZone+"="+l.PublicSubnets[0].Zone)
	subnetsAndReason := func(n liveNLB) string {
		synced := meta.FindStatusCondition(l.Service(n.service).Status.Conditions, "LoadBalancerSynced")
		return words(nlbSubnets(n.NLB), ptr.Deref(synced, metav1.Condition{}).Reason)
	}
	return []nlbFeature{
		{"prefix-lists", func(n liveNLB) string {
			return words(n.sources(), aws.ToString(n.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic))
		}, [3]nlbStage{
			becomes("["+office+"] off", set(lists, office), set(privateLink, "off")),
			becomes("["+partners+"] off", set(lists, partners)),
			becomes("[0.0.0.0/0] on", unset(lists), unset(privateLink)),
		}},
		{"given-groups", groups, [3]nlbStage{
			becomes("[mine]", set("security-groups", "mine")),
			becomes("[backend mine]", set(manage, "true")),
			becomes("[backend own]", unset("security-groups"), unset(manage)),
		}},
		{"no-group", func(n liveNLB) string {
			rules := slices.DeleteFunc(l.Rules(l.NodeSecurityGroup), func(rule string) bool {
				return !strings.Contains(rule, "client="+*n.LoadBalancerName)
			})
			for i, rule := range rules {
				rules[i] = strings.Fields(rule)[3]
			}
			return words(groups(n), rules)
		}, [3]nlbStage{
			becomes("[] [192.0.2.0/24]", set("disable-nlb-sg", "true"), lab.SourceRanges("192.0.2.0/24")),
			becomes("[] []", set(manage, "false")),
			becomes("[] [192.0.2.0/24]", unset(manage), unset("disable-nlb-sg")),
		}},
		{"more-subnets", subnetsAndReason, [3]nlbStage{
			becomes("["+a+"] Synced", set("subnets", a), inZoneA),
			becomes(words(sorted([]string{a, b}), "Synced"), set("subnets", a+","+b)),
			// Zone A has the only target.
			becomes(words(sorted([]string{a, b}), "MovingSubnets"), set("subnets", b)),
		}},
		{"fewer-subnets", subnetsAndReason, [3]nlbStage{
			becomes(words(sorted([]string{a, b}), "Synced"), set("subnets", a+","+b), inZoneA),
			becomes(words(sorted([]string{a, b}), "Synced"), set("subnets", b+","+a)),
			becomes("["+a+"] Synced", set("subnets", a)),
		}},
	}
}

func TestNLBFeaturesAreSetChangedAndRemoved(t *testing.T) {
	l := newLab(t)
	l.EnableIPv6()
	l.AddWorker("a")
	features := slices.Concat(listenerFeatures(), attributeFeatures(), networkFeatures(t, l))
	l.ResetBaseline()
	l.StartController(underFull)

	services := make([]*v1.Service, len(features))
	for stage := range 3 {
		for i, feature := range features {
			if edits := feature.stages[stage].edits; stage == 0 {
				services[i] = l.CreateService(feature.name, append(edits, lab.AsNLB)...)
			} else {
				services[i] = l.EditService(services[i], edits...)
			}
		}
		waitForSyncs(t, l, services, 1)
		l.WaitForQuiet()
		for i, feature := range features {
			l.WaitUntil(fmt.Sprint(feature.name, " at stage ", stage), func() error {
				got, want := feature.read(liveNLB{l.NLB(services[i]), t, l, services[i]}), feature.stages[stage].want
				if got != want {
					return fmt.Errorf("got %q, want %q", got, want)
				}
				return nil
			})
		}
	}
	wantNoWarnings(t, l, services...)
	l.DeleteServices(services...)
	l.NothingLeft()
}
