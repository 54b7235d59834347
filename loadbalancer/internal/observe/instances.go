package observe

import (
	"context"
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

// Instances reads those that the inventory does not have, as they are no Node's.
type Instances struct{ account }

// ListTagged returns those that have the cluster's tag and are not terminated.
func (i *Instances) ListTagged(ctx context.Context) ([]*inventory.Instance, error) {
	tagged, err := inventory.List(ctx, i.aws.EC2,
		awsapi.Filter("tag-key", i.cluster.TagKey(), awsapi.LegacyClusterTag))
	return slices.DeleteFunc(tagged, func(instance *inventory.Instance) bool {
		return !i.cluster.Includes(instance.Tags) || instance.State == ec2types.InstanceStateNameTerminated
	}), err
}

func (i *Instances) listRunning(ctx context.Context, ids []string) (running []*inventory.Instance, err error) {
	for batch := range slices.Chunk(sets.List(sets.New(ids...)), filterBatch) {
		found, err := inventory.Describe(ctx, i.aws.EC2, awsapi.Filter("instance-id", batch...))
		if err != nil {
			return nil, err
		}
		running = append(running, slices.DeleteFunc(found, func(instance *inventory.Instance) bool {
			return instance.State != ec2types.InstanceStateNameRunning
		})...)
	}
	return running, nil
}
