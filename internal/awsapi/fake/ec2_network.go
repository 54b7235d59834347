package fake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

var zoneKind = kind[Zone]{notFound: invalidValue, fields: fields[Zone]{
	"zone-name": one(func(z Zone) string { return z.Name }),
	"zone-id":   one(func(z Zone) string { return z.ID }),
	"zone-type": one(func(z Zone) string { return z.Type }),
	"state":     one(func(Zone) string { return "available" }),
}}

func (c ec2API) DescribeAvailabilityZones(
	ctx context.Context, in *ec2.DescribeAvailabilityZonesInput, _ ...func(*ec2.Options),
) (*ec2.DescribeAvailabilityZonesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeAvailabilityZonesOutput, error) {
		s.Settings = &Settings{} // this call has no pages
		found, _, err := zoneKind.list(s, s.Zones, query{ids: in.ZoneNames, filters: in.Filters})
		found = where(found, func(z Zone) bool { return len(in.ZoneIds) == 0 || slices.Contains(in.ZoneIds, z.ID) })
		return &ec2.DescribeAvailabilityZonesOutput{
			AvailabilityZones: mapped(found, func(z Zone) ec2types.AvailabilityZone {
				return ec2types.AvailabilityZone{
					ZoneName:   &z.Name,
					ZoneId:     &z.ID,
					ZoneType:   &z.Type,
					RegionName: new(s.Region),
					State:      ec2types.AvailabilityZoneStateAvailable,
				}
			}),
		}, err
	})
}

const subnetIDNotFound = "InvalidSubnetID.NotFound"

var subnetKind = kind[Subnet]{
	notFound: subnetIDNotFound, minPage: 5, maxPage: 1000,
	tags: func(n Subnet) awsapi.Tags { return n.Tags },
	fields: fields[Subnet]{
		"subnet-id":         one(func(n Subnet) string { return n.ID }),
		"vpc-id":            one(func(n Subnet) string { return n.VPCID }),
		"availability-zone": one(func(n Subnet) string { return n.Zone }),
		"cidr-block":        one(func(n Subnet) string { return n.CIDR }),
		"state":             one(func(Subnet) string { return "available" }),
	},
}

func (c ec2API) DescribeSubnets(
	ctx context.Context, in *ec2.DescribeSubnetsInput, _ ...func(*ec2.Options),
) (*ec2.DescribeSubnetsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeSubnetsOutput, error) {
		found, next, err := subnetKind.list(s, s.Subnets, query{in.SubnetIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeSubnetsOutput{NextToken: next, Subnets: mapped(found, s.describeSubnet)}, err
	})
}

func (s *state) describeSubnet(n Subnet) ec2types.Subnet {
	return ec2types.Subnet{
		SubnetId:                &n.ID,
		VpcId:                   &n.VPCID,
		AvailabilityZone:        &n.Zone,
		AvailabilityZoneId:      new(s.Zones[n.Zone].ID),
		CidrBlock:               optional(n.CIDR),
		Ipv6Native:              new(n.CIDR == ""),
		AvailableIpAddressCount: &n.FreeAddresses,
		OutpostArn:              optional(n.OutpostARN),
		OwnerId:                 new(AccountID),
		State:                   ec2types.SubnetStateAvailable,
		Tags:                    n.Tags.EC2(),
		Ipv6CidrBlockAssociationSet: mapped(nonEmpty(n.IPv6CIDR),
			func(cidr string) ec2types.SubnetIpv6CidrBlockAssociation {
				return ec2types.SubnetIpv6CidrBlockAssociation{
					Ipv6CidrBlock: &cidr,
					Ipv6CidrBlockState: &ec2types.SubnetCidrBlockState{
						State: ec2types.SubnetCidrBlockStateCodeAssociated,
					},
				}
			}),
	}
}

var interfaceKind = kind[Interface]{
	notFound: "InvalidNetworkInterfaceID.NotFound", minPage: 5, maxPage: 1000,
	fields: fields[Interface]{
		"network-interface-id":         one(func(eni Interface) string { return eni.ID }),
		"description":                  one(func(eni Interface) string { return eni.Description }),
		"vpc-id":                       one(func(eni Interface) string { return eni.VPCID }),
		"subnet-id":                    one(func(eni Interface) string { return eni.SubnetID }),
		"private-dns-name":             one(func(eni Interface) string { return eni.PrivateDNSName }),
		"private-ip-address":           func(eni Interface) []string { return eni.PrivateIPs },
		"addresses.private-ip-address": func(eni Interface) []string { return eni.PrivateIPs },
		"ipv6-addresses.ipv6-address":  func(eni Interface) []string { return eni.IPv6s },
		"attachment.instance-id":       one(func(eni Interface) string { return eni.InstanceID }),
		"group-id":                     func(eni Interface) []string { return eni.SecurityGroupIDs },
	},
}

func (c ec2API) DescribeNetworkInterfaces(
	ctx context.Context, in *ec2.DescribeNetworkInterfacesInput, _ ...func(*ec2.Options),
) (*ec2.DescribeNetworkInterfacesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeNetworkInterfacesOutput, error) {
		found, next, err := interfaceKind.list(s, s.allInterfaces(),
			query{in.NetworkInterfaceIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeNetworkInterfacesOutput{
			NextToken: next, NetworkInterfaces: mapped(found, s.describeInterface),
		}, err
	})
}

func (s *state) describeInterface(eni Interface) ec2types.NetworkInterface {
	return ec2types.NetworkInterface{
		Attachment: &ec2types.NetworkInterfaceAttachment{InstanceId: optional(eni.InstanceID)},
		Ipv4Prefixes: mapped(eni.Prefixes, func(prefix string) ec2types.Ipv4PrefixSpecification {
			return ec2types.Ipv4PrefixSpecification{Ipv4Prefix: &prefix}
		}),
		NetworkInterfaceId: &eni.ID,
		Description:        &eni.Description,
		VpcId:              &eni.VPCID,
		SubnetId:           &eni.SubnetID,
		AvailabilityZone:   new(s.Subnets[eni.SubnetID].Zone),
		Status:             ec2types.NetworkInterfaceStatusInUse,
		PrivateIpAddress:   eni.primaryIP(),
		PrivateDnsName:     optional(eni.PrivateDNSName),
		Groups:             s.groupIdentifiers(eni.SecurityGroupIDs),
		PrivateIpAddresses: mapped(eni.PrivateIPs, func(ip string) ec2types.NetworkInterfacePrivateIpAddress {
			return ec2types.NetworkInterfacePrivateIpAddress{
				PrivateIpAddress: &ip, Primary: new(ip == eni.PrivateIPs[0]),
			}
		}),
		Ipv6Addresses: mapped(eni.IPv6s, func(ip string) ec2types.NetworkInterfaceIpv6Address {
			return ec2types.NetworkInterfaceIpv6Address{Ipv6Address: &ip}
		}),
	}
}

func (eni Interface) primaryIP() *string { return optional(cmp.Or(eni.PrivateIPs...)) }

func (s *state) allInterfaces() map[string]Interface {
	all := map[string]Interface{}
	add := func(interfaces ...Interface) {
		for _, eni := range interfaces {
			if !s.passed(eni.GoneAt) {
				all[eni.ID] = eni
			}
		}
	}
	add(slices.Collect(maps.Values(s.Interfaces))...)
	for _, in := range s.Instances {
		add(in.interfaces()...)
	}
	for _, lb := range s.Classics {
		add(lb.interfaces()...)
	}
	for _, lb := range s.NLBs {
		add(lb.interfaces()...)
	}
	return all
}

func (lb Classic) interfaces() []Interface {
	return mapped(lb.SubnetIDs, func(subnet string) Interface {
		return balancerInterface(lb.Name, lb.VPCID, subnet, lb.SecurityGroupIDs)
	})
}

func (lb NLB) interfaces() []Interface {
	_, name, _ := strings.Cut(lb.ARN, "/")
	return mapped(lb.Subnets, func(m SubnetMapping) Interface {
		return balancerInterface(name, lb.VPCID, m.SubnetID, lb.SecurityGroupIDs)
	})
}

func balancerInterface(name, vpc, subnet string, groups []string) Interface {
	return Interface{
		ID:               "eni-" + name + "-" + subnet,
		Description:      "ELB " + name,
		VPCID:            vpc,
		SubnetID:         subnet,
		SecurityGroupIDs: groups,
	}
}

func (c ec2API) DescribeVpcPeeringConnections(
	ctx context.Context, in *ec2.DescribeVpcPeeringConnectionsInput, _ ...func(*ec2.Options),
) (*ec2.DescribeVpcPeeringConnectionsOutput, error) {
	return serve(ctx, c.account, in, func(*state) (*ec2.DescribeVpcPeeringConnectionsOutput, error) {
		return &ec2.DescribeVpcPeeringConnectionsOutput{}, nil // The account has none.
	})
}

// NameAddress gives an Elastic IP its Name tag.
func (a *Account) NameAddress(allocationID, name string) {
	a.change(func(s *state) {
		if s.AddressNames == nil {
			s.AddressNames = map[string]string{}
		}
		s.AddressNames[allocationID] = name
	})
}

func (c ec2API) DescribeAddresses(
	ctx context.Context, in *ec2.DescribeAddressesInput, _ ...func(*ec2.Options),
) (*ec2.DescribeAddressesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeAddressesOutput, error) {
		return &ec2.DescribeAddressesOutput{Addresses: mapped(slices.Sorted(maps.Keys(s.AddressNames)),
			func(id string) ec2types.Address {
				return ec2types.Address{AllocationId: &id, Tags: awsapi.Tags{"Name": s.AddressNames[id]}.EC2()}
			})}, nil
	})
}
