package loadbalancer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// proposal is a plan, and what it was made from.
type proposal struct {
	steps    plan.Plan
	goal     *balancer.Goal
	memory   *memory
	vpc      vpc
	decision *decision
	need     securitygroup.Need
	// undecided is why the plan leaves some cleanup out.
	undecided error
	done      func()
}

// diff builds forwards and removes backwards: groups, node rules, the load
// balancer and its targets; then what they replaced. It reaches nothing outside.
func (m *Manager) diff(s *spec.Spec, known *memory, v vpc, d *decision, ledger *record.Ledger) (*proposal, error) {
	store, facts := m.observer.groups, known.state.Facts()
	goal := &balancer.Goal{Spec: s, Resolve: store.Resolve, TagEdit: tags.NewEdit(s, ledger), Members: d.sync, Ledger: ledger}
	if facts.Exists && facts.Internal != s.Internal {
		goal.Warn(spec.EditRefused, "the load balancer is still %s: AWS cannot change its scheme. Create a new Service and move clients to it, or undo the edit",
			map[bool]string{true: "internal", false: "public"}[facts.Internal])
	}
	own := securitygroup.OwnGroup(s.Kind, s.Identity, m.clusterName)
	if err := errors.Join(chooseSubnets(goal, facts, v), chooseGroups(goal, facts, v.groups, own)); err != nil {
		return nil, err
	}
	p := &proposal{goal: goal, memory: known, vpc: v, decision: d, need: m.needOf(s, facts, v.groups, d, goal.GroupRefs, ledger)}
	if s.Kind == spec.Network {
		p.need.Rules = securitygroup.NetworkRules(s, goal.Subnets)
	}

	var ownSteps, open, shut plan.Plan
	ruleLimit := m.config.LoadBalancer.RulesPerSecurityGroup
	if slices.Contains(goal.GroupRefs, v.groups.Ref(own.Name)) {
		content := securitygroup.Content{Rules: securitygroup.Ingress(s), Tags: s.TagsWith(m.cluster.OwnerTags()), Edit: goal.TagEdit}
		err := content.Rules.CheckLimit(v.groups.Named(own.Name), ruleLimit)
		if err != nil {
			return nil, err
		}
		if ownSteps, err = store.Ensure(v.groups, own, content); err != nil {
			return nil, err
		}
	}
	if s.Groups.NodeRules {
		for id := range p.need.Groups.Open {
			if err := p.need.Rules.CheckLimit(v.groups[id], ruleLimit); err != nil {
				return nil, err
			}
		}
		store.Claim(p.need)
		open = store.Open(v.groups, p.need)
		shut, p.undecided = store.Close(v.groups, p.need)
	}
	steps := known.state.Diff(goal)
	p.steps, p.done = slices.Concat(ownSteps, open, steps.Build, steps.Retire, shut, m.removeOwnGroup(s.Kind, s.Identity, v.groups, goal.GroupRefs)), steps.Done
	return p, nil
}

// removeOwnGroup returns the step that deletes the Service's own group, if it has one that is not in use.
func (m *Manager) removeOwnGroup(kind spec.Kind, id spec.Identity, groups securitygroup.Groups, inUse []string) plan.Plan {
	if group := securitygroup.OwnGroup(kind, id, m.clusterName).Find(groups, m.cluster); group != nil && !slices.Contains(inUse, group.ID) {
		return plan.Plan{m.observer.groups.Remove(group)}
	}
	return nil
}

func chooseGroups(goal *balancer.Goal, facts *balancer.Facts, groups securitygroup.Groups, own securitygroup.Own) error {
	refs := groupRefs(goal.Spec, groups, own)
	switch {
	case goal.Kind == spec.Classic || !facts.Exists:
	case len(facts.GroupIDs) == 0:
		if len(goal.Groups.Given)+len(goal.Groups.Extra) > 0 {
			goal.Warn(spec.EditRefused, "security groups are not attached: an NLB made without one can never get one. Create a new Service and move clients to it")
		}
		refs = nil
	case len(refs) == 0:
		// AWS does not let an NLB lose its last group.
		refs = facts.GroupIDs
	}
	goal.GroupRefs = refs
	for _, ref := range refs {
		if ref != own.Name && groups[ref] == nil && !slices.Contains(facts.GroupIDs, ref) {
			return fmt.Errorf("security group %q is not in %s", ref, goal.Cluster.VPCID)
		}
	}
	return nil
}

// groupRefs returns the groups that a Service asks for, the primary one first.
func groupRefs(s *spec.Spec, groups securitygroup.Groups, own securitygroup.Own) []string {
	refs := slices.Clone(s.Groups.Given)
	if s.Groups.Own {
		refs = append(refs, groups.Ref(own.Name))
	}
	for _, extra := range s.Groups.Extra {
		if !slices.Contains(refs, extra) {
			refs = append(refs, extra)
		}
	}
	return refs
}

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
	for _, addresses := range [][]string{goal.ElasticIPs, goal.PrivateAddresses} {
		if len(addresses) > 0 && len(addresses) != len(goal.Subnets) && (!facts.Exists || len(goal.Moves) > 0) {
			return fmt.Errorf("%d addresses are listed for %d subnets %v; list one for each", len(addresses), len(goal.Subnets), goal.Subnets.IDs())
		}
	}
	return nil
}

func discoverSubnets(goal *balancer.Goal, facts *balancer.Facts, v vpc) (subnets.Subnets, error) {
	if !facts.Exists {
		return subnets.Discover(v.subnets, v.topology, subnets.Request{Cluster: goal.Cluster, Internal: goal.Internal})
	}
	current := v.subnets.Only(facts.SubnetIDs)
	found, err := subnets.Discover(v.subnets, v.topology, subnets.Request{Cluster: goal.Cluster, Internal: facts.Internal, Current: facts.SubnetIDs})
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
