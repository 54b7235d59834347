package apply

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

func (w *writer) writeTags(ctx context.Context, operation plan.Operation) error {
	switch call := operation.(type) {
	case plan.Call[tags.Set]:
		return w.setTags(ctx, call.Input.Resource, call.Input.Tags)
	case plan.Call[tags.Reserve]:
		return w.reserve(string(call.Input))
	case plan.Call[tags.Remove]:
		return w.removeTags(ctx, call.Input.Resource, call.Input.Keys)
	}
	return errOtherAPI
}

func (w *writer) setTags(ctx context.Context, resource tags.Resource, set awsapi.Tags) error {
	ids := []string{resource.ID}
	switch resource.Kind {
	case spec.Classic:
		err := send(ctx, w.AWS.ELB.AddTags, elb.AddTagsInput{LoadBalancerNames: ids, Tags: clb.TagList(set)})
		return w.tagged(err, resource, set)
	case spec.Network:
		input := elbv2.AddTagsInput{ResourceArns: ids, Tags: nlb.PairsOf[elbv2types.Tag](set)}
		return w.tagged(awsapi.Ignore(awsapi.IsNotFound, send(ctx, w.AWS.ELBV2.AddTags, input)), resource, set)
	}
	err := send(ctx, w.AWS.EC2.CreateTags, ec2.CreateTagsInput{Resources: ids, Tags: set.EC2()})
	return w.editedGroup(err, resource.ID, func(group *securitygroup.Group) { maps.Copy(group.Tags, set) })
}

// tagged remembers the load balancer's own tags: they tell its bindings whether an adoption is whole.
func (w *writer) tagged(err error, resource tags.Resource, set awsapi.Tags) error {
	return w.changed(err, func(lb *balancer.LoadBalancer) {
		if lb.Tags != nil && lb.Taggable().ID == resource.ID {
			lb.Tags = maps.Clone(lb.Tags)
			maps.Copy(lb.Tags, set)
		}
	})
}

func (w *writer) removeTags(ctx context.Context, resource tags.Resource, keys []string) error {
	ids := []string{resource.ID}
	switch resource.Kind {
	case spec.Classic:
		input := elb.RemoveTagsInput{LoadBalancerNames: ids}
		for _, key := range keys {
			input.Tags = append(input.Tags, elbtypes.TagKeyOnly{Key: &key})
		}
		return send(ctx, w.AWS.ELB.RemoveTags, input)
	case spec.Network:
		input := elbv2.RemoveTagsInput{ResourceArns: ids, TagKeys: keys}
		return awsapi.Ignore(awsapi.IsNotFound, send(ctx, w.AWS.ELBV2.RemoveTags, input))
	}
	input := ec2.DeleteTagsInput{Resources: ids}
	for _, key := range keys {
		input.Tags = append(input.Tags, ec2types.Tag{Key: &key})
	}
	return w.editedGroup(send(ctx, w.AWS.EC2.DeleteTags, input), resource.ID, func(group *securitygroup.Group) {
		maps.DeleteFunc(group.Tags, func(key, _ string) bool { return slices.Contains(keys, key) })
	})
}
