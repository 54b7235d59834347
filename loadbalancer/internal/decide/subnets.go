package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

func chooseSubnets(goal *balancer.Goal, observed balancer.Observed) (err error) {
	current := observed.OwnSubnets()
	switch {
	case observed.KeepsSubnets(goal.Spec):
		goal.Subnets = current
		pinned, err := subnets.Pinned(observed.Subnets, goal.Spec.Subnets)
		if err != nil || (len(pinned) > 0 && !sets.New(pinned.IDs()...).Equal(sets.New(current.IDs()...))) {
			goal.Noted = append(goal.Noted, goal.NotApplied(spec.Setting{Description: "annotation subnets"}))
		}
		return nil
	case len(goal.Spec.Subnets) > 0:
		goal.Subnets, err = subnets.Pinned(observed.Subnets, goal.Spec.Subnets)
	default:
		goal.Subnets, err = discoverSubnets(goal, observed)
	}
	if err != nil {
		return err
	}
	goal.ElasticIPsByZone = subnets.PairElasticIPs(goal.Subnets, goal.ElasticIPs, observed.ElasticIPs)
	if observed.Exists {
		planMove(goal, current)
	}
	return checkSubnets(goal)
}

func planMove(goal *balancer.Goal, current subnets.Subnets) {
	var donors []string
	for zone, address := range goal.Current.ElasticIPs {
		if !goal.Subnets.HasZone(zone) && slices.Contains(slices.Collect(maps.Values(goal.ElasticIPsByZone)), address) {
			donors = append(donors, zone)
		}
	}
	moves, possible := subnets.Move(current, goal.Subnets, donors)
	if !possible {
		goal.Warn(event.EditRefused, "the load balancer stays in %s: AWS cannot swap its last subnet. "+
			"List a subnet of another zone as well, and drop that afterwards", strings.Join(current.IDs(), ", "))
		goal.Subnets = current
	}
	goal.Moves = moves
}

func checkSubnets(goal *balancer.Goal) error {
	ids := goal.Subnets.IDs()
	if goal.AddressType == spec.DualStack && len(goal.Subnets.CIDRs(true)) < len(ids) {
		return fmt.Errorf("a dual-stack NLB needs an IPv6 range in each of its subnets %v", ids)
	}
	placesAddresses := !goal.Current.Exists || len(goal.Moves) > 0
	fixed := slices.Clone(goal.IPv6Addresses)
	for _, prefix := range goal.SourceNATPrefixes {
		fixed = append(fixed, prefix.Addr())
	}
	for _, address := range fixed {
		if placesAddresses && podfilter.IsOutside(goal.Subnets.Ranges(), address) {
			return fmt.Errorf("the IPv6 address %s is in none of the subnets %v", address, ids)
		}
	}
	for _, addresses := range [][]string{goal.ElasticIPs, goal.PrivateAddresses} {
		if placesAddresses && len(addresses) > 0 && len(addresses) != len(ids) {
			return fmt.Errorf("%d addresses are listed for %d subnets %v; list one for each",
				len(addresses), len(ids), ids)
		}
	}
	return nil
}

func discoverSubnets(goal *balancer.Goal, observed balancer.Observed) (subnets.Subnets, error) {
	request := subnets.Request{
		Cluster: goal.Cluster, Internal: goal.Internal, DualStack: goal.AddressType == spec.DualStack,
		AsIncumbent: goal.Profile == cloudconfig.ProfileCompatible, OnlyWithRole: goal.Class.KeepsToRoleTags,
	}
	if !observed.Exists {
		return subnets.Discover(observed.Subnets, observed.Topology, request)
	}
	request.Internal, request.Current = observed.Internal, observed.SubnetIDs
	current := observed.OwnSubnets()
	found, err := subnets.Discover(observed.Subnets, observed.Topology, request)
	if err != nil {
		goal.Warn(event.DoubtfulSetting, "the load balancer keeps its subnets: %v", err)
		return current, nil
	}
	// A new zone gets a share of the clients, and without a target it could only lose them.
	inUse := goal.Targets.Zones().Insert(current.Zones()...)
	found = slices.DeleteFunc(found, func(subnet subnets.Subnet) bool { return !inUse.Has(subnet.Zone) })
	if goal.Kind == spec.Classic && len(found) > 0 {
		return found, nil
	}
	// Leaving a subnet cuts an NLB's connections there, so discovery only adds zones.
	inOldZone := func(subnet subnets.Subnet) bool { return current.HasZone(subnet.Zone) }
	return append(current, slices.DeleteFunc(found, inOldZone)...), nil
}
