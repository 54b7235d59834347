package instances

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// addressesPerCall leaves one of EC2's 200 filter values for the VPC.
const addressesPerCall = 199

// fargateAddress returns 10.0.1.5 for a provider ID that ends in fargate-ip-10-0-1-5.ec2.internal or fargate-10.0.1.5.
func fargateAddress(node *v1.Node) string {
	kind, name := providerid.Parse(node.Spec.ProviderID)
	if kind != providerid.Fargate {
		return ""
	}
	name = strings.TrimPrefix(name, "fargate-")
	if address, err := netip.ParseAddr(name); err == nil && address.Is4() {
		return address.String()
	}
	return addressInHostname(name)
}

func (i *Instances) fargateExists(ctx context.Context, address string) (bool, error) {
	seen := i.fargate.observe(ctx, address, stateMaxAge, i.peers(anyNode, fargateAddress))
	return seen.err != nil || seen.missingFor < goneAfter, seen.err
}

func (i *Instances) fargateMetadata(
	ctx context.Context, node *v1.Node, address string,
) (*cloudprovider.InstanceMetadata, error) {
	seen := i.fargate.observe(ctx, address, metadataMaxAge, i.peers(anyNode, fargateAddress))
	if seen.err != nil {
		return nil, seen.err
	}
	if seen.eni == nil {
		return nil, fmt.Errorf("%w: no network interface in use in %s has the address %s",
			cloudprovider.InstanceNotFound, i.fargate.vpcID, address)
	}
	return i.withZoneID(ctx, node, &cloudprovider.InstanceMetadata{
		ProviderID: node.Spec.ProviderID, NodeAddresses: interfaceAddresses(seen.eni, i.families),
		Zone: aws.ToString(seen.eni.AvailabilityZone), Region: i.region,
	})
}

func interfaceAddresses(eni *ec2types.NetworkInterface, families []v1.IPFamily) []v1.NodeAddress {
	var all []v1.NodeAddress
	for _, family := range families {
		if family == v1.IPv4Protocol {
			all = append(all, v1.NodeAddress{Type: v1.NodeInternalIP, Address: aws.ToString(eni.PrivateIpAddress)})
		} else if len(eni.Ipv6Addresses) > 0 {
			all = append(all, v1.NodeAddress{
				Type: v1.NodeInternalIP, Address: aws.ToString(eni.Ipv6Addresses[0].Ipv6Address),
			})
		}
	}
	if name := aws.ToString(eni.PrivateDnsName); name != "" {
		all = append(all, v1.NodeAddress{Type: v1.NodeInternalDNS, Address: name})
	}
	return all
}

// fargateInterfaces finds Fargate nodes, which EC2 shows only as network interfaces.
type fargateInterfaces struct {
	ec2   awsapi.EC2Reader
	vpcID string
	clock clock.PassiveClock

	// mu is held for the length of a read, so that callers share it.
	mu        sync.Mutex
	sightings map[string]sighting
}

// sighting is EC2's latest answer about one address.
type sighting struct {
	eni *ec2types.NetworkInterface
	err error
	at  time.Time
	// missingFor is how long EC2 has been answering without it. A failure starts the count again.
	missingFor time.Duration
}

// observe reads every Fargate node's interface when the answer for this one is too old.
func (f *fargateInterfaces) observe(
	ctx context.Context, address string, maxAge time.Duration, all func() []string,
) sighting {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sightings[address].eni == nil {
		maxAge = min(maxAge, stateMaxAge)
	}
	if f.clock.Since(f.sightings[address].at) >= maxAge {
		addresses := slices.Compact(slices.Sorted(slices.Values(append(all(), address))))
		sightings := make(map[string]sighting, len(addresses))
		for chunk := range slices.Chunk(addresses, addressesPerCall) {
			shown, err := f.describe(ctx, chunk)
			for _, asked := range chunk {
				sightings[asked] = f.sightings[asked].after(shown[asked], err, f.clock.Now())
			}
		}
		f.sightings = sightings
	}
	return f.sightings[address]
}

func (s sighting) after(eni *ec2types.NetworkInterface, err error, now time.Time) sighting {
	next := sighting{eni: eni, err: err, at: now}
	if s.missing() && next.missing() {
		next.missingFor = s.missingFor + now.Sub(s.at)
	}
	return next
}

func (s sighting) missing() bool { return !s.at.IsZero() && s.eni == nil && s.err == nil }

// describe asks again for those that are not listed: an account can hide the interfaces that an AWS service manages.
func (f *fargateInterfaces) describe(
	ctx context.Context, addresses []string,
) (map[string]*ec2types.NetworkInterface, error) {
	inUse, err := f.list(ctx, addresses, nil)
	unlisted := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return inUse[address] != nil })
	if err != nil || len(unlisted) == 0 {
		return inUse, err
	}
	hidden, err := f.list(ctx, unlisted, new(true))
	maps.Copy(inUse, hidden)
	return inUse, awsapi.Ignore(awsapi.IsUnknownParameter, err)
}

func (f *fargateInterfaces) list(
	ctx context.Context, addresses []string, includeManaged *bool,
) (map[string]*ec2types.NetworkInterface, error) {
	pages := ec2.NewDescribeNetworkInterfacesPaginator(f.ec2, &ec2.DescribeNetworkInterfacesInput{
		IncludeManagedResources: includeManaged,
		Filters: []ec2types.Filter{
			awsapi.Filter("vpc-id", f.vpcID), awsapi.Filter("private-ip-address", addresses...),
		},
	})
	found, err := awsapi.Collect(ctx, pages,
		func(page *ec2.DescribeNetworkInterfacesOutput) []ec2types.NetworkInterface {
			return page.NetworkInterfaces
		})
	if err != nil {
		return nil, fmt.Errorf("reading the network interfaces of Fargate nodes: %w", awsapi.Brief(err))
	}
	inUse := map[string]*ec2types.NetworkInterface{}
	for _, eni := range found {
		if eni.Status == ec2types.NetworkInterfaceStatusInUse {
			inUse[aws.ToString(eni.PrivateIpAddress)] = &eni
		}
	}
	return inUse, nil
}
