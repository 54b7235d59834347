// Package nlb compares a Network Load Balancer with what is wanted of it. It is pure.
package nlb

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Description is what DescribeLoadBalancers says of one load balancer.
type Description = elbv2types.LoadBalancer

// GroupDescription is what DescribeTargetGroups says of one target group.
type GroupDescription = elbv2types.TargetGroup

// Describe returns the load balancer in a description, without its target groups.
func Describe(found Description) balancer.LoadBalancer {
	lb := balancer.LoadBalancer{
		Kind: spec.Network, Exists: true, Name: aws.ToString(found.LoadBalancerName),
		ARN: aws.ToString(found.LoadBalancerArn), Hostname: aws.ToString(found.DNSName),
		Internal: found.Scheme == elbv2types.LoadBalancerSchemeEnumInternal, GroupIDs: found.SecurityGroups,
		ElasticIPs: map[string]string{}, CreatedAt: aws.ToTime(found.CreatedTime),
	}
	if found.State != nil && found.State.Code == elbv2types.LoadBalancerStateEnumFailed {
		lb.Failure = cmp.Or(aws.ToString(found.State.Reason), "no reason given")
	}
	for _, zone := range found.AvailabilityZones {
		lb.SubnetIDs = append(lb.SubnetIDs, aws.ToString(zone.SubnetId))
		for _, address := range zone.LoadBalancerAddresses {
			if address.AllocationId != nil {
				lb.ElasticIPs[aws.ToString(zone.ZoneName)] = *address.AllocationId
			}
			for _, fixed := range []*string{address.AllocationId, address.PrivateIPv4Address, address.IPv6Address} {
				if fixed != nil {
					lb.FixedAddresses = append(lb.FixedAddresses, *fixed)
				}
			}
		}
	}
	return lb
}

// NameTest reports whether a target group with this name may be the load balancer's.
type NameTest func(name string) bool

// GroupsInUse returns the target groups of ours in a listing that the load balancer forwards to.
func GroupsInUse(
	id ownership.LoadBalancer, arn string, listing []GroupDescription, named NameTest,
) targets.TargetGroups {
	return describeGroups(id, listing, named, true, func(found GroupDescription) bool {
		return slices.Contains(found.LoadBalancerArns, arn)
	})
}

// UnusedGroups returns the target groups in a listing that no load balancer forwards to, and that may be ours.
// arn is empty if there is no load balancer.
func UnusedGroups(
	id ownership.LoadBalancer, arn string, listing []GroupDescription, named NameTest,
) targets.TargetGroups {
	// A target group can still list a load balancer that has just been deleted.
	wasOurs := func(other string) bool { return other != arn && id.HasARN(other) }
	return describeGroups(id, listing, named, false, func(found GroupDescription) bool {
		return len(found.LoadBalancerArns) == 0 || slices.ContainsFunc(found.LoadBalancerArns, wasOurs)
	})
}

// TakenNames returns the names that could be ours, of the target groups that other load balancers forward to.
func TakenNames(id ownership.LoadBalancer, listing []GroupDescription) sets.Set[string] {
	taken := sets.New[string]()
	for _, found := range listing {
		name := aws.ToString(found.TargetGroupName)
		if id.MayHaveNamed(name) && len(found.LoadBalancerArns) > 0 &&
			!slices.ContainsFunc(found.LoadBalancerArns, id.HasARN) {
			taken.Insert(name)
		}
	}
	return taken
}

// HasTwinInUse reports whether the load balancer forwards to a group that is the same but for its name.
func HasTwinInUse(id ownership.LoadBalancer, group GroupDescription, listing []GroupDescription) bool {
	one := DescribeGroup(group)
	return slices.ContainsFunc(listing, func(found GroupDescription) bool {
		other := DescribeGroup(found)
		return slices.ContainsFunc(found.LoadBalancerArns, id.HasARN) &&
			other.Port == one.Port && other.Protocol == one.Protocol && other.IPv6 == one.IPv6 &&
			other.TargetType == one.TargetType &&
			other.Health.Protocol == one.Health.Protocol && other.Health.Interval == one.Health.Interval
	})
}

func describeGroups(
	id ownership.LoadBalancer, listing []GroupDescription, named NameTest, inUse bool,
	matches func(GroupDescription) bool,
) targets.TargetGroups {
	var groups targets.TargetGroups
	for _, found := range listing {
		mayBeOurs := (found.TargetType == elbv2types.TargetTypeEnumInstance ||
			found.TargetType == elbv2types.TargetTypeEnumIp) &&
			aws.ToString(found.VpcId) == id.Cluster.VPCID && named(aws.ToString(found.TargetGroupName))
		if mayBeOurs && matches(found) {
			group := DescribeGroup(found)
			group.InUse = inUse
			groups = append(groups, group)
		}
	}
	slices.SortFunc(groups, func(a, b targets.TargetGroup) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// DescribeGroup returns the target group in a description.
func DescribeGroup(found GroupDescription) targets.TargetGroup {
	// "traffic-port" is no number, and so becomes 0.
	healthPort, _ := strconv.ParseUint(aws.ToString(found.HealthCheckPort), 10, 16)
	return targets.TargetGroup{
		Name: aws.ToString(found.TargetGroupName), ARN: aws.ToString(found.TargetGroupArn),
		Port: aws.ToInt32(found.Port), Protocol: traffic.Protocol(found.Protocol),
		TargetType: traffic.TargetType(found.TargetType),
		IPv6:       found.IpAddressType == elbv2types.TargetGroupIpAddressTypeEnumIpv6,
		Health: traffic.HealthCheck{
			Protocol:     traffic.Protocol(found.HealthCheckProtocol),
			Port:         int32(healthPort),
			Path:         aws.ToString(found.HealthCheckPath),
			SuccessCodes: aws.ToString(ptr.Deref(found.Matcher, elbv2types.Matcher{}).HttpCode),
			Interval:     aws.ToInt32(found.HealthCheckIntervalSeconds),
			Timeout:      aws.ToInt32(found.HealthCheckTimeoutSeconds),
			Healthy:      aws.ToInt32(found.HealthyThresholdCount),
			Unhealthy:    aws.ToInt32(found.UnhealthyThresholdCount),
		},
	}
}

// DescribeMembers returns the targets in an answer to DescribeTargetHealth.
func DescribeMembers(
	group targets.TargetGroup, found []elbv2types.TargetHealthDescription, now time.Time,
) targets.Members {
	members := targets.Members{
		Registered: make(map[targets.Target]nodefilter.Health, len(found)),
		Draining:   sets.New[targets.Target](),
		Reasons:    map[targets.Target]string{},
		ReadAt:     now,
	}
	for _, described := range found {
		if described.Target == nil {
			continue
		}
		target := targets.Target{
			ID: aws.ToString(described.Target.Id), Port: ptr.Deref(described.Target.Port, group.Port),
		}
		if address, err := netip.ParseAddr(target.ID); group.IPv6 && err == nil {
			// One IPv6 address can be written in many ways.
			target.ID = address.String()
		}
		switch health := ptr.Deref(described.TargetHealth, elbv2types.TargetHealth{}); health.State {
		case elbv2types.TargetHealthStateEnumDraining:
			members.Draining.Insert(target)
		case elbv2types.TargetHealthStateEnumHealthy:
			members.Registered[target] = nodefilter.Healthy
		case elbv2types.TargetHealthStateEnumInitial:
			members.Registered[target] = nodefilter.Starting
		case elbv2types.TargetHealthStateEnumUnhealthy, elbv2types.TargetHealthStateEnumUnhealthyDraining,
			elbv2types.TargetHealthStateEnumUnused:
			members.Registered[target], members.Reasons[target] = nodefilter.Unhealthy, string(health.Reason)
		default:
			members.Registered[target] = nodefilter.HealthUnknown
		}
	}
	return members
}

// IsOtherType reports whether ELB has listed an Application or Gateway Load Balancer.
func IsOtherType(found Description) bool { return found.Type != elbv2types.LoadBalancerTypeEnumNetwork }
