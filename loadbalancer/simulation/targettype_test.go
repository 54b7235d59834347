package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

var toNodes = annotate("nlb-target-type", "instance")

func (r *rig) targetTypeIs(service, want string) condition {
	return func() error {
		lb := r.nlb(service)
		isOther := func(group fake.TargetGroup) bool { return string(group.TargetType) != want }
		return errorIf(slices.ContainsFunc(lb.TargetGroups, isOther), "%s has %+v", service, lb.TargetGroups)
	}
}

func (r *rig) targetGroupsAre(count int) condition {
	return func() error {
		got := len(r.aws.Snapshot().TargetGroups)
		return errorIf(got != count, "there are %d target groups, want %d", got, count)
	}
}

func TestALiveNLBChangesItsTargetType(t *testing.T) {
	for name, kind := range map[string]serviceEdit{
		"with groups": asNLB, "without": asNLBWithoutGroup, "of a class": withClass,
		"that may be replaced": together(asNLB, replaces),
	} {
		simulateLife(t, name, func(r *rig) {
			r.addPod(pod{name: "one", service: "web", node: "w1"})
			r.serve("web", kind, twoPorts)
			hostname := r.hostname("web")
			release := r.always(func() error {
				b, rules := r.published("web"), r.aws.Rules(r.aws.NodeSecurityGroup)
				for _, l := range b.listeners {
					if l.pods {
						l.nodePort = podPort
					}
					if !b.reachesPort(rules, l.nodePort) {
						return fmt.Errorf("no rule admits port %d", l.port)
					}
				}
				return errorIf(!b.serves() || b.hostname != hostname, "%s does not serve", hostname)
			})
			for _, step := range []struct {
				edit serviceEdit
				want string
			}{{toPods, "ip"}, {toNodes, "instance"}} {
				r.editService("web", step.edit)
				r.within(5*time.Minute, r.targetTypeIs("web", step.want))
				r.sleep(4 * time.Minute)
				r.want(r.targetGroupsAre(4))
				r.within(5*time.Minute, r.targetGroupsAre(2), r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
			}
			release()
		})
	}
}

func TestATargetTypeWithoutAHealthyTargetGetsNoTraffic(t *testing.T) {
	simulate(t, "until the edit is undone", func(r *rig) {
		r.serve("web", asNLB)
		r.editService("web", toPods)
		r.keepServing("web", 20*time.Minute)
		r.want(r.targetTypeIs("web", "instance"),
			r.conditionIs("web", "LoadBalancerSynced", "SwitchingTargetType", "port 80"))

		r.restart()
		r.depart("w1", excluded)
		r.within(10*time.Second, r.isOut("web", "w1"))
		r.editService("web", toNodes)
		r.keepServing("web", time.Minute)
		r.want(r.targetGroupsAre(1), r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
	})
}

func TestATargetTypeThatAnEarlierReleaseRefusedStaysDormant(t *testing.T) {
	simulate(t, "until it is woken", func(r *rig) {
		r.addPod(pod{name: "one", service: "web", node: "w1"})
		r.serve("web", asNLB)
		r.process.kill()
		r.editService("web", toPods, withEarlierSettings)
		unwritten := r.writesNothing()
		for range 2 {
			r.restart()
			r.sleep(15 * time.Minute)
		}
		r.want(unwritten, r.warned("IgnoredSetting", "the target type ip is dormant"))

		r.editService("web", fullProfile)
		r.within(5*time.Minute, r.targetTypeIs("web", "ip"))
	})
}
