package observe

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// ListNetwork describes the named ELBv2 load balancer, or without a name every one in the region.
func (o *Observer) ListNetwork(ctx context.Context, name ...string) (listing Listing[nlb.Description], err error) {
	if listing.All, err = o.listNetworkWithoutTags(ctx, name); err != nil {
		return listing, awsapi.Ignore(awsapi.IsNotFound, err)
	}
	var names, arns []string
	for _, found := range listing.All {
		if len(name) > 0 || aws.ToString(found.VpcId) == o.cluster.VPCID {
			names = append(names, aws.ToString(found.LoadBalancerName))
			arns = append(arns, aws.ToString(found.LoadBalancerArn))
		}
	}
	byARN, err := o.networkTags(ctx, arns, len(name) > 0)
	if byARN != nil {
		listing.Tags = map[string]awsapi.Tags{}
		for i, name := range names {
			listing.Tags[name] = byARN[arns[i]]
		}
	}
	return listing, err
}

func (o *Observer) listNetworkWithoutTags(ctx context.Context, names []string) ([]nlb.Description, error) {
	input := &elbv2.DescribeLoadBalancersInput{Names: names, PageSize: pageSize(len(names) == 0)}
	return awsapi.Collect(ctx, elbv2.NewDescribeLoadBalancersPaginator(o.aws.ELBV2, input),
		func(page *elbv2.DescribeLoadBalancersOutput) []nlb.Description { return page.LoadBalancers })
}

// NetworkTags returns the tags of ELBv2 resources by ARN, or nil if IAM does not allow reading them.
func (o *Observer) NetworkTags(ctx context.Context, arns []string) (map[string]awsapi.Tags, error) {
	return o.networkTags(ctx, arns, false)
}

func (o *Observer) networkTags(ctx context.Context, arns []string, askedByName bool) (map[string]awsapi.Tags, error) {
	return o.readTags(arns, askedByName, func(batch []string, into map[string]awsapi.Tags) error {
		out, err := o.aws.ELBV2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: batch})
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
func (o *Observer) ListTargetGroups(ctx context.Context) ([]nlb.GroupDescription, error) {
	return o.listTargetGroupsOf(ctx, nil)
}

func (o *Observer) listTargetGroupsOf(ctx context.Context, arn *string) ([]nlb.GroupDescription, error) {
	input := &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: arn, PageSize: pageSize(arn == nil)}
	return awsapi.Collect(ctx, elbv2.NewDescribeTargetGroupsPaginator(o.aws.ELBV2, input),
		func(page *elbv2.DescribeTargetGroupsOutput) []nlb.GroupDescription { return page.TargetGroups })
}

func (o *Observer) findNetwork(ctx context.Context, request Request, look search) (found described, err error) {
	if found, err = o.describeNetwork(ctx, request, look); err != nil {
		return found, err
	}
	id := request.idOf(found)
	var groups []nlb.GroupDescription
	switch {
	case look.listed && !found.Exists:
	case look.listed || look.unusedGroups:
		groups, err = o.targetGroups.get(ctx, o.maxAge(look), o.ListTargetGroups)
		found.listedGroups, found.groupsAreListed = groups, true
	case found.Exists:
		groups, err = o.listTargetGroupsOf(ctx, &found.ARN)
	}
	found.TargetGroups = nlb.GroupsInUse(id, found.ARN, groups)
	request.Memory.noteInUse(found.TargetGroups)
	if look.unusedGroups && err == nil {
		var unused targets.Groups
		unused, err = o.keepOwned(ctx, request, nlb.UnusedGroups(id, found.ARN, groups))
		found.TargetGroups = append(found.TargetGroups, unused...)
	}
	if err != nil {
		return found, err
	}
	return found, o.readServicePorts(ctx, request, found)
}

// idOf returns the load balancer's identity with the name that it has, or last had.
func (r Request) idOf(found described) ownership.LoadBalancer {
	// A name on record may be someone else's by now, or may never have been ours.
	if found.Exists || found.otherNames.Has(r.Hints.Name) {
		return r.Memory.id.KnownAs(found.Name)
	}
	return r.Memory.id.KnownAs(r.Hints.Name)
}

// keepOwned returns those of some target groups without a listener that are the load balancer's.
func (o *Observer) keepOwned(ctx context.Context, request Request, unused targets.Groups) (targets.Groups, error) {
	var arns []string
	for _, group := range unused {
		arns = append(arns, group.ARN)
	}
	tags, err := o.NetworkTags(ctx, arns)
	for i, group := range unused {
		unused[i].Tags, unused[i].WasInUse = tags[group.ARN], request.Memory.wasInUse(group)
	}
	return slices.DeleteFunc(unused, func(group targets.Group) bool {
		return !request.Memory.id.OwnsGroup(group, request.Asked, request.Hints)
	}), err
}

func (o *Observer) listListeners(ctx context.Context, arn string) ([]elbv2types.Listener, error) {
	return awsapi.Collect(ctx,
		elbv2.NewDescribeListenersPaginator(o.aws.ELBV2, &elbv2.DescribeListenersInput{LoadBalancerArn: &arn}),
		func(page *elbv2.DescribeListenersOutput) []elbv2types.Listener { return page.Listeners })
}

func (o *Observer) describeNetwork(ctx context.Context, request Request, look search) (described, error) {
	nameOf := func(d nlb.Description) string { return aws.ToString(d.LoadBalancerName) }
	match, err := catalog[nlb.Description]{o.network, o.ListNetwork, nameOf}.find(ctx, o, request, look)
	if match.description == nil {
		return described{LoadBalancer: balancer.LoadBalancer{Kind: spec.Network}, otherNames: match.otherNames}, err
	}
	found := described{LoadBalancer: nlb.Describe(*match.description), network: *match.description}
	found.Tags = match.listing.Tags[found.Name]
	if kind := found.network.Type; kind != elbv2types.LoadBalancerTypeEnumNetwork {
		return found, ownership.ForeignError{Name: found.Name, Why: "is of type " + string(kind)}
	}
	return found, request.Memory.id.CheckOwner(found.Name, aws.ToString(found.network.VpcId), found.Tags)
}

func (o *Observer) readTargetHealth(ctx context.Context, group targets.Group) (targets.Members, error) {
	began := o.clock.Now()
	out, err := o.aws.ELBV2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: new(group.ARN)})
	if err != nil {
		return targets.Members{}, err
	}
	found := out.TargetHealthDescriptions
	return nlb.DescribeMembers(group, found, began), awsapi.RequireList(found)
}
