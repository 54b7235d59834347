package simulation

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

var keepsReplaced = together(replaces, annotate("replacement-overlap", "keep"))

// replace makes the edit, waits for the new hostname, and returns the old load balancer.
func (r *rig) replace(service string, edits ...serviceEdit) balancer {
	old := r.published(service)
	r.editService(service, edits...)
	r.within(5*time.Minute, func() error { return errorIf(r.hostname(service) == old.hostname, "it is not replaced") })
	r.quiet()
	return old
}

func (r *rig) targetsOfAre(name string, want ...string) condition {
	return func() error {
		got := r.aws.TargetIDs(name)
		return errorIf(!slices.Equal(got, slices.Sorted(slices.Values(want))), "%s has %v, want %v", name, got, want)
	}
}

func (r *rig) drainReasonIs(name, reason string) condition {
	return func() error {
		node, _ := r.api.Get(nodesResource, "", name)
		got := nodefilter.Drained(node.(*v1.Node)).Reason
		return errorIf(got != reason, "%s is %q, want %s", name, got, reason)
	}
}

func (r *rig) refuseToDelete() {
	r.inject(func(_ context.Context, call fake.Call, proceed func() error) error {
		if call.Operation == "DeleteLoadBalancer" {
			return &smithy.GenericAPIError{Code: "ResourceInUse", Message: "it is associated with an endpoint service"}
		}
		return proceed()
	})
}

func TestAReplacedLoadBalancerThatCannotBeDeletedFollowsItsTargets(t *testing.T) {
	simulate(t, "nodes", func(r *rig) {
		r.serve("web", asNLB)
		r.refuseToDelete()
		old := r.replace("web", internal, replaces, annotate("replacement-overlap", "0s"),
			annotate("target-group-attributes", "deregistration_delay.timeout_seconds=10"))
		r.want(r.conditionIs("web", "LoadBalancerSynced", "CleanupBlocked", "endpoint service"),
			r.warned("CleanupBlocked", old.name))

		r.depart("w1", disrupted)
		r.within(10*time.Second, r.targetsOfAre(old.name, r.instances["w2"].ID))
		r.sleep(4 * time.Minute)
		r.want(r.drainReasonIs("w1", "Draining"))
		r.within(2*time.Minute, r.drainReasonIs("w1", "Drained"))

		r.inject(nil)
		r.within(10*time.Minute, r.loadBalancersAre(1), r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
	})
	simulate(t, "pods, and a restart", func(r *rig) {
		r.addPod(pod{name: "one", service: "web", node: "w1"})
		r.serve("web", toPods)
		r.deny("DeleteLoadBalancer")
		old := r.replace("web", internal, replaces, annotate("replacement-overlap", "0s"))
		r.restart()
		address := r.addPod(pod{name: "two", service: "web", node: "w2"})
		r.deletePod("one")
		r.within(time.Minute, r.targetsOfAre(old.name, address),
			r.conditionIs("web", "LoadBalancerSynced", "CleanupBlocked", "DeleteLoadBalancer"))
	})
}

func TestAnOldLoadBalancerThatHangsHoldsNoNodeInTheNewOne(t *testing.T) {
	simulate(t, "Classic to NLB", func(r *rig) {
		r.addNode("w3")
		r.addNode("w4")
		r.serve("web")
		r.replace("web", asNLB, keepsReplaced)
		hangs := r.hangOn(func(call fake.Call) bool { return call.API == fake.ELB })
		// The old one does not have this node, and the framework calls nobody for a taint.
		r.addNode("w5")
		r.within(10*time.Second, hangs, r.isTarget("web", "w5"))
		r.depart("w5", disrupted)
		r.within(2*time.Second, r.isOut("web", "w5"))
		r.depart("w1", excluded)
		r.within(10*time.Second, r.isOut("web", "w1"))
	})
}

func TestAReplacedLoadBalancerStaysOnPortsThatAnswer(t *testing.T) {
	simulateLife(t, "a Local Classic, replaced by an NLB with pods", func(r *rig) {
		r.addPod(pod{name: "one", service: "web", node: "w1"})
		r.serve("web", ports(tcp(80, 31080)), local(32000), annotate("proxy-protocol", "*"))
		name := r.published("web").name
		r.firstHealthCheckAfter(time.Hour)
		r.editService("web", toPods, local(0), keepsReplaced, annotate("healthcheck-port", "8081"))
		checks := func(target string) condition {
			return func() error {
				old, _ := r.aws.Classic(name)
				return errorIf(old.HealthCheck.Target != target, "it checks %s, want %s", old.HealthCheck.Target,
					target)
			}
		}
		r.within(2*time.Minute, checks("TCP:31080"))

		r.editService("web", ports(tcp(80, 31081)))
		r.within(2*time.Minute, checks("TCP:31081"), func() error {
			old, _ := r.aws.Classic(name)
			return errorIf(len(old.Listeners) != 1 || old.Listeners[0].InstancePort != 31081 ||
				len(old.BackendPolicies[31081]) != 1, "it has %+v and %v", old.Listeners, old.BackendPolicies)
		})
	})
	for name, kind := range map[string]serviceEdit{"with groups": asNLB, "without": asNLBWithoutGroup} {
		simulate(t, "an NLB "+name, func(r *rig) {
			r.serve("web", kind, ports(tcp(80, 31080)), local(32000), sources(office))
			old := r.replace("web", internal, keepsReplaced, local(0), ports(tcp(80, 29081)), sources(office, partner))

			lb, _ := r.aws.NLB(old.name)
			group := lb.TargetGroups[0]
			onNewPort := !slices.ContainsFunc(group.Targets, func(t fake.Target) bool {
				return t.DrainsUntil.IsZero() && t.Port != 29081
			})
			r.must(errorIf(!onNewPort || len(group.Targets.IDs()) != 2 || group.HealthCheck.Port != "traffic-port",
				"it has %+v", group))
			r.must(errorIf(!old.reachesPort(r.aws.Rules(r.aws.NodeSecurityGroup), 29081), "no rule admits it"))
			r.want(r.shutsOut(r.aws.NodeSecurityGroup, 31080, office))
		})
	}
}

func TestARetiringLoadBalancerKeepsNoGateShutForGood(t *testing.T) {
	begin := func(r *rig) (old string) {
		r.addPod(pod{name: "one", service: "web", node: "w1"})
		r.serve("web", toPods)
		return r.replace("web", internal, keepsReplaced).name
	}
	simulate(t, "it follows the health check", func(r *rig) {
		old := begin(r)
		r.editService("web", annotate("healthcheck-port", "9000"))
		r.within(time.Minute, func() error {
			lb, _ := r.aws.NLB(old)
			return errorIf(lb.TargetGroups[0].HealthCheck.Port != "9000", "it has %+v", lb.TargetGroups[0].HealthCheck)
		})
	})
	simulate(t, "a pod fails its check alone", func(r *rig) {
		lb, _ := r.aws.NLB(begin(r))
		r.firstHealthCheckAfter(30 * time.Second)
		address := r.addPod(pod{name: "two", service: "web", node: "w2", gate: ourGate})
		r.sleep(10 * time.Second)
		r.want(r.gateIs("two", v1.ConditionFalse))
		r.aws.Edit(func(account *fake.Snapshot) {
			group := account.TargetGroups[lb.TargetGroups[0].Name]
			group.Targets[slices.Index(group.Targets.IDs(), address)].Health = "unhealthy"
		})
		r.within(time.Minute, r.gateIs("two", v1.ConditionTrue))
	})
}

func TestARuleIsLeftToASuccessorThatIAMLetsNobodyHandItTo(t *testing.T) {
	simulate(t, "by address", func(r *rig) {
		before := r.aws.Snapshot()
		r.aws.AllowOnly(fake.IncumbentPolicy()...)
		r.serve("web", asNLBWithoutGroup, ports(tcp(80, 31080)))
		release := r.always(r.admits(r.aws.NodeSecurityGroup, 31080, "0.0.0.0/0"))
		r.replace("web", internal, replaces)
		r.within(15*time.Minute, r.loadBalancersAre(1))
		r.restart()
		r.quiet()
		pool := r.addNodeInNewGroup("w3")
		r.within(time.Minute, r.admits(pool, 31080, "0.0.0.0/0"))
		release()

		r.deleteNode("w3")
		r.deleteService("web")
		r.within(10*time.Minute, r.serviceIsGone("web"), r.nodeRulesAre())
		r.must(errorIf(len(r.aws.Snapshot().NLBs) != len(before.NLBs), "an NLB is left"))
	})
}
