package simulation

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func (r *rig) drainedCondition(node string) v1.NodeCondition {
	stored, err := r.api.Get(nodesResource, "", node)
	r.must(err)
	for _, condition := range stored.(*v1.Node).Status.Conditions {
		if condition.Type == "LoadBalancersDrained" {
			return condition
		}
	}
	return v1.NodeCondition{}
}

// says holds while a node's condition has this status and message.
func (r *rig) says(node string, status v1.ConditionStatus, message string) condition {
	return func() error {
		got := r.drainedCondition(node)
		return errorIf(got.Status != status || !strings.Contains(got.Message, message), "%s has %+v", node, got)
	}
}

// staysFor checks the condition ten times a second.
func (r *rig) staysFor(length time.Duration, holds condition) {
	for start := time.Now(); time.Since(start) < length; r.sleep(100 * time.Millisecond) {
		r.want(holds)
	}
}

func TestANodeIsDrainedWhenAWSSaysSoForEveryService(t *testing.T) {
	for name, restarts := range map[string]bool{"in one process": false, "across restarts": true} {
		simulate(t, name, func(r *rig) {
			r.provide("classic", asClassic, annotate("connection-draining-timeout", "200"))
			r.provide("nlb", asNLB, twoPorts,
				annotate("target-group-attributes", "deregistration_delay.timeout_seconds=100"))
			r.addService("theirs", annotate("type", "external"))
			r.depart("w1", disrupted)
			r.within(5*time.Second, r.says("w1", v1.ConditionFalse, "draining from default/classic, default/nlb"))
			r.want(r.says("w2", "", ""))
			for range 2 {
				if restarts {
					r.restart()
				}
				r.staysFor(95*time.Second, r.says("w1", v1.ConditionFalse, ""))
			}
			r.want(r.says("w1", v1.ConditionFalse, "draining from default/classic"))
			r.within(22*time.Second, r.says("w1", v1.ConditionTrue, ""))

			r.restart()
			r.addService("later", asNLB)
			r.staysFor(time.Minute, r.says("w1", v1.ConditionTrue, ""))
			r.editNode("w1", func(node *v1.Node) { node.Spec.Taints = nil })
			r.within(10*time.Second, r.says("w1", "", ""), r.isTarget("nlb", "w1"))
		})
	}
}

func TestTheLastHealthyTargetIsNotDrainedAndSaysWhy(t *testing.T) {
	simulateBothKinds(t, "w2 is unhealthy", func(r *rig, kind serviceEdit) {
		r.provide("web", kind)
		r.aws.SetTargetHealth(r.instances["w2"].ID, "unhealthy")
		r.depart("w1", disrupted)
		r.quiet()
		r.want(r.isTarget("web", "w1"),
			r.says("w1", v1.ConditionFalse, "kept by default/web, because no other target is healthy yet"))
		r.aws.SetTargetHealth(r.instances["w2"].ID, "healthy")
		r.within(6*time.Minute, r.says("w1", v1.ConditionTrue, ""))
	})
}

func TestANodeIsNotDrainedWhileHealthCannotBeRead(t *testing.T) {
	simulate(t, "NLB", func(r *rig) {
		r.provide("web", asNLB)
		r.depart("w1", excluded)
		r.sleep(time.Second)
		r.inject(fake.On("DescribeTargetHealth", fake.Fail("InternalFailure")))
		r.restart()
		r.staysFor(6*time.Minute, r.says("w1", v1.ConditionFalse, ""))
		r.inject(nil)
		r.within(2*time.Minute, r.says("w1", v1.ConditionTrue, ""))
	})
}

func TestNodesLeaveWithoutThePermissionForTheCondition(t *testing.T) {
	simulate(t, "NLB", func(r *rig) {
		r.provide("web", asNLB)
		r.api.forbidNodeStatus.Store(true)
		r.depart("w1", disrupted)
		r.within(10*time.Second, r.isOut("web", "w1"))
		r.quiet()
		r.want(r.says("w1", "", ""))
	})
}

// healthReads drains a tenth of the nodes, and counts the health reads for each target group in 10 s.
func healthReads(r *rig, nodes, services int) (before, draining, after float64) {
	r.config.LoadBalancer.DriftPolicy = cloudconfig.DriftOff
	for i := range nodes {
		r.addNodeIn(fmt.Sprint("n", i), r.aws.Zones[i%len(r.aws.Zones)], r.aws.NodeSecurityGroup)
	}
	for i := range services {
		r.addService(fmt.Sprint("s", i), asNLB)
	}
	r.restart()
	r.sleep(10 * time.Minute)
	var reads atomic.Int64
	r.inject(fake.On("DescribeTargetHealth", func(_ context.Context, _ fake.Call, proceed func() error) error {
		reads.Add(1)
		return proceed()
	}))
	measure := func() float64 {
		const periods = 20
		reads.Store(0)
		r.sleep(periods * 10 * time.Second)
		return float64(reads.Load()) / float64(periods*services)
	}
	before = measure()
	for i := range nodes / 10 {
		r.depart(fmt.Sprint("n", i), excluded)
	}
	draining = measure()
	for i := range nodes / 10 {
		r.within(3*time.Minute, r.says(fmt.Sprint("n", i), v1.ConditionTrue, ""))
	}
	return before, draining, measure()
}

var largeDrain = flag.Bool("large-drain", false, "measure a drain of 50 of 500 nodes behind 40 NLBs")

// The cost is a count on a fake clock, and no time. testing.B cannot run on that clock.
func TestDrainingCostsOneHealthReadIn10Seconds(t *testing.T) {
	nodes, services := 20, 3
	if *largeDrain {
		nodes, services = 500, 40
	}
	simulate(t, "NLB", func(r *rig) {
		before, draining, after := healthReads(r, nodes, services)
		figures := fmt.Sprintf(
			"health reads per target group and 10 s: %.2f before, %.2f while draining, %.2f afterwards",
			before, draining, after)
		t.Log(figures)
		// At rest, LoadBalancerServing costs a read a minute at most.
		r.must(errorIf(max(before, after) > 0.2 || draining == 0 || draining > 1.02, "%s", figures))
	})
}
