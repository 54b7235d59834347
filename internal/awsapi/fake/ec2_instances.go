package fake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const instanceNotFound = "InvalidInstanceID.NotFound"

var instanceKind = kind[Instance]{
	notFound: instanceNotFound, minPage: 5, maxPage: 1000,
	tags: func(in Instance) awsapi.Tags { return in.Tags },
	fields: fields[Instance]{
		"instance-id":         one(func(in Instance) string { return in.ID }),
		"instance-type":       one(func(in Instance) string { return in.Type }),
		"instance-state-name": one(func(in Instance) string { return string(in.State) }),
		"availability-zone":   one(func(in Instance) string { return in.Zone }),
		"vpc-id":              one(func(in Instance) string { return in.shown().VPCID }),
		"subnet-id":           one(func(in Instance) string { return in.shown().SubnetID }),
		"private-dns-name":    one(func(in Instance) string { return in.shown().PrivateDNSName }),
		"private-ip-address":  one(func(in Instance) string { return in.shown().PrivateIP }),
		"instance.group-id":   func(in Instance) []string { return in.shown().SecurityGroupIDs },
		"network-interface.addresses.private-ip-address": func(in Instance) []string {
			return slices.Concat(mapped(in.interfaces(), func(eni Interface) []string { return eni.PrivateIPs })...)
		},
	},
}

var stateCodes = map[ec2types.InstanceStateName]int32{
	"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80,
}

// shown is the instance as EC2 describes it: a terminated one has no network.
func (in Instance) shown() Instance {
	if in.State != ec2types.InstanceStateNameTerminated {
		return in
	}
	return Instance{ID: in.ID, Type: in.Type, Zone: in.Zone, State: in.State, LaunchTime: in.LaunchTime, Tags: in.Tags}
}

func (in Instance) running() bool { return in.State == ec2types.InstanceStateNameRunning }

func (in Instance) interfaceID() string { return "eni-" + strings.TrimPrefix(in.ID, "i-") }

func (in Instance) interfaces() []Interface {
	if in.State == ec2types.InstanceStateNameTerminated {
		return nil
	}
	all := append([]Interface{{
		ID: in.interfaceID(), PrivateDNSName: in.PrivateDNSName, SecurityGroupIDs: in.SecurityGroupIDs,
		PrivateIPs: nonEmpty(in.PrivateIP), IPv6s: nonEmpty(in.IPv6),
	}}, in.ExtraInterfaces...)
	for i := range all {
		all[i].VPCID, all[i].SubnetID = in.VPCID, cmp.Or(all[i].SubnetID, in.SubnetID)
		all[i].InstanceID = in.ID
		if all[i].ID == "" {
			all[i].ID = all[0].ID + strconv.Itoa(i)
		}
	}
	return all
}

func (c ec2API) DescribeInstances(
	ctx context.Context, in *ec2.DescribeInstancesInput, _ ...func(*ec2.Options),
) (*ec2.DescribeInstancesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeInstancesOutput, error) {
		if s.LacksManagedResources && in.IncludeManagedResources != nil {
			return nil, refuse("UnknownParameter", "The parameter IncludeManagedResources is not recognized")
		}
		visible := s.Instances
		if !aws.ToBool(in.IncludeManagedResources) {
			visible = maps.Clone(visible)
			maps.DeleteFunc(visible, func(_ string, instance Instance) bool { return instance.Managed })
		}
		found, next, err := instanceKind.list(s, visible,
			query{in.InstanceIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeInstancesOutput{
			NextToken: next,
			Reservations: mapped(found, func(instance Instance) ec2types.Reservation {
				return ec2types.Reservation{
					OwnerId: new(AccountID), Instances: []ec2types.Instance{s.describeInstance(instance.shown())},
				}
			}),
		}, err
	})
}

func (s *state) describeInstance(in Instance) ec2types.Instance {
	out := ec2types.Instance{
		InstanceId: new(in.ID), InstanceType: ec2types.InstanceType(in.Type), LaunchTime: new(in.LaunchTime),
		State: &ec2types.InstanceState{Name: in.State, Code: new(stateCodes[in.State])},
		Placement: &ec2types.Placement{
			AvailabilityZone: new(in.Zone), AvailabilityZoneId: optional(s.Zones[in.Zone].ID),
		},
		VpcId: optional(in.VPCID), SubnetId: optional(in.SubnetID), SourceDestCheck: new(!in.SourceDestCheckOff),
		PrivateIpAddress: optional(in.PrivateIP), PrivateDnsName: new(in.PrivateDNSName),
		PublicIpAddress: optional(in.PublicIP), PublicDnsName: new(in.PublicDNSName),
		SecurityGroups: s.groupIdentifiers(in.SecurityGroupIDs), Tags: in.Tags.EC2(),
	}
	if in.PrimaryIPv6 {
		out.Ipv6Address = optional(in.IPv6)
	}
	for index, eni := range in.interfaces() {
		out.NetworkInterfaces = append(out.NetworkInterfaces, s.describeAttached(in, eni, int32(index)))
	}
	return out
}

func (s *state) describeAttached(in Instance, eni Interface, index int32) ec2types.InstanceNetworkInterface {
	out := ec2types.InstanceNetworkInterface{
		NetworkInterfaceId: new(eni.ID),
		VpcId:              new(eni.VPCID),
		SubnetId:           new(eni.SubnetID),
		Description:        new(eni.Description),
		Status:             ec2types.NetworkInterfaceStatusInUse,
		SourceDestCheck:    new(index > 0 || !in.SourceDestCheckOff),
		Attachment: &ec2types.InstanceNetworkInterfaceAttachment{
			DeviceIndex: &index, NetworkCardIndex: new(int32(0)), Status: ec2types.AttachmentStatusAttached,
		},
		PrivateIpAddress: eni.primaryIP(),
		PrivateDnsName:   optional(eni.PrivateDNSName),
		Groups:           s.groupIdentifiers(eni.SecurityGroupIDs),
		Ipv6Addresses: mapped(eni.IPv6s, func(ip string) ec2types.InstanceIpv6Address {
			return ec2types.InstanceIpv6Address{Ipv6Address: &ip, IsPrimaryIpv6: new(in.PrimaryIPv6 && ip == in.IPv6)}
		}),
	}
	if index == 0 && in.PublicIP != "" {
		out.Association = &ec2types.InstanceNetworkInterfaceAssociation{
			PublicIp: new(in.PublicIP), PublicDnsName: new(in.PublicDNSName),
		}
	}
	for i, ip := range eni.PrivateIPs {
		out.PrivateIpAddresses = append(out.PrivateIpAddresses, ec2types.InstancePrivateIpAddress{
			PrivateIpAddress: &ip, Primary: new(i == 0),
		})
	}
	return out
}

var topologyKind = kind[Instance]{
	minPage: 1, maxPage: 100, defaultPage: 20,
	fields: fields[Instance]{
		"availability-zone": instanceKind.fields["availability-zone"],
		"instance-type":     instanceKind.fields["instance-type"],
	},
}

func (c ec2API) DescribeInstanceTopology(
	ctx context.Context, in *ec2.DescribeInstanceTopologyInput, _ ...func(*ec2.Options),
) (*ec2.DescribeInstanceTopologyOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeInstanceTopologyOutput, error) {
		placed := map[string]Instance{}
		for id, instance := range s.Instances {
			if instance.running() {
				placed[id] = instance
			}
		}
		found, next, err := topologyKind.list(s, placed, query{in.InstanceIds, in.Filters, in.MaxResults, in.NextToken})
		out := &ec2.DescribeInstanceTopologyOutput{
			NextToken: next,
			Instances: mapped(found, func(i Instance) ec2types.InstanceTopology {
				return ec2types.InstanceTopology{
					InstanceId: &i.ID, InstanceType: &i.Type, AvailabilityZone: &i.Zone,
					ZoneId: new(s.Zones[i.Zone].ID), NetworkNodes: slices.Clone(i.NetworkNodes),
				}
			}),
		}
		return out, cmp.Or(err,
			refuseIf(len(in.InstanceIds) > 100, invalidValue, "A call takes at most 100 instance ids"))
	})
}

func (c ec2API) ModifyInstanceAttribute(
	ctx context.Context, in *ec2.ModifyInstanceAttributeInput, _ ...func(*ec2.Options),
) (*ec2.ModifyInstanceAttributeOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.ModifyInstanceAttributeOutput, error) {
		id := aws.ToString(in.InstanceId)
		out := &ec2.ModifyInstanceAttributeOutput{}
		return out, edit(s.Instances, id, absent(instanceNotFound, id), func(instance *Instance) error {
			if in.SourceDestCheck == nil || in.SourceDestCheck.Value == nil {
				return refuse(invalidCombination, "The fake modifies SourceDestCheck only")
			}
			if len(instance.ExtraInterfaces) > 0 {
				return refuse("InvalidInstanceID", "There are multiple interfaces attached to instance '%s'", id)
			}
			instance.SourceDestCheckOff = !*in.SourceDestCheck.Value
			return refuseIf(instance.State == ec2types.InstanceStateNameTerminated, "IncorrectInstanceState",
				"The instance '%s' is terminated", id)
		})
	})
}

// ModifyNetworkInterfaceAttribute knows only primary interfaces, and their SourceDestCheck.
func (c ec2API) ModifyNetworkInterfaceAttribute(
	ctx context.Context, in *ec2.ModifyNetworkInterfaceAttributeInput, _ ...func(*ec2.Options),
) (*ec2.ModifyNetworkInterfaceAttributeOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.ModifyNetworkInterfaceAttributeOutput, error) {
		id, out := aws.ToString(in.NetworkInterfaceId), &ec2.ModifyNetworkInterfaceAttributeOutput{}
		notFound := absent("InvalidNetworkInterfaceID.NotFound", id)
		return out, edit(s.Instances, instanceWith(id), notFound, func(instance *Instance) error {
			instance.SourceDestCheckOff = !*in.SourceDestCheck.Value
			return nil
		})
	})
}

// instanceWith is the reverse of interfaceID.
func instanceWith(interfaceID string) string { return strings.Replace(interfaceID, "eni-", "i-", 1) }

func absent(code, id string) error { return refuse(code, "'%s' does not exist", id) }
