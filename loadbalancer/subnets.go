package loadbalancer

import (
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

func keepsSubnets(s *spec.Spec, facts *balancer.Facts) bool {
	hasAddresses := len(s.ElasticIPs)+len(s.PrivateAddresses) > 0
	return facts.Exists && s.Kind == spec.Network && (!s.Full || (hasAddresses && len(s.Subnets) == 0))
}

func discoversSubnets(s *spec.Spec, facts *balancer.Facts) bool {
	return len(s.Subnets) == 0 && !keepsSubnets(s, facts)
}

func chooseSubnets(goal *balancer.Goal, facts *balancer.Facts, v vpc) (err error) {
	current := v.subnets.Only(facts.SubnetIDs)
	switch {
	case keepsSubnets(goal.Spec, facts):
		goal.Subnets = current
		if pinned, err := subnets.Pinned(v.subnets, goal.Spec.Subnets); err != nil || (len(pinned) > 0 && !slices.Equal(v.subnets.Only(pinned.IDs()).IDs(), current.IDs())) {
			goal.Noted = append(goal.Noted, spec.NeedsFull("an edit of an NLB's annotation subnets"))
		}
		return nil
	case len(goal.Spec.Subnets) > 0:
		goal.Subnets, err = subnets.Pinned(v.subnets, goal.Spec.Subnets)
	default:
		goal.Subnets, err = discoverSubnets(goal, facts, v)
	}
	if err != nil {
		return err
	}
	if facts.Exists {
		var possible bool
		if goal.Moves, possible = subnets.Move(current, goal.Subnets); !possible {
			goal.Warn(spec.EditRefused, "the load balancer stays in %s: AWS cannot swap its only subnet. List a subnet of another zone as well, and drop that afterwards", current[0].ID)
			goal.Subnets = current
		}
	}
	if goal.AddressType == spec.DualStack && len(goal.Subnets.CIDRs(true)) < len(goal.Subnets) {
		return fmt.Errorf("a dual-stack NLB needs an IPv6 range in each of its subnets %v", goal.Subnets.IDs())
	}
	for _, addresses := range [][]string{goal.ElasticIPs, goal.PrivateAddresses} {
		if len(addresses) > 0 && len(addresses) != len(goal.Subnets) && (!facts.Exists || len(goal.Moves) > 0) {
			return fmt.Errorf("%d addresses are listed for %d subnets %v; list one for each", len(addresses), len(goal.Subnets), goal.Subnets.IDs())
		}
	}
	return nil
}

func discoverSubnets(goal *balancer.Goal, facts *balancer.Facts, v vpc) (subnets.Subnets, error) {
	dualStack := goal.AddressType == spec.DualStack
	if !facts.Exists {
		return subnets.Discover(v.subnets, v.topology, subnets.Request{Cluster: goal.Cluster, Internal: goal.Internal, DualStack: dualStack})
	}
	current := v.subnets.Only(facts.SubnetIDs)
	found, err := subnets.Discover(v.subnets, v.topology, subnets.Request{Cluster: goal.Cluster, Internal: facts.Internal, DualStack: dualStack, Current: facts.SubnetIDs})
	switch {
	case err != nil:
		goal.Warn(spec.DoubtfulSetting, "the load balancer keeps its subnets: %v", err)
		return current, nil
	case goal.Kind == spec.Classic:
		return found, nil
	}
	// Leaving a subnet cuts an NLB's connections there, so discovery only adds zones.
	return append(current, slices.DeleteFunc(found, func(subnet subnets.Subnet) bool { return current.HasZone(subnet.Zone) })...), nil
}
