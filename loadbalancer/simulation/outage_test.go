package simulation

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestAFullLoadBalancerIsNotHammered(t *testing.T) {
	for name, hasTargets := range map[string]bool{"with no room at all": false, "with some targets": true} {
		simulate(t, name, func(r *rig) {
			if hasTargets {
				r.provide("web", asNLB, twoPorts)
			}
			var refused atomic.Int32
			r.inject(fake.On("RegisterTargets", func(context.Context, fake.Call, func() error) error {
				refused.Add(1)
				return fake.APIError("TooManyTargets")
			}))
			for i := range 20 {
				r.addNode(fmt.Sprint("more", i))
			}
			if !hasTargets {
				r.addService("web", asNLB, twoPorts)
			}
			r.sleep(time.Minute)
			first := refused.Swap(0)
			r.sleep(10 * time.Minute)
			later := refused.Load()
			r.must(errorIf(first == 0 || first >= 120 || later >= 120,
				"%d calls in the first minute, and %d in the next ten", first, later))

			r.inject(nil)
			r.within(time.Hour, r.isTarget("web", "more0"), r.isTarget("web", "more19"))
		})
	}
}

func TestOneKindComesUpWhileTheOthersAPIIsDown(t *testing.T) {
	for down, kind := range map[fake.API]serviceEdit{fake.ELB: asNLB, fake.ELBV2: asClassic} {
		for how, fault := range map[string]fake.Interceptor{"fails": fake.Fail("ServiceUnavailable"), "hangs": hang} {
			simulate(t, show(down, how), func(r *rig) {
				r.inject(func(ctx context.Context, call fake.Call, proceed func() error) error {
					if call.API == down {
						return fault(ctx, call, proceed)
					}
					return proceed()
				})
				name := r.addService("web", kind)
				r.within(30*time.Second, r.hasHostname("web"), r.isTarget("web", "w1"))

				r.deleteService("web")
				r.sleep(10 * time.Minute)
				r.inject(nil)
				r.within(10*time.Minute, func() error { return errorIf(r.service("web") != nil, "it is not deleted") })
				r.must(errorIf(r.balancerNamed(name).name != "", "its load balancer is left"))
			})
		}
	}
}

func TestASyncThatKeepsFailingBacksOff(t *testing.T) {
	for _, refused := range []string{"CreateLoadBalancer", "CreateTargetGroup", "RegisterTargets", "CreateListener"} {
		simulate(t, refused, func(r *rig) {
			var calls atomic.Int32
			r.inject(fake.On(refused, func(context.Context, fake.Call, func() error) error {
				calls.Add(1)
				return fake.APIError("InternalFailure")
			}))
			r.addService("web", asNLB, annotate("additional-resource-tags", "a=b"))
			r.sleep(30 * time.Minute)
			r.must(errorIf(calls.Load() == 0 || calls.Load() > 100, "%d calls in half an hour", calls.Load()))
		})
	}
}
