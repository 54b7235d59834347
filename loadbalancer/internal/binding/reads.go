package binding

import (
	"net/netip"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Observed is what one sync knows of a binding's target groups.
type Observed struct {
	// Groups have their members.
	Groups targets.TargetGroups
	Reads
}

// Reads is what a sync knows of the VPC, and how far it has got with reading.
type Reads struct {
	SecurityGroups securitygroup.Groups
	Subnets        subnets.Subnets
	// PodGroups holds the security groups of each address that was asked about: nil if it is on no network interface.
	PodGroups map[netip.Addr][]string

	// Fresh parts were read by this sync, and Failed ones could not be, for Err. Stale ones must be read before use.
	Fresh, Failed, Stale Parts
	Err                  error
	At                   time.Time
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
	// Health is each target's, and which are draining.
	Health Parts = 1 << iota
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
func (r Reads) Lacking(needed Parts) Parts {
	lacking := (needed | r.Stale) &^ (r.Fresh | r.Failed)
	for _, next := range []Parts{Health, VPC, Interfaces} {
		if lacking.Has(next) {
			return lacking & next
		}
	}
	return 0
}

// KnowsVPC reports whether node rules can be worked out.
func (r Reads) KnowsVPC() bool { return !(r.Stale | r.Failed).Has(VPC) }
