package loadbalancer

import (
	"context"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestRuleHandedToADepartingHeirIsNotLeft(t *testing.T) {
	for handover, policy := range map[string][]string{
		"UpdateSecurityGroupRuleDescriptionsIngress": nil,
		"AuthorizeSecurityGroupIngress":              fake.IncumbentPolicy(),
	} {
		t.Run(handover, func(t *testing.T) {
			h := newHarness(t, sharedProbes)
			h.aws.AllowOnly(policy...)
			h.addWorkers("w1")
			before := h.aws.Snapshot()
			h.create("first", asNLB)
			h.create("heir", asNLB)

			h.aws.Intercept(fake.On(handover, func(_ context.Context, _ fake.Call, proceed func() error) error {
				h.aws.Intercept(nil)
				h.delete("heir")
				return proceed()
			}))
			h.delete("first")
			h.wantAccountAs(before)
		})
	}
}
