package simulation

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestAGroupThatIsNeverListedIsSeldomLookedFor(t *testing.T) {
	simulate(t, "NLB", func(r *rig) {
		r.provide("web", asNLB)
		r.addNodeIn("w3", r.aws.Zones[0], "sg-0123456789abcdef0")
		r.sleep(time.Hour)
		var reads atomic.Int32
		r.inject(fake.On("DescribeSecurityGroups", func(_ context.Context, _ fake.Call, proceed func() error) error {
			reads.Add(1)
			return proceed()
		}))
		r.sleep(time.Hour)
		r.must(errorIf(reads.Load() > 60, "%d reads in an hour, by VPC and by ID", reads.Load()))
	})
}

func TestAStuckDeletionHoldsUpNoOtherAfterARestart(t *testing.T) {
	simulate(t, "NLB", func(r *rig) {
		r.provide("stuck", asNLB, annotate("attributes", "deletion_protection.enabled=true"), fullProfile,
			annotate("disable-nlb-sg", "true"))
		r.provide("web", asNLB, fullProfile)
		r.deleteService("stuck")
		r.quiet()
		r.restart()
		r.quiet()
		r.deleteService("web")
		r.within(15*time.Minute, r.serviceIsGone("web"))
		r.must(errorIf(r.service("stuck") == nil, "the protected Service is gone"))
	})
}
