// Package cloudconfig reads the INI file named by --cloud-config.
package cloudconfig

import (
	"regexp"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Config is the file's content, checked and with defaults filled in.
type Config struct {
	NodeFilter   NodeFilter
	LoadBalancer LoadBalancer
	NodeRole     NodeRole
	Draining     Draining

	// Access and Cluster hold only what the file gives; the rest is discovered at start-up.
	Access  awsapi.Access
	Cluster awsapi.Cluster

	// NodeIPFamilies orders a Node's addresses.
	NodeIPFamilies []v1.IPFamily
	// RouteTableID is empty to find the table by its cluster tag.
	RouteTableID string
	// TopologyInstanceTypes is SupportedTopologyInstanceTypePattern, or nil.
	TopologyInstanceTypes *regexp.Regexp
}

// Default returns the configuration of an empty file.
func Default() Config {
	return Config{
		Access:     awsapi.Access{Rates: awsapi.PublishedRates()},
		NodeFilter: NodeFilter{ControlPlaneNodes: ControlPlaneAuto, Selector: labels.Everything()},
		LoadBalancer: LoadBalancer{
			DriftPolicy: DriftRepair, DriftInterval: 10 * time.Minute, DriftIntervalPerPort: 12 * time.Second,
			HealthInterval:        time.Minute,
			RulesPerSecurityGroup: 60, SharedProbePort: 10256, SharedProbePath: "/healthz",
		},
		Draining:       Draining{MaxHold: 10 * time.Minute, Namespace: "aws-elb-hold"},
		NodeIPFamilies: []v1.IPFamily{v1.IPv4Protocol},
	}
}

// ControlPlaneMode says when control-plane nodes may be targets.
type ControlPlaneMode string

// The values of ControlPlaneNodes.
const (
	ControlPlaneAuto   ControlPlaneMode = "auto"
	ControlPlaneNever  ControlPlaneMode = "never"
	ControlPlaneAlways ControlPlaneMode = "always"
)

// Mark matches a label, taint or tag, written key or key=value.
type Mark struct {
	Key string
	// Value is empty when any value matches.
	Value string
}

// NodeFilter is the [NodeFilter] section. Its lists add to the built-in ones.
type NodeFilter struct {
	ControlPlaneNodes        ControlPlaneMode
	ControlPlaneLabels       []Mark
	ControlPlaneTaints       []Mark
	ControlPlaneInstanceTags []Mark
	DepartingTaints          []string
	ExcludeCordoned          bool
	Selector                 labels.Selector
	// MaxTargets is the most nodes per load balancer; 0 is as many as ELB takes.
	MaxTargets int
}

// NodeRole is the [NodeRole] section.
type NodeRole struct {
	// MasterLabel gives control-plane nodes the role master as well.
	MasterLabel bool
}

// Draining is the [Draining] section.
type Draining struct {
	HoldNodes bool
	MaxHold   time.Duration
	// Image and Namespace are the hold pods'.
	Image, Namespace string
}

// Profile says whether settings that kubernetes/cloud-provider-aws ignores take effect.
type Profile string

// The values of Profile.
const (
	// ProfileUnset is full, but for the values that an inherited load balancer has been ignoring.
	ProfileUnset      Profile = ""
	ProfileCompatible Profile = "compatible"
	ProfileFull       Profile = "full"
)

// DriftPolicy says what happens when AWS differs from an unchanged Service.
type DriftPolicy string

// The values of DriftPolicy.
const (
	DriftRepair DriftPolicy = "repair"
	DriftReport DriftPolicy = "report"
	DriftOff    DriftPolicy = "off"
)

// LBCClass is the AWS Load Balancer Controller's loadBalancerClass.
const LBCClass = "service.k8s.aws/nlb"

// LoadBalancer is the [LoadBalancer] section, and the [Global] keys that are about load balancers.
type LoadBalancer struct {
	// Classes are the values of loadBalancerClass that this controller serves.
	Classes []string
	// OnlyClasses leaves the Services without one to another cloud controller.
	OnlyClasses bool
	Bindings    TargetGroupBindings
	// DefaultsToNLB and DefaultsToInternal are for the new load balancer of a Service that names no kind or scheme.
	DefaultsToNLB, DefaultsToInternal bool
	Profile                           Profile
	DriftPolicy                       DriftPolicy
	DriftInterval                     time.Duration
	// DriftIntervalPerPort lengthens the default interval in a large cluster. A port costs up to six calls,
	// so 12 s keeps checks to a twentieth of ELB's rate limit. It is 0 where the file sets DriftInterval.
	DriftIntervalPerPort time.Duration
	// HealthInterval is the least time between reads of a serving load balancer's health. With 0 there are none.
	HealthInterval time.Duration
	// RulesPerSecurityGroup is the account's quota of inbound rules on one group.
	RulesPerSecurityGroup int

	// DisableNodeRules is DisableSecurityGroupIngress.
	DisableNodeRules bool
	// ClassicSecurityGroup is ElbSecurityGroup.
	ClassicSecurityGroup string
	// ManagedNLBSecurityGroups is NLBSecurityGroupMode = Managed.
	ManagedNLBSecurityGroups bool
	// SharedProbe is ClusterServiceLoadBalancerHealthProbeMode = Shared.
	SharedProbe     bool
	SharedProbePort int32
	SharedProbePath string
}
