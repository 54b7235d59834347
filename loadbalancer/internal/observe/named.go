package observe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// withNamed reads the target groups and the Elastic IPs that the Service names.
func (r Reader) withNamed(
	ctx context.Context, observed balancer.Observed, wanted *spec.Spec,
) (balancer.Observed, error) {
	for _, backend := range wanted.WeightedBackends() {
		_, isRead := observed.NamedGroups.Named(nlb.GroupName(backend.TargetGroupARN))
		if backend.TargetGroupARN == "" || isRead {
			continue
		}
		group, err := r.Network.ReadNamedGroup(ctx, backend.TargetGroupARN)
		if group != nil && err == nil {
			group.InOtherVPC = group.VPCID != r.cluster.VPCID
			group.Members, err = r.Network.readHealth(ctx, group.TargetGroup)
			observed.NamedGroups = append(observed.NamedGroups, group.TargetGroup)
		}
		if err != nil {
			return observed, err
		}
	}
	var err error
	observed.AllocationIDs, err = r.readAllocationIDs(ctx, wanted.ElasticIPNames())
	return observed, err
}

func (r Reader) readAllocationIDs(ctx context.Context, names []string) (map[string][]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	// A filter by value would take * and ? for wildcards.
	input := &ec2.DescribeAddressesInput{Filters: []ec2types.Filter{awsapi.Filter("tag-key", "Name")}}
	out, err := r.aws.EC2.DescribeAddresses(ctx, input)
	if err != nil {
		return nil, err
	}
	byName := map[string][]string{}
	for _, address := range out.Addresses {
		name := awsapi.TagsFromEC2(address.Tags)["Name"]
		byName[name] = append(byName[name], aws.ToString(address.AllocationId))
	}
	return byName, nil
}
