// Package subnets chooses a load balancer's subnets. It is pure.
package subnets

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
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
	// IsOnOutpost says that ELB cannot use it, although it bears the name of an ordinary zone.
	IsOnOutpost bool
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

// Ranges returns the subnets' ranges of both families.
func (list Subnets) Ranges() []netip.Prefix { return append(list.CIDRs(false), list.CIDRs(true)...) }

// Zones returns each subnet's zone.
func (list Subnets) Zones() []string {
	zones := make([]string, len(list))
	for i, subnet := range list {
		zones[i] = subnet.Zone
	}
	return zones
}

// ZoneOf returns that of the subnet which has the address, or "".
func (list Subnets) ZoneOf(address netip.Addr) string {
	for _, subnet := range list {
		if subnet.CIDR.Contains(address) || subnet.IPv6CIDR.Contains(address) {
			return subnet.Zone
		}
	}
	return ""
}

// HasZone reports whether a subnet is in the zone.
func (list Subnets) HasZone(zone string) bool {
	return slices.ContainsFunc(list, func(subnet Subnet) bool { return subnet.Zone == zone })
}

// Describe returns the subnets in EC2's answer, in order of ID.
func Describe(found []ec2types.Subnet) Subnets {
	list := make(Subnets, len(found))
	for i, subnet := range found {
		list[i] = Subnet{
			ID: aws.ToString(subnet.SubnetId), Zone: aws.ToString(subnet.AvailabilityZone),
			FreeAddresses: aws.ToInt32(subnet.AvailableIpAddressCount), Tags: awsapi.TagsFromEC2(subnet.Tags),
			IsOnOutpost: aws.ToString(subnet.OutpostArn) != "",
		}
		// A subnet without a family keeps the zero prefix for it.
		list[i].CIDR, _ = netip.ParsePrefix(aws.ToString(subnet.CidrBlock))
		for _, block := range subnet.Ipv6CidrBlockAssociationSet {
			if block.Ipv6CidrBlockState != nil &&
				block.Ipv6CidrBlockState.State == ec2types.SubnetCidrBlockStateCodeAssociated {
				list[i].IPv6CIDR, _ = netip.ParsePrefix(aws.ToString(block.Ipv6CidrBlock))
			}
		}
	}
	slices.SortFunc(list, func(a, b Subnet) int { return strings.Compare(a.ID, b.ID) })
	return list
}
