package instances

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func (r *rig) newNodeOfType(instanceType string, networkNodes ...string) *v1.Node {
	instance := r.AddInstance(r.Zones[0], func(in *fake.Instance) {
		in.Type, in.NetworkNodes = instanceType, networkNodes
	})
	return r.node(instance.ID, instance.ProviderID(), uninitialized)
}

func (r *rig) topologyCalls() int {
	return len(fake.Inputs[*ec2.DescribeInstanceTopologyInput](r.Calls()))
}

func TestTopologyLabelsAreReadInPacedBatches(t *testing.T) {
	r := newRig(t)
	var nodes []*v1.Node
	for i := range 60 {
		nodes = append(nodes,
			r.newNodeOfType([]string{"p5.48xlarge", "g6e.xlarge"}[i%2], "nn-top", fmt.Sprint("nn-", i)))
	}
	start := r.clock.Now()
	for i, node := range nodes {
		got := r.metadata(node).AdditionalLabels
		if got["topology.k8s.aws/network-node-layer-1"] != "nn-top" ||
			got["topology.k8s.aws/network-node-layer-2"] != fmt.Sprint("nn-", i) || len(got) != 3 {
			t.Fatalf("node %d has the labels %v", i, got)
		}
	}
	if calls, waited := r.topologyCalls(), r.clock.Since(start); calls != 3 || waited != 2*time.Second {
		t.Errorf("%d calls in %v", calls, waited)
	}
}

func TestOrdinaryNodesNeverWaitForTopology(t *testing.T) {
	r := newRig(t)
	start := r.clock.Now()
	for i := range 200 {
		r.metadata(r.newNodeOfType(fmt.Sprintf("m%d.large", i%8)))
	}
	if calls, waited := r.topologyCalls(), r.clock.Since(start); calls != 1 || waited != 0 {
		t.Errorf("%d calls in %v", calls, waited)
	}
	r.clock.Step(time.Hour)
	r.metadata(r.newNodeOfType("m0.large"))
	if r.topologyCalls() != 1 {
		t.Error("a type without a topology was asked about again")
	}
}

func TestATopologyFailureHoldsUpOnlyTheRequiredTypes(t *testing.T) {
	for pattern, held := range map[*regexp.Regexp]string{
		defaultTopologyTypes: "p5.48xlarge", regexp.MustCompile(`^m5`): "m5.large",
	} {
		r := newRig(t)
		r.instances.topology.required = pattern
		r.Intercept(fake.On("DescribeInstanceTopology", fake.Fail("RequestLimitExceeded")))
		var failed []string
		for _, instanceType := range []string{"m5.large", "g6e.xlarge", "p5.48xlarge"} {
			if _, err := r.instances.InstanceMetadata(t.Context(), r.newNodeOfType(instanceType, "nn-1")); err != nil {
				failed = append(failed, instanceType)
			}
		}
		if !slices.Equal(failed, []string{held}) {
			t.Errorf("%v holds up %v", pattern, failed)
		}
	}
}

func TestUnavailableTopologyIsAskedForOnceADay(t *testing.T) {
	for _, code := range []string{"UnauthorizedOperation", "UnsupportedOperation"} {
		r := newRig(t)
		r.Intercept(fake.On("DescribeInstanceTopology", fake.Fail(code)))
		for range 30 {
			r.metadata(r.newNodeOfType("p5.48xlarge", "nn-1"))
			r.clock.Step(time.Hour)
		}
		if calls := r.topologyCalls(); calls != 2 {
			t.Errorf("%s: %d calls in 30 hours", code, calls)
		}
	}
}
