package loadbalancer

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestWhatWorksStaysWhenItsSuccessorsRulesCannotBeWritten(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1")
	h.create("network", asNLB, ports(tcp(80, 30080)))
	h.create("classic")
	mine := h.operatorGroup("mine", nil)
	before := h.aws.Snapshot()

	h.aws.Intercept(fake.On("AuthorizeSecurityGroupIngress", fake.Fail("RulesPerSecurityGroupLimitExceeded")))
	h.editService("network", ports(tcp(80, 31080)))
	h.editService("classic", annotate("security-groups", mine))
	h.wantError(h.ensure("network"), "RulesPerSecurityGroupLimitExceeded")
	h.wantError(h.ensure("classic"), "RulesPerSecurityGroupLimitExceeded")
	h.wantAccountAs(before)

	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.SecurityGroupIDs = []string{mine} }),
		"closed")
	h.addWorkers("w2")
	h.wantError(h.update("network"), "RulesPerSecurityGroupLimitExceeded")
	h.wantTargets("network", "closed", "w1", "w2")
}

func TestAnEditedRecordCannotRevokeTheNodesOwnRules(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		controlPlane := h.operatorGroup("control-plane", h.aws.Cluster.OwnerTags())
		h.addRules(h.aws.NodeSecurityGroup, fake.Rule{Protocol: "-1", Peer: controlPlane})
		h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0],
			func(in *fake.Instance) { in.SecurityGroupIDs = []string{controlPlane} }), "cp1", taint(controlPlaneRole))
		h.addWorkers("w1")
		before := h.aws.Snapshot()

		forged := withOldRecord("inherited-source-group:" + controlPlane)
		h.create("web", kind, forged)
		h.editService("web", forged)
		h.restart()
		h.delete("web")
		h.wantAccountAs(before)
	})
}

func TestAStaleRuleIsNotCopiedToTheNodes(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1")
	h.create("web", asNLB, sources("192.0.2.0/24"), ports(tcp(80, 30080)))
	h.addRules(h.operatorGroup("former", nil), fake.Rule{
		Protocol:    "tcp",
		FromPort:    30080,
		ToPort:      30080,
		Peer:        "0.0.0.0/0",
		Description: "kubernetes.io/rule/nlb/client=" + h.balancerName("web"),
	})
	h.restart()
	h.followNodes()
	equal(h, "open to the world", slices.Contains(h.rules(h.aws.NodeSecurityGroup), "tcp 30080 0.0.0.0/0"), false)
}

func TestOperatorsGroupsOnALiveNLBLeaveItsNodeRules(t *testing.T) {
	h := newHarness(t, managedGroups, compatible)
	h.addWorkers("w1")
	mine := h.operatorGroup("mine", nil)
	h.create("by-address", asNLB, annotate("security-groups", mine))
	h.create("by-group", asNLB, fullProfile)
	rules := h.rules(h.aws.NodeSecurityGroup)
	h.edit("by-address", fullProfile)
	h.edit("by-group", annotate("security-groups", mine))
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), rules)

	h.removeNode("w1")
	h.followNodes()
	h.clock.Step(time.Hour)
	h.converge("by-address")
	h.addWorkers("w2")
	h.followNodes()
	equal(h, "node rules after a time without nodes", h.rules(h.aws.NodeSecurityGroup), rules)

	h.create("new", asNLB, fullProfile, annotate("security-groups", mine))
	equal(h, "groups of a new NLB", h.nlb("new").SecurityGroupIDs, []string{mine})
	equal(h, "node rules with it", h.rules(h.aws.NodeSecurityGroup), rules)
}

func TestALoadBalancerThatCannotBeDeletedFollowsTheNodes(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB)
	h.aws.Intercept(fake.On("DeleteLoadBalancer", fake.Fail("ResourceInUse")))
	h.wantError(h.tryDelete("web"), "ResourceInUse")
	h.addWorkers("w2")
	h.followNodes()
	h.wantTargets("web", "w1", "w2")
}

func TestAskingAfterALiveServiceLeavesDriftRepairOn(t *testing.T) {
	h := newHarness(t)
	h.create("web", annotate("security-groups", h.operatorGroup("mine", nil)))
	h.aws.Edit(func(s *fake.Snapshot) { clear(s.Classics) })
	_, exists, err := h.manager.GetLoadBalancer(h.ctx, "", h.service("web"))
	h.must(err)
	equal(h, "exists", exists, false)
	h.must(h.checkDrift("web"))
	h.classic("web")
}

func TestClassicKeepsItsLastTargetForAWhileWhenHealthCannotBeRead(t *testing.T) {
	h := newHarness(t)
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.addNode("cp1", label(controlPlaneRole, ""))
	h.create("web")
	h.addWorkers("w1", "w2")
	h.followNodes()
	h.wantTargets("web", "cp1", "w1", "w2")
	h.clock.Step(time.Minute)
	h.followNodes()
	h.wantTargets("web", "w1", "w2")

	h.addWorkers("w3")
	h.editNode("w1", departing)
	h.followNodes()
	h.wantTargets("web", "w2", "w3")
}

func TestANewZoneKeepsSourceNAT(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1", "w2", "w3")
	h.create("dns", asNLB, families(v1.IPv4Protocol, v1.IPv6Protocol), ports(udp(53, 30053)),
		annotate("subnets", h.aws.PublicSubnets[0]))
	h.edit("dns", unannotate("subnets"))
	equal(h, "zones and source NAT", show(len(h.nlb("dns").Subnets), h.nlb("dns").PrefixSourceNAT), "3 true")
}

func TestAHandedOverNLBKeepsItsNodeRules(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1")
	before := h.aws.Snapshot()
	h.create("theirs", asNLB)
	rules := h.rules(h.aws.NodeSecurityGroup)
	h.create("other", asNLB)
	h.editService("theirs", annotate("type", "external"))
	h.restart()
	h.must(h.update("theirs"))
	h.delete("other")
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), rules)
	h.delete("theirs")
	h.wantAccountAs(before)
}

func TestNodeRulesThatAreTurnedOffStayOff(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1")
	h.create("web", asNLB)
	h.edit("web", annotate("disable-nlb-sg", "true"), annotate("manage-backend-security-group-rules", "false"))
	h.followNodes()
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), nil)
}

func TestUDPWaitsForTheAddressTypeThatItNeeds(t *testing.T) {
	h := newHarness(t, full)
	h.create("web", asNLB, annotate("ip-address-type", "dualstack"))
	h.aws.Deny("elasticloadbalancing:SetIpAddressType")
	h.editService("web", unannotate("ip-address-type"), ports(udp(53, 30053)))
	h.wantError(h.ensure("web"), "SetIpAddressType")
}

func TestTargetsStayWhileTheirSuccessorsAreShutOut(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addNode("old", label("pool", "old"))
		full := h.operatorGroup("full", nil)
		instance := h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.SecurityGroupIDs = []string{full} })
		h.addNodeOn(instance, "new", label("pool", "new"))
		h.create("web", kind, annotate("target-node-labels", "pool=old"))

		h.aws.Intercept(fake.On("AuthorizeSecurityGroupIngress", fake.Fail("RulesPerSecurityGroupLimitExceeded")))
		h.editService("web", annotate("target-node-labels", "pool=new"))
		h.wantError(h.ensure("web"), "RulesPerSecurityGroupLimitExceeded")
		h.wantError(h.update("web"), "RulesPerSecurityGroupLimitExceeded")
		h.wantTargets("web", "new", "old")

		h.aws.Intercept(nil)
		h.followNodes()
		h.wantTargets("web", "new")
	})
}

func TestAListenerMovesToNoEmptyTargetGroup(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB, ports(tcp(80, 30080)))
	before := h.nlb("web").Listeners

	h.aws.RefuseInstance(h.instances["w1"], true)
	h.editService("web", ports(tcp(80, 31080)))
	h.wantError(h.ensure("web"), "ELB took none of the targets")
	h.must(h.ensure("web"))
	h.wantOneEvent("Warning EditRefused", "port 80 stays on its old target group")
	equal(h, "listeners", h.nlb("web").Listeners, before)

	h.aws.RefuseInstance(h.instances["w1"], false)
	h.clock.Step(time.Hour)
	h.converge("web")
	equal(h, "node port", h.nlb("web").TargetGroups[0].Port, 31080)
	h.wantTargets("web", "w1")
}

func TestPortsThatAreRefusedTakeNoTargetsPlace(t *testing.T) {
	h := newHarness(t, full)
	h.addFleet(300)
	h.create("web", asNLB, annotate("cross-zone-load-balancing-enabled", "true"))
	h.editService("web", ports(tcp(80, 30001), tcp(81, 30081)), annotate("extra-security-groups", "sg-0123"))
	h.wantError(h.ensure("web"), "sg-0123")
	h.followNodes()
	equal(h, "targets", len(h.targets("web")), 300)
}
