package inventory

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestNewInstancesAreLearntWhileAZoneIsDisrupted(t *testing.T) {
	inBubble(t, func(r *rig) {
		disrupted, replacement := r.launch(maxSingleReads), r.AddInstance(r.Zones[1]).ID
		r.Intercept(func(_ context.Context, call fake.Call, proceed func() error) error {
			ids := fake.Inputs[*ec2.DescribeInstancesInput]([]fake.Call{call})[0].InstanceIds
			if !slices.Equal(ids, []string{replacement}) {
				return fake.APIError("Unavailable")
			}
			return proceed()
		})
		for range 20 {
			if r.inv.Learn(r.Context(), append(disrupted, replacement)) == nil {
				r.Fatal("the failure was not reported")
			}
			r.wantCalls(1 + maxSingleReads)
			time.Sleep(maxBackoff)
		}
		r.wantState(ec2types.InstanceStateNameRunning, replacement)
	})
}

func TestThrottlingDoesNotMultiplyReads(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.Intercept(fake.Fail("RequestLimitExceeded"))
		if r.inv.Learn(r.Context(), r.launch(3)) == nil {
			r.Error("the failure was not reported")
		}
		r.wantCalls(1)
	})
}
