package binding

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Plan returns the steps that open node rules, register, deregister, and close the rules that no target uses.
// groups and claims must be from after the claim was made: a rule that was revoked before must not count as there.
func (e *Evaluation) Plan(groups securitygroup.Groups, claims securitygroup.Claims) (plan.Plan, error) {
	if e.Access < RemoveOnly {
		return nil, nil
	}
	var open, register, deregister, shut plan.Plan
	if e.Observed.KnowsVPC() && e.Rules != IgnoreRules {
		if e.Access == ReadWrite {
			open = e.NodeRules.Open(groups)
		}
		if !e.Provisional {
			shut = e.NodeRules.CloseUnused(groups, claims)
		}
	}
	for _, group := range e.Observed.Groups {
		add, remove := e.Targets.Steps(group, open)
		register, deregister = append(register, add...), append(deregister, remove...)
	}
	if !e.Observed.KnowsVPC() {
		// EC2 is needed to let a node in, but not to take one out.
		register = nil
	}
	if e.onlyLeaversAreAdmitted(open) {
		deregister.Requiring(open)
	}
	if len(deregister) > 0 {
		// It only comes first: if it fails or hangs, the removal goes ahead.
		deregister = slices.Concat(e.BeforeRemoval, deregister)
	}
	steps := slices.Concat(open, register, deregister, shut).Feasible()
	if len(steps) == 0 {
		return nil, nil
	}
	return steps, e.Owner.Prove(steps, e.NodeRules, groups)
}

// onlyLeaversAreAdmitted reports whether the targets are moving to security groups that all lack their rules.
func (e *Evaluation) onlyLeaversAreAdmitted(open plan.Plan) bool {
	wanted := e.NodeRules.Groups.Open
	isElsewhere := func(id string) bool {
		instance := e.Targets.Nodes.Instance(id)
		return instance != nil && !wanted.HasAny(instance.SecurityGroupIDs...)
	}
	return len(open) == wanted.Len() && slices.ContainsFunc(e.Targets.Leaving, isElsewhere)
}

// NodeDrains returns where each leaving node stands in these groups.
func (e *Evaluation) NodeDrains(groups targets.TargetGroups) targets.NodeDrains {
	drains := e.Targets.NodeDrains(groups)
	if e.Provisional {
		return drains.AtMost(targets.Unchecked)
	}
	return drains
}
