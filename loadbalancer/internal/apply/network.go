package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

func (w *writer) writeNetwork(ctx context.Context, operation plan.Operation) error {
	api := w.AWS.ELBV2
	switch call := operation.(type) {
	case plan.Call[elbv2.CreateLoadBalancerInput]:
		return w.createNetwork(ctx, call.Input)
	case plan.Call[nlb.DeleteLoadBalancer]:
		return w.deleted(w.deleteNetwork(ctx, call.Input), spec.Network)
	case plan.Call[elbv2.SetSubnetsInput]:
		return w.setSubnets(ctx, call.Input)
	case plan.Call[elbv2.SetIpAddressTypeInput]:
		return send(ctx, api.SetIpAddressType, call.Input)
	case plan.Call[elbv2.ModifyCapacityReservationInput]:
		return send(ctx, api.ModifyCapacityReservation, call.Input)
	case plan.Call[elbv2.SetSecurityGroupsInput]:
		call.Input.LoadBalancerArn = w.arn(call.Input.LoadBalancerArn)
		call.Input.SecurityGroups = w.groupIDs(call.Input.SecurityGroups)
		err := send(ctx, api.SetSecurityGroups, call.Input)
		return w.changed(err, func(lb *balancer.LoadBalancer) { lb.GroupIDs = call.Input.SecurityGroups })
	case plan.Call[elbv2.ModifyLoadBalancerAttributesInput]:
		return w.modifyNetworkAttributes(ctx, call.Input)

	case plan.Call[nlb.OnGroup[elbv2.CreateTargetGroupInput]]:
		return w.createTargetGroup(ctx, call.Input.Group, call.Input.Input)
	case plan.Call[nlb.OnGroup[elbv2.ModifyTargetGroupInput]]:
		return w.changedGroup(send(ctx, api.ModifyTargetGroup, call.Input.Input), call.Input.Group)
	case plan.Call[elbv2.ModifyTargetGroupAttributesInput]:
		return w.modifyTargetGroupAttributes(ctx, call.Input)
	case plan.Call[elbv2.DeleteTargetGroupInput]:
		return w.deleteTargetGroup(ctx, call.Input)

	case plan.Call[nlb.OnListener[elbv2.CreateListenerInput]]:
		return changedListener(w, w.createListener(ctx, call.Input.Input), call.Input)
	case plan.Call[nlb.OnListener[elbv2.ModifyListenerInput]]:
		call.Input.Input.DefaultActions = w.withARNs(call.Input.Input.DefaultActions)
		return changedListener(w, send(ctx, api.ModifyListener, call.Input.Input), call.Input)
	case plan.Call[elbv2.ModifyListenerInput]:
		return send(ctx, api.ModifyListener, call.Input)
	case plan.Call[elbv2.ModifyListenerAttributesInput]:
		return w.modifyListenerAttributes(ctx, call.Input)
	case plan.Call[elbv2.AddListenerCertificatesInput]:
		call.Input.ListenerArn = w.arn(call.Input.ListenerArn)
		return send(ctx, api.AddListenerCertificates, call.Input)
	case plan.Call[elbv2.RemoveListenerCertificatesInput]:
		return send(ctx, api.RemoveListenerCertificates, call.Input)
	case plan.Call[elbv2.DeleteListenerInput]:
		return awsapi.Ignore(awsapi.IsNotFound, send(ctx, api.DeleteListener, call.Input))
	}
	return errOtherAPI
}

// arn returns the ARN of a resource that this plan has created, for its name, and any other ARN as it is.
func (w *writer) arn(arnOrName *string) *string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return new(cmp.Or(w.created[*arnOrName], *arnOrName))
}

func (w *writer) withARNs(actions []elbv2types.Action) []elbv2types.Action {
	actions = slices.Clone(actions)
	for i, action := range actions {
		if action.ForwardConfig == nil {
			actions[i].TargetGroupArn = w.arn(action.TargetGroupArn)
			continue
		}
		groups := slices.Clone(action.ForwardConfig.TargetGroups)
		for n := range groups {
			groups[n].TargetGroupArn = w.arn(groups[n].TargetGroupArn)
		}
		actions[i].ForwardConfig = new(*action.ForwardConfig)
		actions[i].ForwardConfig.TargetGroups = groups
	}
	return actions
}

func (w *writer) noteCreated(name string, arn *string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.created[name] = aws.ToString(arn)
}

func only[Resource any](created []Resource) (made Resource, err error) {
	if len(created) != 1 {
		return made, fmt.Errorf("ELB answered with %d resources, not one", len(created))
	}
	return created[0], nil
}

func (w *writer) createNetwork(ctx context.Context, input elbv2.CreateLoadBalancerInput) error {
	// ELB answers a second creation under one name with the first one's load balancer.
	if err := w.reserve(*input.Name); err != nil {
		return err
	}
	input.SecurityGroups = w.groupIDs(input.SecurityGroups)
	out, err := w.AWS.ELBV2.CreateLoadBalancer(ctx, &input)
	if err != nil {
		w.Observer.Permissions.NoteNLBCreation(err)
		return err
	}
	made, err := only(out.LoadBalancers)
	w.noteCreated(*input.Name, made.LoadBalancerArn)
	return w.changed(err, func(lb *balancer.LoadBalancer) {
		described := nlb.Describe(made)
		described.Tags = awsapi.Tags(nlb.AttributesFrom(input.Tags))
		if lb.Kind == spec.Network {
			described.TargetGroups = lb.TargetGroups
		}
		*lb = described
	})
}

func (w *writer) deleteNetwork(ctx context.Context, remove nlb.DeleteLoadBalancer) error {
	input := elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &remove.ARN}
	err := send(ctx, w.AWS.ELBV2.DeleteLoadBalancer, input)
	switch {
	case !awsapi.IsDeletionProtected(err):
		return awsapi.Ignore(awsapi.IsNotFound, err)
	case !remove.LiftProtection:
		return fmt.Errorf("deletion protection is on, so the load balancer and the Service stay; to go on, turn "+
			"deletion_protection.enabled off where it was set, in the annotation attributes or in AWS: %w", err)
	}
	off := nlb.PairsOf[elbv2types.LoadBalancerAttribute](spec.Attributes{spec.DeletionProtectionKey: "false"})
	lift := elbv2.ModifyLoadBalancerAttributesInput{LoadBalancerArn: &remove.ARN, Attributes: off}
	if err := send(ctx, w.AWS.ELBV2.ModifyLoadBalancerAttributes, lift); err != nil {
		return err
	}
	return w.deleteNetwork(ctx, nlb.DeleteLoadBalancer{ARN: remove.ARN})
}

func (w *writer) setSubnets(ctx context.Context, input elbv2.SetSubnetsInput) error {
	var ids []string
	for _, mapping := range input.SubnetMappings {
		ids = append(ids, *mapping.SubnetId)
	}
	return w.changed(send(ctx, w.AWS.ELBV2.SetSubnets, input), func(lb *balancer.LoadBalancer) { lb.SubnetIDs = ids })
}

func (w *writer) createTargetGroup(
	ctx context.Context, group targets.TargetGroup, input elbv2.CreateTargetGroupInput,
) error {
	out, err := w.AWS.ELBV2.CreateTargetGroup(ctx, &input)
	if err != nil {
		return err
	}
	made, err := only(out.TargetGroups)
	if err != nil {
		return err
	}
	group.ARN = aws.ToString(made.TargetGroupArn)
	w.noteCreated(group.Name, &group.ARN)
	w.Memory.CreatedGroup(group)
	return nil
}

// changedGroup remembers a write that concerns a target group, if it has succeeded.
func (w *writer) changedGroup(err error, group targets.TargetGroup) error {
	if err == nil {
		group.ARN = *w.arn(new(cmp.Or(group.ARN, group.Name)))
		w.Memory.ChangedGroup(group)
	}
	return err
}

// changedListener remembers which target groups a listener has, if the write has succeeded.
func changedListener[Input any](w *writer, err error, call nlb.OnListener[Input]) error {
	for _, group := range call.Forwarding.Ours() {
		group.InUse, group.Members = true, targets.Members{}
		err = w.changedGroup(err, group)
	}
	return w.changed(err, func(lb *balancer.LoadBalancer) {
		weighted := map[int32][]string{}
		maps.Copy(weighted, lb.Weighted)
		if weighted[call.Port] = call.Forwarding.Serving(); !call.IsWeighted {
			delete(weighted, call.Port)
		}
		lb.Weighted = weighted
	})
}

func (w *writer) deleteTargetGroup(ctx context.Context, input elbv2.DeleteTargetGroupInput) error {
	err := awsapi.Ignore(awsapi.IsNotFound, send(ctx, w.AWS.ELBV2.DeleteTargetGroup, input))
	gone := func(group targets.TargetGroup) bool { return group.ARN == *input.TargetGroupArn }
	return w.changed(err, func(lb *balancer.LoadBalancer) {
		lb.TargetGroups = slices.DeleteFunc(slices.Clone(lb.TargetGroups), gone)
	})
}

func (w *writer) createListener(ctx context.Context, input elbv2.CreateListenerInput) error {
	input.LoadBalancerArn, input.DefaultActions = w.arn(input.LoadBalancerArn), w.withARNs(input.DefaultActions)
	out, err := w.AWS.ELBV2.CreateListener(ctx, &input)
	if err != nil {
		return err
	}
	made, err := only(out.Listeners)
	w.noteCreated(balancer.ListenerName(*input.Port), made.ListenerArn)
	return err
}
