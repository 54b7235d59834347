package targets

import (
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// ELB's default quotas. A node counts once for each of an NLB's ports.
const (
	targetsPerGroup = 1000
	targetsPerNLB   = 3000
	// targetsPerZone is also the total when cross-zone balancing is on.
	targetsPerZone = 500
)

// ports is how many target groups share the quota, before or after the Service's last edit.
func (in Input) ports() int {
	switch {
	case in.Kind == spec.Classic:
		return 1
	case len(in.Groups) > 0 && !in.AppliesPorts, in.Wanted.Kind != in.Kind, len(in.Wanted.Problems) > 0:
		return max(1, len(in.Groups.InUse()))
	}
	return max(1, len(in.Groups.InUse()), len(in.Wanted.Listeners))
}

func (in Input) quota() nodefilter.Quota {
	quota := nodefilter.Quota{Total: targetsPerGroup, Source: "ELB's quota", Zones: in.Zones, Seed: in.Name}
	ports, inUse := in.ports(), in.Groups.InUse()
	switch {
	case in.Kind == spec.Classic:
	case in.Wanted.Attributes[spec.CrossZoneKey] == "true":
		quota.Total = targetsPerZone / ports
	default:
		quota.Total = min(targetsPerGroup, targetsPerNLB/ports)
		quota.PerZone = max(targetsPerZone, in.fullestZone(inUse)) / ports
	}
	// What is registered already proves a raised quota, and must not be cut down to the default.
	quota.Total = max(quota.Total, inUse.Places()/ports)

	refused := in.Now.Before(in.Refusals.quotaUntil)
	if in.MaxTargets > 0 && (!refused || in.MaxTargets < quota.Total) {
		quota.Total, quota.Source = in.MaxTargets, fmt.Sprintf("MaxTargets = %d", in.MaxTargets)
		if !refused {
			quota.PerZone = 0
		}
	}
	if fitted := in.Refusals.placesFitted; refused && fitted > 0 && fitted < quota.Total*ports {
		quota.Total, quota.Source = max(1, fitted/ports), "the quota that ELB enforced"
	}
	return quota
}

// fullestZone returns the most places taken in one zone, if that can be over the default.
func (in Input) fullestZone(groups Groups) (most int) {
	if groups.Places() <= targetsPerZone {
		return 0
	}
	places, unknown := map[string]int{}, 0
	for _, group := range groups {
		for target := range group.Members.Registered {
			if instance := in.Roster.Instance(target.ID); instance != nil {
				places[instance.Zone]++
				most = max(most, places[instance.Zone])
			} else {
				unknown++
			}
		}
	}
	// Unknown instances all count towards one zone, which errs on the side of keeping them.
	return max(most, unknown)
}
