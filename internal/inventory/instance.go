// Package inventory is the one shared view of the cluster's EC2 instances.
package inventory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Instance is what EC2 last said of an instance. It is shared: never modify one.
type Instance struct {
	ID               string
	State            ec2types.InstanceStateName
	VPCID            string
	Zone             string
	Tags             awsapi.Tags
	SecurityGroupIDs []string

	Type           string
	SubnetID       string
	PrivateIP      string
	PublicIP       string
	PrivateDNSName string
	PublicDNSName  string
	// Interfaces are those in use, by device index.
	Interfaces []Interface
}

// Interface holds the addresses of one network interface.
type Interface struct {
	ID string
	// IPv4 starts with the primary address.
	IPv4 []string
	// IPv6 is the first such address, or empty.
	IPv6 string
}

func compact(described *ec2types.Instance) *Instance {
	instance := &Instance{
		ID:             aws.ToString(described.InstanceId),
		VPCID:          aws.ToString(described.VpcId),
		Tags:           awsapi.TagsFromEC2(described.Tags),
		Type:           string(described.InstanceType),
		SubnetID:       aws.ToString(described.SubnetId),
		PrivateIP:      aws.ToString(described.PrivateIpAddress),
		PublicIP:       aws.ToString(described.PublicIpAddress),
		PrivateDNSName: aws.ToString(described.PrivateDnsName),
		PublicDNSName:  aws.ToString(described.PublicDnsName),
		Interfaces:     interfacesInUse(described.NetworkInterfaces),
	}
	if described.State != nil {
		instance.State = described.State.Name
	}
	if described.Placement != nil {
		instance.Zone = aws.ToString(described.Placement.AvailabilityZone)
	}
	for _, group := range described.SecurityGroups {
		instance.SecurityGroupIDs = append(instance.SecurityGroupIDs, aws.ToString(group.GroupId))
	}
	slices.Sort(instance.SecurityGroupIDs)
	return instance
}

func interfacesInUse(described []ec2types.InstanceNetworkInterface) []Interface {
	var inUse []Interface
	for _, eni := range slices.SortedStableFunc(slices.Values(described), byAttachment) {
		if eni.Status != ec2types.NetworkInterfaceStatusInUse {
			continue
		}
		addresses := Interface{ID: aws.ToString(eni.NetworkInterfaceId)}
		for _, private := range eni.PrivateIpAddresses {
			position := len(addresses.IPv4)
			if aws.ToBool(private.Primary) {
				position = 0
			}
			addresses.IPv4 = slices.Insert(addresses.IPv4, position, aws.ToString(private.PrivateIpAddress))
		}
		if len(eni.Ipv6Addresses) > 0 {
			addresses.IPv6 = aws.ToString(eni.Ipv6Addresses[0].Ipv6Address)
		}
		inUse = append(inUse, addresses)
	}
	return inUse
}

// byAttachment also compares network cards, since each card has its own device 0.
func byAttachment(a, b ec2types.InstanceNetworkInterface) int {
	unattached := &ec2types.InstanceNetworkInterfaceAttachment{}
	first, second := cmp.Or(a.Attachment, unattached), cmp.Or(b.Attachment, unattached)
	return cmp.Or(
		cmp.Compare(aws.ToInt32(first.DeviceIndex), aws.ToInt32(second.DeviceIndex)),
		cmp.Compare(aws.ToInt32(first.NetworkCardIndex), aws.ToInt32(second.NetworkCardIndex)),
	)
}

// sameForTargeting compares what load balancers read of an instance.
func sameForTargeting(a, b *Instance) bool {
	return a.State == b.State && a.VPCID == b.VPCID && a.Zone == b.Zone &&
		maps.Equal(a.Tags, b.Tags) && slices.Equal(a.SecurityGroupIDs, b.SecurityGroupIDs)
}
