package loadbalancer

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func (h *harness) addFleet(count int) {
	for range count {
		h.addNode(fmt.Sprintf("w%04d", len(h.instances)))
	}
}

func (h *harness) targetsByZone(name string) (counts [3]int) {
	for _, id := range h.aws.TargetIDs(h.balancerName(name)) {
		instance, _ := h.aws.Instance(id)
		counts[instance.Zone[len(instance.Zone)-1]-'a']++
	}
	return counts
}

func maxTargets(n int) func(*cloudconfig.Config) {
	return func(c *cloudconfig.Config) { c.NodeFilter.MaxTargets = n }
}

func TestMaxTargetsKeepsAStableSubsetAcrossZones(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t, maxTargets(6))
		h.addFleet(30)
		h.create("web", kind)
		h.create("other", kind)
		equal(h, "targets by zone", h.targetsByZone("web"), [3]int{2, 2, 2})
		chosen := sets.New(h.targets("web")...)
		equal(h, "two Services choose alike", chosen.Equal(sets.New(h.targets("other")...)), false)
		equal(h, "warnings", len(h.eventsWith("Warning OverQuota", "MaxTargets = 6")), 2)

		h.addFleet(30)
		h.restart()
		equal(h, "writes for more nodes and a restart", h.writesOf(h.followNodes), nil)

		h.removeNode(h.targets("web")[0])
		h.followNodes()
		equal(h, "targets kept", chosen.Intersection(sets.New(h.targets("web")...)).Len(), 5)
		equal(h, "targets by zone", h.targetsByZone("web"), [3]int{2, 2, 2})
	})
}

func TestNodesWithEndpointsComeFirstUnderAQuota(t *testing.T) {
	h := newHarness(t, maxTargets(3))
	h.addFleet(30)
	h.create("web", asNLB, local(32000))
	h.endpoints["web"] = sets.New("w0000", "w0003", "w0006")
	h.followNodes()
	h.wantTargets("web", "w0000", "w0003", "w0006")
}

func TestDefaultQuotaIsSharedAmongPorts(t *testing.T) {
	h := newHarness(t)
	h.addFleet(300)
	h.create("web", asNLB, annotate("cross-zone-load-balancing-enabled", "true"), ports(tcp(2, 30002), tcp(3, 30003)))
	equal(h, "targets with two ports", len(h.targets("web")), 250)
	h.edit("web", ports(tcp(1, 30001), tcp(2, 30002), tcp(3, 30003)))
	equal(h, "targets with three ports", len(h.targets("web")), 166)
	h.edit("web", ports(tcp(2, 30002), tcp(3, 30003), tcp(4, 30004)), unannotate("cross-zone-load-balancing-enabled"))
	equal(h, "targets without cross-zone", len(h.targets("web")), 300)
}

func TestTargetsBeyondTheDefaultQuotaAreKept(t *testing.T) {
	h := newHarness(t, maxTargets(600))
	h.aws.Configure(func(s *fake.Settings) { s.Quotas.TargetsCrossZone = 1000 })
	h.addFleet(600)
	h.create("web", asNLB, annotate("cross-zone-load-balancing-enabled", "true"))
	h.config.NodeFilter.MaxTargets = 0
	h.restart()
	h.converge("web")
	equal(h, "targets", len(h.targets("web")), 600)
}

func TestALowerQuotaIsLearnt(t *testing.T) {
	h := newHarness(t)
	h.aws.Configure(func(s *fake.Settings) { s.Quotas.TargetsPerGroup = 7 })
	h.create("web", asNLB)
	h.addFleet(12)
	h.followNodes()
	h.followNodes()
	equal(h, "targets", len(h.targets("web")), 7)
	h.wantOneEvent("Warning OverQuota", "ELB enforced")
	equal(h, "calls once it is known", fake.Operations(h.callsOf(h.followNodes)), nil)
}

func TestAFlapCostsNothingAndAJoinOneCallEach(t *testing.T) {
	h := newHarness(t)
	h.aws.Configure(func(s *fake.Settings) { s.Quotas.NLBs, s.Quotas.RulesPerSecurityGroup = 200, 300 })
	h.addFleet(499)
	for i := range 200 {
		h.addService(fmt.Sprint("s", i), asNLB)
		h.must(h.ensure(fmt.Sprint("s", i)))
	}
	h.editNode("w0000", ready(v1.ConditionFalse))
	equal(h, "calls for a flap", len(h.callsOf(h.followNodes)), 0)
	h.editNode("w0000", ready(v1.ConditionTrue))
	h.addFleet(1)
	equal(h, "calls for a join", len(h.callsOf(h.followNodes)), 1+200)
}

func TestRestartSharesItsReadsAndPutsMembersFirst(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.create("a", asNLB)
	h.create("b", asNLB)
	h.editNode("w1", excluded)
	h.restart()
	equal(h, "calls", fake.Operations(h.callsOf(func() { h.must(h.ensure("a")); h.must(h.ensure("b")) })), []string{
		"DescribeInstances", "DescribeLoadBalancers", "DescribeTags", "DescribeTargetGroups",
		"DescribeTargetHealth", "DescribeSecurityGroups", "DescribeSubnets", "DeregisterTargets",
		"DescribeLoadBalancers", "DescribeListeners", "DescribeLoadBalancerAttributes",
		"DescribeRouteTables", "DescribeAvailabilityZones",
		"DescribeTargetHealth", "DeregisterTargets", "DescribeListeners", "DescribeLoadBalancerAttributes",
	})
}
