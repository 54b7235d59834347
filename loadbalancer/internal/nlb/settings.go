package nlb

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Reads that the incumbent's IAM policy lacks.
const (
	DescribeTargetGroupAttributes = "elasticloadbalancing:DescribeTargetGroupAttributes"
	DescribeCapacityReservation   = "elasticloadbalancing:DescribeCapacityReservation"
	DescribeListenerAttributes    = "elasticloadbalancing:DescribeListenerAttributes"
	DescribeListenerCertificates  = "elasticloadbalancing:DescribeListenerCertificates"
)

// Settings implements balancer.Settings. The zero value is a load balancer that does not exist.
type Settings struct {
	Description Description
	Attributes  spec.Attributes
	Listeners   map[int32]Listener
	// GroupAttributes are by target group name, and Tags by ARN. Both are absent where they were not read.
	GroupAttributes map[string]spec.Attributes
	Tags            map[string]awsapi.Tags
	// CapacityUnits are those that are reserved. It is nil if they were not read.
	CapacityUnits *int32
	// TakenNames are those of target groups that another load balancer holds, as one that was left behind
	// by an earlier Service of the same name.
	TakenNames sets.Set[string]
}

// Listener is one port of an NLB.
type Listener struct {
	ARN      string
	Protocol traffic.Protocol
	// Group has no name when the listener forwards to a target group that is not ours.
	Group targets.TargetGroup
	// Standby is one of ours that it names with no weight.
	Standby targets.TargetGroup
	// Forwarding has every target group that it names.
	Forwarding                   Forwarding
	Certificate, TLSPolicy, ALPN string

	// These are read only if the Service sets them or has. IAM may deny either read.
	ExtraCertificates                    []string
	Attributes                           spec.Attributes
	CertificatesDenied, AttributesDenied bool
}

// DescribeListeners returns the listeners in an answer to DescribeListeners, by port.
func DescribeListeners(found []elbv2types.Listener, groups targets.TargetGroups) map[int32]Listener {
	listeners := map[int32]Listener{}
	for _, described := range found {
		l := Listener{
			ARN: aws.ToString(described.ListenerArn), Protocol: traffic.Protocol(described.Protocol),
			TLSPolicy: aws.ToString(described.SslPolicy), ALPN: cmp.Or(described.AlpnPolicy...),
		}
		if len(described.Certificates) > 0 {
			l.Certificate = aws.ToString(described.Certificates[0].CertificateArn)
		}
		l.Forwarding = describeForwarding(described.DefaultActions, groups)
		for _, group := range groups.For("") {
			switch weight, isNamed := l.Forwarding.weightOf(group); {
			case isNamed && weight == 0:
				l.Standby = group
			case isNamed && l.Group.Name == "":
				l.Group = group
			}
		}
		if l.Group.Name == "" {
			l.Group, l.Standby = l.Standby, targets.TargetGroup{}
		}
		l.Group.ServicePort = aws.ToInt32(described.Port)
		listeners[aws.ToInt32(described.Port)] = l
	}
	return listeners
}

// Serves implements balancer.Settings.
func (s Settings) Serves(want spec.Listener) bool {
	have := s.Listeners[want.Port]
	return have.Protocol == want.Protocol && have.Group.Protocol == want.Backend
}

// GroupFor returns the target group that a listener can keep, or that an interrupted sync made for it,
// or else a new one, which has no ARN.
func (s Settings) GroupFor(
	id ownership.LoadBalancer, want spec.Listener, existing targets.TargetGroups, hints record.Hints,
) targets.TargetGroup {
	group := balancer.GroupFor(want)
	have, standby := s.Listeners[want.Port].Group, s.Listeners[want.Port].Standby
	if want.OtherService != "" {
		have, standby = groupOfOtherService(want, existing, hints), targets.TargetGroup{}
	}
	names := id.TargetGroupNames(group, want.Port)
	usual, unique := names[0], names[1]
	_, hasUnique := existing.Named(unique)
	switch {
	case have.Name != "" && !needsReplacing(have, want, hints):
		group.Name = have.Name
	case standby.Name != "" && !needsReplacing(standby, want, hints):
		group.Name = standby.Name
	case hasUnique || s.TakenNames.Has(usual):
		group.Name = unique
	default:
		group.Name = usual
	}
	if found, exists := existing.Named(group.Name); exists {
		found.ServicePort = want.Port
		return found
	}
	return group
}

// groupOfOtherService prefers one in use. Listeners that forward to the same port share it.
func groupOfOtherService(
	want spec.Listener, existing targets.TargetGroups, hints record.Hints,
) (found targets.TargetGroup) {
	for _, group := range existing.For(want.OtherService) {
		if group.ServicePort == want.Port && !needsReplacing(group, want, hints) && !found.InUse {
			found = group
		}
	}
	return found
}

// Taggable returns the load balancer, our listeners and the given target groups.
func (s Settings) Taggable(id ownership.LoadBalancer, groups targets.TargetGroups) []tags.Resource {
	var all []tags.Resource
	add := func(name, arn string) {
		if arn != "" {
			all = append(all, tags.Resource{Kind: spec.Network, ID: arn, Name: name, Have: s.Tags[arn]})
		}
	}
	add(id.String(), aws.ToString(s.Description.LoadBalancerArn))
	for _, port := range slices.Sorted(maps.Keys(s.Listeners)) {
		if l := s.Listeners[port]; l.Group.Name != "" {
			add(balancer.ListenerName(port), l.ARN)
		}
	}
	for _, group := range groups {
		add(group.String(), group.ARN)
	}
	return all
}
