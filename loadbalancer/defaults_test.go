package loadbalancer

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// These tests have no Profile set, unless they say so.

const (
	office     = "192.0.2.0/24"
	prefixList = "pl-0123456789abcdef0"
)

var (
	onlyThePrefixList = annotate("security-group-prefix-lists", prefixList)
	proxyProtocol     = annotate("proxy-protocol", "*")
	hideClientIPs     = annotate("target-group-attributes", spec.PreserveClientIPKey+"=false")
)

// peers returns whom the groups admit, ICMP aside.
func (h *harness) peers(groups ...string) []string {
	peers := sets.New[string]()
	for _, group := range groups {
		for _, rule := range h.aws.Rules(group) {
			if rule.Protocol != "icmp" {
				peers.Insert(rule.Peer)
			}
		}
	}
	return sets.List(peers)
}

// wantOpenOnlyTo checks who reaches an NLB, and that the nodes admit nothing but a group of the NLB's.
func (h *harness) wantOpenOnlyTo(name string, clients ...string) {
	h.t.Helper()
	groups, onNodes := h.nlb(name).SecurityGroupIDs, h.peers(h.aws.NodeSecurityGroup)
	equal(h, "clients", h.peers(groups...), clients)
	if len(onNodes) != 1 || !slices.Contains(groups, onNodes[0]) {
		h.t.Fatalf("the nodes admit %q, and the NLB has %q", onNodes, groups)
	}
}

func (h *harness) proxyProtocol(name string) string {
	return h.nlb(name).TargetGroups[0].Attributes[spec.ProxyProtocolKey]
}

func TestANewNLBIsNoMoreOpenThanItAsks(t *testing.T) {
	for name, c := range map[string]struct {
		edits   []serviceEdit
		clients string
	}{
		"prefix list":                {[]serviceEdit{onlyThePrefixList}, prefixList},
		"internal":                   {[]serviceEdit{annotate("internal", "true")}, "0.0.0.0/0"},
		"hidden client IPs, Cluster": {[]serviceEdit{sources(office), hideClientIPs}, office},
		"hidden client IPs, Local":   {[]serviceEdit{sources(office), hideClientIPs, local(32000)}, office},
	} {
		for policy, actions := range map[string][]string{"all": nil, "incumbent's": fake.IncumbentPolicy()} {
			t.Run(name+"/"+policy+" permissions", func(t *testing.T) {
				h := newHarness(t)
				h.aws.AllowOnly(actions...)
				h.addWorkers("w1")
				before := h.aws.Snapshot()
				h.addService("web", append(c.edits, asNLB)...)
				h.must(h.ensure("web"))
				h.restart()
				h.converge("web")
				h.wantOpenOnlyTo("web", c.clients)
				h.wantTargets("web", "w1")
				h.delete("web")
				h.wantAccountAs(before)
			})
		}
	}
}

func TestANewNLBGetsProxyProtocolOrNamesTheMissingAction(t *testing.T) {
	h := newHarness(t)
	h.create("web", asNLB, proxyProtocol)
	equal(h, "proxy protocol", h.proxyProtocol("web"), "true")

	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.addService("denied", asNLB, proxyProtocol)
	for range 2 {
		h.wantError(h.ensure("denied"), "ModifyTargetGroupAttributes")
		equal(h, "listeners that would garble traffic", h.nlb("denied").Listeners, nil)
	}
}

func TestARestrictionThatCannotBeEnforcedStopsACreation(t *testing.T) {
	asCompatible := annotate("profile", "compatible")
	for name, c := range map[string]struct {
		edits []serviceEdit
		want  string
	}{
		"prefix list under compatible": {
			[]serviceEdit{asNLB, asCompatible, onlyThePrefixList}, "security-group-prefix-lists has no effect",
		},
		"groups under compatible": {
			[]serviceEdit{asNLB, asCompatible, annotate("security-groups", "mine")}, "security-groups has no effect",
		},
		"hidden client IPs under compatible": {
			[]serviceEdit{asNLB, asCompatible, sources(office), hideClientIPs}, "cannot enforce source ranges",
		},
		"hidden client IPs without a group": {
			[]serviceEdit{asNLBWithoutGroup, sources(office), hideClientIPs}, "cannot enforce source ranges",
		},
		"ranges beside the operator's groups": {
			[]serviceEdit{annotate("security-groups", "sg-1"), sources(office)}, "beside your own security groups",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addService("web", c.edits...)
			equal(h, "writes", h.writesOf(func() { h.wantError(h.ensure("web"), c.want) }), nil)
		})
	}
}

func TestAUDPPortIsCheckedOnKubeProxy(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("dns", asNLB, ports(udp(53, 30053), tcp(443, 30443)))
	var checks []string
	for _, group := range h.nlb("dns").TargetGroups {
		checks = append(checks, show(group.HealthCheck.Protocol, group.HealthCheck.Port, group.HealthCheck.Path))
	}
	equal(h, "health checks", checks, []string{"HTTP 10256 /healthz", "TCP traffic-port"})
	backend := h.peers(h.aws.NodeSecurityGroup)[0]
	equal(h, "nodes admit the check", slices.Contains(h.rules(h.aws.NodeSecurityGroup), "tcp 10256 "+backend), true)
}

func TestANewClassicLoadBalancerDrains(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.create("web")
	h.create("off", annotate("connection-draining-enabled", "false"))
	h.restart()
	h.editNode("w1", excluded)
	equal(h, "writes", h.writesOf(h.followNodes), []string{deregisterClassic, deregisterClassic})
	equal(h, "draining", show(h.classic("web").Attributes.Draining, h.classic("off").Attributes.Draining), "true false")
}

const deregisterClassic = "DeregisterInstancesFromLoadBalancer"

func TestAnInheritedClassicLoadBalancerDrainsFromItsFirstDeregistration(t *testing.T) {
	for name, follow := range map[string]func(*harness){
		"node change": (*harness).followNodes,
		"whole sync":  func(h *harness) { h.clock.Step(time.Minute); h.must(h.ensure("web")) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1", "w2", "w3")
			h.inherit("web", annotate("connection-draining-timeout", "30"))
			h.editNode("w1", excluded)
			equal(h, "writes", h.writesOf(func() { follow(h) }),
				[]string{"ModifyLoadBalancerAttributes", deregisterClassic})
			attributes := h.classic("web").Attributes
			equal(h, "draining", show(attributes.Draining, attributes.DrainingTimeout), "true 30")

			h.editNode("w2", excluded)
			equal(h, "later writes", h.writesOf(func() { follow(h); h.converge("web") }), []string{deregisterClassic})
		})
	}
}

func TestARemovalGoesAheadIfDrainingCannotBeTurnedOn(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.inherit("web")
	h.aws.Intercept(fake.On("ModifyLoadBalancerAttributes", fake.Fail("InternalFailure")))
	h.editNode("w1", excluded)
	h.followNodes()
	h.wantTargets("web", "w2")
}

func TestAManagedInstanceIsATarget(t *testing.T) {
	h := newHarness(t)
	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.Managed = true }), "managed")
	h.create("web")
	h.wantTargets("web", "managed")
}

func TestARuleThatMayBeTheOperatorsStaysAndIsListed(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	mine := h.operatorGroup("mine", nil)
	h.addRules(h.aws.NodeSecurityGroup, fake.Rule{Protocol: "-1", Peer: mine})
	before := h.aws.Snapshot()
	h.inherit("web", annotate("security-groups", mine))
	_, kinds := h.orphans()
	equal(h, "orphans while it is in use", kinds, nil)

	h.delete("web")
	orphans, kinds := h.orphans()
	equal(h, "orphans", kinds, []string{"UnprovenNodeRules"})
	equal(h, "names the source", strings.Contains(orphans[0].Rules[0], mine), true)
	equal(h, "deleted", h.deleteOrphans(orphans), 0)
	h.wantAccountAs(before)
}

func TestANewNLBWithTheOperatorsGroupsReachesTheNodes(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB, annotate("security-groups", h.operatorGroup("mine", nil)))
	h.wantOpenOnlyTo("web")
}
