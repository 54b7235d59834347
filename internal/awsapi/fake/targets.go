package fake

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func compareTargets(a, b Target) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port))
}

func (s *state) registrable(id, vpc string) bool {
	in := s.Instances[id]
	return in.running() && in.VPCID == vpc && !in.RefusedByELB
}

// register adds targets, cancelling any drain, and reports whether one was new.
func (s *state) register(targets Targets, wanted []Target) (_ Targets, grew bool) {
	targets = s.listed(targets)
	for _, target := range wanted {
		target.Zone, target.InitialUntil = s.Instances[target.ID].Zone, s.after(s.InitialFor)
		switch at, found := slices.BinarySearchFunc(targets, target, compareTargets); {
		case !found:
			targets, grew = slices.Insert(targets, at, target), true
		case !targets[at].registered():
			targets[at], grew = target, true
		}
	}
	return targets, grew
}

func (s *state) deregister(targets Targets, unwanted []Target, delay time.Duration) Targets {
	for _, target := range unwanted {
		if at, found := slices.BinarySearchFunc(targets, target, compareTargets); found && targets[at].registered() {
			targets[at].DrainsUntil = s.now.Add(delay)
		}
	}
	return s.listed(targets)
}

// counted returns the targets that use up quota.
func (s *state) counted(targets Targets) Targets {
	if s.Quotas.CountDraining {
		return s.listed(targets)
	}
	return where(targets, Target.registered)
}

// health gives a target's state behind a load balancer in these zones.
func (s *state) health(target Target, zones []string) (v2types.TargetHealthStateEnum, v2types.TargetHealthReasonEnum) {
	in, isInstance := s.Instances[target.ID], strings.HasPrefix(target.ID, "i-")
	switch {
	case !target.registered():
		return v2types.TargetHealthStateEnumDraining, v2types.TargetHealthReasonEnumDeregistrationInProgress
	case isInstance && !in.running():
		return v2types.TargetHealthStateEnumUnused, v2types.TargetHealthReasonEnumInvalidState
	case len(zones) == 0 || isInstance && !slices.Contains(zones, in.Zone):
		return v2types.TargetHealthStateEnumUnused, v2types.TargetHealthReasonEnumNotInUse
	case s.now.Before(target.InitialUntil) || target.Health == v2types.TargetHealthStateEnumInitial:
		return v2types.TargetHealthStateEnumInitial, v2types.TargetHealthReasonEnumRegistrationInProgress
	case oneOf(target.Health, "", v2types.TargetHealthStateEnumHealthy):
		return v2types.TargetHealthStateEnumHealthy, ""
	}
	return target.Health, v2types.TargetHealthReasonEnumFailedHealthChecks
}

func (s *state) zonesOf(subnetIDs []string) []string {
	return mapped(subnetIDs, func(id string) string { return s.Subnets[id].Zone })
}

// startChecks has the targets in a new zone wait for their first health check.
func (s *state) startChecks(targets Targets, before, after []string) Targets {
	return mapped(targets, func(target Target) Target {
		if zone := s.zoneOf(target.ID); slices.Contains(after, zone) && !slices.Contains(before, zone) {
			target.InitialUntil = s.after(s.InitialFor)
		}
		return target
	})
}

// zoneOf returns "" for an address outside every subnet.
func (s *state) zoneOf(id string) string {
	address, err := netip.ParseAddr(id)
	if err != nil {
		return s.Instances[id].Zone
	}
	for _, subnet := range s.Subnets {
		for _, cidr := range nonEmpty(subnet.CIDR, subnet.IPv6CIDR) {
			if netip.MustParsePrefix(cidr).Contains(address) {
				return subnet.Zone
			}
		}
	}
	return ""
}
