package balancer

import (
	"net/netip"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// zoneSettles is how long AWS may take to remove a zone. A new one is in DNS by then, and in clients' caches.
const zoneSettles = 3 * time.Minute

// MoveSteps returns the changes of subnets, each of which requires the one before it.
// While the load balancer has targets, a sync makes only the first, and a removal only if it is safe.
func (g *Goal) MoveSteps(operationOf func(subnets.Change) plan.Operation) plan.Plan {
	var steps plan.Plan
	for _, change := range g.Moves {
		steps = append(steps, &plan.Step{
			Action: plan.Update, Resource: g.ID.String(), Operation: operationOf(change),
			Interrupts: len(change.Removed) > 0,
			Changes: append(plan.Added("subnet", change.Added.IDs()...),
				plan.Removed("subnet", change.Removed.IDs()...)...),
		})
	}
	old, next := g.Update.Old, &g.Update.Next
	if g.isRecent(old.SubnetAddedAt) || g.isRecent(old.SubnetRemovedAt) {
		next.SubnetAddedAt, next.SubnetRemovedAt = old.SubnetAddedAt, old.SubnetRemovedAt
	}
	if len(steps) > 0 && g.Current.TargetGroups.InUse().Places() > 0 {
		g.pace(steps)
	}
	return steps.Chained()
}

func (g *Goal) isRecent(change time.Time) bool { return g.Now.Sub(change).Abs() < zoneSettles }

// pace holds back the steps that must wait, and notes what for.
func (g *Goal) pace(steps plan.Plan) {
	first, why := g.Moves[0], g.whyNotYet(g.Moves[0])
	if why == "" {
		if now := g.Now.UTC().Truncate(time.Second); len(first.Removed) > 0 {
			g.Update.Next.SubnetRemovedAt = now
		} else {
			g.Update.Next.SubnetAddedAt = now
		}
		steps, why = steps[1:], "the subnets change one at a time, so that some zone always serves"
	}
	if len(steps) > 0 {
		steps.Requiring(plan.Unknown())
		g.Waits = append(g.Waits, Wait{"MovingSubnets", why})
	}
}

// whyNotYet returns what a change waits for, or "".
func (g *Goal) whyNotYet(change subnets.Change) string {
	old := g.Update.Old
	switch {
	case len(change.Added) > 0 && g.Kind == spec.Network && g.isRecent(old.SubnetRemovedAt):
		return event.Some(change.Added.IDs()) + " can be added 3 minutes after the last removal of a subnet"
	case len(change.Added) > 0:
	case !g.othersServe(change.Result):
		return change.Removed[0].ID + " is removed once another zone has a healthy target for each port"
	case g.isRecent(old.SubnetAddedAt) || g.isRecent(old.SubnetRemovedAt):
		return change.Removed[0].ID + " is removed 3 minutes after the last change of subnets"
	}
	return ""
}

// RemovesSubnet reports whether the moves need the targets' health.
func (g *Goal) RemovesSubnet() bool {
	return slices.ContainsFunc(g.Moves, func(change subnets.Change) bool { return len(change.Removed) > 0 })
}

// othersServe reports whether each port that has a healthy target has one in these subnets' zones.
func (g *Goal) othersServe(remaining subnets.Subnets) bool {
	for _, group := range g.Current.TargetGroups.InUse() {
		healthy := group.Members.MayBeHealthy()
		isReached := func(target targets.Target) bool { return g.reaches(remaining, target) }
		if len(healthy) > 0 && !slices.ContainsFunc(healthy, isReached) {
			return false
		}
	}
	return g.Reads.Fresh.Has(binding.Health)
}

func (g *Goal) reaches(from subnets.Subnets, target targets.Target) bool {
	if address, err := netip.ParseAddr(target.ID); err == nil {
		// Every zone sends traffic to an address outside the VPC.
		zone := g.Reads.Subnets.ZoneOf(address)
		return zone == "" || from.HasZone(zone)
	}
	instance := g.Targets.Nodes.Instance(target.ID)
	return instance != nil && from.HasZone(instance.Zone)
}
