package lab

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// VPCRange holds the addresses of every lab's VPC.
const VPCRange = "10.0.0.0/16"

// Network is a VPC with a public and a private subnet in each of two zones.
type Network struct {
	VPC                           string
	PublicSubnets, PrivateSubnets []Subnet
	// NodeSecurityGroup is the cluster-tagged group that instances get by default.
	NodeSecurityGroup string

	internetGateway, publicRouteTable *string
}

// Subnet is one subnet of the lab's VPC.
type Subnet struct{ ID, Zone, CIDR string }

// ClusterTag is the key of the tag that marks the cluster's resources.
func (l *Lab) ClusterTag() string { return "kubernetes.io/cluster/" + l.ClusterID }

func (l *Lab) createNetwork() {
	vpc := try(l.EC2.CreateVpc(l.ctx, &ec2.CreateVpcInput{CidrBlock: aws.String(VPCRange)})).or(l.t).Vpc.VpcId
	l.VPC = *vpc
	l.internetGateway = try(l.EC2.CreateInternetGateway(l.ctx, nil)).or(l.t).InternetGateway.InternetGatewayId
	try(l.EC2.AttachInternetGateway(l.ctx, &ec2.AttachInternetGatewayInput{
		VpcId: vpc, InternetGatewayId: l.internetGateway,
	})).or(l.t)
	l.publicRouteTable = try(l.EC2.CreateRouteTable(l.ctx, &ec2.CreateRouteTableInput{
		VpcId: vpc,
	})).or(l.t).RouteTable.RouteTableId
	try(l.EC2.CreateRoute(l.ctx, &ec2.CreateRouteInput{
		RouteTableId: l.publicRouteTable, DestinationCidrBlock: aws.String("0.0.0.0/0"), GatewayId: l.internetGateway,
	})).or(l.t)
	for i, zone := range []string{Region + "a", Region + "b"} {
		public := l.createSubnet(zone, fmt.Sprintf("10.0.%d.0/24", i), "kubernetes.io/role/elb")
		try(l.EC2.AssociateRouteTable(l.ctx, &ec2.AssociateRouteTableInput{
			RouteTableId: l.publicRouteTable, SubnetId: &public.ID,
		})).or(l.t)
		private := l.createSubnet(zone, fmt.Sprintf("10.0.%d.0/20", 16*(i+1)), "kubernetes.io/role/internal-elb")
		l.PublicSubnets, l.PrivateSubnets = append(l.PublicSubnets, public), append(l.PrivateSubnets, private)
	}
	l.NodeSecurityGroup = l.CreateSecurityGroup("nodes", map[string]string{l.ClusterTag(): "owned"})
}

func (l *Lab) createSubnet(zone, cidr, roleTag string) Subnet {
	created := try(l.EC2.CreateSubnet(l.ctx, &ec2.CreateSubnetInput{
		VpcId: &l.VPC, AvailabilityZone: &zone, CidrBlock: &cidr,
		TagSpecifications: tagged(ec2types.ResourceTypeSubnet, map[string]string{
			l.ClusterTag(): "shared", roleTag: "1",
		}),
	})).or(l.t)
	return Subnet{ID: *created.Subnet.SubnetId, Zone: zone, CIDR: cidr}
}

// AddSubnet makes a private one in the zone of the first.
func (l *Lab) AddSubnet(cidr string) Subnet {
	l.t.Helper()
	return l.createSubnet(l.PrivateSubnets[0].Zone, cidr, "Name")
}

// CreateSecurityGroup makes a group in the lab's VPC, as an operator would, and returns its ID.
func (l *Lab) CreateSecurityGroup(name string, tags map[string]string) string {
	l.t.Helper()
	return *try(l.EC2.CreateSecurityGroup(l.ctx, &ec2.CreateSecurityGroupInput{
		VpcId: &l.VPC, GroupName: &name, Description: &name,
		TagSpecifications: tagged(ec2types.ResourceTypeSecurityGroup, tags),
	})).or(l.t).GroupId
}

func tagged(resource ec2types.ResourceType, tags map[string]string) []ec2types.TagSpecification {
	if len(tags) == 0 {
		return nil
	}
	specification := ec2types.TagSpecification{ResourceType: resource}
	for key, value := range tags {
		specification.Tags = append(specification.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	return []ec2types.TagSpecification{specification}
}

func (l *Lab) inVPC() []ec2types.Filter {
	return []ec2types.Filter{{Name: aws.String("vpc-id"), Values: []string{l.VPC}}}
}

// destroyNetwork empties and deletes the VPC, since the emulator may outlive the run.
func (l *Lab) destroyNetwork() {
	l.destroyLoadBalancers()
	described := try(l.EC2.DescribeInstances(l.ctx, &ec2.DescribeInstancesInput{Filters: l.inVPC()})).or(l.t)
	for _, reservation := range described.Reservations {
		var ids []string
		for _, instance := range reservation.Instances {
			ids = append(ids, *instance.InstanceId)
		}
		l.Terminate(ids...)
	}
	l.destroySecurityGroups()
	l.destroyRouteTables()
	subnets := try(l.EC2.DescribeSubnets(l.ctx, &ec2.DescribeSubnetsInput{Filters: l.inVPC()})).or(l.t).Subnets
	for _, subnet := range subnets {
		try(l.EC2.DeleteSubnet(l.ctx, &ec2.DeleteSubnetInput{SubnetId: subnet.SubnetId})).or(l.t)
	}
	try(l.EC2.DetachInternetGateway(l.ctx, &ec2.DetachInternetGatewayInput{
		VpcId: &l.VPC, InternetGatewayId: l.internetGateway,
	})).or(l.t)
	try(l.EC2.DeleteInternetGateway(l.ctx, &ec2.DeleteInternetGatewayInput{
		InternetGatewayId: l.internetGateway,
	})).or(l.t)
	try(l.EC2.DeleteVpc(l.ctx, &ec2.DeleteVpcInput{VpcId: &l.VPC})).or(l.t)
}

func (l *Lab) destroyLoadBalancers() {
	for _, classic := range l.classics() {
		try(l.ELB.DeleteLoadBalancer(l.ctx, &elb.DeleteLoadBalancerInput{
			LoadBalancerName: classic.LoadBalancerName,
		})).or(l.t)
	}
	for _, nlb := range l.nlbs() {
		try(l.ELBv2.DeleteLoadBalancer(l.ctx, &elbv2.DeleteLoadBalancerInput{
			LoadBalancerArn: nlb.LoadBalancerArn,
		})).or(l.t)
	}
	for _, group := range l.targetGroups() {
		try(l.ELBv2.DeleteTargetGroup(l.ctx, &elbv2.DeleteTargetGroupInput{
			TargetGroupArn: group.TargetGroupArn,
		})).or(l.t)
	}
}

func (l *Lab) destroySecurityGroups() {
	groups := l.securityGroups()
	for _, group := range groups {
		if len(group.IpPermissions) > 0 {
			try(l.EC2.RevokeSecurityGroupIngress(l.ctx, &ec2.RevokeSecurityGroupIngressInput{
				GroupId: group.GroupId, IpPermissions: group.IpPermissions,
			})).or(l.t)
		}
	}
	for _, group := range groups {
		if *group.GroupName != "default" {
			try(l.EC2.DeleteSecurityGroup(l.ctx, &ec2.DeleteSecurityGroupInput{GroupId: group.GroupId})).or(l.t)
		}
	}
}

func (l *Lab) destroyRouteTables() {
	described := try(l.EC2.DescribeRouteTables(l.ctx, &ec2.DescribeRouteTablesInput{Filters: l.inVPC()})).or(l.t)
	for _, table := range described.RouteTables {
		main := false
		for _, association := range table.Associations {
			if aws.ToBool(association.Main) {
				main = true
				continue
			}
			try(l.EC2.DisassociateRouteTable(l.ctx, &ec2.DisassociateRouteTableInput{
				AssociationId: association.RouteTableAssociationId,
			})).or(l.t)
		}
		if !main {
			try(l.EC2.DeleteRouteTable(l.ctx, &ec2.DeleteRouteTableInput{RouteTableId: table.RouteTableId})).or(l.t)
		}
	}
}
