package simulation

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// A resource that is gone has no tags, so a policy with conditions on tags denies deleting it a second time.
func TestADeletionEndsThoughIAMDeniesItsRepeat(t *testing.T) {
	for _, lost := range []string{"DeleteLoadBalancer", "DeleteTargetGroup", "DeleteSecurityGroup"} {
		simulateBothKinds(t, "the answer to "+lost+" is lost", func(r *rig, kind serviceEdit) {
			before := r.aws.Snapshot()
			r.provide("web", kind)
			var deleted sync.Map
			r.inject(fake.On(lost, func(_ context.Context, call fake.Call, proceed func() error) error {
				if _, isGone := deleted.Load(subjectOf(call)); isGone {
					return fake.APIError("AccessDenied")
				}
				if err := proceed(); err != nil {
					return err
				}
				deleted.Store(subjectOf(call), true)
				return errTimedOut
			}))
			r.deleteService("web")
			r.within(20*time.Minute, r.serviceIsGone("web"))
			r.want(r.accountIsAs(before))
		})
	}
}
