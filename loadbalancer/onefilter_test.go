package loadbalancer

import (
	"flag"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/golang/mock/gomock"
	v1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/mocks"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
)

// The seed makes a run repeatable; -rapid.seed overrides it.
func init() { _ = flag.Set("rapid.seed", "1") }

var nodeEdits = []nodeEdit{
	excluded, departing, label(v1.LabelNodeExcludeBalancers, "false"), label("pool", "edge"),
	label(controlPlaneRole, ""), taint(controlPlaneRole),
	label("node-role.kubernetes.io/worker", ""), ready(v1.ConditionFalse), providerID(""),
}

func TestEnsureAndUpdateRegisterTheSameNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		edits := []serviceEdit{rapid.SampledFrom([]serviceEdit{asClassic, asNLB}).Draw(t, "kind")}
		if rapid.Bool().Draw(t, "selects") {
			edits = append(edits, annotate("target-node-labels", "pool=edge"))
		}
		h.create("updated", edits...)
		for i := range rapid.IntRange(0, 8).Draw(t, "nodes") {
			h.addNode(fmt.Sprint("n", i), rapid.SliceOfN(rapid.SampledFrom(nodeEdits), 0, 3).Draw(t, "edits")...)
		}
		h.must(h.update("updated"))
		h.addService("ensured", edits...)
		h.must(h.ensure("ensured"))
		equal(h, "targets", h.targets("updated"), h.targets("ensured"))
	})
}

// swapWorker brings w2 and a control-plane node, and takes w1 away.
func (h *harness) swapWorker() {
	h.addWorkers("w2")
	h.addNode("cp1", taint(controlPlaneRole))
	h.editNode("w1", excluded)
}

func TestExactClassicCallsOfANodeChange(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web")
	h.swapWorker()

	writer, name := mocks.NewMockELBWriter(gomock.NewController(t)), h.balancerName("web")
	h.writers.ELB = writer
	h.restart()
	only := func(node string) []elbtypes.Instance {
		return []elbtypes.Instance{{InstanceId: aws.String(h.instances[node])}}
	}
	gomock.InOrder(
		writer.EXPECT().RegisterInstancesWithLoadBalancer(gomock.Any(), &elb.RegisterInstancesWithLoadBalancerInput{
			LoadBalancerName: &name, Instances: only("w2"),
		}),
		writer.EXPECT().DeregisterInstancesFromLoadBalancer(gomock.Any(), &elb.DeregisterInstancesFromLoadBalancerInput{
			LoadBalancerName: &name, Instances: only("w1"),
		}),
	)
	h.followNodes()
}

func TestExactNLBCallsOfANodeChange(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB, ports(tcp(80, 30080)))
	h.swapWorker()

	writer, arn := mocks.NewMockELBV2Writer(gomock.NewController(t)), h.nlb("web").TargetGroups[0].ARN
	h.writers.ELBV2 = writer
	h.restart()
	only := func(node string) []elbv2types.TargetDescription {
		return []elbv2types.TargetDescription{{Id: aws.String(h.instances[node]), Port: aws.Int32(30080)}}
	}
	gomock.InOrder(
		writer.EXPECT().RegisterTargets(gomock.Any(), &elbv2.RegisterTargetsInput{
			TargetGroupArn: &arn, Targets: only("w2"),
		}),
		writer.EXPECT().DeregisterTargets(gomock.Any(), &elbv2.DeregisterTargetsInput{
			TargetGroupArn: &arn, Targets: only("w1"),
		}),
	)
	h.followNodes()
}

func TestRegistrationIsChunked(t *testing.T) {
	h := newHarness(t)
	for i := range apply.BatchSize + 1 {
		h.addNode(fmt.Sprint("w", i))
	}
	h.create("web", asNLB)
	var sizes []int
	for _, input := range fake.Inputs[*elbv2.RegisterTargetsInput](h.aws.Calls()) {
		sizes = append(sizes, len(input.Targets))
	}
	equal(h, "batch sizes", sizes, []int{apply.BatchSize, 1})
}
