package iam

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Verdict is what probing showed of an action.
type Verdict int

// The verdicts.
const (
	// Untestable is for ELB's writes, which have no dry run.
	Untestable Verdict = iota
	Allowed
	Denied
	// Unclear is any other answer.
	Unclear
)

// Result is the verdict on one action.
type Result struct {
	Action
	Verdict Verdict
	// Err is the answer behind Unclear.
	Err error
}

var (
	errNoDryRun     = errors.New("this EC2 endpoint ignores DryRun")
	errNoOwnedGroup = errors.New("the cluster owns no group to try it on yet")
)

// Probe tries each read, and each EC2 write as a dry run. It changes nothing.
func Probe(ctx context.Context, clients awsapi.Clients, cluster awsapi.Cluster) []Result {
	group := clusterGroup(ctx, clients.Read.EC2, cluster)
	answers := map[string]error{}
	for _, read := range reads(clients.Read, cluster, group) {
		// ELB checks IAM before it looks for the resource.
		answers[read.action] = awsapi.Ignore(awsapi.IsNotFound, read.call(ctx))
	}
	var stop error
	for _, write := range dryRuns(clients.Write.EC2, cluster, cmp.Or(group.GroupId, new("sg-"+noID))) {
		if answers[write.action] = stop; stop != nil {
			continue
		}
		if err := write.call(ctx); err == nil {
			stop, answers[write.action] = errNoDryRun, errNoDryRun
		} else if awsapi.Code(err) != "DryRunOperation" {
			answers[write.action] = err
		}
	}
	// The least policy rightly refuses to delete a group that is not the cluster's own.
	remove := ec2Prefix + "DeleteSecurityGroup"
	if awsapi.IsDenied(answers[remove]) && !cluster.Owns(awsapi.TagsFromEC2(group.Tags)) {
		answers[remove] = errNoOwnedGroup
	}
	var results []Result
	for _, action := range Actions() {
		result := Result{Action: action}
		switch err, tried := answers[action.Name]; {
		case !tried:
		case err == nil:
			result.Verdict = Allowed
		case awsapi.IsDenied(err):
			result.Verdict = Denied
		default:
			result.Verdict, result.Err = Unclear, awsapi.Brief(err)
		}
		results = append(results, result)
	}
	return results
}

// clusterGroup finds a real group to try, since a policy may allow only those with the cluster's tag.
func clusterGroup(ctx context.Context, reader awsapi.EC2Reader, cluster awsapi.Cluster) (found ec2types.SecurityGroup) {
	// A failure shows again when this action is probed.
	pages := ec2.NewDescribeSecurityGroupsPaginator(reader, &ec2.DescribeSecurityGroupsInput{Filters: inVPC(cluster)})
	groups, _ := awsapi.Collect(ctx, pages,
		func(page *ec2.DescribeSecurityGroupsOutput) []ec2types.SecurityGroup { return page.SecurityGroups })
	for _, group := range groups {
		if tags := awsapi.TagsFromEC2(group.Tags); cluster.Owns(tags) {
			return group
		} else if found.GroupId == nil || cluster.Includes(tags) {
			found = group
		}
	}
	return found
}

func inVPC(cluster awsapi.Cluster) []ec2types.Filter {
	return []ec2types.Filter{awsapi.Filter("vpc-id", cluster.VPCID)}
}

// These name nothing.
const (
	noName = "permission-check"
	noID   = "00000000000000000"
)

type probe struct {
	action string
	call   func(context.Context) error
}

func try[In, Out, Options any](
	action string, call func(context.Context, *In, ...func(*Options)) (Out, error), in *In,
) probe {
	return probe{action, func(ctx context.Context) error {
		_, err := call(ctx, in)
		return err
	}}
}

func reads(r awsapi.Readers, cluster awsapi.Cluster, group ec2types.SecurityGroup) []probe {
	// ELB takes only ARNs of the caller's own partition and account, which the group shows.
	home, _ := arn.Parse(aws.ToString(group.SecurityGroupArn))
	absent := func(resource string) *string {
		return new(arn.ARN{
			Partition: cmp.Or(home.Partition, "aws"), Service: "elasticloadbalancing", Region: cluster.Region,
			AccountID: aws.ToString(group.OwnerId), Resource: resource,
		}.String())
	}
	const id = "/0000000000000000"
	balancer := absent("loadbalancer/net/" + noName + id)
	listener := absent("listener/net/" + noName + id + id)
	targets := absent("targetgroup/" + noName + id)
	vpc, few := inVPC(cluster), aws.Int32(5)
	return []probe{
		try(ec2Prefix+"DescribeAddresses", r.EC2.DescribeAddresses, &ec2.DescribeAddressesInput{}),
		try(ec2Prefix+"DescribeAvailabilityZones", r.EC2.DescribeAvailabilityZones,
			&ec2.DescribeAvailabilityZonesInput{}),
		try(ec2Prefix+"DescribeInstances", r.EC2.DescribeInstances, &ec2.DescribeInstancesInput{
			Filters: vpc, MaxResults: few,
		}),
		try(ec2Prefix+"DescribeInstanceTopology", r.EC2.DescribeInstanceTopology, &ec2.DescribeInstanceTopologyInput{}),
		try(ec2Prefix+"DescribeNetworkInterfaces", r.EC2.DescribeNetworkInterfaces, &ec2.DescribeNetworkInterfacesInput{
			Filters: vpc, MaxResults: few,
		}),
		try(ec2Prefix+"DescribeRouteTables", r.EC2.DescribeRouteTables, &ec2.DescribeRouteTablesInput{
			Filters: vpc, MaxResults: few,
		}),
		try(ec2Prefix+"DescribeSecurityGroups", r.EC2.DescribeSecurityGroups, &ec2.DescribeSecurityGroupsInput{
			Filters: vpc, MaxResults: few,
		}),
		try(ec2Prefix+"DescribeSubnets", r.EC2.DescribeSubnets, &ec2.DescribeSubnetsInput{
			Filters: vpc, MaxResults: few,
		}),
		try(ec2Prefix+"DescribeVpcPeeringConnections", r.EC2.DescribeVpcPeeringConnections,
			&ec2.DescribeVpcPeeringConnectionsInput{MaxResults: few}),
		try(ec2Prefix+"GetSecurityGroupsForVpc", r.EC2.GetSecurityGroupsForVpc, &ec2.GetSecurityGroupsForVpcInput{
			VpcId: &cluster.VPCID, MaxResults: few,
		}),
		try(elbPrefix+"DescribeInstanceHealth", r.ELB.DescribeInstanceHealth, &elb.DescribeInstanceHealthInput{
			LoadBalancerName: new(noName),
		}),
		try(elbPrefix+"DescribeLoadBalancerAttributes", r.ELB.DescribeLoadBalancerAttributes,
			&elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: new(noName)}),
		try(elbPrefix+"DescribeLoadBalancers", r.ELB.DescribeLoadBalancers, &elb.DescribeLoadBalancersInput{
			PageSize: few,
		}),
		try(elbPrefix+"DescribeTags", r.ELB.DescribeTags, &elb.DescribeTagsInput{LoadBalancerNames: []string{noName}}),
		try(elbPrefix+"DescribeCapacityReservation", r.ELBV2.DescribeCapacityReservation,
			&elbv2.DescribeCapacityReservationInput{LoadBalancerArn: balancer}),
		try(elbPrefix+"DescribeListenerAttributes", r.ELBV2.DescribeListenerAttributes,
			&elbv2.DescribeListenerAttributesInput{ListenerArn: listener}),
		try(elbPrefix+"DescribeListenerCertificates", r.ELBV2.DescribeListenerCertificates,
			&elbv2.DescribeListenerCertificatesInput{ListenerArn: listener}),
		try(elbPrefix+"DescribeListeners", r.ELBV2.DescribeListeners, &elbv2.DescribeListenersInput{
			LoadBalancerArn: balancer,
		}),
		try(elbPrefix+"DescribeTargetGroupAttributes", r.ELBV2.DescribeTargetGroupAttributes,
			&elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: targets}),
		try(elbPrefix+"DescribeTargetGroups", r.ELBV2.DescribeTargetGroups, &elbv2.DescribeTargetGroupsInput{
			PageSize: few,
		}),
		try(elbPrefix+"DescribeTargetHealth", r.ELBV2.DescribeTargetHealth, &elbv2.DescribeTargetHealthInput{
			TargetGroupArn: targets,
		}),
	}
}

// dryRuns starts with calls that would change nothing even if made, to find an endpoint that ignores DryRun.
func dryRuns(w awsapi.EC2Writer, cluster awsapi.Cluster, group *string) []probe {
	dry, table, instance := new(true), new("rtb-"+noID), new("i-"+noID)
	nowhere := new("192.0.2.0/32") // Reserved for documentation.
	tags := awsapi.Tags{noName: ""}.EC2()
	rule := []ec2types.IpPermission{{
		IpProtocol: new("tcp"),
		FromPort:   aws.Int32(9),
		ToPort:     aws.Int32(9),
		IpRanges:   []ec2types.IpRange{{CidrIp: nowhere}},
	}}
	return []probe{
		try(ec2Prefix+"DeleteTags", w.DeleteTags, &ec2.DeleteTagsInput{
			DryRun: dry, Resources: []string{*group}, Tags: tags,
		}),
		try(ec2Prefix+"RevokeSecurityGroupIngress", w.RevokeSecurityGroupIngress, &ec2.RevokeSecurityGroupIngressInput{
			DryRun: dry, GroupId: group, IpPermissions: rule,
		}),
		try(ec2Prefix+"UpdateSecurityGroupRuleDescriptionsIngress", w.UpdateSecurityGroupRuleDescriptionsIngress,
			&ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{DryRun: dry, GroupId: group, IpPermissions: rule}),
		try(ec2Prefix+"CreateRoute", w.CreateRoute, &ec2.CreateRouteInput{
			DryRun: dry, RouteTableId: table, DestinationCidrBlock: nowhere, InstanceId: instance,
		}),
		try(ec2Prefix+"DeleteRoute", w.DeleteRoute, &ec2.DeleteRouteInput{
			DryRun: dry, RouteTableId: table, DestinationCidrBlock: nowhere,
		}),
		try(ec2Prefix+"ModifyInstanceAttribute", w.ModifyInstanceAttribute,
			&ec2.ModifyInstanceAttributeInput{
				DryRun: dry, InstanceId: instance, SourceDestCheck: &ec2types.AttributeBooleanValue{Value: new(false)},
			}),
		try(ec2Prefix+"ModifyNetworkInterfaceAttribute", w.ModifyNetworkInterfaceAttribute,
			&ec2.ModifyNetworkInterfaceAttributeInput{
				DryRun: dry, NetworkInterfaceId: new("eni-00000000000000000"),
				SourceDestCheck: &ec2types.AttributeBooleanValue{Value: new(false)},
			}),
		try(ec2Prefix+"CreateTags", w.CreateTags, &ec2.CreateTagsInput{
			DryRun: dry, Resources: []string{*group}, Tags: tags,
		}),
		try(ec2Prefix+"AuthorizeSecurityGroupIngress", w.AuthorizeSecurityGroupIngress,
			&ec2.AuthorizeSecurityGroupIngressInput{DryRun: dry, GroupId: group, IpPermissions: rule}),
		try(ec2Prefix+"CreateSecurityGroup", w.CreateSecurityGroup, &ec2.CreateSecurityGroupInput{
			DryRun: dry, VpcId: &cluster.VPCID, GroupName: new(noName), Description: new(noName),
			TagSpecifications: []ec2types.TagSpecification{{
				ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: cluster.OwnerTags().EC2(),
			}},
		}),
		try(ec2Prefix+"DeleteSecurityGroup", w.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{
			DryRun: dry, GroupId: group,
		}),
	}
}
