package simulation

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// The rule for a shared health check port is revoked with its last user, and the next user arrives during that call.
func TestARuleThatIsBeingRevokedDoesNotCountAsThere(t *testing.T) {
	for name, answer := range map[string]error{"answered": nil, "answer lost": errTimedOut} {
		for _, delay := range []time.Duration{time.Second, 19 * time.Second, 20*time.Second + 100*time.Millisecond} {
			simulate(t, show(name, "after", delay), func(r *rig) {
				subnet := r.aws.PublicSubnets[0]
				checked := together(asNLBWithoutGroup, annotate("healthcheck-port", "10256"), subnets(subnet))
				r.provide("old", checked)
				var revoking atomic.Bool
				r.inject(func(ctx context.Context, call fake.Call, proceed func() error) error {
					if call.Operation != "RevokeSecurityGroupIngress" || revoking.Swap(true) {
						return proceed()
					}
					return errors.Join(pause(ctx, 20*time.Second), proceed(), answer)
				})
				r.deleteService("old")
				r.within(time.Minute, func() error { return errorIf(!revoking.Load(), "nothing is revoked") })

				r.sleep(delay)
				r.addService("new", checked)
				reachable := r.admits(r.aws.NodeSecurityGroup, healthPort, r.subnetCIDR(subnet))
				r.always(func() error {
					if r.isTarget("new", "w1")() != nil {
						return nil
					}
					return reachable()
				})
				r.quiet()
				r.want(r.isTarget("new", "w1"), reachable)
			})
		}
	}
}

func TestTheRulesOfARefusedEditKeepNoOtherRuleInPlace(t *testing.T) {
	simulate(t, "a node port that another Service has had", func(r *rig) {
		r.provide("web", asNLBWithoutGroup, ports(tcp(80, 31001)))
		r.provide("other", asNLBWithoutGroup, ports(tcp(80, 31002)))
		// The edit claims its rules, fails to make them, and is then replaced by one that is refused.
		r.inject(fake.On("AuthorizeSecurityGroupIngress", fake.Fail("InternalError")))
		r.editService("web", ports(tcp(80, 31001), tcp(81, 31002), tcp(82, 31003)))
		r.sleep(3 * time.Second)
		r.editService("web", ports(tcp(80, 31001)), annotate("subnets", "none-such"))
		r.inject(nil)
		r.quiet()
		r.deleteService("other")
		r.within(5*time.Minute, r.serviceIsGone("other"), r.shutsOut(r.aws.NodeSecurityGroup, 31002, "0.0.0.0/0"))
	})
}

func TestTheRulesOfAnEditThatADeletionCutShortKeepNoOtherRuleInPlace(t *testing.T) {
	simulate(t, "a protected load balancer", func(r *rig) {
		r.provide("web", asNLBWithoutGroup, ports(tcp(80, 31001)),
			annotate("attributes", "deletion_protection.enabled=true"))
		r.provide("other", asNLBWithoutGroup, ports(tcp(80, 31002)))
		r.inject(fake.On("AuthorizeSecurityGroupIngress", fake.Fail("InternalError")))
		r.editService("web", ports(tcp(80, 31001), tcp(81, 31002), tcp(82, 31003)))
		r.sleep(3 * time.Second)
		r.deleteService("web")
		r.sleep(time.Minute)
		r.inject(nil)
		r.deleteService("other")
		r.within(5*time.Minute, r.serviceIsGone("other"), r.shutsOut(r.aws.NodeSecurityGroup, 31002, "0.0.0.0/0"))
	})
}
