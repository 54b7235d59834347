// Package spec turns a Service into the load balancer that it asks for. It is pure.
package spec

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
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

// Protocol is a protocol as ELB spells it.
type Protocol string

// The protocols.
const (
	TCP   Protocol = "TCP"
	UDP   Protocol = "UDP"
	TLS   Protocol = "TLS"
	SSL   Protocol = "SSL"
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS"
)

// IsHTTP reports whether a health check of this protocol has a path.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTPS }

// IsSecure reports whether a listener of this protocol ends TLS.
func (p Protocol) IsSecure() bool { return p == TLS || p == SSL || p == HTTPS }

// Attributes are ELBv2 attribute values by key.
type Attributes map[string]string

// Attribute keys that have annotations of their own.
const (
	CrossZoneKey        = "load_balancing.cross_zone.enabled"
	AccessLogKey        = "access_logs.s3.enabled"
	AccessLogBucketKey  = "access_logs.s3.bucket"
	AccessLogPrefixKey  = "access_logs.s3.prefix"
	PreserveClientIPKey = "preserve_client_ip.enabled"
	ProxyProtocolKey    = "proxy_protocol_v2.enabled"
)

// Spec is what a Service asks for. With Problems, only Identity, Kind and Nodes are to be trusted.
type Spec struct {
	Identity
	Kind Kind
	// Full is the full profile.
	Full     bool
	Internal bool
	Nodes    nodefilter.Selection

	// Subnets holds IDs and Name tags, and is empty for discovery.
	Subnets []string
	// ElasticIPs and PrivateAddresses pair with the subnets by position.
	ElasticIPs       []string
	PrivateAddresses []string

	Groups    Groups
	Sources   []netip.Prefix
	Listeners []Listener
	TLSPolicy string
	// Tags are the user's, without the ownership tags.
	Tags awsapi.Tags

	Classic ClassicSettings
	// Attributes are an NLB's.
	Attributes Attributes

	// Problems stop every write but those that follow the nodes.
	Problems []string
	// Doubts stop only the creation of a load balancer, which cannot be taken back.
	Doubts   []string
	Warnings []Warning

	// AsWritten is the incumbent's reading of loosely spelt values, if that differs.
	AsWritten *Spec
}

// Groups says which security groups the load balancer gets, and what nodes do about it.
type Groups struct {
	// Own asks for a group made for this Service.
	Own bool
	// Given and Extra are the operator's groups. Given ones stand in for Own.
	Given, Extra []string
	// NodeRules is false when the nodes' groups are left to the operator.
	NodeRules bool
}

// Listener is one port of the load balancer and the node port behind it.
type Listener struct {
	Port, NodePort    int32
	Protocol, Backend Protocol
	Certificates      []string
	// Health is the same for all listeners of a Classic load balancer.
	Health                HealthCheck
	TargetGroupAttributes Attributes
}

// HealthCheck is how ELB probes a node. Times are in seconds.
type HealthCheck struct {
	Protocol Protocol
	// Port is 0 for the port that traffic goes to.
	Port int32
	Path string
	// Timeout is 0 when it is left to AWS.
	Interval, Timeout  int32
	Healthy, Unhealthy int32
}

// ClassicSettings are those that only a Classic load balancer has. A zero number is "not set".
type ClassicSettings struct {
	CrossZone, ProxyProtocol bool
	IdleTimeout              int32
	Draining                 bool
	DrainingTimeout          int32
	AccessLog                AccessLog
}

// AccessLog is where request logs go.
type AccessLog struct {
	Enabled        bool
	Bucket, Prefix string
	// Interval is in minutes.
	Interval int32
}

// Warning is something that the Service's owner should hear of, as an event.
type Warning struct {
	Reason, Message string
}

// The reasons of warnings about a Service's settings.
const (
	UnknownAnnotation = "UnknownAnnotation"
	IgnoredSetting    = "IgnoredSetting"
	DoubtfulSetting   = "DoubtfulSetting"
	EditRefused       = "EditRefused"
)

// Refusal returns one error that lists all that stops a sync, or nil.
func (s *Spec) Refusal(creating bool) error {
	problems := s.Problems
	if creating {
		problems = append(problems[:len(problems):len(problems)], s.Doubts...)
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
