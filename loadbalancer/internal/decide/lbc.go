package decide

import (
	"errors"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// An NLB that the AWS Load Balancer Controller ("LBC") made goes on living on LBC's backend group and rules.
// If LBC stays for other work, those remain LBC's, and the NLB gets ours as well.

// lbcBackendIn returns the ID of LBC's backend group if it is one of these, or "".
func (g *Goal) lbcBackendIn(refs []string) string {
	if backend := g.Observed.SecurityGroups.LBCBackend(g.ID.Cluster); backend != nil &&
		slices.Contains(refs, backend.ID) {
		return backend.ID
	}
	return ""
}

// addressRules returns the node rules of an NLB that nodes know by address.
func (g *Goal) addressRules(wanted *spec.Spec, backends []spec.Listener, in subnets.Subnets) securitygroup.Rules {
	behind := *wanted
	behind.Listeners = backends
	if !g.ID.Class.InheritsFromLBC {
		return securitygroup.NetworkRules(g.ID.Name, &behind, in)
	}
	var everyone []netip.Prefix
	if wanted.Internal {
		everyone = g.Observed.SecurityGroups.LBCVPCRanges(g.ID.Name, g.Observed.Subnets)
	}
	return securitygroup.LBCNetworkRules(g.ID.Name, &behind, in, everyone)
}

// groupsWithLBCRulesOfOurs returns those on which LBC's rules by address go once no load balancer claims them.
func (g *Goal) groupsWithLBCRulesOfOurs() sets.Set[string] {
	livesOnThem := g.deletes || (g.Observed.Exists && len(g.Observed.GroupIDs) == 0)
	if !g.ID.Class.InheritsFromLBC || (g.balancer == nil && !g.deletes) || g.Observed.LBCStays || !livesOnThem {
		return nil
	}
	return sets.KeySet(g.Observed.SecurityGroups.Where(func(group *securitygroup.Group) bool {
		return !g.ID.Cluster.IsForeign(group.Tags) &&
			(g.ID.Cluster.Includes(group.Tags) || g.Targets.Nodes.HasGroup(group.ID))
	}))
}

// leaveLBCBackend returns the steps by which the last load balancer takes LBC's backend group with it.
func (d *Decision) leaveLBCBackend(groups securitygroup.Groups) (revoke, remove plan.Plan) {
	if !d.deletes || !d.ID.Class.InheritsFromLBC || d.Observed.LBCStays || d.Observed.LBCBackendInUse {
		return nil, nil
	}
	return groups.RemoveLBCBackend(d.ID.Cluster)
}

// mayBeLastOnLBCBackend asks for one more look: of two that are deleted together, each has seen the other.
func (d *Decision) mayBeLastOnLBCBackend() error {
	for _, lb := range d.Observed.OfEachKind {
		if lb.Exists && !d.Retained && d.lbcBackendIn(lb.GroupIDs) != "" {
			return errors.New("the AWS Load Balancer Controller's backend group may still be in use")
		}
	}
	return nil
}
