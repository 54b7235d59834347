package nlb

import (
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// DeleteLoadBalancer is the operation that deletes an NLB, and with it its listeners.
type DeleteLoadBalancer struct {
	ARN            string
	LiftProtection bool
}

// Delete returns the step that deletes a load balancer.
func Delete(name string, operation DeleteLoadBalancer) plan.Plan {
	return plan.Plan{{
		Action:     plan.Delete,
		Resource:   "network load balancer " + name,
		Operation:  plan.Send(operation),
		Interrupts: true,
	}}
}

// Removal returns the steps that delete the load balancer, and those that then delete its target groups.
func Removal(
	id ownership.LoadBalancer, lb balancer.LoadBalancer, wanted *spec.Spec, hints record.Hints,
) (remove, removeGroups plan.Plan) {
	if lb.Exists {
		// The framework syncs no Service that is being deleted, so an edit that lifts the protection is applied here.
		turnedOff := wanted.Protection == spec.ProtectionOff
		dropped := wanted.Protection != spec.ProtectionOn && hints.Attributes.Has(spec.DeletionProtectionKey)
		remove = Delete(id.AWSName(), DeleteLoadBalancer{lb.ARN, turnedOff || dropped})
	}
	for _, group := range lb.TargetGroups {
		removeGroups = append(removeGroups, DeleteGroup(group.Name, group.ARN)...)
	}
	return remove, removeGroups.Requiring(remove)
}

// Empty returns the steps that leave a load balancer with only these security groups and none of our listeners,
// and those that then delete its target groups.
func Empty(id ownership.LoadBalancer, lb balancer.LoadBalancer, groupIDs []string) (cutOff, removeGroups plan.Plan) {
	for _, arn := range lb.ListenerARNs {
		cutOff = append(cutOff, &plan.Step{
			Action: plan.Delete, Resource: "a listener of " + id.String(), Interrupts: true,
			Operation: plan.Send(elbv2.DeleteListenerInput{ListenerArn: &arn}),
		})
	}
	for _, group := range lb.TargetGroups {
		removeGroups = append(removeGroups, DeleteGroup(group.Name, group.ARN)...)
	}
	removeGroups.Requiring(cutOff)
	var changes plan.Changes
	if len(groupIDs) > 0 {
		plan.CompareSets(&changes, "security groups", lb.GroupIDs, groupIDs)
	}
	detach := elbv2.SetSecurityGroupsInput{LoadBalancerArn: &lb.ARN, SecurityGroups: groupIDs}
	return append(cutOff, plan.IfChanged(id.String(), changes, detach)...), removeGroups
}

func (d *differ) removeGroupsBut(kept targets.TargetGroups) plan.Plan {
	var steps plan.Plan
	for _, group := range d.Current.TargetGroups {
		if _, stays := kept.Named(group.Name); stays {
			continue
		}
		remove := DeleteGroup(group.Name, group.ARN)
		if group.InUse {
			remove.Requiring(d.path.Listeners)
		}
		steps = append(steps, remove...)
	}
	return steps
}

// DeleteGroup returns the step that deletes a target group.
func DeleteGroup(name, arn string) plan.Plan {
	return plan.Plan{{
		Action: plan.Delete, Resource: "target group " + name, Importance: plan.Cleanup,
		Operation: plan.Send(elbv2.DeleteTargetGroupInput{TargetGroupArn: &arn}),
	}}
}
