package observe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// ReadNamedGroup returns the target group with this ARN or name, or nil if there is none.
func (n *Network) ReadNamedGroup(ctx context.Context, arnOrName string) (*nlb.NamedGroup, error) {
	input := &elbv2.DescribeTargetGroupsInput{Names: []string{arnOrName}}
	if strings.HasPrefix(arnOrName, "arn:") {
		input = &elbv2.DescribeTargetGroupsInput{TargetGroupArns: []string{arnOrName}}
	}
	out, err := n.aws.ELBV2.DescribeTargetGroups(ctx, input)
	if err != nil {
		// ELB calls an ARN of another account or region invalid.
		return nil, awsapi.Ignore(awsapi.IsValidation, awsapi.Ignore(awsapi.IsNotFound, err))
	}
	groups, err := n.withTags(ctx, out.TargetGroups)
	return cmp.Or(groups...), cmp.Or(err, awsapi.RequireList(out.TargetGroups))
}

// ListNamedGroups is ReadNamedGroup for many at once, at start-up. It takes names, and leaves out what it lacks.
func (n *Network) ListNamedGroups(ctx context.Context, names sets.Set[string]) ([]*nlb.NamedGroup, error) {
	all, err := n.targetGroups.get(ctx, n.Takeover.listingMaxAge(), n.ListTargetGroups)
	if err != nil {
		return nil, err
	}
	return n.withTags(ctx, slices.DeleteFunc(slices.Clone(all), func(found nlb.GroupDescription) bool {
		return !names.Has(aws.ToString(found.TargetGroupName))
	}))
}

func (n *Network) withTags(ctx context.Context, described []nlb.GroupDescription) (groups []*nlb.NamedGroup, _ error) {
	var arns []string
	for _, found := range described {
		arns = append(arns, aws.ToString(found.TargetGroupArn))
	}
	tags, err := n.Tags(ctx, arns)
	for i, found := range described {
		groups = append(groups, nlb.DescribeNamedGroup(found, tags[arns[i]]))
	}
	return groups, err
}

// RememberGroup reads the members of a group that has a memory to itself. With reportOnly it only returns them.
func (o *Observer) RememberGroup(
	ctx context.Context, memory *Memory, group targets.TargetGroup, reportOnly bool,
) (targets.Members, error) {
	began := o.clock.Now()
	members, err := o.Network.readHealth(ctx, group)
	if err != nil {
		return members, err
	}
	members = memory.keepMembers(reportOnly, began, group, members)
	if !reportOnly {
		memory.keepDescription(began, balancer.LoadBalancer{
			Exists: true, TargetGroups: targets.TargetGroups{group}, Provisional: !shows(began, memory.inheritedAt),
		})
	}
	return members, nil
}

// TryGroupAttributes is for what only saves calls. It soon gives up, and returns nil.
func (n *Network) TryGroupAttributes(ctx context.Context, arn string) spec.Attributes {
	ctx, cancel := context.WithTimeout(ctx, otherKindPatience)
	defer cancel()
	attributes, _ := n.readGroupAttributes(ctx, arn)
	return attributes
}
