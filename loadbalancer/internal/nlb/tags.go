package nlb

import (
	"context"
	"maps"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

type taggable struct {
	name, arn string
	group     *targetGroup
}

func (b *Balancer) taggable() []taggable {
	var all []taggable
	if b.facts.Exists {
		all = append(all, taggable{name: b.String(), arn: *b.ARN()})
	}
	for _, port := range slices.Sorted(maps.Keys(b.listeners)) {
		if l := b.listeners[port]; l.group != nil {
			all = append(all, taggable{name: listenerName(port), arn: l.arn})
		}
	}
	for _, group := range slices.Concat(b.serving, b.loose) {
		all = append(all, taggable{group.String(), group.arn, group})
	}
	return all
}

func (b *Balancer) diffTags(goal *balancer.Goal, wanted []*targetGroup) plan.Plan {
	var steps plan.Plan
	for _, resource := range b.taggable() {
		if resource.group != nil && !slices.Contains(wanted, resource.group) {
			continue
		}
		arns := []string{resource.arn}
		steps = append(steps, goal.TagEdit.Steps(tags.Resource{
			Name: resource.name, Have: b.tags[resource.arn],
			Add: func(ctx context.Context, w awsapi.Writers, tags awsapi.Tags) error {
				_, err := w.ELBV2.AddTags(ctx, &elbv2.AddTagsInput{ResourceArns: arns, Tags: pairsOf[types.Tag](tags)})
				return awsapi.Ignore(awsapi.IsNotFound, err)
			},
			Remove: func(ctx context.Context, w awsapi.Writers, keys []string) error {
				_, err := w.ELBV2.RemoveTags(ctx, &elbv2.RemoveTagsInput{ResourceArns: arns, TagKeys: keys})
				return awsapi.Ignore(awsapi.IsNotFound, err)
			},
		})...)
	}
	return steps
}
