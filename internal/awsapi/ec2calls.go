package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// ec2Calls is the part of the SDK's client that is used. Once an *ec2.Client is put in an interface, even
// as a field, the linker keeps all of its hundreds of operations, which are a quarter of the binary.
type ec2Calls struct {
	describeAddresses   ec2Call[ec2.DescribeAddressesInput, ec2.DescribeAddressesOutput]
	describeInstances   ec2Call[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeRouteTables ec2Call[ec2.DescribeRouteTablesInput, ec2.DescribeRouteTablesOutput]
	describeSubnets     ec2Call[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	createRoute         ec2Call[ec2.CreateRouteInput, ec2.CreateRouteOutput]
	createSecurityGroup ec2Call[ec2.CreateSecurityGroupInput, ec2.CreateSecurityGroupOutput]
	createTags          ec2Call[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	deleteRoute         ec2Call[ec2.DeleteRouteInput, ec2.DeleteRouteOutput]
	deleteSecurityGroup ec2Call[ec2.DeleteSecurityGroupInput, ec2.DeleteSecurityGroupOutput]
	deleteTags          ec2Call[ec2.DeleteTagsInput, ec2.DeleteTagsOutput]

	describeAvailabilityZones ec2Call[
		ec2.DescribeAvailabilityZonesInput, ec2.DescribeAvailabilityZonesOutput,
	]
	describeInstanceTopology ec2Call[
		ec2.DescribeInstanceTopologyInput, ec2.DescribeInstanceTopologyOutput,
	]
	describeNetworkInterfaces ec2Call[
		ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput,
	]
	describeSecurityGroups ec2Call[
		ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput,
	]
	describeVpcPeeringConnections ec2Call[
		ec2.DescribeVpcPeeringConnectionsInput, ec2.DescribeVpcPeeringConnectionsOutput,
	]
	getSecurityGroupsForVpc ec2Call[
		ec2.GetSecurityGroupsForVpcInput, ec2.GetSecurityGroupsForVpcOutput,
	]
	authorizeSecurityGroupIngress ec2Call[
		ec2.AuthorizeSecurityGroupIngressInput, ec2.AuthorizeSecurityGroupIngressOutput,
	]
	modifyInstanceAttribute ec2Call[
		ec2.ModifyInstanceAttributeInput, ec2.ModifyInstanceAttributeOutput,
	]
	modifyNetworkInterfaceAttribute ec2Call[
		ec2.ModifyNetworkInterfaceAttributeInput, ec2.ModifyNetworkInterfaceAttributeOutput,
	]
	revokeSecurityGroupIngress ec2Call[
		ec2.RevokeSecurityGroupIngressInput, ec2.RevokeSecurityGroupIngressOutput,
	]
	updateSecurityGroupRuleDescriptionsIngress ec2Call[
		ec2.UpdateSecurityGroupRuleDescriptionsIngressInput, ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput,
	]
}

type ec2Call[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

func callsOf(client *ec2.Client) *ec2Calls {
	return &ec2Calls{
		describeAddresses:                          client.DescribeAddresses,
		describeAvailabilityZones:                  client.DescribeAvailabilityZones,
		describeInstances:                          client.DescribeInstances,
		describeInstanceTopology:                   client.DescribeInstanceTopology,
		describeNetworkInterfaces:                  client.DescribeNetworkInterfaces,
		describeRouteTables:                        client.DescribeRouteTables,
		describeSecurityGroups:                     client.DescribeSecurityGroups,
		describeSubnets:                            client.DescribeSubnets,
		getSecurityGroupsForVpc:                    client.GetSecurityGroupsForVpc,
		describeVpcPeeringConnections:              client.DescribeVpcPeeringConnections,
		authorizeSecurityGroupIngress:              client.AuthorizeSecurityGroupIngress,
		createRoute:                                client.CreateRoute,
		createSecurityGroup:                        client.CreateSecurityGroup,
		createTags:                                 client.CreateTags,
		deleteRoute:                                client.DeleteRoute,
		deleteSecurityGroup:                        client.DeleteSecurityGroup,
		deleteTags:                                 client.DeleteTags,
		modifyInstanceAttribute:                    client.ModifyInstanceAttribute,
		modifyNetworkInterfaceAttribute:            client.ModifyNetworkInterfaceAttribute,
		revokeSecurityGroupIngress:                 client.RevokeSecurityGroupIngress,
		updateSecurityGroupRuleDescriptionsIngress: client.UpdateSecurityGroupRuleDescriptionsIngress,
	}
}

func (c *ec2Calls) DescribeAddresses(
	ctx context.Context, in *ec2.DescribeAddressesInput, options ...func(*ec2.Options),
) (*ec2.DescribeAddressesOutput, error) {
	return c.describeAddresses(ctx, in, options...)
}

func (c *ec2Calls) DescribeAvailabilityZones(
	ctx context.Context, in *ec2.DescribeAvailabilityZonesInput, options ...func(*ec2.Options),
) (*ec2.DescribeAvailabilityZonesOutput, error) {
	return c.describeAvailabilityZones(ctx, in, options...)
}

func (c *ec2Calls) DescribeInstances(
	ctx context.Context, in *ec2.DescribeInstancesInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstancesOutput, error) {
	return c.describeInstances(ctx, in, options...)
}

func (c *ec2Calls) DescribeInstanceTopology(
	ctx context.Context, in *ec2.DescribeInstanceTopologyInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstanceTopologyOutput, error) {
	return c.describeInstanceTopology(ctx, in, options...)
}

func (c *ec2Calls) DescribeNetworkInterfaces(
	ctx context.Context, in *ec2.DescribeNetworkInterfacesInput, options ...func(*ec2.Options),
) (*ec2.DescribeNetworkInterfacesOutput, error) {
	return c.describeNetworkInterfaces(ctx, in, options...)
}

func (c *ec2Calls) DescribeRouteTables(
	ctx context.Context, in *ec2.DescribeRouteTablesInput, options ...func(*ec2.Options),
) (*ec2.DescribeRouteTablesOutput, error) {
	return c.describeRouteTables(ctx, in, options...)
}

func (c *ec2Calls) DescribeSecurityGroups(
	ctx context.Context, in *ec2.DescribeSecurityGroupsInput, options ...func(*ec2.Options),
) (*ec2.DescribeSecurityGroupsOutput, error) {
	return c.describeSecurityGroups(ctx, in, options...)
}

func (c *ec2Calls) DescribeSubnets(
	ctx context.Context, in *ec2.DescribeSubnetsInput, options ...func(*ec2.Options),
) (*ec2.DescribeSubnetsOutput, error) {
	return c.describeSubnets(ctx, in, options...)
}

func (c *ec2Calls) DescribeVpcPeeringConnections(
	ctx context.Context, in *ec2.DescribeVpcPeeringConnectionsInput, options ...func(*ec2.Options),
) (*ec2.DescribeVpcPeeringConnectionsOutput, error) {
	return c.describeVpcPeeringConnections(ctx, in, options...)
}

func (c *ec2Calls) GetSecurityGroupsForVpc(
	ctx context.Context, in *ec2.GetSecurityGroupsForVpcInput, options ...func(*ec2.Options),
) (*ec2.GetSecurityGroupsForVpcOutput, error) {
	return c.getSecurityGroupsForVpc(ctx, in, options...)
}

func (c *ec2Calls) AuthorizeSecurityGroupIngress(
	ctx context.Context, in *ec2.AuthorizeSecurityGroupIngressInput, options ...func(*ec2.Options),
) (*ec2.AuthorizeSecurityGroupIngressOutput, error) {
	return c.authorizeSecurityGroupIngress(ctx, in, options...)
}

func (c *ec2Calls) CreateRoute(
	ctx context.Context, in *ec2.CreateRouteInput, options ...func(*ec2.Options),
) (*ec2.CreateRouteOutput, error) {
	return c.createRoute(ctx, in, options...)
}

func (c *ec2Calls) CreateSecurityGroup(
	ctx context.Context, in *ec2.CreateSecurityGroupInput, options ...func(*ec2.Options),
) (*ec2.CreateSecurityGroupOutput, error) {
	return c.createSecurityGroup(ctx, in, options...)
}

func (c *ec2Calls) CreateTags(
	ctx context.Context, in *ec2.CreateTagsInput, options ...func(*ec2.Options),
) (*ec2.CreateTagsOutput, error) {
	return c.createTags(ctx, in, options...)
}

func (c *ec2Calls) DeleteRoute(
	ctx context.Context, in *ec2.DeleteRouteInput, options ...func(*ec2.Options),
) (*ec2.DeleteRouteOutput, error) {
	return c.deleteRoute(ctx, in, options...)
}

func (c *ec2Calls) DeleteSecurityGroup(
	ctx context.Context, in *ec2.DeleteSecurityGroupInput, options ...func(*ec2.Options),
) (*ec2.DeleteSecurityGroupOutput, error) {
	return c.deleteSecurityGroup(ctx, in, options...)
}

func (c *ec2Calls) DeleteTags(
	ctx context.Context, in *ec2.DeleteTagsInput, options ...func(*ec2.Options),
) (*ec2.DeleteTagsOutput, error) {
	return c.deleteTags(ctx, in, options...)
}

func (c *ec2Calls) ModifyInstanceAttribute(
	ctx context.Context, in *ec2.ModifyInstanceAttributeInput, options ...func(*ec2.Options),
) (*ec2.ModifyInstanceAttributeOutput, error) {
	return c.modifyInstanceAttribute(ctx, in, options...)
}

func (c *ec2Calls) ModifyNetworkInterfaceAttribute(
	ctx context.Context, in *ec2.ModifyNetworkInterfaceAttributeInput, options ...func(*ec2.Options),
) (*ec2.ModifyNetworkInterfaceAttributeOutput, error) {
	return c.modifyNetworkInterfaceAttribute(ctx, in, options...)
}

func (c *ec2Calls) RevokeSecurityGroupIngress(
	ctx context.Context, in *ec2.RevokeSecurityGroupIngressInput, options ...func(*ec2.Options),
) (*ec2.RevokeSecurityGroupIngressOutput, error) {
	return c.revokeSecurityGroupIngress(ctx, in, options...)
}

func (c *ec2Calls) UpdateSecurityGroupRuleDescriptionsIngress(
	ctx context.Context, in *ec2.UpdateSecurityGroupRuleDescriptionsIngressInput, options ...func(*ec2.Options),
) (*ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput, error) {
	return c.updateSecurityGroupRuleDescriptionsIngress(ctx, in, options...)
}
