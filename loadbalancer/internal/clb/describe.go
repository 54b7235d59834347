// Package clb compares a Classic load balancer with what is wanted of it. It is pure.
package clb

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Description is what DescribeLoadBalancers says of one load balancer.
type Description = elbtypes.LoadBalancerDescription

// Describe returns the load balancer in a description.
func Describe(found Description) balancer.LoadBalancer {
	return balancer.LoadBalancer{
		Kind: spec.Classic, Exists: true, Name: aws.ToString(found.LoadBalancerName),
		Hostname: aws.ToString(found.DNSName), CreatedAt: aws.ToTime(found.CreatedTime),
		Internal:  aws.ToString(found.Scheme) == spec.Scheme(true),
		SubnetIDs: found.Subnets, GroupIDs: found.SecurityGroups,
		TargetGroups: targets.TargetGroups{targetGroup(aws.ToString(found.LoadBalancerName), found.HealthCheck)},
	}
}

func targetGroup(name string, check *elbtypes.HealthCheck) targets.TargetGroup {
	group := targets.TargetGroup{IsClassic: true, TargetType: traffic.Instance, Name: name, InUse: true}
	if check != nil {
		group.Health = traffic.HealthCheck{
			Interval: aws.ToInt32(check.Interval), Healthy: aws.ToInt32(check.HealthyThreshold),
		}
	}
	return group
}

// Settings implements balancer.Settings. The zero value is a load balancer that does not exist.
type Settings struct {
	Description Description
	Attributes  *elbtypes.LoadBalancerAttributes
	// Tags is nil if IAM does not allow reading them.
	Tags awsapi.Tags
}

// Serves implements balancer.Settings.
func (s Settings) Serves(want spec.Listener) bool {
	have := s.listeners()[want.Port]
	checked, _, _ := strings.Cut(aws.ToString(s.healthCheck().Target), ":")
	return have.Protocol == want.Protocol && have.Backend == want.Backend &&
		strings.EqualFold(checked, string(want.Health.Protocol))
}

func (s Settings) healthCheck() elbtypes.HealthCheck {
	return ptr.Deref(s.Description.HealthCheck, elbtypes.HealthCheck{})
}

func (s Settings) listeners() map[int32]Listener {
	protocol := func(name *string) traffic.Protocol { return traffic.Protocol(strings.ToUpper(aws.ToString(name))) }
	listeners := map[int32]Listener{}
	for _, described := range s.Description.ListenerDescriptions {
		if l := described.Listener; l != nil {
			listeners[l.LoadBalancerPort] = Listener{
				Port: l.LoadBalancerPort, BackendPort: aws.ToInt32(l.InstancePort),
				Protocol: protocol(l.Protocol), Backend: protocol(l.InstanceProtocol),
				Certificate: aws.ToString(l.SSLCertificateId), Policies: described.PolicyNames,
			}
		}
	}
	return listeners
}
