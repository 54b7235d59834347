package simulation

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestPodsInANewSubnetAreRegistered(t *testing.T) {
	simulatePods(t, "with one in an old subnet", func(r *rig) {
		r.aws.AddSubnet(fake.Subnet{VPCID: r.aws.Cluster.VPCID, Zone: r.aws.Zones[0], CIDR: "10.0.200.0/24"})
		r.addPod(pod{name: "far", service: "web", node: "w1", address: "10.0.200.5"})
		r.addPod(pod{name: "near", service: "web", node: "w2"})
		r.within(3*time.Second, r.hasPods("web", "old", "far", "near"))
	})
}

// refuseCallsWith makes an operation fail for one target, with a message that does not name it.
func (r *rig) refuseCallsWith(operation, target, code string) {
	r.inject(func(_ context.Context, call fake.Call, proceed func() error) error {
		if call.Operation == operation && slices.Contains(targetsOf(call), target) {
			return fake.APIError(code)
		}
		return proceed()
	})
}

func TestOneBadTargetFailsNoOther(t *testing.T) {
	for _, code := range []string{"ValidationError", "InvalidConfigurationRequest", "NeverHeardOf"} {
		simulatePods(t, "registration/"+code, func(r *rig) {
			r.refuseCallsWith("RegisterTargets", r.addPod(pod{name: "bad", service: "web", node: "w1"}), code)
			r.addPod(pod{name: "good", service: "web", node: "w2"})
			r.within(5*time.Second, r.hasPods("web", "old", "good"), r.warned("TargetRejected", "bad"))
		})
		simulatePods(t, "deregistration/"+code, func(r *rig) {
			bad := r.addPod(pod{name: "bad", service: "web", node: "w1"})
			r.addPod(pod{name: "good", service: "web", node: "w2"})
			r.quiet()
			r.refuseCallsWith("DeregisterTargets", bad, code)
			r.editPod("bad", terminating)
			r.editPod("good", terminating)
			r.within(5*time.Second, r.hasPods("web", "old", "bad"))
		})
	}
}

func TestAnAddressWhosePodIsGoneIsNeverKept(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"deleted": func(r *rig) { r.deletePod("old") },
		"deleted after it left the Service": func(r *rig) {
			r.deselect("old")
			r.sleep(20 * time.Second)
			r.must(r.api.remove(podsResource, namespace, "old"))
		},
		"failed": func(r *rig) {
			r.editStoredPod("old", func(p *v1.Pod) { p.Status.Phase = v1.PodFailed })
			r.deselect("old")
		},
		"deleted while its slice is out of date": func(r *rig) {
			r.editPod("old", terminating)
			r.must(r.api.remove(podsResource, namespace, "old"))
		},
	} {
		simulatePods(t, name, func(r *rig) {
			r.firstHealthCheckAfter(time.Hour)
			r.addPod(pod{name: "new", service: "web", node: "w2"})
			r.quiet()
			lose(r)
			r.within(6*time.Second, r.hasPods("web", "new"))
		})
	}
}

func TestOldPodsMakeRoomAtTheQuota(t *testing.T) {
	for name, countsDraining := range map[string]bool{"draining targets count": true, "they do not": false} {
		simulate(t, name, func(r *rig) {
			const quota = 8
			r.aws.Configure(func(s *fake.Settings) {
				s.Quotas.TargetsPerGroup, s.Quotas.CountDraining = quota,
					countsDraining
			})
			var successors []string
			for i := range quota {
				r.addPod(pod{name: fmt.Sprint("old-", i), service: "web", node: "w1"})
			}
			r.provide("web", toPods, annotate("target-group-attributes", "deregistration_delay.timeout_seconds=30"))
			r.firstHealthCheckAfter(30 * time.Second)
			for i := range quota {
				successors = append(successors, fmt.Sprint("new-", i))
				r.addPod(pod{name: successors[i], service: "web", node: "w2"})
				r.editPod(fmt.Sprint("old-", i), terminating)
			}
			r.staysFor(29*time.Second, func() error {
				left := r.balancer("web").listeners[0].targets.IDs()
				return errorIf(len(left) < quota*3/4, "only %v are left", left)
			})
			r.keepServing("web", 4*time.Minute)
			r.want(r.hasPods("web", successors...))
		})
	}
}

func TestManyUnknownInterfacesAreFound(t *testing.T) {
	simulate(t, "200 at once", func(r *rig) {
		group, subnet := r.addGroup("for-pods", nil), r.instances["w1"].SubnetID
		address := netip.MustParsePrefix(r.subnetCIDR(subnet)).Addr().As4()
		r.process.kill()
		for i := range 200 {
			address[2], address[3] = address[2]|1, byte(i+1)
			ip := netip.AddrFrom4(address).String()
			r.aws.AddInterface(fake.Interface{PrivateIPs: []string{ip}, SubnetID: subnet,
				SecurityGroupIDs: []string{group}})
			r.addPod(pod{name: fmt.Sprint("pod-", i), service: "web", node: "w1", address: ip})
		}
		r.restart()
		r.provide("web", toPods)
		r.must(errorIf(!r.balancer("web").reachesPort(r.aws.Rules(group), podPort), "no rule"))
	})
}

func TestAReadThatKeepsFailingShowsInTheCondition(t *testing.T) {
	simulatePods(t, "of network interfaces", func(r *rig) {
		r.inject(fake.On("DescribeNetworkInterfaces", fake.Fail("InvalidParameterValue")))
		r.addPod(pod{name: "new", service: "web", node: "w1", group: r.addGroup("for-pods", nil)})
		r.within(30*time.Second,
			r.conditionIs("web", "LoadBalancerSynced", "TargetsNotUpdated", "DescribeNetworkInterfaces"),
			r.warned("TargetsNotUpdated", "InvalidParameterValue"))
		r.inject(nil)
		r.within(time.Minute, r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
	})
}

func TestAPodLeavesWhenAnotherGateShuts(t *testing.T) {
	simulatePods(t, "and returns when it opens", func(r *rig) {
		setOtherGate := func(status v1.ConditionStatus) {
			r.editStoredPod("new", func(p *v1.Pod) {
				p.Spec.ReadinessGates = []v1.PodReadinessGate{{ConditionType: ourGate},
					{ConditionType: "example.com/warm"}}
				p.Status.Conditions = slices.Insert(p.Status.Conditions, 0,
					v1.PodCondition{Type: "example.com/warm", Status: status})
			})
		}
		r.addPod(pod{name: "new", service: "web", node: "w2", gate: ourGate})
		r.quiet()
		r.want(r.hasPods("web", "old", "new"))
		setOtherGate(v1.ConditionFalse)
		r.within(2*time.Second, r.hasPods("web", "old"))
		setOtherGate(v1.ConditionTrue)
		r.within(2*time.Second, r.hasPods("web", "old", "new"))
	})
}

func TestAGateWithoutRBACIsNamed(t *testing.T) {
	simulatePods(t, "in a Warning", func(r *rig) {
		r.api.forbidPods.Store(true)
		r.restart()
		r.quiet()
		r.must(errorIf(len(r.warnings("PermissionMissing")) > 0, "a warning without a waiting pod"))
		r.addPod(pod{name: "new", service: "web", node: "w2", gate: ourGate})
		r.within(5*time.Second, r.warned("PermissionMissing", "list and watch pods"))
	})
}
