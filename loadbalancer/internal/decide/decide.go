package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Decision is a goal and the steps that lead there.
type Decision struct {
	*Goal
	Plan plan.Plan
	// Switchover is the steps after which traffic uses no node rules but those of Need.
	Switchover plan.Plan
	// Unread counts the values that the plan had to leave out, as IAM hides what AWS has.
	Unread   int
	Warnings []spec.Warning
	// Retained says that nothing is left to do after this plan but to keep the load balancer.
	Retained bool
}

// Decide returns the steps towards the goal. groups and claims must be from after the goal's claim was made:
// a rule that was revoked before then must not count as there.
func Decide(goal *Goal, groups securitygroup.Groups, claims securitygroup.Claims) (*Decision, error) {
	d := &Decision{Goal: goal}
	switch {
	case goal.Scope == scope.Deletion:
		d.planDeletion(groups, claims)
	case goal.Wanted.Kind == spec.External && !goal.Observed.Exists:
		return nil, cloudprovider.ImplementedElsewhere
	case goal.Adopts():
		d.planAdoption(groups)
	case goal.Scope.TargetsOnly():
		d.planTargets(groups, claims)
	default:
		if err := d.planConfiguration(groups, claims); err != nil {
			return nil, Refusal{err}
		}
	}
	d.Plan = d.Plan.Feasible()
	if err := d.proveOwnership(groups); err != nil {
		return nil, err
	}
	return d, nil
}

// planTargets opens node rules, registers, deregisters, and closes the rules that no target uses.
func (d *Decision) planTargets(groups securitygroup.Groups, claims securitygroup.Claims) {
	if !d.Observed.Exists {
		return
	}
	var open, register, deregister, shut plan.Plan
	if d.Observed.KnowsVPC() && !d.Config.DisableNodeRules {
		open = d.Need.Open(groups)
		if !d.Observed.Provisional {
			shut = d.Need.CloseUnused(groups, claims)
		}
	}
	for _, group := range d.Observed.TargetGroups {
		add, remove := d.Targets.Steps(group, open)
		register, deregister = append(register, add...), append(deregister, remove...)
	}
	if !d.Observed.KnowsVPC() {
		// EC2 is needed to let a node in, but not to take one out.
		register = nil
	}
	if d.onlyLeaversAreAdmitted(open) {
		deregister.Requiring(open)
	}
	var drain plan.Plan
	if len(deregister) > 0 {
		// It only comes first: if it fails or hangs, the removal goes ahead.
		drain = clb.EnableDraining(d.Observed.LoadBalancer, d.Wanted, d.Hints)
	}
	d.Plan = slices.Concat(open, register, drain, deregister, shut)
}

// onlyLeaversAreAdmitted reports whether the targets are moving to security groups that all lack their rules.
func (d *Decision) onlyLeaversAreAdmitted(open plan.Plan) bool {
	wanted := d.Need.Groups.Open
	isElsewhere := func(id string) bool {
		instance := d.Targets.Roster.Instance(id)
		return instance != nil && !wanted.HasAny(instance.SecurityGroupIDs...)
	}
	return len(open) == wanted.Len() && slices.ContainsFunc(d.Targets.Leaving, isElsewhere)
}

// planConfiguration builds forwards and removes backwards: groups, node rules, the load balancer and its
// targets; then what they replaced.
func (d *Decision) planConfiguration(groups securitygroup.Groups, claims securitygroup.Claims) error {
	ownGroups, retag, err := d.ensureGroups(groups)
	if err != nil {
		return err
	}
	own := d.ownGroup(d.Wanted.Kind)
	narrowsFirst := d.carries(own) && d.Observed.IsBeingAdopted()
	if narrowsFirst {
		// Its rules are from an earlier life, and must not admit anyone to the new targets.
		stale := own.Close(groups, d.ID.Cluster, securitygroup.Ingress(d.Wanted), securitygroup.Path{})
		ownGroups = append(ownGroups, stale...)
	}
	admission := balancer.Admission{OwnGroups: ownGroups}
	if !d.Config.DisableNodeRules {
		// A node rule may name a group that is yet to be made.
		creations := slices.DeleteFunc(slices.Clone(ownGroups), func(step *plan.Step) bool {
			return step.Action != plan.Create
		})
		admission.NodeRules = d.Need.Open(groups).Requiring(creations)
	}
	steps, err := d.Observed.Settings.Diff(d.balancer, admission)
	if err != nil {
		return err
	}
	path := steps.Path
	before, after := d.Observed.OwnSubnets(), d.balancer.Subnets
	path.SubnetRanges = append(before.Ranges(), after.Ranges()...)
	var narrow plan.Plan
	if d.carries(own) && !narrowsFirst {
		narrow = own.Close(groups, d.ID.Cluster, securitygroup.Ingress(d.Wanted), path).Requiring(ownGroups)
	}
	cleanup, _ := d.cleanup(d.Need, groups, claims, path, admission.NodeRules)

	if d.Observed.LBCStays && !d.Config.DisableNodeRules {
		retag = append(retag, d.Need.TakeFromLBC(groups)...)
	}
	reclaim, open := d.finishAdoption(slices.Concat(admission.Steps(), steps.Plan))
	d.Plan = slices.Concat(reclaim, retag, admission.Steps(), steps.Plan.Requiring(reclaim), open, narrow, cleanup)
	d.Switchover = slices.Concat(admission.Steps(), path.Steps())
	d.Unread = steps.Unread
	d.Warnings = slices.Concat(d.Wanted.Warnings, d.balancer.Noted, d.earlierWarnings())
	return nil
}

func (d *Decision) planDeletion(groups securitygroup.Groups, claims securitygroup.Claims) {
	var targetGroups plan.Plan
	for _, lb := range d.Observed.Remains {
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
	cleanup, undecided := d.cleanup(d.Need, groups, claims, securitygroup.Path{}, nil)
	d.Plan = slices.Concat(d.Switchover, targetGroups, cleanup.Requiring(d.Switchover))
	if d.Retains() && len(d.Plan) == 0 && !undecided && len(d.Observed.Unlisted.Names()) == 0 {
		d.Plan, d.Retained = d.markRetained(), true
	}
}

// cleanup returns the steps that take back the node rules and groups that the load balancer has left.
// undecided says that some stay until the other load balancers have been looked at.
func (d *Decision) cleanup(
	need securitygroup.Need, groups securitygroup.Groups, claims securitygroup.Claims,
	path securitygroup.Path, open plan.Plan,
) (steps plan.Plan, undecided bool) {
	var revoke, remove plan.Plan
	if !d.Config.DisableNodeRules {
		revoke, undecided = need.Close(groups, claims, path, open)
	}
	leavesBackend := !need.Backend && d.Update.Ahead().MayHaveCarriedBackend(d.Scope == scope.Deletion)
	if leavesBackend && !d.Observed.CarriedByOthers.Has(d.backendRef()) {
		var waits bool
		remove, waits = need.RemoveBackend(groups, claims)
		undecided = undecided || waits
	}
	var left []*securitygroup.Group
	for _, group := range groups.Adopted(d.ID) {
		// An adoption that was cut off and then given up leaves its tag on another load balancer's group.
		if !d.Observed.CarriedByOthers.Has(group.ID) && (d.Scope == scope.Deletion || !d.staysAttached(group.ID)) {
			revoke = append(revoke, groups.RevokeRulesFromAdopted(group.ID).Requiring(path.Groups)...)
			left = append(left, group)
		}
	}
	for _, kind := range []spec.Kind{spec.Classic, spec.Network} {
		own := d.ownGroup(kind)
		// That of the other kind is from a creation that was cut off, before an edit of the type.
		inScope := d.Scope == scope.Deletion || (!d.carries(own) && (kind == d.Wanted.Kind || d.Observed.Exists))
		if group := own.Find(groups, d.ID.Cluster); inScope && group != nil && !group.IsAdoptedByAnother(d.ID) {
			revoke = append(revoke, groups.RevokeLBCRulesFrom(group.ID).Requiring(path.Groups)...)
			left = append(left, group)
		}
	}
	for _, group := range left {
		if !d.staysAttached(group.ID) {
			remove = append(remove, group.Remove()...)
		}
	}
	revokeLBCs, removeLBCs := d.leaveLBCBackend(groups)
	revoke, remove = append(revoke, revokeLBCs...), append(remove, removeLBCs...)
	return append(revoke, remove.Requiring(path.Groups, revoke)...), undecided
}

func (d *Decision) staysAttached(groupID string) bool {
	carries := func(lb balancer.LoadBalancer) bool { return slices.Contains(lb.GroupIDs, groupID) }
	return (d.Retains() && slices.ContainsFunc(d.Observed.Remains, carries)) ||
		(d.balancer != nil && slices.Contains(d.balancer.GroupRefs, groupID))
}

// Unfinished says why there is cleanup left once the plan has run and the old claim is given up, or returns nil.
// Of two load balancers that leave a shared rule together, at least one learns here that it is free.
func (d *Decision) Unfinished(groups securitygroup.Groups, claims securitygroup.Claims) error {
	need := d.Need
	need.Rules, need.Groups = groups.WithIDs(need.Rules), claims[d.ID.Name].Groups
	switch steps, undecided := d.cleanup(need, groups, claims, securitygroup.Path{}, nil); {
	case undecided:
		return errors.New("a shared rule stays until the other load balancers have been checked")
	case len(steps) > 0:
		return fmt.Errorf("it remains to %s", steps[0])
	}
	if unlisted := d.Observed.Unlisted; len(unlisted.Names()) > 0 {
		return fmt.Errorf("AWS does not list the new %s yet; it is given until %s",
			strings.Join(unlisted.Names(), ", "), unlisted.Until.Format(time.RFC3339))
	}
	if d.Retains() && !d.Retained {
		return errors.New("it remains to see that the load balancer is empty, and to mark it as retained")
	}
	return d.mayBeLastOnLBCBackend()
}
