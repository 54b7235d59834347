package loadbalancer

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// ELB's default quotas. A node counts once for each of an NLB's ports.
const (
	targetsPerRegistry = 1000
	targetsPerNLB      = 3000
	// targetsPerZone is also the total when cross-zone balancing is on.
	targetsPerZone = 500
)

// ceiling is what ELB's refusals have shown of its real quota.
type ceiling struct {
	// places is how many targets fitted over all ports, or 0 if that is not known.
	places int
	until  time.Time
}

func placesTaken(registries []members.Registry) (places int) {
	for _, registry := range registries {
		places += len(registry.Members().Registered)
	}
	return places
}

// quota returns the limit for a load balancer that will have so many ports, in these subnets.
func (m *Manager) quota(e *entry, s *spec.Spec, state balancer.State, ports int, in subnets.Subnets) nodefilter.Quota {
	quota := nodefilter.Quota{Total: targetsPerRegistry, Source: "ELB's quota", Seed: s.Name}
	for _, subnet := range in {
		quota.Zones = append(quota.Zones, subnet.Zone)
	}
	registries := state.Registries()
	if state.Facts().Kind == spec.Classic || ports == 0 {
		ports = 1
	}
	switch {
	case state.Facts().Kind == spec.Classic:
	case s.Attributes[spec.CrossZoneKey] == "true":
		quota.Total = targetsPerZone / ports
	default:
		quota.Total = min(targetsPerRegistry, targetsPerNLB/ports)
		quota.PerZone = max(targetsPerZone, m.fullestZone(registries)) / ports
	}
	// What is registered already proves a raised quota, and must not be cut down to the default.
	quota.Total = max(quota.Total, placesTaken(registries)/ports)

	refused := m.clock.Now().Before(e.ceiling.until)
	if most := m.config.NodeFilter.MaxTargets; most > 0 && (!refused || most < quota.Total) {
		quota.Total, quota.Source = most, fmt.Sprintf("MaxTargets = %d", most)
		if !refused {
			quota.PerZone = 0
		}
	}
	if refused && cmp.Or(e.ceiling.places, quota.Total*ports) < quota.Total*ports {
		quota.Total, quota.Source = max(1, e.ceiling.places/ports), "the quota that ELB enforced"
	}
	return quota
}

// fullestZone returns the most places taken in one zone, if that can be over the default.
func (m *Manager) fullestZone(registries []members.Registry) (most int) {
	if placesTaken(registries) <= targetsPerZone {
		return 0
	}
	places := map[string]int{}
	for _, registry := range registries {
		for id := range registry.Members().Registered {
			zone := "" // Unknown instances all count towards one zone, which errs on the side of keeping them.
			if instance, known := m.nodes.inventory.Lookup(id); known {
				zone = instance.Zone
			}
			places[zone]++
			most = max(most, places[zone])
		}
	}
	return most
}
