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
	id ownership.LoadBalancer, lb balancer.LoadBalancer, wanted *spec.Spec, ledger *record.Ledger,
) (remove, removeGroups plan.Plan) {
	if lb.Exists {
		// The framework syncs no Service that is being deleted, so an edit that lifts the protection is applied here.
		turnedOff := wanted.Protection == spec.ProtectionOff
		dropped := wanted.Protection != spec.ProtectionOn &&
			ledger.Old.Has(record.Attribute, spec.DeletionProtectionKey)
		remove = Delete(id.AWSName(), DeleteLoadBalancer{lb.ARN, turnedOff || dropped})
	}
	for _, group := range lb.TargetGroups {
		removeGroups = append(removeGroups, retire(id, group, ledger)...)
	}
	return remove, removeGroups.Requiring(remove)
}

// Empty returns the steps that leave a load balancer with only these security groups and none of our listeners,
// and those that then delete its target groups.
func Empty(
	id ownership.LoadBalancer, lb balancer.LoadBalancer, groupIDs []string, ledger *record.Ledger,
) (cutOff, removeGroups plan.Plan) {
	for _, arn := range lb.ListenerARNs {
		cutOff = append(cutOff, &plan.Step{
			Action: plan.Delete, Resource: "a listener of " + id.String(), Interrupts: true,
			Operation: plan.Send(elbv2.DeleteListenerInput{ListenerArn: &arn}),
		})
	}
	for _, group := range lb.TargetGroups {
		removeGroups = append(removeGroups, retire(id, group, ledger)...)
	}
	removeGroups.Requiring(cutOff)
	var changes plan.Changes
	if len(groupIDs) > 0 {
		plan.CompareSets(&changes, "security groups", lb.GroupIDs, groupIDs)
	}
	detach := elbv2.SetSecurityGroupsInput{LoadBalancerArn: &lb.ARN, SecurityGroups: groupIDs}
	return append(cutOff, plan.IfChanged(id.String(), changes, detach)...), removeGroups
}

func (d *differ) removeGroupsBut(kept targets.Groups) plan.Plan {
	var steps plan.Plan
	for _, group := range d.Current.TargetGroups {
		if _, stays := kept.Named(group.Name); stays {
			continue
		}
		remove := retire(d.ID, group, d.Ledger)
		if group.InUse {
			remove.Requiring(d.path.Listeners)
		}
		steps = append(steps, remove...)
	}
	return steps
}

// retire returns the step that deletes the group. Once it has no listener only
// its name says whose it is, so a name that cannot say goes on record first.
func retire(id ownership.LoadBalancer, group targets.Group, ledger *record.Ledger) plan.Plan {
	if !ledger.Old.Has(record.TargetGroup, group.Name) && !id.HasNamed(group) {
		ledger.Meanwhile.Add(record.TargetGroup, group.Name)
	}
	return DeleteGroup(group.Name, group.ARN)
}

// DeleteGroup returns the step that deletes a target group.
func DeleteGroup(name, arn string) plan.Plan {
	return plan.Plan{{
		Action: plan.Delete, Resource: "target group " + name, Importance: plan.Cleanup,
		Operation: plan.Send(elbv2.DeleteTargetGroupInput{TargetGroupArn: &arn}),
	}}
}
