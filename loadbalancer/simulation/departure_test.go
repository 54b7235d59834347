package simulation

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// departureLimit is how long a departing node may stay registered.
const departureLimit = 10 * time.Second

// simulateDepartures runs a scenario on both kinds, with a soft rule and with a hard one.
func simulateDepartures(t *testing.T, name string, scenario func(r *rig, kind serviceEdit, how nodeEdit)) {
	simulateBothKinds(t, name+"/taint", func(r *rig, kind serviceEdit) { scenario(r, kind, disrupted) })
	simulateBothKinds(t, name+"/label", func(r *rig, kind serviceEdit) { scenario(r, kind, excluded) })
}

func (r *rig) wantPromptDeparture(how nodeEdit) {
	r.want(r.isTarget("web", "w1"))
	r.always(r.isTarget("web", "w2"))
	r.depart("w1", how)
	r.within(departureLimit, r.isOut("web", "w1"))
}

func TestDepartureWhileEC2Hangs(t *testing.T) {
	simulateDepartures(t, "after a restart", func(r *rig, kind serviceEdit, how nodeEdit) {
		r.provide("web", kind)
		hung := r.hangOn(toEC2)
		r.restart()
		r.within(10*time.Second, hung)
		r.wantPromptDeparture(how)
	})
	simulateDepartures(t, "after a failed rule write", func(r *rig, kind serviceEdit, how nodeEdit) {
		r.provide("web", kind)
		var failed atomic.Bool
		r.inject(fake.On("AuthorizeSecurityGroupIngress", func(context.Context, fake.Call, func() error) error {
			r.hangOn(toEC2)
			failed.Store(true)
			return fake.APIError("InternalError")
		}))
		r.addNodeInNewGroup("w3")
		r.within(30*time.Second, func() error { return errorIf(!failed.Load(), "no rule was written") })
		r.sleep(2 * time.Second)
		r.wantPromptDeparture(how)
	})
}

func TestDepartureWhileACallHangs(t *testing.T) {
	edit := func(r *rig) { r.editService("web", crossZone) }
	for _, c := range []struct {
		name    string
		hanging func(fake.Call) bool
		cause   func(*rig)
	}{
		{"reading attributes", operation("DescribeLoadBalancerAttributes"), edit},
		{"writing attributes", operation("ModifyLoadBalancerAttributes"), edit},
		{
			"registering", operation("RegisterTargets", "RegisterInstancesWithLoadBalancer"),
			func(r *rig) { r.addNode("w3") },
		},
		{"opening a new group", operation("AuthorizeSecurityGroupIngress"), func(r *rig) { r.addNodeInNewGroup("w3") }},
	} {
		simulateDepartures(t, c.name, func(r *rig, kind serviceEdit, how nodeEdit) {
			r.provide("web", kind)
			hung := r.hangOn(c.hanging)
			c.cause(r)
			r.within(30*time.Second, hung)
			r.wantPromptDeparture(how)
		})
	}
}

func TestDepartureWhileAnotherTargetGroupHangs(t *testing.T) {
	for stuck := range 2 {
		simulate(t, fmt.Sprint("target group ", stuck), func(r *rig) {
			r.provide("web", asNLB, twoPorts)
			listeners := r.balancer("web").listeners
			r.hangOn(func(call fake.Call) bool {
				return call.Operation == "DeregisterTargets" && resourceOf(call) == listeners[stuck].registry
			})
			r.depart("w1", disrupted)
			r.within(departureLimit, r.isOut("web", "w1", listeners[1-stuck].port))
			r.inject(nil)
			r.within(2*hangLimit, r.isOut("web", "w1"))
		})
	}
}
