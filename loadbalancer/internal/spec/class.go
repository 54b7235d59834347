package spec

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Class is the defaults and names that a Service gets from the way in which it is served. IdentityOf chooses one.
type Class struct {
	// Kinds are those that its load balancers can be of.
	Kinds []Kind
	Names Names
	// UsesDefaultName says that a load balancer is named after the Service's UID, unless the Service names it.
	UsesDefaultName bool
	// MovesTargets says that a target group outlives its node port: the targets move to the new one.
	MovesTargets bool
	// InheritsFromLBC says that a load balancer may have been made by the AWS Load Balancer Controller, and may live
	// on that controller's rules and backend group.
	InheritsFromLBC bool
	// KeepsToRoleTags says that discovery takes no subnet without the role tag, if any has it.
	KeepsToRoleTags bool
	// EnforcedAttributes are those of an NLB that return to their defaults whoever has set them.
	EnforcedAttributes []string

	defaults defaults
}

// defaults is what the parser takes from a class.
type defaults struct {
	// profile, if set, outweighs the config and the annotation.
	profile     cloudconfig.Profile
	readKind    func(*parser) (handedOver bool)
	readScheme  func(*parser)
	healthCheck func(*parser, Listener) traffic.HealthCheck
	// asWritten returns the Service as the earlier controller understood loosely spelt values, or nil.
	asWritten  func(source) *Spec
	attributes Attributes
	// targetType is empty if the live load balancer's stands.
	targetType traffic.TargetType

	allowsPathMTU      bool
	prefersIPv6Targets bool

	followsDiscoveredSubnets bool
	ignoresLoadBalancerIP    bool
}

// Unclassed is for the Services that the framework passes on. It follows the incumbent.
var Unclassed = &Class{
	Kinds:              []Kind{Classic, Network},
	Names:              incumbentNames{},
	UsesDefaultName:    true,
	EnforcedAttributes: []string{CrossZoneKey, AccessLogKey, AccessLogBucketKey, AccessLogPrefixKey},
	defaults: defaults{
		readKind:      (*parser).readKind,
		readScheme:    (*parser).readScheme,
		healthCheck:   (*parser).incumbentHealthCheck,
		asWritten:     source.asTheIncumbentReadsIt,
		attributes:    Attributes{CrossZoneKey: "false", AccessLogKey: "false"},
		targetType:    traffic.Instance,
		allowsPathMTU: true,

		followsDiscoveredSubnets: true,
	},
}

// LikeLBC is for the Services of [LoadBalancer] Classes. It follows the AWS Load Balancer Controller.
var LikeLBC = &Class{
	Kinds:           []Kind{Network},
	Names:           lbcNames{},
	MovesTargets:    true,
	InheritsFromLBC: true,
	KeepsToRoleTags: true,
	defaults: defaults{
		profile:               cloudconfig.ProfileFull,
		readKind:              (*parser).readKindLikeLBC,
		readScheme:            (*parser).readSchemeLikeLBC,
		healthCheck:           (*parser).lbcHealthCheck,
		asWritten:             source.asLBCReadsIt,
		prefersIPv6Targets:    true,
		ignoresLoadBalancerIP: true,
	},
}

// Has reports whether a load balancer of the class can be of this kind.
func (c *Class) Has(kind Kind) bool { return slices.Contains(c.Kinds, kind) }
