package loadbalancer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

const (
	certA   = "arn:aws:acm:us-east-1:123456789012:certificate/a"
	certB   = "arn:aws:acm:us-east-1:123456789012:certificate/b"
	tls12   = "ELBSecurityPolicy-TLS-1-2-2017-01"
	tls11   = "ELBSecurityPolicy-TLS-1-1-2017-01"
	svcName = "web"
)

// editCase sets an annotation on a live load balancer, changes it and removes it.
type editCase struct {
	name   string
	with   []serviceEdit
	values [2]string
	read   func(*harness) string
	// want is what AWS has after each of the three edits.
	want [3]string
}

func show(values ...any) string { return strings.TrimSpace(fmt.Sprintln(values...)) }

func ofClassic(read func(fake.Classic) string) func(*harness) string {
	return func(h *harness) string { return read(h.classic(svcName)) }
}

func ofNLB(read func(fake.NLBView) string) func(*harness) string {
	return func(h *harness) string { return read(h.nlb(svcName)) }
}

func ofHealth(read func(fake.HealthCheck) string) func(*harness) string {
	return ofNLB(func(lb fake.NLBView) string { return read(lb.TargetGroups[0].HealthCheck) })
}

func nlbAttribute(key string) func(*harness) string {
	return ofNLB(func(lb fake.NLBView) string { return lb.Attributes[key] })
}

func groupAttribute(key string) func(*harness) string {
	return ofNLB(func(lb fake.NLBView) string { return lb.TargetGroups[0].Attributes[key] })
}

// groupNames returns the names of the load balancer's groups, with "own" for one that it made.
func groupNames(h *harness) string {
	classic, _ := h.aws.Classic(h.balancerName(svcName))
	network, _ := h.aws.NLB(h.balancerName(svcName))
	var names []string
	for _, id := range slices.Concat(classic.SecurityGroupIDs, network.SecurityGroupIDs) {
		switch group, _ := h.aws.SecurityGroup(id); {
		case strings.HasPrefix(group.Name, "k8s-nlb-backend-"):
		case strings.HasPrefix(group.Name, "k8s-"):
			names = append(names, "own")
		default:
			names = append(names, group.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

// admitted returns the IPv4 sources that any group lets in on port 80 or its node port, beyond the VPC's own.
func admitted(h *harness) string {
	var peers []string
	for _, group := range h.aws.Snapshot().SecurityGroups {
		for _, rule := range group.Rules {
			if (rule.FromPort == 80 || rule.FromPort == 30080) && !strings.HasPrefix(rule.Peer, "10.") {
				peers = append(peers, rule.Peer)
			}
		}
	}
	slices.Sort(peers)
	return strings.Join(peers, ",")
}

func targetNames(h *harness) string { return strings.Join(h.targets(svcName), ",") }

var (
	withCert = []serviceEdit{annotate("ssl-cert", certA)}
	withLog  = []serviceEdit{annotate("access-log-enabled", "true"), annotate("access-log-s3-bucket-name", "logs")}
	withHTTP = []serviceEdit{annotate("healthcheck-protocol", "http")}
	withFull = []serviceEdit{annotate("profile", "full")}
)

var bothKindCases = []editCase{
	{v1.AnnotationLoadBalancerSourceRangesKey, nil,
		[2]string{"192.0.2.0/24", "198.51.100.1/32, 203.0.113.0/24"}, admitted,
		[3]string{"192.0.2.0/24", "198.51.100.1/32,203.0.113.0/24", "0.0.0.0/0"}},
	{"target-node-labels", nil, [2]string{"pool=a", "pool"}, targetNames, [3]string{"w1", "w1,w2", "w1,w2,w3"}},
	{"target-node-selector", nil, [2]string{"pool notin (a)", "!pool"}, targetNames,
		[3]string{"w2,w3", "w3", "w1,w2,w3"}},
	{"control-plane-nodes", nil, [2]string{"always", "never"}, targetNames, [3]string{
		"cp1,w1,w2,w3", "w1,w2,w3", "w1,w2,w3",
	}},
	{"security-groups", withFull, [2]string{"$mine", "$yours, $mine"}, groupNames,
		[3]string{"mine", "mine,yours", "own"}},
	{"extra-security-groups", withFull, [2]string{"$mine", "$yours"}, groupNames,
		[3]string{"mine,own", "own,yours", "own"}},
	{"subnets", withFull, [2]string{"$a,$b", "$c,$b"}, func(h *harness) string {
		return show(len(h.subnets(svcName)), slices.Contains(h.subnets(svcName), h.aws.PublicSubnets[0]))
	},
		[3]string{"2 true", "2 false", "3 true"}},
}

var classicCases = []editCase{
	{"additional-resource-tags", nil, [2]string{"team=a,k=x=y", "team=b"},
		ofClassic(func(lb fake.Classic) string { return show(len(lb.Tags), lb.Tags["team"], lb.Tags["k"]) }),
		[3]string{"4 a x=y", "3 b", "2"}},
	{"ssl-cert", nil, [2]string{certA, certB}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Listeners[0].Protocol, lb.Listeners[0].CertificateID)
	}),
		[3]string{"SSL " + certA, "SSL " + certB, "TCP"}},
	{"ssl-ports", withCert, [2]string{"https", "80"},
		ofClassic(func(lb fake.Classic) string { return show(lb.Listeners[0].Protocol, lb.Listeners[1].Protocol) }),
		[3]string{"TCP SSL", "SSL TCP", "SSL SSL"}},
	{"ssl-negotiation-policy", withCert, [2]string{tls12, tls11},
		ofClassic(func(lb fake.Classic) string {
			return lb.Policies[lb.Listeners[0].Policies[0]].Attributes["Reference-Security-Policy"]
		}), [3]string{tls12, tls11, spec.DefaultTLSPolicy}},
	{"backend-protocol", withCert, [2]string{"http", "ssl"},
		ofClassic(func(lb fake.Classic) string {
			return show(lb.Listeners[0].Protocol, lb.Listeners[0].InstanceProtocol, lb.HealthCheck.Target)
		}),
		[3]string{"HTTPS HTTP TCP:30080", "SSL SSL SSL:30080", "SSL TCP TCP:30080"}},
	{"proxy-protocol", nil, [2]string{"*", " * "},
		ofClassic(func(lb fake.Classic) string { return show(lb.BackendPolicies[30443]) }),
		[3]string{"[k8s-proxyprotocol-enabled]", "[k8s-proxyprotocol-enabled]", "[]"}},
	{"cross-zone-load-balancing-enabled", nil, [2]string{"false", "true"}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Attributes.CrossZone)
	}), [3]string{"false", "true", "false"}},
	{"access-log-enabled", withLog[1:], [2]string{"false", "true"}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Attributes.AccessLog)
	}), [3]string{"false", "true", "false"}},
	{"access-log-s3-bucket-prefix", withLog, [2]string{"a", "b"},
		ofClassic(func(lb fake.Classic) string { return lb.Attributes.AccessLogPrefix }), [3]string{"a", "b", ""}},
	{"access-log-emit-interval", withLog, [2]string{"60", "5"}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Attributes.AccessLogInterval)
	}), [3]string{"60", "5", "60"}},
	{"connection-draining-enabled", nil, [2]string{"true", "false"}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Attributes.Draining)
	}), [3]string{"true", "false", "true"}},
	{"connection-draining-timeout", nil, [2]string{"30", "3600"}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Attributes.DrainingTimeout)
	}), [3]string{"30", "3600", "300"}},
	{"connection-idle-timeout", nil, [2]string{"1", "4000"}, ofClassic(func(lb fake.Classic) string {
		return show(lb.Attributes.IdleTimeout)
	}), [3]string{"1", "4000", "60"}},
	{"healthcheck-protocol", nil, [2]string{"http", "SSL"}, classicTarget, [3]string{
		"HTTP:30080/", "SSL:30080", "TCP:30080",
	}},
	{"healthcheck-port", nil, [2]string{"traffic-port", "10256"}, classicTarget,
		[3]string{"TCP:30080", "TCP:10256", "TCP:30080"}},
	{"healthcheck-path", withHTTP, [2]string{"/a", "b"}, classicTarget, [3]string{
		"HTTP:30080/a", "HTTP:30080/b", "HTTP:30080/",
	}},
	{"healthcheck-interval", nil, [2]string{"5", "300"},
		ofClassic(func(lb fake.Classic) string { return show(lb.HealthCheck.Interval) }), [3]string{"5", "300", "10"}},
	{"healthcheck-timeout", nil, [2]string{"2", "9"},
		ofClassic(func(lb fake.Classic) string { return show(lb.HealthCheck.Timeout) }), [3]string{"2", "9", "5"}},
	{"healthcheck-healthy-threshold", nil, [2]string{"3", "10"},
		ofClassic(func(lb fake.Classic) string { return show(lb.HealthCheck.Healthy) }), [3]string{"3", "10", "2"}},
	{"healthcheck-unhealthy-threshold", nil, [2]string{"2", "10"},
		ofClassic(func(lb fake.Classic) string { return show(lb.HealthCheck.Unhealthy) }), [3]string{"2", "10", "6"}},
}

var classicTarget = ofClassic(func(lb fake.Classic) string { return lb.HealthCheck.Target })

var networkCases = []editCase{
	{"additional-resource-tags", nil, [2]string{"team=a,k=x=y", "team=b"}, ofNLB(func(lb fake.NLBView) string {
		return show(len(lb.Tags), lb.Tags["team"], lb.Listeners[1].Tags["team"], lb.TargetGroups[1].Tags["team"],
			lb.TargetGroups[0].Tags["k"])
	}), [3]string{"4 a a a x=y", "3 b b b", "2"}},
	{"ssl-cert", nil, [2]string{certA, certB},
		ofNLB(func(lb fake.NLBView) string { return show(lb.Listeners[0].Protocol, lb.Listeners[0].CertificateARN) }),
		[3]string{"TLS " + certA, "TLS " + certB, "TCP"}},
	{"ssl-ports", withCert, [2]string{"https", "80"},
		ofNLB(func(lb fake.NLBView) string { return show(lb.Listeners[0].Protocol, lb.Listeners[1].Protocol) }),
		[3]string{"TCP TLS", "TLS TCP", "TLS TLS"}},
	{"ssl-negotiation-policy", withCert, [2]string{tls12, tls11}, ofNLB(func(lb fake.NLBView) string {
		return lb.Listeners[0].SSLPolicy
	}), [3]string{tls12, tls11, spec.DefaultTLSPolicy}},
	{"backend-protocol", withCert, [2]string{"http", "ssl"}, ofNLB(func(lb fake.NLBView) string {
		return show(lb.TargetGroups[0].Protocol, len(lb.TargetGroups[0].Targets))
	}),
		[3]string{"TCP 3", "TLS 3", "TCP 3"}},
	{"proxy-protocol", withFull, [2]string{"*", " * "}, groupAttribute(spec.ProxyProtocolKey),
		[3]string{"true", "true", "false"}},
	{"profile", []serviceEdit{annotate("proxy-protocol", "*")}, [2]string{"compatible", "Full"},
		groupAttribute(spec.ProxyProtocolKey), [3]string{"false", "true", "true"}},
	{"target-group-attributes", nil, [2]string{
		"proxy_protocol_v2.enabled=True", "preserve_client_ip.enabled=false, deregistration_delay.timeout_seconds=30",
	},
		ofNLB(func(lb fake.NLBView) string {
			attributes := lb.TargetGroups[1].Attributes
			return show(attributes[spec.ProxyProtocolKey], attributes[spec.PreserveClientIPKey],
				attributes["deregistration_delay.timeout_seconds"])
		}), [3]string{"true true 300", "false false 30", "false true 300"}},
	{"cross-zone-load-balancing-enabled", nil, [2]string{"false", "true"}, nlbAttribute(spec.CrossZoneKey),
		[3]string{"false", "true", "false"}},
	{"access-log-enabled", withLog[1:], [2]string{"false", "true"}, nlbAttribute(spec.AccessLogKey),
		[3]string{"false", "true", "false"}},
	{"access-log-s3-bucket-prefix", withLog, [2]string{"a", "b"}, nlbAttribute(spec.AccessLogPrefixKey),
		[3]string{"a", "b", ""}},
	{"healthcheck-protocol", nil, [2]string{"http", "HTTPS"}, ofHealth(func(c fake.HealthCheck) string {
		return show(c.Protocol, c.Path)
	}), [3]string{"HTTP /", "HTTPS /", "TCP"}},
	{"healthcheck-port", nil, [2]string{"traffic-port", "10256"}, ofHealth(func(c fake.HealthCheck) string {
		return c.Port
	}), [3]string{"traffic-port", "10256", "traffic-port"}},
	{"healthcheck-path", withHTTP, [2]string{"/a", "b"}, ofHealth(func(c fake.HealthCheck) string { return c.Path }),
		[3]string{"/a", "/b", "/"}},
	{"healthcheck-interval", nil, [2]string{"5", "300"},
		ofHealth(func(c fake.HealthCheck) string { return show(c.Interval) }), [3]string{"5", "300", "30"}},
	{"healthcheck-timeout", withFull, [2]string{"2", "30"},
		ofHealth(func(c fake.HealthCheck) string { return show(c.Timeout) }), [3]string{"2", "30", "10"}},
	{"healthcheck-healthy-threshold", nil, [2]string{"2", "10"},
		ofHealth(func(c fake.HealthCheck) string { return show(c.Healthy) }), [3]string{"2", "10", "3"}},
	{"healthcheck-unhealthy-threshold", nil, [2]string{"2", "10"},
		ofHealth(func(c fake.HealthCheck) string { return show(c.Unhealthy) }), [3]string{"2", "10", "3"}},
}

func (c editCase) run(t *testing.T, kind serviceEdit) {
	h := newHarness(t)
	h.addNode("w1", label("pool", "a"))
	h.addNode("w2", label("pool", "b"))
	h.addNode("w3")
	h.addNode("cp1", label(controlPlaneRole, ""))
	group := func(name string) string {
		return h.aws.AddSecurityGroup(fake.SecurityGroup{Name: name, VPCID: h.aws.Cluster.VPCID})
	}
	expand := strings.NewReplacer("$mine", group("mine"), "$yours", group("yours"), "$a", h.aws.PublicSubnets[0], "$b",
		h.aws.PublicSubnets[1], "$c", h.aws.PublicSubnets[2])
	mine, _ := h.aws.SecurityGroup("mine")
	h.aws.EditSecurityGroup(mine.ID, func(g *fake.SecurityGroup) { g.Tags = awsapi.Tags{"Name": "office"} })
	before := h.aws.Snapshot()

	https := tcp(443, 30443)
	https.Name = "https"
	h.create(svcName, append([]serviceEdit{kind, ports(tcp(80, 30080), https)}, c.with...)...)
	for i, edit := range []serviceEdit{annotate(c.name, expand.Replace(c.values[0])), annotate(c.name,
		expand.Replace(c.values[1])), unannotate(c.name)} {
		h.edit(svcName, edit)
		// Subnets change one at a time.
		for range 2 {
			h.clock.Step(3 * time.Minute)
			h.must(h.ensure(svcName))
		}
		equal(h, []string{"once set", "once changed", "once removed"}[i], c.read(h), c.want[i])
		// What is ours must be known from the Service, not from memory.
		h.restart()
	}
	h.delete(svcName)
	h.wantAccountAs(before)
}

func TestAnnotationsAreSetChangedAndRemoved(t *testing.T) {
	for _, c := range slices.Concat(bothKindCases, classicCases) {
		t.Run("Classic/"+c.name, func(t *testing.T) { c.run(t, asClassic) })
	}
	for _, c := range slices.Concat(bothKindCases, networkCases, borrowedCases) {
		t.Run("NLB/"+c.name, func(t *testing.T) { c.run(t, asNLB) })
	}
}

func TestAccessLogBucketIsSetChangedAndRemoved(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		bucket := func() string {
			classic, _ := h.aws.Classic(h.balancerName(svcName))
			network, _ := h.aws.NLB(h.balancerName(svcName))
			return classic.Attributes.AccessLogBucket + network.Attributes[spec.AccessLogBucketKey]
		}
		h.create(svcName, append(withLog, kind)...)
		equal(h, "once set", bucket(), "logs")
		h.edit(svcName, annotate("access-log-s3-bucket-name", "other"))
		equal(h, "once changed", bucket(), "other")
		h.editService(svcName, unannotate("access-log-s3-bucket-name"))
		h.wantError(h.ensure(svcName), "needs access-log-s3-bucket-name")
		equal(h, "once removed", bucket(), "other")
	})
}

// testedApart are the annotations that do not fit an editCase, as AWS fixes them at creation or they need another.
var testedApart = []string{
	"type", "internal", "scheme", "eip-allocations", "private-ipv4-addresses",
	"access-log-s3-bucket-name", "disable-nlb-sg", "nlb-target-type", "name", "ipv6-addresses",
	"enable-prefix-for-ipv6-source-nat", "source-nat-ipv6-prefixes", "enable-icmp-for-path-mtu-discovery",
	"replacement-policy", "replacement-overlap", "deletion-policy", "adopt",
	// The simulation has these.
	"multi-cluster-target-group", "service.beta.kubernetes.io/actions.<protocol>-<port>",
	"minimum-load-balancer-capacity",
}

// stem returns an annotation's name up to and with the dot before a port.
func stem(name string) string { return strings.SplitAfter(name, ".")[0] }

func TestEveryAnnotationHasACase(t *testing.T) {
	for _, row := range spec.Reference() {
		for kind, cases := range map[spec.Kind][]editCase{
			spec.Classic: classicCases, spec.Network: slices.Concat(networkCases, borrowedCases),
		} {
			covered := slices.ContainsFunc(slices.Concat(bothKindCases, cases), func(c editCase) bool {
				return stem(c.name) == stem(row.Name)
			})
			if strings.Contains(row.Kinds, string(kind)) && !covered && !slices.Contains(testedApart, row.Name) &&
				row.Name != "profile" {
				t.Errorf("%s has no case for kind %s", row.Name, kind)
			}
		}
	}
}
