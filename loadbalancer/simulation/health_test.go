package simulation

import (
	"testing"
	"time"

	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

const (
	healthy   = v2types.TargetHealthStateEnumHealthy
	unhealthy = v2types.TargetHealthStateEnumUnhealthy
)

func (r *rig) setHealth(node string, health v2types.TargetHealthStateEnum) {
	r.say("node", node, "is", health)
	r.aws.SetTargetHealth(r.instances[node].ID, health)
}

// provideWithStartingNode leaves w1 and w2 read as healthy, and w4 starting until the test says otherwise.
func (r *rig) provideWithStartingNode(edits ...serviceEdit) {
	r.addNode("w3")
	r.provide("web", edits...)
	// An earlier departure makes the controller read health.
	r.depart("w3", disrupted)
	r.within(departureLimit, r.isOut("web", "w3"))
	r.sleep(6 * time.Minute)
	r.aws.Configure(func(s *fake.Settings) { s.InitialFor = 24 * time.Hour })
	r.addNode("w4")
	r.quiet()
	r.want(r.isTarget("web", "w4"))
}

// wantKeptUntilHealthy has w1 depart, and requires it to stay on the ports until the successor is healthy.
func (r *rig) wantKeptUntilHealthy(successor string, meanwhile func(), ports ...int32) {
	release := r.always(r.isTarget("web", "w1", ports...))
	r.depart("w1", disrupted)
	r.quiet()
	meanwhile()
	r.sleep(3 * time.Minute)
	release()
	r.setHealth(successor, healthy)
	r.within(time.Minute, r.isOut("web", "w1"))
}

func TestLastHealthyTargetStays(t *testing.T) {
	simulateBothKinds(t, "while another starts", func(r *rig, kind serviceEdit) {
		r.provideWithStartingNode(kind)
		r.setHealth("w2", unhealthy)
		r.wantKeptUntilHealthy("w4", func() {})
	})
	simulateBothKinds(t, "when the other fails to start", func(r *rig, kind serviceEdit) {
		r.provideWithStartingNode(kind)
		r.setHealth("w2", unhealthy)
		r.wantKeptUntilHealthy("w2", func() { r.setHealth("w4", unhealthy) })
	})
	for i, port := range []int32{80, 443} {
		simulate(t, show("of port", port, "only"), func(r *rig) {
			r.provideWithStartingNode(asNLB, twoPorts)
			group := r.nlb("web").TargetGroups[i].Name
			r.aws.Edit(func(account *fake.Snapshot) {
				targets := account.TargetGroups[group].Targets
				for at := range targets {
					if targets[at].ID == r.instances["w2"].ID {
						targets[at].Health = unhealthy
					}
				}
			})
			r.wantKeptUntilHealthy("w4", func() {}, port)
		})
	}
}
