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

var largeDrain = flag.Bool("large-drain", false, "measure a drain of 50 of 500 nodes behind 40 NLBs")

// The cost is a count on a fake clock, and no time. testing.B cannot run on that clock.
func TestDrainingCostsThreeCallsWhateverTheDelay(t *testing.T) {
	nodes, leaving, services := 5, 1, 3
	if *largeDrain {
		nodes, leaving, services = 500, 50, 40
	}
	for _, delay := range []time.Duration{7 * time.Second, 5 * time.Minute, 20 * time.Minute} {
		simulate(t, delay.String(), func(r *rig) {
			r.config.LoadBalancer.DriftPolicy, r.config.LoadBalancer.HealthInterval = cloudconfig.DriftOff, 0
			for i := range nodes {
				r.addNodeIn(fmt.Sprint("n", i), r.aws.Zones[i%len(r.aws.Zones)], r.aws.NodeSecurityGroup)
			}
			for i := range services {
				r.addService(fmt.Sprint("s", i), asNLB,
					annotate("target-group-attributes",
						fmt.Sprint("deregistration_delay.timeout_seconds=", delay.Seconds())))
			}
			r.restart()
			r.sleep(10 * time.Minute)
			var calls atomic.Int64
			r.inject(func(_ context.Context, call fake.Call, proceed func() error) error {
				if strings.Contains(call.Action, "Target") {
					calls.Add(1)
				}
				return proceed()
			})
			var drained []condition
			for i := range leaving {
				r.depart(fmt.Sprint("n", i), excluded)
				drained = append(drained, r.says(fmt.Sprint("n", i), v1.ConditionTrue, ""))
			}
			r.sleep(delay - time.Second)
			r.want(r.says("n0", v1.ConditionFalse, "draining"))
			r.within(time.Until(r.lastWritten().Add(delay+2*time.Second)), drained...)
			r.quiet()
			each := float64(calls.Load()) / float64(services)
			t.Logf("%v: %.2f calls for each target group", delay, each)
			r.must(errorIf(each > 3*float64(leaving), "%.2f calls for each target group", each))
		})
	}
}
