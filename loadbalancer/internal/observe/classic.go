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

// Classic reads Classic load balancers.
type Classic struct {
	account
	listing *cache[Listing[clb.Description]]
}

// List describes the named Classic load balancer, or without a name every one in the region.
func (c *Classic) List(ctx context.Context, name ...string) (listing Listing[clb.Description], err error) {
	input := &elb.DescribeLoadBalancersInput{LoadBalancerNames: name, PageSize: pageSize(len(name) == 0)}
	listing.All, err = awsapi.Collect(ctx, elb.NewDescribeLoadBalancersPaginator(c.aws.ELB, input),
		func(page *elb.DescribeLoadBalancersOutput) []clb.Description { return page.LoadBalancerDescriptions })
	if err != nil {
		return listing, awsapi.Ignore(awsapi.IsNotFound, err)
	}
	var names []string
	for _, found := range listing.All {
		if len(name) > 0 || aws.ToString(found.VPCId) == c.cluster.VPCID {
			names = append(names, aws.ToString(found.LoadBalancerName))
		}
	}
	listing.Tags, err = c.Permissions.readTags(names, len(name) > 0,
		func(batch []string, into map[string]awsapi.Tags) error {
			out, err := c.aws.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: batch})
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

func (r Reader) findClassic(ctx context.Context, look search) (described, error) {
	nameOf := func(d clb.Description) string { return aws.ToString(d.LoadBalancerName) }
	match, err := catalog[clb.Description]{r.Classic.listing, r.Classic.List, nameOf}.find(ctx, r, look)
	if match.description == nil {
		return described{LoadBalancer: balancer.LoadBalancer{Kind: spec.Classic}}, err
	}
	found := described{LoadBalancer: clb.Describe(*match.description), classic: *match.description}
	found.Tags = match.listing.Tags[found.Name]
	return found, r.Memory.id.CheckOwner(found.Name, aws.ToString(found.classic.VPCId), found.Tags)
}

func (c *Classic) readSettings(ctx context.Context, found described) (balancer.Settings, error) {
	settings := clb.Settings{Description: found.classic, Tags: found.Tags}
	if !found.Exists {
		return settings, nil
	}
	input := &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &found.Name}
	out, err := c.aws.ELB.DescribeLoadBalancerAttributes(ctx, input)
	if err != nil {
		return nil, err
	}
	if settings.Attributes = out.LoadBalancerAttributes; settings.Attributes == nil {
		return nil, awsapi.ErrNoResult
	}
	return settings, nil
}

func (c *Classic) readHealth(ctx context.Context, group targets.TargetGroup) (targets.Members, error) {
	now := c.clock.Now()
	var out *elb.DescribeInstanceHealthOutput
	const neededFor = "keeping the last healthy instances until their replacements are healthy"
	allowed, err := c.Permissions.ifAllowed(describeInstanceHealth, neededFor, func() (err error) {
		out, err = c.aws.ELB.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{
			LoadBalancerName: new(group.Name),
		})
		return err
	})
	switch {
	case err != nil:
		return targets.Members{}, err
	case !allowed:
		return clb.GuessedMembers(group.Health, group.Members, c.Takeover.started, now), nil
	}
	return clb.CheckedMembers(out.InstanceStates, group.Members, now), awsapi.RequireList(out.InstanceStates)
}

// probeTags finds out whether IAM hides tags while no load balancer has any. It denies before it looks for the name.
func (c *Classic) probeTags(ctx context.Context, name string) {
	brief, cancel := context.WithTimeout(ctx, otherKindPatience)
	defer cancel()
	_, _ = c.Permissions.readTags([]string{name}, true, func(batch []string, _ map[string]awsapi.Tags) error {
		_, err := c.aws.ELB.DescribeTags(brief, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		return err
	})
}
