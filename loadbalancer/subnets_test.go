package loadbalancer

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// addPublicSubnet adds one without tags.
func (h *harness) addPublicSubnet(zone string) string {
	id := h.aws.AddSubnet(fake.Subnet{VPCID: h.aws.Cluster.VPCID, Zone: zone})
	h.aws.EditRouteTable(h.aws.PublicRouteTable, func(table *fake.RouteTable) {
		table.SubnetIDs = append(table.SubnetIDs, id)
	})
	return id
}

func TestTaggedSubnetsBehindAFirewallAreChosen(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.aws.EditRouteTable(h.aws.PublicRouteTable, func(table *fake.RouteTable) { table.SubnetIDs = nil })
		h.aws.AddRouteTable(fake.RouteTable{
			VPCID: h.aws.Cluster.VPCID, SubnetIDs: h.aws.PublicSubnets,
			Routes: []fake.Route{{Destination: "0.0.0.0/0", GatewayID: "vpce-00000000000000001"}},
		})
		for _, zone := range h.aws.Zones {
			h.addPublicSubnet(zone)
		}
		h.create("web", kind)
		equal(h, "subnets", h.subnets("web"), h.aws.PublicSubnets)
	})
}

func TestANewInternalLoadBalancerIsInPrivateSubnets(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1", "w2", "w3")
		for _, id := range slices.Concat(h.aws.PublicSubnets, h.aws.PrivateSubnets) {
			h.aws.EditSubnet(id, func(subnet *fake.Subnet) { subnet.Tags = h.aws.Cluster.OwnerTags() })
		}
		h.inherit("old", kind, annotate("internal", "true"))
		h.create("new", kind, annotate("internal", "true"))
		equal(h, "the inherited one's", h.subnets("old"), h.aws.PublicSubnets)
		equal(h, "the new one's", h.subnets("new"), h.aws.PrivateSubnets)
	})
}

func TestALiveLoadBalancerGainsAZoneOnlyWithANode(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		const zone = "us-east-1d"
		h := newHarness(t)
		h.addWorkers("w1")
		h.create("web", kind)
		h.aws.AddZone(fake.Zone{Name: zone})
		stray := h.addPublicSubnet(zone)
		h.clock.Step(time.Minute)
		equal(h, "writes", h.writesOf(func() { h.must(h.checkDrift("web")); h.restart(); h.converge("web") }), nil)

		h.addNodeOn(h.aws.AddInstance(zone, func(in *fake.Instance) { in.SubnetID = stray }), "w2")
		h.converge("web")
		equal(h, "subnets", h.subnets("web"), append(slices.Clone(h.aws.PublicSubnets), stray))
	})
}

func TestAZoneKeepsItsElasticIP(t *testing.T) {
	// inherited has the addresses the other way round than its annotation.
	inherited := func(t *testing.T) (h *harness, public []string) {
		h = newHarness(t)
		public = h.aws.PublicSubnets
		h.inherit("web", asNLB, annotate("subnets", public[0]+","+public[1]),
			annotate("eip-allocations", "eipalloc-a,eipalloc-b"))
		h.editService("web", annotate("eip-allocations", "eipalloc-b,eipalloc-a"))
		h.loseRecord("web")
		return h, public
	}
	addresses := func(h *harness) map[string]string {
		bySubnet := map[string]string{}
		for _, mapping := range h.nlb("web").Subnets {
			bySubnet[mapping.SubnetID] = mapping.AllocationID
		}
		return bySubnet
	}
	for name, interrupted := range map[string]bool{"swap": false, "interrupted swap": true} {
		t.Run(name, func(t *testing.T) {
			h, public := inherited(t)
			other := h.addPublicSubnet(h.aws.Zones[0])
			h.editService("web", annotate("subnets", other+","+public[1]))
			if interrupted {
				h.aws.Intercept(fake.On("SetSubnets", func(_ context.Context, _ fake.Call, proceed func() error) error {
					h.aws.Intercept(fake.On("SetSubnets", fake.Fail("InternalFailure")))
					return proceed()
				}))
				h.wantError(h.ensure("web"), "InternalFailure")
				h.aws.Intercept(nil)
				h.restart()
			}
			h.converge("web")
			equal(h, "addresses", addresses(h), map[string]string{other: "eipalloc-a", public[1]: "eipalloc-b"})
		})
	}
	t.Run("or hands it to the zone that replaces it", func(t *testing.T) {
		h, public := inherited(t)
		h.edit("web", annotate("subnets", public[2]+","+public[1]))
		equal(h, "addresses", addresses(h), map[string]string{public[2]: "eipalloc-a", public[1]: "eipalloc-b"})
	})
}
