// Package spec turns a Service into the load balancer that it asks for. It is pure.
package spec

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Kind is a kind of load balancer.
type Kind string

// The kinds.
const (
	Classic Kind = "Classic"
	Network Kind = "NLB"
	// External load balancers belong to another controller.
	External Kind = "external"
)

// Spec is what a Service asks for. With Problems, only Identity, Kind, Nodes, TargetType, ServicePorts,
// Protection and Lifecycle are to be trusted.
type Spec struct {
	Identity
	Kind     Kind
	Profile  cloudconfig.Profile
	Internal bool
	// Defaults stand in for the annotations type and scheme.
	Defaults record.Defaults
	Nodes    nodefilter.Selection
	// Name is empty for the default one.
	Name       string
	TargetType traffic.TargetType
	// AsksOtherTargetType says that TargetType is the live load balancer's, and not the Service's.
	AsksOtherTargetType bool
	// ServicePorts holds the first of the Service's ports with each number.
	ServicePorts map[int32]v1.ServicePort

	// Subnets holds IDs and Name tags, and is empty for discovery.
	Subnets []string
	// FollowsSubnets says that a live load balancer moves to them.
	FollowsSubnets bool
	// ElasticIPs, which are IDs and Name tags, and PrivateAddresses pair with the subnets by position.
	ElasticIPs       []string
	PrivateAddresses []string
	// IPv6Addresses and SourceNATPrefixes each belong to the subnet whose range has them.
	IPv6Addresses     []netip.Addr
	SourceNATPrefixes []netip.Prefix
	// SourceNAT asks for IPv6 source NAT, even without a port that needs it.
	SourceNAT bool

	SecurityGroups SecurityGroups
	Sources        []netip.Prefix
	// SourcesUnsaid says that those are the default, and PathMTU that they may send ICMP for path MTU discovery.
	SourcesUnsaid, PathMTU bool
	// RulesFollowClientIP says that node rules by address heed the preservation of client IPs.
	RulesFollowClientIP bool
	// RequiresSources says that an edit is refused if the load balancer could not enforce Sources afterwards.
	RequiresSources bool

	Listeners       []Listener
	TLSPolicy, ALPN string
	// AddressType is empty when the Service does not say.
	AddressType AddressType
	// Tags are the user's, without the ownership tags.
	Tags awsapi.Tags
	// EnforcesTags says that they are put back on every resource, and not only written when they are edited.
	EnforcesTags bool

	// SharesGroups says that other clusters register in its target groups too.
	SharesGroups bool

	Classic ClassicSettings
	// CapacityUnits is the least capacity to reserve, or nil if the Service does not say.
	CapacityUnits *int32
	// Attributes are an NLB's.
	Attributes Attributes
	Protection Protection
	Lifecycle  Lifecycle

	// Problems stop every write but those that follow the nodes.
	Problems []string
	// CreationProblems stop only the creation of a load balancer, which cannot be taken back.
	CreationProblems []string
	// TLSProblem is one of those that also stops an edit of the listeners, or "".
	TLSProblem string
	Warnings   []event.Warning
	// LostClass says that its load balancer was made through a class that has since left the cloud config.
	LostClass bool
	// Unmanageable is why even following the targets would break what another controller has set up, or "".
	Unmanageable string

	// AsWritten is the Service as the incumbent understood its loosely spelt values, if that differs.
	AsWritten *Spec
	// Dormant are the settings that this Spec leaves out, and awake those that another could.
	Dormant, awake []Setting
	source         source
	// These are left to the live load balancer.
	schemeUnsaid, targetTypeUnsaid bool
	// describesOtherTargets says that the annotations are for another target type than this.
	describesOtherTargets bool
}

// Protection is what a Service says of deletion protection.
type Protection int

// The values of Protection.
const (
	ProtectionUnsaid Protection = iota
	ProtectionOn
	ProtectionOff
)

// Listener is one port of the load balancer and the target group's port behind it.
type Listener struct {
	Port, BackendPort int32
	Protocol, Backend traffic.Protocol
	// Certificates has the default one first.
	Certificates []string
	TargetType   traffic.TargetType
	// IPv6 says that targets are reached at their IPv6 address.
	IPv6 bool
	// Health is the same for all listeners of a Classic load balancer.
	Health                            traffic.HealthCheck
	Attributes, TargetGroupAttributes Attributes
	// Weights is nil unless it splits its connections.
	Weights *Weights
	// OtherService is set if this is only the target group of another Service, and Port is that Service's.
	OtherService string
}

// DropsClientIP reports whether targets see all of the listener's clients as the NLB.
func (l Listener) DropsClientIP() bool {
	preserves, isSaid := l.TargetGroupAttributes[PreserveClientIPKey]
	return preserves == "false" || (!isSaid && l.TargetType.DropsClientIPByDefault(l.Backend))
}

// HealthPort returns the port that is checked.
func (l Listener) HealthPort() int32 { return cmp.Or(l.Health.Port, l.BackendPort) }

// ClassicSettings are a Classic load balancer's. An NLB's attributes draw on CrossZone and AccessLog.
// A zero number is "not set".
type ClassicSettings struct {
	CrossZone, ProxyProtocol bool
	IdleTimeout              int32
	// Draining is nil for the default: on, from the creation or else from the first deregistration.
	Draining        *bool
	DrainingTimeout int32
	AccessLog       AccessLog
}

// AccessLog is where request logs go.
type AccessLog struct {
	Enabled        bool
	Bucket, Prefix string
	// Interval is in minutes.
	Interval int32
}

// HandedOver reports that the Service names another controller, however its annotations are read.
func (s *Spec) HandedOver() bool { return s.Kind == External && s.AsWritten == nil }

// Refusal returns one error that lists all that stops a sync, or nil.
func (s *Spec) Refusal(creating bool) error {
	problems := s.Problems
	if creating {
		problems = append(problems[:len(problems):len(problems)], s.CreationProblems...)
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New("the Service cannot be applied: " + strings.Join(problems, "; "))
}

// Scheme is ELB's word for public or internal.
func (s *Spec) Scheme() string { return Scheme(s.Internal) }

// Scheme is ELB's word for public or internal.
func Scheme(internal bool) string {
	if internal {
		return "internal"
	}
	return "internet-facing"
}
