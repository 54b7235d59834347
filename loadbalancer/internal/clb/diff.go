package clb

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// Diff implements balancer.State.
func (b *Balancer) Diff(goal *balancer.Goal) balancer.Steps {
	var build plan.Plan
	clashing := b.removeClashingListeners(goal)
	stale := b.removeStaleListeners(goal)
	if b.facts.Exists {
		build = slices.Concat(b.moveSubnets(goal), b.attachGroups(goal), clashing)
		if len(goal.Listeners)+len(stale) > spec.MaxClassicListeners {
			build, stale = append(build, stale...), nil
		}
		build = slices.Concat(build, b.diffListeners(goal))
	} else {
		build = plan.Plan{b.create(goal)}
	}
	build = slices.Concat(build, b.diffProxyProtocol(goal), b.diffTLSPolicy(goal), b.diffHealthCheck(goal), b.diffAttributes(goal), goal.Members.Register(b))
	return balancer.Steps{Build: build, Retire: slices.Concat(goal.Members.Deregister(b), stale, b.diffTags(goal))}
}

func (b *Balancer) create(goal *balancer.Goal) plan.Step {
	input := &elb.CreateLoadBalancerInput{LoadBalancerName: &b.id.Name, Subnets: goal.Subnets.IDs(), Tags: tagList(goal.TagsWith(b.id.OwnerTags()))}
	if goal.Internal {
		input.Scheme = new(goal.Scheme())
	}
	changes := slices.Concat(plan.Added("scheme", goal.Scheme()), plan.Added("subnet", input.Subnets...), plan.Added("security group", goal.GroupRefs...))
	for _, want := range goal.Listeners {
		input.Listeners = append(input.Listeners, listenerOf(want).input(want.Port))
		changes = append(changes, plan.Added(listenerName(want.Port), listenerOf(want))...)
	}
	return plan.Step{Action: plan.Create, Resource: "Classic " + b.String(), Changes: changes, Run: func(ctx context.Context, w awsapi.Writers) error {
		input.SecurityGroups = goal.Resolve(goal.GroupRefs)
		created, err := w.ELB.CreateLoadBalancer(ctx, input)
		if err == nil {
			b.facts.Exists, b.facts.Hostname, b.facts.Internal = true, aws.ToString(created.DNSName), goal.Internal
			b.facts.SubnetIDs, b.facts.GroupIDs = input.Subnets, input.SecurityGroups
		}
		return err
	}}
}

func (b *Balancer) moveSubnets(goal *balancer.Goal) plan.Plan {
	var steps plan.Plan
	for _, stage := range goal.Moves {
		step := balancer.MoveStep(b.String(), stage)
		step.Run = func(ctx context.Context, w awsapi.Writers) (err error) {
			b.facts.SubnetIDs = stage.Result.IDs()
			if len(stage.Added) > 0 {
				_, err = w.ELB.AttachLoadBalancerToSubnets(ctx, &elb.AttachLoadBalancerToSubnetsInput{LoadBalancerName: &b.id.Name, Subnets: stage.Added.IDs()})
			} else {
				_, err = w.ELB.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: &b.id.Name, Subnets: stage.Removed.IDs()})
			}
			return err
		}
		steps = append(steps, step)
	}
	return steps
}

func (b *Balancer) attachGroups(goal *balancer.Goal) plan.Plan {
	var changes plan.Changes
	plan.CompareSets(&changes, "security groups", b.facts.GroupIDs, goal.GroupRefs)
	return plan.IfChanged(b.String(), changes, func(ctx context.Context, w awsapi.Writers) error {
		b.facts.GroupIDs = goal.Resolve(goal.GroupRefs)
		_, err := w.ELB.ApplySecurityGroupsToLoadBalancer(ctx, &elb.ApplySecurityGroupsToLoadBalancerInput{LoadBalancerName: &b.id.Name, SecurityGroups: b.facts.GroupIDs})
		return err
	})
}

func (b *Balancer) diffTags(goal *balancer.Goal) plan.Plan {
	if !b.facts.Exists {
		return nil
	}
	names, edit := []string{b.id.Name}, goal.TagEdit
	// The incumbent puts these back on every sync, so both profiles do.
	edit.Enforce = true
	return edit.Steps(tags.Resource{
		Name: b.String(), Have: b.facts.Tags,
		Add: func(ctx context.Context, w awsapi.Writers, tags awsapi.Tags) error {
			_, err := w.ELB.AddTags(ctx, &elb.AddTagsInput{LoadBalancerNames: names, Tags: tagList(tags)})
			return err
		},
		Remove: func(ctx context.Context, w awsapi.Writers, keys []string) error {
			input := &elb.RemoveTagsInput{LoadBalancerNames: names}
			for _, key := range keys {
				input.Tags = append(input.Tags, types.TagKeyOnly{Key: &key})
			}
			_, err := w.ELB.RemoveTags(ctx, input)
			return err
		},
	})
}

func tagList(tags awsapi.Tags) []types.Tag {
	var list []types.Tag
	for _, tag := range tags.EC2() {
		list = append(list, types.Tag{Key: tag.Key, Value: tag.Value})
	}
	return list
}

// Removal implements balancer.State.
func (b *Balancer) Removal(*spec.Spec, *record.Ledger) plan.Plan {
	if !b.facts.Exists {
		return nil
	}
	return plan.Plan{Delete(b.id.Name)}
}

// Delete returns the step that deletes a load balancer.
func Delete(name string) plan.Step {
	return plan.Step{Action: plan.Delete, Resource: "Classic load balancer " + name, Interrupts: true, Run: func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &name})
		return err
	}}
}
