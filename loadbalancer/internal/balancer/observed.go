package balancer

import (
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// Observed is what one sync knows of AWS.
type Observed struct {
	LoadBalancer
	// Settings is nil unless the whole configuration was read.
	Settings Settings
	// Remains is, for a deletion, what is left of each kind. Namesake says that someone else's has the same name.
	Remains  []LoadBalancer
	Namesake bool
	// Unlisted are, for a deletion, the new resources that AWS does not list yet.
	Unlisted record.Created
	// CarriedByOthers are the security groups of other load balancers, which may have no Service.
	// It is nil unless this one may have left a group behind.
	CarriedByOthers sets.Set[string]
	// LBCStays says that the AWS Load Balancer Controller has work that we do not take over, and LBCBackendInUse
	// that some load balancer carries its backend group. They are read only where they matter.
	LBCStays, LBCBackendInUse bool
	// ToAdopt is the load balancer that the annotation adopt names, if the Service may adopt one. It may not exist.
	ToAdopt *LoadBalancer
	// Earlier are, if the Service has none, the load balancers that its hostname or its namespace and name point to.
	Earlier []Earlier
	// TagsHidden says that IAM has lately denied reading tags.
	TagsHidden bool
	// OtherNames are those of the region's load balancers, if the Service's was looked for among them all in vain.
	OtherNames sets.Set[string]

	SecurityGroups securitygroup.Groups
	Subnets        subnets.Subnets
	Topology       subnets.Topology
	// PodGroups holds the security groups of each address that was asked about: nil if it is on no network interface.
	PodGroups map[netip.Addr][]string

	// Fresh parts were read by this sync, and Failed ones could not be, for Err. Stale ones must be read before use.
	Fresh, Failed, Stale Parts
	Err                  error
	// Drifted holds the instances that AWS has or lacks against what this process remembered.
	Drifted sets.Set[string]
	// MayLackRecent says that the reads are shared ones, which may not show a new target group.
	MayLackRecent bool
	At            time.Time
}

// Earlier is a load balancer that an earlier Service of the same name may have had.
type Earlier struct {
	LoadBalancer
	// IsPublished says that the Service's status has its hostname, as after a restore from a backup.
	IsPublished bool
	// ForeignTarget is one that is healthy, and is no node or pod of this cluster, or "".
	ForeignTarget string
}

// PodAddress is an endpoint whose network interface is to be found. InstanceID is its node's, or "".
type PodAddress struct {
	*podfilter.Endpoint
	InstanceID string
}

// Parts is a set of the reads that a sync makes only if deciding asks for them.
type Parts uint8

// The parts, in the order in which they are read.
const (
	// Description is the load balancer and its members.
	Description Parts = 1 << iota
	// Health is each target's, and which are draining.
	Health
	SecurityGroups
	Subnets
	// Interfaces are the pods'.
	Interfaces

	VPC = SecurityGroups | Subnets
)

// Has reports whether any of the given parts is in the set.
func (p Parts) Has(parts Parts) bool { return p&parts != 0 }

// Lacking returns the first of the stale or needed parts that this sync has not tried to read, or 0.
// Those of the VPC come together.
func (o Observed) Lacking(needed Parts) Parts {
	lacking := (needed | o.Stale) &^ (o.Fresh | o.Failed)
	for _, next := range []Parts{Description, Health, VPC, Interfaces} {
		if lacking.Has(next) {
			return lacking & next
		}
	}
	return 0
}

// KnowsVPC reports whether node rules can be worked out.
func (o Observed) KnowsVPC() bool { return !(o.Stale | o.Failed).Has(VPC) }

// OwnSubnets returns the subnets that the load balancer is in.
func (o Observed) OwnSubnets() subnets.Subnets { return o.Subnets.Only(o.SubnetIDs) }

// HasRemains reports whether a deletion has found a load balancer.
func (o Observed) HasRemains() bool {
	return slices.ContainsFunc(o.Remains, func(lb LoadBalancer) bool { return lb.Exists })
}
