package fake

import (
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Snapshot is every resource of an account. It suits go-cmp and encoding/json.
// Zones, load balancers and target groups are keyed by name, the rest by id.
type Snapshot struct {
	// AddressNames holds the Name tags of Elastic IPs, by allocation ID.
	AddressNames   map[string]string
	Region         string
	LastSerial     int // the counter behind ids
	VPCs           map[string]VPC
	Zones          map[string]Zone
	Subnets        map[string]Subnet
	RouteTables    map[string]RouteTable
	SecurityGroups map[string]SecurityGroup
	Instances      map[string]Instance
	Interfaces     map[string]Interface // those of no instance and no live load balancer
	Classics       map[string]Classic
	NLBs           map[string]NLB
	TargetGroups   map[string]TargetGroup
}

// VPC is a network.
type VPC struct {
	ID, CIDR string
	// Default makes revoking an absent rule succeed.
	Default bool
}

// Values of Zone.Type.
const (
	AvailabilityZone = "availability-zone"
	LocalZone        = "local-zone"
)

// Zone is a zone of any type.
type Zone struct{ Name, ID, Type string }

// Subnet is a subnet.
type Subnet struct {
	ID, VPCID, Zone, CIDR, IPv6CIDR, OutpostARN string
	FreeAddresses                               int32
	Tags                                        awsapi.Tags
}

// RouteTable is a route table. The VPC's local route is implied.
type RouteTable struct {
	ID, VPCID string
	Main      bool
	SubnetIDs []string
	Routes    []Route
	Tags      awsapi.Tags
}

// Route has one target. It is a blackhole while its instance is stopped or gone.
type Route struct{ Destination, GatewayID, NATGatewayID, InstanceID string }

// SecurityGroup is a group and its ingress rules.
type SecurityGroup struct {
	ID, Name, Description, VPCID string
	SharedWithVPCID              string
	Rules                        []Rule
	Tags                         awsapi.Tags
}

// Rule admits one peer: a CIDR of either family, a group id or a prefix list id.
type Rule struct {
	Protocol         string
	FromPort, ToPort int32
	Peer             string
	Description      string
}

// Instance is an EC2 instance. Its own addresses and groups are those of its first interface.
type Instance struct {
	ID, Type, VPCID, SubnetID, Zone string
	State                           ec2types.InstanceStateName
	PrivateIP, PrivateDNSName       string
	PublicIP, PublicDNSName         string
	IPv6                            string
	PrimaryIPv6                     bool
	SecurityGroupIDs                []string
	ExtraInterfaces                 []Interface
	SourceDestCheckOff              bool
	NetworkNodes                    []string // none means that the instance has no topology
	RefusedByELB                    bool
	Managed                         bool // by an AWS service, so that EC2 hides it unless asked
	LaunchTime                      time.Time
	Tags                            awsapi.Tags
}

// Interface is a network interface.
type Interface struct {
	ID, Description, VPCID, SubnetID, PrivateDNSName string
	PrivateIPs, IPv6s, SecurityGroupIDs              []string
	InstanceID                                       string    `json:",omitzero"`
	Prefixes                                         []string  `json:",omitzero"` // delegated, of IPv4
	GoneAt                                           time.Time `json:",omitzero"`
}

// Target is a member of a target group or, with port 0, of a Classic load balancer.
type Target struct {
	ID, Zone     string
	Port         int32
	Health       v2types.TargetHealthStateEnum `json:",omitzero"` // set by hand; empty is healthy
	InitialUntil time.Time                     `json:",omitzero"`
	DrainsUntil  time.Time                     `json:",omitzero"`
}

// Targets are ordered by id and port.
type Targets []Target

// Classic is a Classic load balancer.
type Classic struct {
	Name, DNSName, Scheme, VPCID string
	SubnetIDs, SecurityGroupIDs  []string
	Listeners                    []ClassicListener // by port
	Policies                     map[string]ClassicPolicy
	BackendPolicies              map[int32][]string
	HealthCheck                  ClassicHealthCheck
	Attributes                   ClassicAttributes
	Targets                      Targets
	Tags                         awsapi.Tags
}

// ClassicListener is a listener of a Classic load balancer.
type ClassicListener struct {
	Port, InstancePort                        int32
	Protocol, InstanceProtocol, CertificateID string
	Policies                                  []string
}

// ClassicPolicy is a policy of a Classic load balancer.
type ClassicPolicy struct {
	Type       string
	Attributes map[string]string
}

// ClassicHealthCheck is the health check of a Classic load balancer.
type ClassicHealthCheck struct {
	Target                                string
	Interval, Timeout, Healthy, Unhealthy int32
}

// ClassicAttributes are the attributes of a Classic load balancer.
type ClassicAttributes struct {
	CrossZone, Draining, AccessLog                  bool
	IdleTimeout, DrainingTimeout, AccessLogInterval int32
	AccessLogBucket, AccessLogPrefix, DesyncMode    string
}

// NLB is a Network Load Balancer.
type NLB struct {
	Name, ARN, DNSName, VPCID string
	Type                      v2types.LoadBalancerTypeEnum
	Scheme                    v2types.LoadBalancerSchemeEnum
	IPAddressType             v2types.IpAddressType
	// PrivateLinkRules is "on", "off" or never set.
	PrivateLinkRules  string `json:",omitempty"`
	PrefixSourceNAT   bool
	CapacityUnits     int32 `json:",omitempty"`
	Subnets           []SubnetMapping
	SecurityGroupIDs  []string
	Listeners         []Listener // by port
	ProvisioningUntil time.Time  `json:",omitzero"`
	// LeavingUntil is when each zone that it has left can be added again.
	LeavingUntil map[string]time.Time `json:",omitzero"`
	Attributes   map[string]string
	Tags         awsapi.Tags
}

// SubnetMapping is an NLB's presence in a zone.
type SubnetMapping struct{ SubnetID, Zone, AllocationID, PrivateIPv4, IPv6 string }

// Listener is a listener of an NLB.
type Listener struct {
	// TargetGroupARN is the first that has a weight.
	ARN, TargetGroupARN string
	// Weights has every target group by ARN, if there are several.
	Weights                         map[string]int32
	Sticky                          bool `json:",omitempty"`
	Port                            int32
	Protocol                        v2types.ProtocolEnum
	CertificateARN, SSLPolicy, ALPN string
	ExtraCertificateARNs            []string
	Attributes                      map[string]string
	Tags                            awsapi.Tags
}

// TargetGroup is a target group.
type TargetGroup struct {
	Name, ARN, VPCID string
	Port             int32
	Protocol         v2types.ProtocolEnum
	TargetType       v2types.TargetTypeEnum
	IPAddressType    v2types.TargetGroupIpAddressTypeEnum
	HealthCheck      HealthCheck
	Targets          Targets
	Attributes       map[string]string
	Tags             awsapi.Tags
}

// HealthCheck is the health check of a target group.
type HealthCheck struct {
	Protocol                              v2types.ProtocolEnum
	Port, Path, Matcher                   string
	Interval, Timeout, Healthy, Unhealthy int32
}
