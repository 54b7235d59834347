// Package awsapi is the only way to AWS: narrow interfaces with the SDK's own
// signatures, the clients behind them, error classes and ownership tags.
package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

//go:generate go tool mockgen -destination=mocks/mocks.go -package=mocks . ELBWriter,ELBV2Writer

// Readers is all that observing, and so a preview, may hold.
type Readers struct {
	EC2   EC2Reader
	ELB   ELBReader
	ELBV2 ELBV2Reader
}

// Writers is handed to a step only when it is applied.
type Writers struct {
	EC2   EC2Writer
	ELB   ELBWriter
	ELBV2 ELBV2Writer
}

// Clients reaches one account in one region.
type Clients struct {
	Read  Readers
	Write Writers
	// Pacer is nil when calls are not paced.
	Pacer *Pacer
	Fence *WriteFence
}

// EC2Reader reads from EC2.
type EC2Reader interface {
	DescribeAddresses(
		context.Context, *ec2.DescribeAddressesInput, ...func(*ec2.Options),
	) (*ec2.DescribeAddressesOutput, error)
	DescribeAvailabilityZones(
		context.Context, *ec2.DescribeAvailabilityZonesInput, ...func(*ec2.Options),
	) (*ec2.DescribeAvailabilityZonesOutput, error)
	DescribeInstances(
		context.Context, *ec2.DescribeInstancesInput, ...func(*ec2.Options),
	) (*ec2.DescribeInstancesOutput, error)
	DescribeInstanceTopology(
		context.Context, *ec2.DescribeInstanceTopologyInput, ...func(*ec2.Options),
	) (*ec2.DescribeInstanceTopologyOutput, error)
	DescribeNetworkInterfaces(
		context.Context, *ec2.DescribeNetworkInterfacesInput, ...func(*ec2.Options),
	) (*ec2.DescribeNetworkInterfacesOutput, error)
	DescribeRouteTables(
		context.Context, *ec2.DescribeRouteTablesInput, ...func(*ec2.Options),
	) (*ec2.DescribeRouteTablesOutput, error)
	DescribeSecurityGroups(
		context.Context, *ec2.DescribeSecurityGroupsInput, ...func(*ec2.Options),
	) (*ec2.DescribeSecurityGroupsOutput, error)
	DescribeSubnets(
		context.Context, *ec2.DescribeSubnetsInput, ...func(*ec2.Options),
	) (*ec2.DescribeSubnetsOutput, error)

	// ELB makes these in the caller's name. The controller calls them only to check its permissions.

	DescribeVpcPeeringConnections(
		context.Context, *ec2.DescribeVpcPeeringConnectionsInput, ...func(*ec2.Options),
	) (*ec2.DescribeVpcPeeringConnectionsOutput, error)
	GetSecurityGroupsForVpc(
		context.Context, *ec2.GetSecurityGroupsForVpcInput, ...func(*ec2.Options),
	) (*ec2.GetSecurityGroupsForVpcOutput, error)
}

// EC2Writer changes EC2.
type EC2Writer interface {
	AuthorizeSecurityGroupIngress(
		context.Context, *ec2.AuthorizeSecurityGroupIngressInput, ...func(*ec2.Options),
	) (*ec2.AuthorizeSecurityGroupIngressOutput, error)
	CreateRoute(context.Context, *ec2.CreateRouteInput, ...func(*ec2.Options)) (*ec2.CreateRouteOutput, error)
	CreateSecurityGroup(
		context.Context, *ec2.CreateSecurityGroupInput, ...func(*ec2.Options),
	) (*ec2.CreateSecurityGroupOutput, error)
	CreateTags(context.Context, *ec2.CreateTagsInput, ...func(*ec2.Options)) (*ec2.CreateTagsOutput, error)
	DeleteRoute(context.Context, *ec2.DeleteRouteInput, ...func(*ec2.Options)) (*ec2.DeleteRouteOutput, error)
	DeleteSecurityGroup(
		context.Context, *ec2.DeleteSecurityGroupInput, ...func(*ec2.Options),
	) (*ec2.DeleteSecurityGroupOutput, error)
	DeleteTags(context.Context, *ec2.DeleteTagsInput, ...func(*ec2.Options)) (*ec2.DeleteTagsOutput, error)
	ModifyInstanceAttribute(
		context.Context, *ec2.ModifyInstanceAttributeInput, ...func(*ec2.Options),
	) (*ec2.ModifyInstanceAttributeOutput, error)
	ModifyNetworkInterfaceAttribute(
		context.Context, *ec2.ModifyNetworkInterfaceAttributeInput, ...func(*ec2.Options),
	) (*ec2.ModifyNetworkInterfaceAttributeOutput, error)
	RevokeSecurityGroupIngress(
		context.Context, *ec2.RevokeSecurityGroupIngressInput, ...func(*ec2.Options),
	) (*ec2.RevokeSecurityGroupIngressOutput, error)
	UpdateSecurityGroupRuleDescriptionsIngress(
		context.Context, *ec2.UpdateSecurityGroupRuleDescriptionsIngressInput, ...func(*ec2.Options),
	) (*ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput, error)
}

// ELBReader reads Classic load balancers.
type ELBReader interface {
	DescribeInstanceHealth(
		context.Context, *elb.DescribeInstanceHealthInput, ...func(*elb.Options),
	) (*elb.DescribeInstanceHealthOutput, error)
	DescribeLoadBalancerAttributes(
		context.Context, *elb.DescribeLoadBalancerAttributesInput, ...func(*elb.Options),
	) (*elb.DescribeLoadBalancerAttributesOutput, error)
	DescribeLoadBalancers(
		context.Context, *elb.DescribeLoadBalancersInput, ...func(*elb.Options),
	) (*elb.DescribeLoadBalancersOutput, error)
	DescribeTags(context.Context, *elb.DescribeTagsInput, ...func(*elb.Options)) (*elb.DescribeTagsOutput, error)
}

// ELBWriter changes Classic load balancers.
type ELBWriter interface {
	AddTags(context.Context, *elb.AddTagsInput, ...func(*elb.Options)) (*elb.AddTagsOutput, error)
	ApplySecurityGroupsToLoadBalancer(
		context.Context, *elb.ApplySecurityGroupsToLoadBalancerInput, ...func(*elb.Options),
	) (*elb.ApplySecurityGroupsToLoadBalancerOutput, error)
	AttachLoadBalancerToSubnets(
		context.Context, *elb.AttachLoadBalancerToSubnetsInput, ...func(*elb.Options),
	) (*elb.AttachLoadBalancerToSubnetsOutput, error)
	ConfigureHealthCheck(
		context.Context, *elb.ConfigureHealthCheckInput, ...func(*elb.Options),
	) (*elb.ConfigureHealthCheckOutput, error)
	CreateLoadBalancer(
		context.Context, *elb.CreateLoadBalancerInput, ...func(*elb.Options),
	) (*elb.CreateLoadBalancerOutput, error)
	CreateLoadBalancerListeners(
		context.Context, *elb.CreateLoadBalancerListenersInput, ...func(*elb.Options),
	) (*elb.CreateLoadBalancerListenersOutput, error)
	CreateLoadBalancerPolicy(
		context.Context, *elb.CreateLoadBalancerPolicyInput, ...func(*elb.Options),
	) (*elb.CreateLoadBalancerPolicyOutput, error)
	DeleteLoadBalancer(
		context.Context, *elb.DeleteLoadBalancerInput, ...func(*elb.Options),
	) (*elb.DeleteLoadBalancerOutput, error)
	DeleteLoadBalancerListeners(
		context.Context, *elb.DeleteLoadBalancerListenersInput, ...func(*elb.Options),
	) (*elb.DeleteLoadBalancerListenersOutput, error)
	DeregisterInstancesFromLoadBalancer(
		context.Context, *elb.DeregisterInstancesFromLoadBalancerInput, ...func(*elb.Options),
	) (*elb.DeregisterInstancesFromLoadBalancerOutput, error)
	DetachLoadBalancerFromSubnets(
		context.Context, *elb.DetachLoadBalancerFromSubnetsInput, ...func(*elb.Options),
	) (*elb.DetachLoadBalancerFromSubnetsOutput, error)
	ModifyLoadBalancerAttributes(
		context.Context, *elb.ModifyLoadBalancerAttributesInput, ...func(*elb.Options),
	) (*elb.ModifyLoadBalancerAttributesOutput, error)
	RegisterInstancesWithLoadBalancer(
		context.Context, *elb.RegisterInstancesWithLoadBalancerInput, ...func(*elb.Options),
	) (*elb.RegisterInstancesWithLoadBalancerOutput, error)
	RemoveTags(context.Context, *elb.RemoveTagsInput, ...func(*elb.Options)) (*elb.RemoveTagsOutput, error)
	SetLoadBalancerListenerSSLCertificate(
		context.Context, *elb.SetLoadBalancerListenerSSLCertificateInput, ...func(*elb.Options),
	) (*elb.SetLoadBalancerListenerSSLCertificateOutput, error)
	SetLoadBalancerPoliciesForBackendServer(
		context.Context, *elb.SetLoadBalancerPoliciesForBackendServerInput, ...func(*elb.Options),
	) (*elb.SetLoadBalancerPoliciesForBackendServerOutput, error)
	SetLoadBalancerPoliciesOfListener(
		context.Context, *elb.SetLoadBalancerPoliciesOfListenerInput, ...func(*elb.Options),
	) (*elb.SetLoadBalancerPoliciesOfListenerOutput, error)
}

// ELBV2Reader reads Network Load Balancers.
type ELBV2Reader interface {
	DescribeCapacityReservation(
		context.Context, *elbv2.DescribeCapacityReservationInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeCapacityReservationOutput, error)
	DescribeListenerAttributes(
		context.Context, *elbv2.DescribeListenerAttributesInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeListenerAttributesOutput, error)
	DescribeListenerCertificates(
		context.Context, *elbv2.DescribeListenerCertificatesInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeListenerCertificatesOutput, error)
	DescribeListeners(
		context.Context, *elbv2.DescribeListenersInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeListenersOutput, error)
	DescribeLoadBalancerAttributes(
		context.Context, *elbv2.DescribeLoadBalancerAttributesInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeLoadBalancerAttributesOutput, error)
	DescribeLoadBalancers(
		context.Context, *elbv2.DescribeLoadBalancersInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeLoadBalancersOutput, error)
	DescribeTags(context.Context, *elbv2.DescribeTagsInput, ...func(*elbv2.Options)) (*elbv2.DescribeTagsOutput, error)
	DescribeTargetGroupAttributes(
		context.Context, *elbv2.DescribeTargetGroupAttributesInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeTargetGroupAttributesOutput, error)
	DescribeTargetGroups(
		context.Context, *elbv2.DescribeTargetGroupsInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeTargetGroupsOutput, error)
	DescribeTargetHealth(
		context.Context, *elbv2.DescribeTargetHealthInput, ...func(*elbv2.Options),
	) (*elbv2.DescribeTargetHealthOutput, error)
}

// ELBV2Writer changes Network Load Balancers.
type ELBV2Writer interface {
	AddListenerCertificates(
		context.Context, *elbv2.AddListenerCertificatesInput, ...func(*elbv2.Options),
	) (*elbv2.AddListenerCertificatesOutput, error)
	AddTags(context.Context, *elbv2.AddTagsInput, ...func(*elbv2.Options)) (*elbv2.AddTagsOutput, error)
	CreateListener(
		context.Context, *elbv2.CreateListenerInput, ...func(*elbv2.Options),
	) (*elbv2.CreateListenerOutput, error)
	CreateLoadBalancer(
		context.Context, *elbv2.CreateLoadBalancerInput, ...func(*elbv2.Options),
	) (*elbv2.CreateLoadBalancerOutput, error)
	CreateTargetGroup(
		context.Context, *elbv2.CreateTargetGroupInput, ...func(*elbv2.Options),
	) (*elbv2.CreateTargetGroupOutput, error)
	DeleteListener(
		context.Context, *elbv2.DeleteListenerInput, ...func(*elbv2.Options),
	) (*elbv2.DeleteListenerOutput, error)
	DeleteLoadBalancer(
		context.Context, *elbv2.DeleteLoadBalancerInput, ...func(*elbv2.Options),
	) (*elbv2.DeleteLoadBalancerOutput, error)
	DeleteTargetGroup(
		context.Context, *elbv2.DeleteTargetGroupInput, ...func(*elbv2.Options),
	) (*elbv2.DeleteTargetGroupOutput, error)
	DeregisterTargets(
		context.Context, *elbv2.DeregisterTargetsInput, ...func(*elbv2.Options),
	) (*elbv2.DeregisterTargetsOutput, error)
	ModifyCapacityReservation(
		context.Context, *elbv2.ModifyCapacityReservationInput, ...func(*elbv2.Options),
	) (*elbv2.ModifyCapacityReservationOutput, error)
	ModifyListener(
		context.Context, *elbv2.ModifyListenerInput, ...func(*elbv2.Options),
	) (*elbv2.ModifyListenerOutput, error)
	ModifyListenerAttributes(
		context.Context, *elbv2.ModifyListenerAttributesInput, ...func(*elbv2.Options),
	) (*elbv2.ModifyListenerAttributesOutput, error)
	ModifyLoadBalancerAttributes(
		context.Context, *elbv2.ModifyLoadBalancerAttributesInput, ...func(*elbv2.Options),
	) (*elbv2.ModifyLoadBalancerAttributesOutput, error)
	ModifyTargetGroup(
		context.Context, *elbv2.ModifyTargetGroupInput, ...func(*elbv2.Options),
	) (*elbv2.ModifyTargetGroupOutput, error)
	ModifyTargetGroupAttributes(
		context.Context, *elbv2.ModifyTargetGroupAttributesInput, ...func(*elbv2.Options),
	) (*elbv2.ModifyTargetGroupAttributesOutput, error)
	RegisterTargets(
		context.Context, *elbv2.RegisterTargetsInput, ...func(*elbv2.Options),
	) (*elbv2.RegisterTargetsOutput, error)
	RemoveListenerCertificates(
		context.Context, *elbv2.RemoveListenerCertificatesInput, ...func(*elbv2.Options),
	) (*elbv2.RemoveListenerCertificatesOutput, error)
	RemoveTags(context.Context, *elbv2.RemoveTagsInput, ...func(*elbv2.Options)) (*elbv2.RemoveTagsOutput, error)
	SetIpAddressType(
		context.Context, *elbv2.SetIpAddressTypeInput, ...func(*elbv2.Options),
	) (*elbv2.SetIpAddressTypeOutput, error)
	SetSecurityGroups(
		context.Context, *elbv2.SetSecurityGroupsInput, ...func(*elbv2.Options),
	) (*elbv2.SetSecurityGroupsOutput, error)
	SetSubnets(context.Context, *elbv2.SetSubnetsInput, ...func(*elbv2.Options)) (*elbv2.SetSubnetsOutput, error)
}
