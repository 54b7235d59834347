package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// cleanup returns the steps that take back the node rules and groups that the load balancer has left.
// undecided says that some stay until the other load balancers have been looked at.
func (d *Decision) cleanup(
	nodeRules securitygroup.NodeRules, groups securitygroup.Groups, claims securitygroup.Claims,
	path securitygroup.Path, open plan.Plan,
) (steps plan.Plan, undecided bool) {
	var revoke, remove plan.Plan
	if !d.Config.DisableNodeRules {
		revoke, undecided = nodeRules.Close(groups, claims, path, open)
	}
	leavesBackend := !nodeRules.Backend && d.Update.Ahead().MayHaveCarriedBackend(d.deletes)
	if leavesBackend && !d.Observed.CarriedByOthers.Has(d.backendRef()) {
		var waits bool
		remove, waits = nodeRules.RemoveBackend(groups, claims)
		undecided = undecided || waits
	}
	var left []*securitygroup.Group
	for _, group := range groups.Adopted(d.ID) {
		// An adoption that was cut off and then given up leaves its tag on another load balancer's group.
		if !d.Observed.CarriedByOthers.Has(group.ID) && (d.deletes || !d.staysAttached(group.ID)) {
			revoke = append(revoke, groups.RevokeRulesFromAdopted(group.ID).Requiring(path.Groups)...)
			left = append(left, group)
		}
	}
	for _, kind := range []spec.Kind{spec.Classic, spec.Network} {
		own := d.ownGroup(kind)
		// That of the other kind is from a creation that was cut off, before an edit of the type.
		inScope := d.deletes || (!d.carries(own) && (kind == d.Wanted.Kind || d.Observed.Exists))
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
	return (d.Retains() && slices.ContainsFunc(d.Observed.OfEachKind, carries)) ||
		(d.balancer != nil && slices.Contains(d.balancer.GroupRefs, groupID))
}

// Unfinished says why there is cleanup left once the plan has run and the old claim is given up, or returns nil.
// Of two load balancers that leave a shared rule together, at least one learns here that it is free.
func (d *Decision) Unfinished(groups securitygroup.Groups, claims securitygroup.Claims) error {
	nodeRules := d.NodeRules
	nodeRules.LeavesToSameService = true
	nodeRules.Rules, nodeRules.Groups = groups.WithIDs(nodeRules.Rules), claims[d.ID.Name].Groups
	switch steps, undecided := d.cleanup(nodeRules, groups, claims, securitygroup.Path{}, nil); {
	case undecided:
		return errors.New("a shared rule stays until the other load balancers have been checked")
	case len(steps) > 0:
		return fmt.Errorf("it remains to %s", steps[0])
	}
	if unlisted := d.Observed.Unlisted; len(unlisted.Names()) > 0 {
		return fmt.Errorf("AWS does not list the new %s yet; it is given until %s",
			strings.Join(unlisted.Names(), ", "), unlisted.Until.Format(time.RFC3339))
	}
	if d.HasFormerGroups() {
		return errors.New("target groups of a former target type or Service are still there")
	}
	if d.Retains() && !d.Retained {
		return ErrNotRetainedYet
	}
	return d.mayBeLastOnLBCBackend()
}

// HasFormerGroups reports whether the load balancer has target groups of a type or a Service that it is leaving.
func (g *Goal) HasFormerGroups() bool {
	return g.balancer != nil && slices.ContainsFunc(g.groupsOfOtherBindings(), func(group targets.TargetGroup) bool {
		return group.TargetType != g.Wanted.TargetType || !group.InUse ||
			!slices.ContainsFunc(g.Wanted.OtherListeners(), func(want spec.Listener) bool {
				return want.OtherService == group.OtherService && want.Port == group.ServicePort
			})
	})
}

func (g *Goal) groupsOfOtherBindings() targets.TargetGroups {
	return slices.DeleteFunc(slices.Clone(g.Observed.TargetGroups), func(group targets.TargetGroup) bool {
		return group.TargetType == g.Wanted.TargetType && group.OtherService == ""
	})
}
