package observe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Network reads NLBs and target groups.
type Network struct {
	account
	listing      *cache[Listing[nlb.Description]]
	targetGroups *cache[[]nlb.GroupDescription]
}

// List describes the named ELBv2 load balancer, or without a name every one in the region.
func (n *Network) List(ctx context.Context, name ...string) (listing Listing[nlb.Description], err error) {
	if listing.All, err = n.listWithoutTags(ctx, name); err != nil {
		return listing, awsapi.Ignore(awsapi.IsNotFound, err)
	}
	var names, arns []string
	for _, found := range listing.All {
		if len(name) > 0 || aws.ToString(found.VpcId) == n.cluster.VPCID {
			names = append(names, aws.ToString(found.LoadBalancerName))
			arns = append(arns, aws.ToString(found.LoadBalancerArn))
		}
	}
	byARN, err := n.tagsOf(ctx, arns, len(name) > 0)
	if byARN != nil {
		listing.Tags = map[string]awsapi.Tags{}
		for i, name := range names {
			listing.Tags[name] = byARN[arns[i]]
		}
	}
	return listing, err
}

func (n *Network) listWithoutTags(ctx context.Context, names []string) ([]nlb.Description, error) {
	input := &elbv2.DescribeLoadBalancersInput{Names: names, PageSize: pageSize(len(names) == 0)}
	return awsapi.Collect(ctx, elbv2.NewDescribeLoadBalancersPaginator(n.aws.ELBV2, input),
		func(page *elbv2.DescribeLoadBalancersOutput) []nlb.Description { return page.LoadBalancers })
}

// Tags returns the tags of ELBv2 resources by ARN, or nil if IAM does not allow reading them.
func (n *Network) Tags(ctx context.Context, arns []string) (map[string]awsapi.Tags, error) {
	return n.tagsOf(ctx, arns, false)
}

func (n *Network) tagsOf(ctx context.Context, arns []string, askedByName bool) (map[string]awsapi.Tags, error) {
	return n.Permissions.readTags(arns, askedByName, func(batch []string, into map[string]awsapi.Tags) error {
		out, err := n.aws.ELBV2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: batch})
		if err != nil {
			return err
		}
		for _, found := range out.TagDescriptions {
			into[aws.ToString(found.ResourceArn)] = awsapi.Tags(nlb.AttributesFrom(found.Tags))
		}
		return awsapi.RequireList(out.TagDescriptions)
	})
}

// ListTargetGroups describes every target group in the region.
func (n *Network) ListTargetGroups(ctx context.Context) ([]nlb.GroupDescription, error) {
	return n.listTargetGroupsOf(ctx, nil)
}

func (n *Network) listTargetGroupsOf(ctx context.Context, arn *string) ([]nlb.GroupDescription, error) {
	input := &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: arn, PageSize: pageSize(arn == nil)}
	return awsapi.Collect(ctx, elbv2.NewDescribeTargetGroupsPaginator(n.aws.ELBV2, input),
		func(page *elbv2.DescribeTargetGroupsOutput) []nlb.GroupDescription { return page.TargetGroups })
}

func (n *Network) listListeners(ctx context.Context, arn string) ([]elbv2types.Listener, error) {
	return awsapi.Collect(ctx,
		elbv2.NewDescribeListenersPaginator(n.aws.ELBV2, &elbv2.DescribeListenersInput{LoadBalancerArn: &arn}),
		func(page *elbv2.DescribeListenersOutput) []elbv2types.Listener { return page.Listeners })
}

func (n *Network) readHealth(ctx context.Context, group targets.TargetGroup) (targets.Members, error) {
	began := n.clock.Now()
	out, err := n.aws.ELBV2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: new(group.ARN)})
	if err != nil {
		return targets.Members{}, err
	}
	found := out.TargetHealthDescriptions
	return nlb.DescribeMembers(group, found, began), awsapi.RequireList(found)
}

func (n *Network) readGroupAttributes(ctx context.Context, arn string) (spec.Attributes, error) {
	out, err := n.aws.ELBV2.DescribeTargetGroupAttributes(ctx,
		&elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
	if err != nil {
		return nil, err
	}
	return nlb.AttributesFrom(out.Attributes), awsapi.RequireList(out.Attributes)
}
