package decide

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// How often AWS is asked whether targets have drained: for the sake of their node rules, and of a leaving node.
const (
	DrainingCheckInterval  = time.Minute
	DepartureCheckInterval = 10 * time.Second
)

// findNodeGroups returns the security groups behind the targets, and asks for any read that choosing them lacked.
func (g *Goal) findNodeGroups() securitygroup.NodeGroups {
	observed := g.Observed
	groups := observed.SecurityGroups.Behind(g.ID.Cluster, g.Targets.Targets)
	if g.Targets.Pods != nil {
		groups = g.findPodGroups()
	}
	var needed balancer.Parts
	if len(g.Unlocated) > 0 && !observed.Failed.Has(balancer.VPC) {
		needed |= balancer.Interfaces
	}
	if g.Scope == scope.Explain || len(g.Targets.Held(nodefilter.HealthUnread)) > 0 ||
		g.departuresAreDue() || g.gatesAreDue() {
		needed |= balancer.Health
	}
	if groups.Unlisted {
		needed |= balancer.SecurityGroups
	}
	if len(observed.OwnSubnets()) < len(observed.SubnetIDs) {
		needed |= balancer.Subnets
	}
	g.Lacks = observed.Lacking(needed)
	return groups
}

func (g *Goal) gatesAreDue() bool {
	wait, waiting := g.Targets.GateCheckIn(g.Observed.TargetGroups, g.Observed.At)
	return g.Scope == scope.Targets && waiting && wait == 0
}

// departuresAreDue reports whether it is time to ask AWS again about nodes that it may still be draining.
func (g *Goal) departuresAreDue() bool {
	groups := g.Observed.TargetGroups
	isDue := func(group targets.Group) bool {
		return group.Members.DrainingUnknown || g.Observed.At.Sub(group.Members.ReadAt) >= DepartureCheckInterval
	}
	return g.Scope == scope.Targets && slices.ContainsFunc(groups, isDue) &&
		g.Targets.Departures(groups, false).AwaitAWS()
}

// keepForDrainingTargets adds the groups of the instances that are leaving. ELB goes on using a deregistered
// target for minutes, so its rules stay for as long as AWS lists it.
func (g *Goal) keepForDrainingTargets(claim *securitygroup.Claim) {
	if !g.Need.HasRulesOnUnusedGroups(g.Observed.SecurityGroups) {
		return
	}
	leaving := sets.New(g.Targets.Leaving...)
	unknown, due := false, false
	for _, group := range g.Observed.TargetGroups {
		members := group.Members
		leaving.Insert(targets.IDs(members.Draining.UnsortedList())...)
		unknown = unknown || members.DrainingUnknown
		due = due || (members.Draining.Len() > 0 && g.Observed.At.Sub(members.ReadAt) >= DrainingCheckInterval)
	}
	if unknown || due {
		g.Lacks = cmp.Or(g.Lacks, g.Observed.Lacking(balancer.Health))
	}
	draining := securitygroup.NodeGroups{Keep: sets.New[string](), Incomplete: unknown}
	for id := range leaving {
		if instance := g.Targets.Roster.Instance(id); instance != nil && len(instance.SecurityGroupIDs) > 0 {
			draining.Keep.Insert(instance.SecurityGroupIDs...)
		} else {
			draining.Incomplete = true
		}
	}
	g.Draining = draining.Incomplete || !claim.Groups.Open.IsSuperset(draining.Keep)
	claim.Groups = claim.Groups.Union(draining)
}
