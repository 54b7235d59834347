package loadbalancer

import (
	"strings"
	"testing"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func (h *harness) scheme(name string) string {
	classic, _ := h.aws.Classic(h.balancerName(name))
	network, _ := h.aws.NLB(h.balancerName(name))
	return classic.Scheme + string(network.Scheme)
}

func TestSchemeEditIsRefusedAndMovesNothing(t *testing.T) {
	for name, values := range map[string][2]string{
		"internal": {"true", "false"}, "scheme": {"internal", "internet-facing"},
	} {
		t.Run(name, func(t *testing.T) {
			forBothKinds(t, func(t *testing.T, kind serviceEdit) {
				h := newHarness(t)
				h.create("private", kind, annotate(name, values[0]))
				h.create("public", kind)
				equal(h, "writes", h.writesOf(func() {
					h.edit("private", annotate(name, values[1]))
					h.edit("private", unannotate(name))
					h.edit("public", annotate(name, values[0]))
				}), nil)
				equal(h, "schemes", []string{h.scheme("private"), h.scheme("public")},
					[]string{"internal", "internet-facing"})
				h.wantOneEvent("Warning EditRefused", "still internal")
				h.wantOneEvent("Warning EditRefused", "still public", "replacement-policy: replace")

				h.addWorkers("w1")
				h.followNodes()
				h.wantTargets("public", "w1")
			})
		})
	}
}

func TestTypeEditIsRefusedAndLeaksNothing(t *testing.T) {
	for name, kinds := range map[string][2]serviceEdit{"to NLB": {asClassic, asNLB}, "to Classic": {asNLB, asClassic}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1", "w2")
			before := h.aws.Snapshot()
			h.create("web", kinds[0])
			h.editService("web", kinds[1])
			equal(h, "writes",
				h.writesOf(func() {
					h.wantError(h.ensure("web"), "cannot turn it into",
						"replacement-policy: replace")
				}), nil)

			h.restart()
			h.editNode("w1", excluded)
			h.followNodes()
			h.wantTargets("web", "w2")
			h.delete("web")
			h.wantAccountAs(before)
		})
	}
}

func TestExternalServicesAreHandedOver(t *testing.T) {
	for _, value := range []string{"external", "nlb-ip"} {
		h := newHarness(t)
		h.addWorkers("w1")
		before := h.aws.Snapshot()
		h.addService("theirs", annotate("type", value))
		for _, err := range []error{h.ensure("theirs"), h.update("theirs")} {
			//nolint:errorlint // The framework compares with ==.
			equal(h, "handed over", err == cloudprovider.ImplementedElsewhere, true)
		}
		equal(h, "writes", h.writesOf(func() { h.delete("theirs") }), nil)

		h.create("once-ours", asNLB)
		h.editService("once-ours", annotate("type", value))
		h.delete("once-ours")
		h.wantAccountAs(before)
	}
}

func TestAddressesPairWithSubnetsAsListedAndAreFixed(t *testing.T) {
	h := newHarness(t, full)
	addresses := func(name string) (list []string) {
		for _, mapping := range h.nlb(name).Subnets {
			list = append(list, mapping.AllocationID+mapping.PrivateIPv4)
		}
		return list
	}
	public, private := h.aws.PublicSubnets, h.aws.PrivateSubnets
	h.create("public", asNLB, annotate("subnets", public[1]+", "+public[0]),
		annotate("eip-allocations", "eipalloc-b, eipalloc-a"))
	equal(h, "Elastic IPs by zone", addresses("public"), []string{"eipalloc-a", "eipalloc-b"})

	inSubnet := func(id, host string) string { return strings.Split(h.aws.Snapshot().Subnets[id].CIDR, "0/")[0] + host }
	first, second := inSubnet(private[0], "50"), inSubnet(private[1], "50")
	h.create("private", asNLB, annotate("internal", "true"), annotate("subnets", private[1]+","+private[0]),
		annotate("private-ipv4-addresses", second+", "+first))
	equal(h, "private addresses by zone", addresses("private"), []string{first, second})

	h.edit("public", annotate("subnets", strings.Join([]string{public[1], public[0], public[2]}, ",")),
		annotate("eip-allocations", "eipalloc-b,eipalloc-a,eipalloc-c"))
	equal(h, "with a new zone", addresses("public"), []string{"eipalloc-a", "eipalloc-b", "eipalloc-c"})
	equal(h, "warnings so far", h.eventsWith("EditRefused"), nil)

	equal(h, "writes", h.writesOf(func() {
		h.edit("public", annotate("eip-allocations", "eipalloc-b,eipalloc-a,eipalloc-d"))
		h.edit("public", unannotate("eip-allocations"))
		h.edit("private", annotate("private-ipv4-addresses", second+","+inSubnet(private[0], "51")))
		h.edit("private", unannotate("private-ipv4-addresses"))
	}), nil)
	h.wantOneEvent("Warning EditRefused", "eip-allocations")
	h.wantOneEvent("Warning EditRefused", "private-ipv4-addresses")
}

func TestCompatibleProfileLeavesIgnoredSettingsWithoutEffect(t *testing.T) {
	h := newHarness(t, compatible)
	mine := h.aws.AddSecurityGroup(fake.SecurityGroup{Name: "mine", VPCID: h.aws.Cluster.VPCID})
	h.create("web", asNLB)
	equal(h, "writes", h.writesOf(func() {
		h.edit("web", annotate("proxy-protocol", "*"), annotate("healthcheck-timeout", "3"),
			annotate("security-groups", mine), annotate("subnets", h.aws.PublicSubnets[0]))
	}), nil)
	for _, name := range []string{"proxy-protocol", "healthcheck-timeout", "security-groups", "subnets"} {
		h.wantOneEvent("Warning IgnoredSetting", "annotation "+name, "profile: full")
	}
}

func TestALoadBalancerFollowsTheNodesAfterItsTypeIsEditedToExternal(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		for _, hasRecord := range []bool{true, false} {
			h := newHarness(t)
			edge := label("pool", "edge")
			h.addNode("w1", edge)
			h.addNode("batch")
			h.create("web", kind, annotate("target-node-labels", "pool=edge"))
			h.editService("web", annotate("type", "external"))
			if !hasRecord {
				h.editService("web", withoutRecord)
			}
			h.restart()
			//nolint:errorlint // The framework compares with ==.
			equal(h, "handed over", h.ensure("web") == cloudprovider.ImplementedElsewhere, true)
			h.wantOneEvent("Warning EditRefused", "follows the nodes", "create a new Service")

			h.addNode("w2", edge)
			h.editNode("w1", excluded)
			h.followNodes()
			h.wantTargets("web", "w2")
			equal(h, "explained", h.explained("web").LoadBalancer, h.balancerName("web"))
		}
	})
}

func TestDrainingThatIsOffStaysOffWhenTheTypeIsEdited(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1", "w2")
	h.create("web")
	h.editService("web", annotate("type", "external"))
	h.editNode("w1", excluded)
	equal(h, "writes", h.writesOf(h.followNodes), []string{deregisterClassic})
}
