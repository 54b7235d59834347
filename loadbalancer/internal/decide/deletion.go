package decide

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Deletion returns the goal of removing all that the load balancer has in AWS.
func Deletion(in Input) *Goal {
	g := newGoal(in)
	g.plan, g.deletes = (*Decision).planDeletion, true
	for _, lb := range g.Observed.OfEachKind {
		if lb.Exists {
			// This records the shared groups that it carries, of which nothing tells once it is gone.
			g.nodeRulesOf(lb, g.attachedRefs(lb), g.Update)
		}
	}
	g.NodeRules = g.noNodeRules()
	g.NodeRules.NameIsTaken = g.Observed.NameIsTaken
	g.Refusal = g.checkDeletion()
	return g
}

func (d *Decision) planDeletion(groups securitygroup.Groups, claims securitygroup.Claims) error {
	var targetGroups plan.Plan
	for _, lb := range d.Observed.OfEachKind {
		switch {
		case lb.Exists && d.Retains():
			cutOff, rest := d.retain(lb)
			d.Switchover, targetGroups = append(d.Switchover, cutOff...), append(targetGroups, rest...)
		case lb.Kind == spec.Network:
			var remove plan.Plan
			remove, targetGroups = nlb.Removal(d.ID.KnownAs(lb.Name), lb, d.Wanted, d.Hints)
			d.Switchover = append(d.Switchover, remove...)
		case lb.Exists:
			d.Switchover = append(d.Switchover, clb.Delete(lb.Name)...)
		}
	}
	cleanup, undecided := d.cleanup(d.NodeRules, groups, claims, securitygroup.Path{}, nil)
	d.Plan = slices.Concat(d.Switchover, targetGroups, cleanup.Requiring(d.Switchover))
	if d.Retains() && len(d.Plan) == 0 && !undecided && len(d.Observed.Unlisted.Names()) == 0 {
		d.Plan, d.Retained = d.markRetained(), true
	}
	return nil
}
