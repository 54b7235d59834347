package decide

import (
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// subject is what an operation writes to: an ID or ARN, or the name of what an earlier step creates.
type subject struct {
	kind resourceKind
	id   string
	// rules are those of a security group that the operation revokes or describes.
	rules securitygroup.Rules
}

type resourceKind int

const (
	unknownResource resourceKind = iota
	aLoadBalancer
	aListener
	aTargetGroup
	aSecurityGroup
	// newRules and oldRules are on a security group, which may be the nodes'.
	newRules
	oldRules
)

func about(kind resourceKind, id *string) subject { return subject{kind: kind, id: *id} }

// subjectOf is unknown for an operation that it does not list, and no such step is ever run.
func subjectOf(operation plan.Operation) subject {
	for _, of := range []func(plan.Operation) subject{classicSubject, networkSubject, securityGroupSubject} {
		if found := of(operation); found.kind != unknownResource {
			return found
		}
	}
	switch call := operation.(type) {
	case plan.Call[targets.Change]:
		group := call.Input.Group()
		if group.IsClassic {
			return about(aLoadBalancer, &group.Name)
		}
		return about(aTargetGroup, &group.Name)
	case plan.Call[tags.Reserve]:
		return subject{kind: aLoadBalancer, id: string(call.Input)}
	case plan.Call[tags.Set]:
		return taggedSubject(call.Input.Resource)
	case plan.Call[tags.Remove]:
		return taggedSubject(call.Input.Resource)
	}
	return subject{}
}

func taggedSubject(resource tags.Resource) subject {
	switch {
	case resource.Kind == "":
		return about(aSecurityGroup, &resource.ID)
	case strings.Contains(resource.ID, ":listener/"):
		return about(aListener, &resource.ID)
	case strings.Contains(resource.ID, ":targetgroup/"):
		return about(aTargetGroup, &resource.ID)
	}
	return about(aLoadBalancer, &resource.ID)
}

func classicSubject(operation plan.Operation) subject {
	var name *string
	switch call := operation.(type) {
	case plan.Call[clb.Create]:
		name = call.Input.Input.LoadBalancerName
	case plan.Call[clb.ReplaceListener]:
		name = &call.Input.LoadBalancer
	case plan.Call[clb.RotateCertificate]:
		name = &call.Input.LoadBalancer
	case plan.Call[elb.DeleteLoadBalancerInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.DeregisterInstancesFromLoadBalancerInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.AttachLoadBalancerToSubnetsInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.DetachLoadBalancerFromSubnetsInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.ApplySecurityGroupsToLoadBalancerInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.CreateLoadBalancerListenersInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.DeleteLoadBalancerListenersInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.CreateLoadBalancerPolicyInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.SetLoadBalancerPoliciesForBackendServerInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.SetLoadBalancerPoliciesOfListenerInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.ConfigureHealthCheckInput]:
		name = call.Input.LoadBalancerName
	case plan.Call[elb.ModifyLoadBalancerAttributesInput]:
		name = call.Input.LoadBalancerName
	default:
		return subject{}
	}
	return about(aLoadBalancer, name)
}

func networkSubject(operation plan.Operation) subject {
	switch call := operation.(type) {
	case plan.Call[elbv2.CreateLoadBalancerInput]:
		return about(aLoadBalancer, call.Input.Name)
	case plan.Call[nlb.DeleteLoadBalancer]:
		return about(aLoadBalancer, &call.Input.ARN)
	case plan.Call[elbv2.SetSubnetsInput]:
		return about(aLoadBalancer, call.Input.LoadBalancerArn)
	case plan.Call[elbv2.SetIpAddressTypeInput]:
		return about(aLoadBalancer, call.Input.LoadBalancerArn)
	case plan.Call[elbv2.ModifyCapacityReservationInput]:
		return about(aLoadBalancer, call.Input.LoadBalancerArn)
	case plan.Call[elbv2.SetSecurityGroupsInput]:
		return about(aLoadBalancer, call.Input.LoadBalancerArn)
	case plan.Call[elbv2.ModifyLoadBalancerAttributesInput]:
		return about(aLoadBalancer, call.Input.LoadBalancerArn)
	case plan.Call[nlb.OnListener[elbv2.CreateListenerInput]]:
		return about(aLoadBalancer, call.Input.Input.LoadBalancerArn)
	case plan.Call[nlb.OnListener[elbv2.ModifyListenerInput]]:
		return about(aListener, call.Input.Input.ListenerArn)
	case plan.Call[elbv2.ModifyListenerInput]:
		return about(aListener, call.Input.ListenerArn)
	case plan.Call[elbv2.ModifyListenerAttributesInput]:
		return about(aListener, call.Input.ListenerArn)
	case plan.Call[elbv2.AddListenerCertificatesInput]:
		return about(aListener, call.Input.ListenerArn)
	case plan.Call[elbv2.RemoveListenerCertificatesInput]:
		return about(aListener, call.Input.ListenerArn)
	case plan.Call[elbv2.DeleteListenerInput]:
		return about(aListener, call.Input.ListenerArn)
	case plan.Call[nlb.OnGroup[elbv2.CreateTargetGroupInput]]:
		return about(aTargetGroup, call.Input.Input.Name)
	case plan.Call[nlb.OnGroup[elbv2.ModifyTargetGroupInput]]:
		return about(aTargetGroup, call.Input.Input.TargetGroupArn)
	case plan.Call[elbv2.ModifyTargetGroupAttributesInput]:
		return about(aTargetGroup, call.Input.TargetGroupArn)
	case plan.Call[elbv2.DeleteTargetGroupInput]:
		return about(aTargetGroup, call.Input.TargetGroupArn)
	}
	return subject{}
}

func securityGroupSubject(operation plan.Operation) subject {
	switch call := operation.(type) {
	case plan.Call[securitygroup.Create]:
		return about(aSecurityGroup, &call.Input.Own.Name)
	case plan.Call[securitygroup.Delete]:
		return about(aSecurityGroup, &call.Input.ID)
	case plan.Call[securitygroup.Authorize]:
		return about(newRules, &call.Input.Group)
	case plan.Call[securitygroup.Revoke]:
		return subject{oldRules, call.Input.GroupID, call.Input.Rules}
	case plan.Call[securitygroup.Release]:
		return subject{oldRules, call.Input.GroupID, call.Input.Rules}
	case plan.Call[securitygroup.Redescribe]:
		return subject{oldRules, call.Input.GroupID, call.Input.Rules}
	}
	return subject{}
}
