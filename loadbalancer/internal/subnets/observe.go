// Package subnets reads the VPC's subnets and chooses a load balancer's.
package subnets

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Subnet is one subnet of the VPC.
type Subnet struct {
	ID, Zone      string
	CIDR          netip.Prefix
	IPv6CIDR      netip.Prefix
	FreeAddresses int32
	Tags          awsapi.Tags
}

// Subnets is a list of subnets.
type Subnets []Subnet

// IDs returns the subnets' IDs.
func (list Subnets) IDs() []string {
	ids := make([]string, len(list))
	for i, subnet := range list {
		ids[i] = subnet.ID
	}
	return ids
}

// Only returns the subnets that have one of the IDs.
func (list Subnets) Only(ids []string) Subnets {
	return list.where(func(subnet Subnet) bool { return slices.Contains(ids, subnet.ID) })
}

// CIDRs returns the subnets' ranges of one family, where they have one.
func (list Subnets) CIDRs(ipv6 bool) []netip.Prefix {
	var cidrs []netip.Prefix
	for _, subnet := range list {
		cidr := subnet.CIDR
		if ipv6 {
			cidr = subnet.IPv6CIDR
		}
		if cidr.IsValid() {
			cidrs = append(cidrs, cidr)
		}
	}
	return cidrs
}

// HasZone reports whether a subnet is in the zone.
func (list Subnets) HasZone(zone string) bool {
	return slices.ContainsFunc(list, func(subnet Subnet) bool { return subnet.Zone == zone })
}

// Observe returns the VPC's subnets in order of ID.
func Observe(ctx context.Context, reader awsapi.EC2Reader, vpcID string) (Subnets, error) {
	found, err := awsapi.Collect(ctx,
		ec2.NewDescribeSubnetsPaginator(reader, &ec2.DescribeSubnetsInput{Filters: inVPC(vpcID), MaxResults: aws.Int32(1000)}),
		func(page *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return page.Subnets })
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("EC2 lists no subnet in %s", vpcID)
	}
	list := make(Subnets, len(found))
	for i, subnet := range found {
		list[i] = Subnet{
			ID: aws.ToString(subnet.SubnetId), Zone: aws.ToString(subnet.AvailabilityZone),
			FreeAddresses: aws.ToInt32(subnet.AvailableIpAddressCount), Tags: awsapi.TagsFromEC2(subnet.Tags),
		}
		// A subnet without a family keeps the zero prefix for it.
		list[i].CIDR, _ = netip.ParsePrefix(aws.ToString(subnet.CidrBlock))
		for _, block := range subnet.Ipv6CidrBlockAssociationSet {
			if block.Ipv6CidrBlockState != nil && block.Ipv6CidrBlockState.State == ec2types.SubnetCidrBlockStateCodeAssociated {
				list[i].IPv6CIDR, _ = netip.ParsePrefix(aws.ToString(block.Ipv6CidrBlock))
			}
		}
	}
	slices.SortFunc(list, func(a, b Subnet) int { return strings.Compare(a.ID, b.ID) })
	return list, nil
}

// Topology is what discovery needs beyond the subnets themselves.
type Topology struct {
	// routesToInternet is by subnet ID, for subnets with a route table of their own.
	routesToInternet map[string]bool
	mainIsPublic     bool
	// edgeZones are Local and Wavelength Zones, where ELB does not run.
	edgeZones []string
}

func (t Topology) isPublic(subnetID string) bool {
	if public, explicit := t.routesToInternet[subnetID]; explicit {
		return public
	}
	return t.mainIsPublic
}

// ObserveTopology reads the VPC's route tables and the region's zones.
func ObserveTopology(ctx context.Context, reader awsapi.EC2Reader, vpcID string) (Topology, error) {
	tables, err := awsapi.Collect(ctx,
		ec2.NewDescribeRouteTablesPaginator(reader, &ec2.DescribeRouteTablesInput{Filters: inVPC(vpcID), MaxResults: aws.Int32(100)}),
		func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
	if err != nil {
		return Topology{}, err
	}
	zones, err := reader.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return Topology{}, err
	}
	topology := Topology{routesToInternet: map[string]bool{}}
	for _, table := range tables {
		public := slices.ContainsFunc(table.Routes, func(route ec2types.Route) bool { return strings.HasPrefix(aws.ToString(route.GatewayId), "igw") })
		for _, association := range table.Associations {
			if aws.ToBool(association.Main) {
				topology.mainIsPublic = public
			}
			if association.SubnetId != nil {
				topology.routesToInternet[*association.SubnetId] = public
			}
		}
	}
	for _, zone := range zones.AvailabilityZones {
		if kind := aws.ToString(zone.ZoneType); kind != "" && kind != "availability-zone" {
			topology.edgeZones = append(topology.edgeZones, aws.ToString(zone.ZoneName))
		}
	}
	return topology, nil
}

func inVPC(vpcID string) []ec2types.Filter { return []ec2types.Filter{awsapi.Filter("vpc-id", vpcID)} }
