package nlb

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Diff implements balancer.State.
func (b *Balancer) Diff(goal *balancer.Goal) balancer.Steps {
	for _, operation := range b.unreadable {
		goal.Incomplete = true
		goal.Warn(spec.PermissionMissing, "some settings are not applied, as IAM does not allow elasticloadbalancing:%s", operation)
	}
	build := plan.Plan{b.create(goal)}
	if b.facts.Exists {
		build = b.diffSubnets(goal)
	}
	// A dual-stack NLB takes only subnets with IPv6, so it becomes one last and stops being one first.
	if retype := b.diffAddressType(goal); b.addressType() == spec.DualStack && !needsSourceNAT(goal.Spec) {
		build = append(retype, build...)
	} else {
		build = append(build, retype...)
	}
	build = slices.Concat(build, b.attachGroups(goal), b.diffAttributes(goal))
	stale := b.removeStaleListeners(goal)
	// At a quota there is no room to make before breaking.
	crowded := goal.Members.Crowded && slices.ContainsFunc(goal.Listeners, func(want spec.Listener) bool { return b.listeners[want.Port] == nil })
	if crowded || len(goal.Listeners)+len(stale) > spec.MaxNetworkListeners {
		build, stale = append(build, stale...), nil
	}
	var makeRoom plan.Plan

	var retire plan.Plan
	var wanted []*targetGroup
	for _, want := range goal.Listeners {
		group := b.groupFor(want)
		if group == nil {
			group = newGroup(b.id, want)
			build = append(build, group.create(goal))
		}
		if group.name != newGroup(b.id, want).name {
			goal.Ledger.Next.Add(record.TargetGroup, group.name)
		}
		// A target group is filled before a listener points at it.
		build = slices.Concat(build, group.diffHealthCheck(goal, want.Health), group.diffAttributes(goal, want, slices.Contains(b.serving, group)),
			goal.Members.Register(group), b.diffListener(goal, want, group))
		if leave := append(goal.Members.Deregister(group), group.removeStrays()...); crowded {
			makeRoom = append(makeRoom, leave...)
		} else {
			retire = append(retire, leave...)
		}
		wanted = append(wanted, group)
	}
	retire = slices.Concat(retire, b.diffTags(goal, wanted), stale)
	for _, group := range slices.Concat(b.serving, b.loose) {
		if !slices.Contains(wanted, group) {
			retire = append(retire, group.retire(b.id, goal.Ledger))
		}
	}
	return balancer.Steps{Build: append(makeRoom, build...), Retire: retire, Done: func() { b.serving, b.loose = wanted, nil }}
}

func (b *Balancer) create(goal *balancer.Goal) plan.Step {
	input := &elbv2.CreateLoadBalancerInput{
		Name: &b.id.Name, Type: types.LoadBalancerTypeEnumNetwork, Scheme: types.LoadBalancerSchemeEnum(goal.Scheme()),
		SubnetMappings: b.mappings(goal, goal.Subnets.IDs()), IpAddressType: types.IpAddressType(goal.AddressType), Tags: pairsOf[types.Tag](goal.TagsWith(b.id.OwnerTags())),
	}
	if needsSourceNAT(goal.Spec) {
		input.EnablePrefixForIpv6SourceNat = natOn
	}
	return plan.Step{
		Action: plan.Create, Resource: "network " + b.String(),
		Changes: slices.Concat(plan.Added("scheme", goal.Scheme()), plan.Added("address type", cmp.Or(goal.AddressType, spec.IPv4)), plan.Added("subnet", goal.Subnets.IDs()...),
			plan.Added("address", slices.Concat(goal.ElasticIPs, goal.PrivateAddresses)...), plan.Added("security group", goal.GroupRefs...)),
		Run: func(ctx context.Context, w awsapi.Writers) error {
			if len(goal.GroupRefs) > 0 {
				input.SecurityGroups = goal.Resolve(goal.GroupRefs)
			}
			created, err := w.ELBV2.CreateLoadBalancer(ctx, input)
			if err != nil {
				return err
			}
			made, err := only(created.LoadBalancers)
			b.describe(made)
			return err
		},
	}
}

func (b *Balancer) String() string { return "load balancer " + b.id.Name }

func only[T any](created []T) (made T, err error) {
	if len(created) != 1 {
		return made, fmt.Errorf("ELB answered with %d resources, not one", len(created))
	}
	return created[0], nil
}

func (b *Balancer) attachGroups(goal *balancer.Goal) plan.Plan {
	var changes plan.Changes
	if b.facts.Exists {
		plan.CompareSets(&changes, "security groups", b.facts.GroupIDs, goal.GroupRefs)
	}
	// The call takes an omitted PrivateLink setting for "on", so it always gets one.
	have := cmp.Or(aws.ToString(b.description.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic), "on")
	want := cmp.Or(record.Resolve(goal.Ledger, "private-link", goal.Groups.PrivateLink, "on"), have)
	if len(goal.GroupRefs) > 0 {
		plan.Compare(&changes, "rules on PrivateLink traffic", have, want)
	}
	return plan.IfChanged(b.String(), changes, func(ctx context.Context, w awsapi.Writers) error {
		b.facts.GroupIDs = goal.Resolve(goal.GroupRefs)
		_, err := w.ELBV2.SetSecurityGroups(ctx, &elbv2.SetSecurityGroupsInput{
			LoadBalancerArn: b.ARN(), SecurityGroups: b.facts.GroupIDs,
			EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: types.EnforceSecurityGroupInboundRulesOnPrivateLinkTrafficEnum(want),
		})
		return err
	}).Interrupting(slices.ContainsFunc(b.facts.GroupIDs, func(id string) bool { return !slices.Contains(goal.GroupRefs, id) }))
}
