package loadbalancer

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

func TestTargetsFollowNodes(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1", "w2")
		h.addNode("cp1", label(controlPlaneRole, ""), taint(controlPlaneRole))
		h.create("web", kind)
		h.wantTargets("web", "w1", "w2")

		h.addNode("w3", ready(v1.ConditionFalse))
		h.addNode("cp2", taint(controlPlaneRole))
		h.editNode("w1", ready(v1.ConditionFalse), func(n *v1.Node) { n.Spec.Unschedulable = true })
		equal(h, "writes", h.writesOf(h.followNodes), nil)

		h.editNode("w3", ready(v1.ConditionTrue))
		h.editNode("w2", taint("karpenter.sh/disrupted"))
		h.followNodes()
		h.wantTargets("web", "w1", "w3")

		h.editNode("w2", func(n *v1.Node) { n.Spec.Taints = nil })
		h.removeNode("w1")
		h.followNodes()
		h.wantTargets("web", "w2", "w3")
	})
}

func TestExcludeLabelOnEveryNodeIsObeyedAndNamed(t *testing.T) {
	h := newHarness(t)
	for _, name := range []string{"cp1", "cp2", "cp3"} {
		h.addNode(name, label(controlPlaneRole, ""), label(v1.LabelNodeExcludeBalancers, ""))
	}
	h.create("web")
	h.followNodes()
	h.wantTargets("web")
	h.wantOneEvent("Warning NoTargets", v1.LabelNodeExcludeBalancers, "cp1, cp2, cp3")
}

func TestControlPlaneServesOnlyUntilAWorkerIsHealthy(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addNode("cp1", label(controlPlaneRole, ""))
		h.create("web", kind)
		h.wantTargets("web", "cp1")
		h.wantOneEvent("Warning LastResortTargets", "cp1")

		h.aws.Configure(func(s *fake.Settings) { s.InitialFor = time.Minute })
		h.addWorkers("w1")
		h.followNodes()
		h.wantTargets("web", "cp1", "w1")
		h.clock.Step(time.Minute)
		h.followNodes()
		h.wantTargets("web", "w1")
	})
}

func TestLocalEndpointOnAnExcludedNodeIsReported(t *testing.T) {
	h := newHarness(t)
	h.addNode("w1", excluded)
	h.addWorkers("w2")
	h.endpoints["web"] = sets.New("w1")
	h.create("web", asNLB, local(32000))
	h.wantTargets("web", "w2")
	h.wantOneEvent("Warning EndpointsNotOnTargets", "no target holds an endpoint", "w1 (ExcludeLabel)")
}

func TestMalformedSelectorChangesNothing(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addNode("w1", label("pool", "edge"))
		h.addWorkers("w2")
		h.create("web", kind, annotate("target-node-selector", "pool in (edge)"))
		h.editService("web", annotate("target-node-selector", "pool in (edge"))
		h.wantError(h.ensure("web"), "target-node-selector")
		h.wantTargets("web", "w1")

		h.addNode("w3", label("pool", "edge"))
		h.followNodes()
		h.wantTargets("web", "w1", "w3")

		h.restart()
		equal(h, "writes with no good selector to go by", h.writesOf(h.followNodes), nil)
	})
}

func TestRefusedInstanceHoldsUpNoOtherAndIsTriedAgain(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("m3", "w1", "w2")
		h.aws.RefuseInstance(h.instances["m3"], true)
		h.create("web", kind)
		h.wantTargets("web", "w1", "w2")
		h.wantOneEvent("Warning TargetRejected", "m3")

		h.aws.RefuseInstance(h.instances["m3"], false)
		h.clock.Step(targets.FirstRejectionDelay)
		h.followNodes()
		h.wantTargets("web", "m3", "w1", "w2")
	})
}

func TestAmbiguousGroupsHoldUpNoOtherNode(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		first := h.aws.AddSecurityGroup(fake.SecurityGroup{Name: "first", VPCID: h.aws.Cluster.VPCID})
		second := h.aws.AddSecurityGroup(fake.SecurityGroup{Name: "second", VPCID: h.aws.Cluster.VPCID})
		h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) {
			in.SecurityGroupIDs = []string{first, second}
		}), "odd")
		h.addWorkers("w1")
		h.create("web", kind)
		h.wantTargets("web", "odd", "w1")
		h.wantOneEvent("Warning AmbiguousSecurityGroups", "odd")
		equal(h, "rules of the second group", h.rules(second), nil)
	})
}

func TestNewZoneIsEnabled(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t, full)
		subnet := h.aws.PublicSubnets[2]
		h.aws.EditSubnet(subnet, func(s *fake.Subnet) {
			s.Tags = awsapi.Tags{awsapi.ClusterTagPrefix + "other": "owned"}
		})
		h.addWorkers("w1", "w2")
		h.create("found", kind)
		h.create("pinned", kind, annotate("subnets", h.aws.PublicSubnets[0]+","+h.aws.PublicSubnets[1]))

		h.aws.EditSubnet(subnet, func(s *fake.Subnet) { s.Tags = h.aws.Cluster.OwnerTags() })
		h.addWorkers("w3")
		h.followNodes()
		h.wantOneEvent("Warning ZoneNotEnabled", "w3", "annotation subnets")

		h.clock.Step(observe.ReadLag)
		h.must(h.sync("found", reconcile.Resync))
		equal(h, "subnets", h.subnets("found"), h.aws.PublicSubnets)
	})
}

// subnets returns the IDs of a load balancer's subnets, of either kind.
func (h *harness) subnets(name string) []string {
	classic, _ := h.aws.Classic(h.balancerName(name))
	network, _ := h.aws.NLB(h.balancerName(name))
	for _, mapping := range network.Subnets {
		classic.SubnetIDs = append(classic.SubnetIDs, mapping.SubnetID)
	}
	return classic.SubnetIDs
}

func TestNLBRulesOutlastADrainingTarget(t *testing.T) {
	h := newHarness(t)
	pool := h.aws.AddSecurityGroup(fake.SecurityGroup{Name: "pool-2", VPCID: h.aws.Cluster.VPCID})
	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.SecurityGroupIDs = []string{pool} }),
		"old")
	h.addWorkers("w1")
	h.create("web", asNLB)
	open := h.rules(pool)
	equal(h, "rules at first", len(open), 2)

	h.editNode("old", excluded)
	h.followNodes()
	equal(h, "rules while draining", h.rules(pool), open)
	h.clock.Step(5 * time.Minute)
	h.followNodes()
	equal(h, "rules once drained", h.rules(pool), nil)
}

func TestUpdateNeverCreates(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		h.addService("web", kind)
		equal(h, "writes", h.writesOf(h.followNodes), nil)
	})
}
