package loadbalancer

import (
	"context"
	"slices"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func sharedProbes(c *cloudconfig.Config)  { c.LoadBalancer.SharedProbe = true }
func managedGroups(c *cloudconfig.Config) { c.LoadBalancer.ManagedNLBSecurityGroups = true }

// operatorGroup adds a group that someone else made.
func (h *harness) operatorGroup(name string, tags awsapi.Tags) string {
	return h.aws.AddSecurityGroup(fake.SecurityGroup{Name: name, VPCID: h.aws.Cluster.VPCID, Tags: tags})
}

func (h *harness) addRules(group string, rules ...fake.Rule) {
	h.aws.EditSecurityGroup(group, func(g *fake.SecurityGroup) { g.Rules = append(g.Rules, rules...) })
}

// forBothPolicies runs a test with every permission, and with those of the incumbent's documented policy.
func forBothPolicies(t *testing.T, configure func(*cloudconfig.Config), test func(*harness)) {
	for name, actions := range map[string][]string{
		"all permissions": nil, "incumbent's policy": fake.IncumbentPolicy(),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, configure, compatible)
			h.aws.AllowOnly(actions...)
			test(h)
		})
	}
}

func TestRevokingSparesSourcesThatEC2GroupsWithOurs(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		nodes, other := h.aws.NodeSecurityGroup, h.operatorGroup("other", nil)
		h.addRules(nodes, fake.Rule{Protocol: "-1", Peer: nodes}, fake.Rule{Protocol: "-1", Peer: other})
		for _, peer := range []string{other, "pl-1", "2001:db8::/32", "198.51.100.0/24"} {
			h.addRules(nodes, fake.Rule{Protocol: "tcp", FromPort: 30080, ToPort: 30080, Peer: peer})
		}
		before := h.aws.Snapshot()
		h.create("web", kind, ports(tcp(80, 30080)), sources("198.51.100.0/24", "192.0.2.0/24"))
		h.edit("web", annotate("security-groups", h.operatorGroup("swap", nil)))
		h.edit("web", unannotate("security-groups"))
		h.delete("web")
		equal(h, "node rules", h.aws.Snapshot().SecurityGroups[nodes], before.SecurityGroups[nodes])
	})
}

func TestSharedHealthRuleOutlivesItsFirstOwner(t *testing.T) {
	forBothPolicies(t, sharedProbes, func(h *harness) {
		h.addWorkers("w1")
		before := h.aws.Snapshot()
		h.create("first", asNLB)
		h.create("second", asNLB)

		h.restart()
		h.wantError(h.tryDelete("first"), "until the other load balancers have been checked")
		h.must(h.update("second"))
		h.delete("first")
		equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
			slices.Concat([]string{"icmp 3 0.0.0.0/0"}, h.fromSubnets("tcp 10256 ", h.aws.PublicSubnets),
				[]string{"tcp 30002 0.0.0.0/0"}))
		h.delete("second")
		h.wantAccountAs(before)
	})
}

func TestRuleFromASharedGroupGoesWithItsLastUser(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.config.LoadBalancer.ClassicSecurityGroup = h.operatorGroup("elb", h.aws.Cluster.OwnerTags())
	h.restart()
	before := h.aws.Snapshot()
	h.create("first")
	h.create("second")
	h.delete("first")
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
		[]string{"-1 0 " + h.config.LoadBalancer.ClassicSecurityGroup})
	h.delete("second")
	h.wantAccountAs(before)
}

func TestOperatorsGroupsAndRulesSurvive(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	owned := h.operatorGroup("owned", h.aws.Cluster.OwnerTags())
	shared := h.operatorGroup("shared", awsapi.Tags{h.aws.Cluster.TagKey(): "shared"})
	extra := h.operatorGroup("extra", nil)
	h.addRules(h.aws.NodeSecurityGroup, fake.Rule{Protocol: "-1", Peer: owned})
	before := h.aws.Snapshot()

	h.create("web", annotate("security-groups", owned), annotate("extra-security-groups", extra))
	h.restart()
	h.edit("web", annotate("security-groups", shared))
	h.editService("web", unannotate("security-groups"), unannotate("extra-security-groups"))
	h.delete("web")
	h.wantAccountAs(before)
}

func TestRulesOnAnUntaggedNodeGroupAreRemoved(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.aws.EditSecurityGroup(h.aws.NodeSecurityGroup, func(g *fake.SecurityGroup) { g.Tags = nil })
		h.addWorkers("w1")
		before := h.aws.Snapshot()
		h.create("web", kind)
		equal(h, "has node rules", len(h.rules(h.aws.NodeSecurityGroup)) > 0, true)
		h.delete("web")
		h.wantAccountAs(before)
	})
}

func TestMissingMTURuleIsRepaired(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB)
	rules := h.rules(h.aws.NodeSecurityGroup)
	h.aws.EditSecurityGroup(h.aws.NodeSecurityGroup, func(g *fake.SecurityGroup) {
		g.Rules = slices.DeleteFunc(g.Rules, func(rule fake.Rule) bool { return rule.Protocol == "icmp" })
	})
	h.converge("web")
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), rules)
}

func TestManagedGroupOfATLSListenerAdmitsTCP(t *testing.T) {
	h := newHarness(t, managedGroups)
	h.create("web", asNLB, annotate("ssl-cert", certA), sources("192.0.2.0/24", "2001:db8::/32"))
	equal(h, "own rules", h.rules(h.nlb("web").SecurityGroupIDs[0]),
		[]string{"icmp 3 192.0.2.0/24", "icmpv6 2 2001:db8::/32", "tcp 80 192.0.2.0/24", "tcp 80 2001:db8::/32"})
}

func TestNodeRulesCanBeTurnedOff(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t, func(c *cloudconfig.Config) { c.LoadBalancer.DisableNodeRules = true })
		h.addWorkers("w1")
		h.create("web", kind)
		h.addWorkers("w2")
		h.followNodes()
		h.wantTargets("web", "w1", "w2")
		equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), nil)
	})
}

func TestRuleHandedToAServiceThatIsBeingDeletedIsNotLeft(t *testing.T) {
	for handover, policy := range map[string][]string{
		"UpdateSecurityGroupRuleDescriptionsIngress": nil,
		"AuthorizeSecurityGroupIngress":              fake.IncumbentPolicy(),
	} {
		t.Run(handover, func(t *testing.T) {
			h := newHarness(t, sharedProbes, compatible)
			h.aws.AllowOnly(policy...)
			h.addWorkers("w1")
			before := h.aws.Snapshot()
			h.create("first", asNLB)
			h.create("second", asNLB)

			h.aws.Intercept(fake.On(handover, func(_ context.Context, _ fake.Call, proceed func() error) error {
				h.aws.Intercept(nil)
				h.delete("second")
				return proceed()
			}))
			h.delete("first")
			h.wantAccountAs(before)
		})
	}
}

// The sync that creates a group knows it only by name, and a node change works from what that sync remembered.
func TestNodeChangeAfterACreateRewritesNoRule(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.addService("web")
	h.must(h.ensure("web"))
	h.addWorkers("w2")
	equal(h, "writes", h.writesOf(h.followNodes), []string{"RegisterInstancesWithLoadBalancer"})
}
