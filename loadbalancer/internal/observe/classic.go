package observe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// ListClassic describes the named Classic load balancer, or without a name every one in the region.
func (o *Observer) ListClassic(ctx context.Context, name ...string) (listing Listing[clb.Description], err error) {
	input := &elb.DescribeLoadBalancersInput{LoadBalancerNames: name, PageSize: pageSize(len(name) == 0)}
	listing.All, err = awsapi.Collect(ctx, elb.NewDescribeLoadBalancersPaginator(o.aws.ELB, input),
		func(page *elb.DescribeLoadBalancersOutput) []clb.Description { return page.LoadBalancerDescriptions })
	if err != nil {
		return listing, awsapi.Ignore(awsapi.IsNotFound, err)
	}
	var names []string
	for _, found := range listing.All {
		if len(name) > 0 || aws.ToString(found.VPCId) == o.cluster.VPCID {
			names = append(names, aws.ToString(found.LoadBalancerName))
		}
	}
	listing.Tags, err = o.readTags(names, len(name) > 0, func(batch []string, into map[string]awsapi.Tags) error {
		out, err := o.aws.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		if err != nil {
			return err
		}
		for _, found := range out.TagDescriptions {
			into[aws.ToString(found.LoadBalancerName)] = clb.TagsFrom(found.Tags)
		}
		return awsapi.RequireList(out.TagDescriptions)
	})
	return listing, err
}

func (o *Observer) findClassic(ctx context.Context, request Request, look search) (described, error) {
	nameOf := func(d clb.Description) string { return aws.ToString(d.LoadBalancerName) }
	match, err := catalog[clb.Description]{o.classic, o.ListClassic, nameOf}.find(ctx, o, request, look)
	if match.description == nil {
		return described{LoadBalancer: balancer.LoadBalancer{Kind: spec.Classic}}, err
	}
	found := described{LoadBalancer: clb.Describe(*match.description), classic: *match.description}
	found.Tags = match.listing.Tags[found.Name]
	return found, request.Memory.id.CheckOwner(found.Name, aws.ToString(found.classic.VPCId), found.Tags)
}

func (o *Observer) readClassicSettings(ctx context.Context, found described) (balancer.Settings, error) {
	settings := clb.Settings{Description: found.classic, Tags: found.Tags}
	if !found.Exists {
		return settings, nil
	}
	input := &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &found.Name}
	out, err := o.aws.ELB.DescribeLoadBalancerAttributes(ctx, input)
	if err != nil {
		return nil, err
	}
	if settings.Attributes = out.LoadBalancerAttributes; settings.Attributes == nil {
		return nil, awsapi.ErrNoResult
	}
	return settings, nil
}

func (o *Observer) readInstanceHealth(ctx context.Context, group targets.Group) (targets.Members, error) {
	now := o.clock.Now()
	var out *elb.DescribeInstanceHealthOutput
	const neededFor = "keeping the last healthy instances until their replacements are healthy"
	allowed, err := o.ifAllowed(describeInstanceHealth, neededFor, func() (err error) {
		out, err = o.aws.ELB.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{
			LoadBalancerName: new(group.Name),
		})
		return err
	})
	switch {
	case err != nil:
		return targets.Members{}, err
	case !allowed:
		return clb.GuessedMembers(group.Health, group.Members, o.started, now), nil
	}
	return clb.CheckedMembers(out.InstanceStates, group.Members, now), awsapi.RequireList(out.InstanceStates)
}
