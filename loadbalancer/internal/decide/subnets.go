package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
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
			goal.Noted = append(goal.Noted, spec.NeedsFull("an edit of an NLB's annotation subnets"))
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
	if observed.Exists {
		planMove(goal, current)
	}
	return checkSubnets(goal)
}

func planMove(goal *balancer.Goal, current subnets.Subnets) {
	moves, possible := subnets.Move(current, goal.Subnets)
	if !possible {
		goal.Warn(spec.EditRefused, "the load balancer stays in %s: AWS cannot swap its only subnet. "+
			"List a subnet of another zone as well, and drop that afterwards", current[0].ID)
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
	}
	if !observed.Exists {
		return subnets.Discover(observed.Subnets, observed.Topology, request)
	}
	request.Internal, request.Current = observed.Internal, observed.SubnetIDs
	current := observed.OwnSubnets()
	found, err := subnets.Discover(observed.Subnets, observed.Topology, request)
	switch {
	case err != nil:
		goal.Warn(spec.DoubtfulSetting, "the load balancer keeps its subnets: %v", err)
		return current, nil
	case goal.Kind == spec.Classic:
		return found, nil
	}
	// Leaving a subnet cuts an NLB's connections there, so discovery only adds zones.
	inOldZone := func(subnet subnets.Subnet) bool { return current.HasZone(subnet.Zone) }
	return append(current, slices.DeleteFunc(found, inOldZone)...), nil
}
