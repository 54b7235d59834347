package targets

import (
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// ELB's default quotas. A node counts once for each of an NLB's ports.
const (
	targetsPerGroup = 1000
	targetsPerNLB   = 3000
	// targetsPerZone is also the total when cross-zone balancing is on.
	targetsPerZone = 500
)

func (n Nodes) quota(in Input) nodefilter.Quota {
	quota := nodefilter.Quota{Total: targetsPerGroup, Source: "ELB's quota", Zones: in.Zones, Seed: in.Name}
	inUse := in.Groups.InUse()
	// The target groups share the quota, before and after the Service's last edit.
	ports := max(1, len(inUse), len(in.Planned))
	switch {
	case n.IsClassic:
	case n.CrossZone:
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
func (in Input) fullestZone(groups TargetGroups) (most int) {
	if groups.Places() <= targetsPerZone {
		return 0
	}
	places, unknown := map[string]int{}, 0
	for _, group := range groups {
		for target := range group.Members.Registered {
			if instance := in.Nodes.Instance(target.ID); instance != nil {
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
