package balancer

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Observed is what one sync knows of AWS.
type Observed struct {
	LoadBalancer
	// Settings is nil unless the whole configuration was read.
	Settings Settings
	// OfEachKind is, for a deletion, what is left of each kind. NameIsTaken says that someone else's has its name.
	OfEachKind  []LoadBalancer
	NameIsTaken bool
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

	// OtherNames are those of the region's load balancers, if the Service's was looked for among them all in vain.
	OtherNames sets.Set[string]

	// NamedGroups are those that weighted listeners name by ARN, as far as they exist. AllocationIDs are by Name tag.
	NamedGroups   targets.TargetGroups
	AllocationIDs map[string][]string

	binding.Reads
	Topology subnets.Topology
	// Drifted holds the instances that AWS has or lacks against what this process remembered.
	Drifted sets.Set[string]
	// MayLackRecent says that the reads are shared ones, which may not show a new target group.
	MayLackRecent bool
}

// Earlier is a load balancer that an earlier Service of the same name may have had.
type Earlier struct {
	LoadBalancer
	// IsPublished says that the Service's status has its hostname, as after a restore from a backup.
	IsPublished bool
	// ForeignTarget is one that is healthy, and is no node or pod of this cluster, or "".
	ForeignTarget string
}

// OwnSubnets returns the subnets that the load balancer is in.
func (o Observed) OwnSubnets() subnets.Subnets { return o.Subnets.Only(o.SubnetIDs) }

// AnyExists reports whether a deletion has found a load balancer.
func (o Observed) AnyExists() bool {
	return slices.ContainsFunc(o.OfEachKind, func(lb LoadBalancer) bool { return lb.Exists })
}

// Of returns what is known of these target groups.
func (o Observed) Of(groups targets.TargetGroups) binding.Observed {
	return binding.Observed{Groups: groups, Reads: o.Reads}
}
