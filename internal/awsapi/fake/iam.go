package fake

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// Deny replaces the list of denied IAM actions, such as "ec2:CreateTags".
func (a *Account) Deny(actions ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.denied = slices.Clone(actions)
}

// AllowOnly denies every action but these. With none it lifts that limit.
func (a *Account) AllowOnly(actions ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.allowed = clone(actions)
}

// IncumbentPolicy returns the actions on these APIs that the documented policy
// of kubernetes/cloud-provider-aws allows.
func IncumbentPolicy() []string {
	qualify := func(service, operations string) []string {
		return mapped(strings.Fields(operations), func(operation string) string { return service + ":" + operation })
	}
	return slices.Concat(
		qualify("ec2", `DescribeInstances DescribeInstanceTopology DescribeAvailabilityZones DescribeSubnets
			DescribeRouteTables DescribeSecurityGroups CreateSecurityGroup DeleteSecurityGroup
			AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress CreateTags CreateRoute DeleteRoute
			ModifyInstanceAttribute DescribeVpcs DescribeRegions`),
		qualify("elasticloadbalancing", `CreateLoadBalancer DeleteLoadBalancer DescribeLoadBalancers
			DescribeLoadBalancerAttributes ModifyLoadBalancerAttributes AddTags
			AttachLoadBalancerToSubnets DetachLoadBalancerFromSubnets ApplySecurityGroupsToLoadBalancer
			CreateLoadBalancerListeners DeleteLoadBalancerListeners ConfigureHealthCheck
			RegisterInstancesWithLoadBalancer DeregisterInstancesFromLoadBalancer CreateLoadBalancerPolicy
			DescribeLoadBalancerPolicies SetLoadBalancerPoliciesForBackendServer SetLoadBalancerPoliciesOfListener
			CreateListener ModifyListener DeleteListener DescribeListeners CreateTargetGroup ModifyTargetGroup
			DeleteTargetGroup DescribeTargetGroups DescribeTargetHealth RegisterTargets DeregisterTargets
			SetSecurityGroups`))
}

func (a *Account) authorize(call Call) error {
	code, tagAction := "AccessDenied", "elasticloadbalancing:AddTags"
	if call.API == EC2 {
		code, tagAction = "UnauthorizedOperation", "ec2:CreateTags"
	}
	actions := append([]string{call.Action}, a.checkedByELB(call)...)
	if createsWithTags(call) {
		actions = append(actions, tagAction)
	}
	return firstError(actions, func(action string) error {
		denied := slices.Contains(a.denied, action) || a.allowed != nil && !slices.Contains(a.allowed, action)
		return refuseIf(denied, code, "not authorized to perform: %s", action)
	})
}

func createsWithTags(call Call) bool {
	switch in := call.Input.(type) {
	case *ec2.CreateSecurityGroupInput:
		return len(in.TagSpecifications) > 0
	case *elb.CreateLoadBalancerInput:
		return len(in.Tags) > 0
	case *elbv2.CreateLoadBalancerInput:
		return len(in.Tags) > 0
	case *elbv2.CreateTargetGroupInput:
		return len(in.Tags) > 0
	case *elbv2.CreateListenerInput:
		return len(in.Tags) > 0
	}
	return false
}

// checkedByELB returns the EC2 actions that ELB takes in the caller's name.
func (a *Account) checkedByELB(call Call) []string {
	isIPv6 := func(target v2types.TargetDescription) bool { return strings.Contains(*target.Id, ":") }
	switch in := call.Input.(type) {
	case *elbv2.CreateLoadBalancerInput:
		if a.settings.ChecksGroupsForVPC && len(in.SecurityGroups) > 0 {
			return []string{"ec2:GetSecurityGroupsForVpc"}
		}
	case *elbv2.RegisterTargetsInput:
		if slices.ContainsFunc(in.Targets, isIPv6) {
			return []string{"ec2:DescribeVpcPeeringConnections"}
		}
	}
	return nil
}
