package observe

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
)

const (
	describeInterfaces = "ec2:DescribeNetworkInterfaces"
	// How long it is believed that an address is on an interface with certain groups, and that it is on none.
	interfaceTTL   = 10 * time.Minute
	noInterfaceTTL = 4 * time.Second
	// The lengths of the prefixes that EC2 delegates to an interface.
	ipv4PrefixBits = 28
	ipv6PrefixBits = 80
)

// interfaces reads the network interfaces of pods.
type interfaces struct {
	account
	// groups holds security group IDs, by onInstance and ofPod.
	groups *utilcache.Expiring
}

// onInstance is an address or prefix of an instance's interface, which serves one pod after another.
type onInstance struct {
	instanceID string
	prefix     netip.Prefix
}

// ofPod is an address on an interface that goes with its pod.
type ofPod struct {
	uid     types.UID
	address netip.Addr
}

// readPodGroups returns the security groups of each pod's interface: nil if EC2 shows none, and empty if IAM hides it.
// One answer has all of an interface's spare addresses, so most new pods cost no call.
func (i *interfaces) readPodGroups(ctx context.Context, pods []binding.PodAddress) (map[netip.Addr][]string, error) {
	groups := make(map[netip.Addr][]string, len(pods))
	isKnown := func(pod binding.PodAddress) bool {
		ids, known := i.recallPodGroups(pod)
		groups[pod.Address] = ids
		return known
	}
	unknown := slices.DeleteFunc(slices.Clone(pods), isKnown)
	// No filter finds an address in a delegated prefix, so those are looked for by instance.
	for _, filterFor := range []func(binding.PodAddress) (name, value string){byAddress, byInstance} {
		allowed, err := i.Permissions.ifAllowed(describeInterfaces, "rules for pods whose groups are not their node's",
			func() error {
				return i.learn(ctx, unknown, filterFor)
			})
		if err != nil {
			return nil, err
		}
		if !allowed {
			for _, pod := range unknown {
				groups[pod.Address] = []string{}
			}
			return groups, nil
		}
		unknown = slices.DeleteFunc(unknown, isKnown)
	}
	for _, pod := range unknown {
		i.groups.Set(ofPod{pod.UID, pod.Address}, []string(nil), noInterfaceTTL)
	}
	return groups, nil
}

func byAddress(pod binding.PodAddress) (name, value string) {
	if pod.Address.Is6() {
		return "ipv6-addresses.ipv6-address", pod.Address.String()
	}
	return "addresses.private-ip-address", pod.Address.String()
}

func byInstance(pod binding.PodAddress) (name, value string) {
	return "attachment.instance-id", pod.InstanceID
}

func (i *interfaces) recallPodGroups(pod binding.PodAddress) (groupIDs []string, known bool) {
	alone := netip.PrefixFrom(pod.Address, pod.Address.BitLen())
	delegated := netip.PrefixFrom(pod.Address, ipv4PrefixBits)
	if pod.Address.Is6() {
		delegated = netip.PrefixFrom(pod.Address, ipv6PrefixBits)
	}
	found, known := i.groups.Get(onInstance{pod.InstanceID, alone})
	if !known {
		found, known = i.groups.Get(onInstance{pod.InstanceID, delegated.Masked()})
	}
	if !known {
		found, known = i.groups.Get(ofPod{pod.UID, pod.Address})
	}
	groupIDs, _ = found.([]string)
	// A bare address that is on no node gets no rule: it could be anything in the VPC.
	return groupIDs, known || (!pod.IsPod && pod.InstanceID == "")
}

func (i *interfaces) learn(
	ctx context.Context, pods []binding.PodAddress, filterFor func(binding.PodAddress) (name, value string),
) error {
	filters, podsByAddress := map[string]sets.Set[string]{}, map[netip.Addr]types.UID{}
	for _, pod := range pods {
		if name, value := filterFor(pod); value != "" {
			filters[name] = sets.New(value).Union(filters[name])
		}
		if pod.IsPod {
			podsByAddress[pod.Address] = pod.UID
		}
	}
	for name, values := range filters {
		for batch := range slices.Chunk(sets.List(values), filterBatch) {
			input := &ec2.DescribeNetworkInterfacesInput{
				Filters: append(i.inVPC(), awsapi.Filter(name, batch...)), MaxResults: aws.Int32(1000),
			}
			found, err := awsapi.Collect(ctx, ec2.NewDescribeNetworkInterfacesPaginator(i.aws.EC2, input),
				func(page *ec2.DescribeNetworkInterfacesOutput) []ec2types.NetworkInterface {
					return page.NetworkInterfaces
				})
			if err != nil {
				return err
			}
			for _, described := range found {
				i.keep(described, podsByAddress)
			}
		}
	}
	return nil
}

func (i *interfaces) keep(described ec2types.NetworkInterface, pods map[netip.Addr]types.UID) {
	groupIDs := []string{}
	for _, group := range described.Groups {
		groupIDs = append(groupIDs, aws.ToString(group.GroupId))
	}
	for _, prefix := range prefixesOf(described) {
		if described.Attachment != nil && described.Attachment.InstanceId != nil {
			i.groups.Set(onInstance{*described.Attachment.InstanceId, prefix}, groupIDs, interfaceTTL)
		}
		if uid, isPods := pods[prefix.Addr()]; isPods {
			i.groups.Set(ofPod{uid, prefix.Addr()}, groupIDs, interfaceTTL)
		}
	}
}

func prefixesOf(described ec2types.NetworkInterface) []netip.Prefix {
	var texts []string
	for _, address := range described.PrivateIpAddresses {
		texts = append(texts, aws.ToString(address.PrivateIpAddress)+"/32")
	}
	for _, address := range described.Ipv6Addresses {
		texts = append(texts, aws.ToString(address.Ipv6Address)+"/128")
	}
	for _, prefix := range described.Ipv4Prefixes {
		texts = append(texts, aws.ToString(prefix.Ipv4Prefix))
	}
	for _, prefix := range described.Ipv6Prefixes {
		texts = append(texts, aws.ToString(prefix.Ipv6Prefix))
	}
	prefixes := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefixes[i], _ = netip.ParsePrefix(text) // One that is malformed matches no pod.
	}
	return prefixes
}
