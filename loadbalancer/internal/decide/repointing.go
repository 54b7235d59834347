package decide

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Repointing returns the goal of keeping a replaced load balancer in service. The Service describes its successor,
// and an edit may have taken away the node ports that this one uses, or moved the health check. Nothing else changes.
func Repointing(in Input) *Goal {
	g := newGoal(in)
	g.plan = (*Decision).planRepointing
	if !in.Observed.Exists {
		return g
	}
	g.locate()
	if !in.Observed.KnowsVPC() {
		g.Refusal = in.Observed.Err
		return g
	}
	repointed := g.Evaluation
	repointed.Observed.Groups = slices.Clone(repointed.Observed.Groups)
	for i, group := range repointed.Observed.Groups {
		repointed.Observed.Groups[i].Health = nlb.RepointedHealthCheck(group, g.specForTargets())
	}
	g.setNodeRules(repointed.Owner.NodeRules(repointed))
	return g
}

func (g *Goal) specForTargets() *spec.Spec {
	return g.Wanted.As(g.Observed.Kind, g.Evaluation.TargetType)
}

func (d *Decision) planRepointing(groups securitygroup.Groups, claims securitygroup.Claims) error {
	if !d.Observed.Exists || d.Evaluation.Access != binding.ReadWrite {
		return nil
	}
	goal := &balancer.Goal{Spec: d.specForTargets(), ID: d.ID, Current: d.Observed.LoadBalancer, Update: d.Update}
	goal.Current.TargetGroups = d.Evaluation.Observed.Groups

	var open, shut plan.Plan
	managesRules := d.Evaluation.Rules == binding.ManageRules && d.Observed.Kind == spec.Network
	if managesRules {
		open = d.NodeRules.Open(groups)
	}
	steps := d.Observed.Settings.Repoint(goal, open)
	onlyNodes := d.Evaluation.TargetType == traffic.Instance && !d.Evaluation.SharesRules
	if managesRules && onlyNodes && d.TargetsHaveMoved() {
		// Another Service will get the old node port.
		d.NodeRules.LeavesToSameService = true
		shut, _ = d.NodeRules.Close(groups, claims, steps.Path, open)
	}
	d.Plan, d.Switchover = slices.Concat(open, steps.Plan, shut), slices.Concat(open, steps.Plan)
	if len(goal.Listeners) == 0 {
		d.Warnings = []event.Warning{{
			Reason:  event.NoTargets,
			Message: d.ID.String() + " is being replaced, and cannot reach the Service, which has no node port for it",
		}}
	}
	return nil
}

// TargetsHaveMoved reports whether no instance is left on a node port that the Service has given up.
func (g *Goal) TargetsHaveMoved() bool {
	return !slices.ContainsFunc(g.Evaluation.Observed.Groups, func(group targets.TargetGroup) bool {
		return group.TargetType == traffic.Instance && group.Members.RegisteredPorts().Delete(group.Port).Len() > 0
	})
}
