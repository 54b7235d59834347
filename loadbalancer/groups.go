package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Settings on record.
const (
	// usesBackend marks a Service that must see to the backend group when it leaves it.
	usesBackend = "backend-group"
	// inheritedRules marks an NLB with an operator's groups that lives on node rules of ours.
	inheritedRules = "node-rules"
)

// chooseGroups sets the groups to attach, the primary one first.
func chooseGroups(goal *balancer.Goal, facts *balancer.Facts, groups securitygroup.Groups, own securitygroup.Own) error {
	asked := goal.Groups
	var refs []string
	add := func(wanted bool, ref string) {
		if wanted && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	for _, name := range slices.Concat(asked.Given, asked.Extra) {
		id, err := groups.Identify(name)
		if err != nil && !slices.Contains(facts.GroupIDs, name) {
			return fmt.Errorf("%w in %s", err, goal.Cluster.VPCID)
		}
		add(asked.Own, groups.Ref(own.Name))
		add(true, id)
	}
	add(asked.Own, groups.Ref(own.Name))
	backend := groups.Ref(securitygroup.BackendGroup(goal.Cluster).Name)
	add(asked.Backend || (asked.NodeRules == spec.InheritedNodeRules && slices.Contains(facts.GroupIDs, backend)), backend)

	switch {
	case goal.Kind == spec.Classic || !facts.Exists:
	case len(facts.GroupIDs) == 0:
		if len(asked.Given)+len(asked.Extra) > 0 || asked.PrivateLink != "" {
			goal.Warn(spec.EditRefused, "security group settings are not applied: an NLB made without a group can never get one. Create a new Service and move clients to it")
		}
		refs = nil
	case len(refs) == 0:
		if asked.Disabled {
			goal.Warn(spec.EditRefused, "annotation disable-nlb-sg is not applied: an NLB cannot lose its last group. Create a new Service and move clients to it")
		}
		refs = facts.GroupIDs
	}
	if goal.GroupRefs = refs; len(refs) == 0 && len(asked.PrefixLists) > 0 {
		return errors.New("annotation security-group-prefix-lists needs an NLB that was made with a security group")
	}
	return nil
}

// ensureGroups returns the steps that make and fill the groups of ours that the load balancer is to carry.
func (m *Manager) ensureGroups(goal *balancer.Goal, groups securitygroup.Groups, own securitygroup.Own) (plan.Plan, error) {
	store := m.observer.groups
	var ownSteps, backendSteps plan.Plan
	var limitErr, ownErr, backendErr error
	if slices.Contains(goal.GroupRefs, groups.Ref(own.Name)) {
		content := securitygroup.Content{Rules: securitygroup.Ingress(goal.Spec), Tags: goal.TagsWith(m.cluster.OwnerTags()), Edit: goal.TagEdit}
		limitErr = content.Rules.CheckLimit(groups.Named(own.Name), m.config.LoadBalancer.RulesPerSecurityGroup)
		ownSteps, ownErr = store.Ensure(groups, own, content)
	}
	if slices.Contains(goal.GroupRefs, m.backendRef(groups)) {
		backendSteps, backendErr = store.Ensure(groups, securitygroup.BackendGroup(m.cluster), securitygroup.Content{Tags: m.cluster.OwnerTags()})
	}
	return append(ownSteps, backendSteps...), errors.Join(limitErr, ownErr, backendErr)
}

// findNodeGroups works out which security groups stand behind the targets, reading them again if one is new.
func (m *Manager) findNodeGroups(ctx context.Context, d *decision, known *memory, v *vpc) (err error) {
	if d.groups = v.groups.Behind(m.cluster, d.Targets); d.groups.Unlisted {
		if v.groups, err = m.observer.groups.Observe(ctx, shared.Now); err != nil {
			return err
		}
		d.groups = v.groups.Behind(m.cluster, d.Targets)
	}
	if known.state.Facts().Kind != spec.Network {
		return nil
	}
	// An NLB takes minutes to stop sending to a deregistered target, so its rules outlast it.
	for _, registry := range known.state.Registries() {
		set := registry.Members()
		for _, id := range append(d.Targets.Surplus(set.Registered), set.Draining.UnsortedList()...) {
			if instance, ok := m.nodes.inventory.Lookup(id); ok {
				if group, ok := v.groups.GroupOf(m.cluster, instance); ok && !d.groups.Open.Has(group) {
					d.groups.Keep.Insert(group)
					d.draining = true
				}
			}
		}
	}
	return nil
}

func (m *Manager) backendRef(groups securitygroup.Groups) string {
	return groups.Ref(securitygroup.BackendGroup(m.cluster).Name)
}

// removeOwnGroup returns the step that deletes the Service's own group, if it has one that is not in use.
func (m *Manager) removeOwnGroup(kind spec.Kind, id spec.Identity, groups securitygroup.Groups, inUse []string) plan.Plan {
	if group := securitygroup.OwnGroup(kind, id, m.clusterName).Find(groups, m.cluster); group != nil && !slices.Contains(inUse, group.ID) {
		return plan.Plan{m.observer.groups.Remove(group)}
	}
	return nil
}

// closeRules returns the steps that take back the node rules, and the backend group, that are no longer needed.
func (m *Manager) closeRules(groups securitygroup.Groups, need securitygroup.Need, ledger *record.Ledger) (steps plan.Plan, undecided error) {
	if !m.config.LoadBalancer.DisableNodeRules {
		steps, undecided = m.observer.groups.Close(groups, need)
	}
	if !need.Backend && ledger.Ahead().Has(record.Setting, usesBackend) {
		remove, err := m.observer.groups.RemoveBackend(groups, need)
		steps, undecided = append(steps, remove...), errors.Join(undecided, err)
	}
	return steps, undecided
}

// networkRules returns the node rules that an NLB's Service asks for.
func (m *Manager) networkRules(goal *balancer.Goal, groups securitygroup.Groups) securitygroup.Rules {
	backend := m.backendRef(groups)
	carried := slices.Contains(goal.GroupRefs, backend)
	switch mode := goal.Groups.NodeRules; {
	case mode == spec.WithoutNodeRules:
		return nil
	case carried:
		return securitygroup.BackendRules(m.cluster, backend, goal.Listeners)
	case mode == spec.InheritedNodeRules && len(goal.GroupRefs) > 0:
		if !goal.Ledger.Old.Has(record.Setting, inheritedRules) && len(groups.Mentioning(securitygroup.Need{Owner: goal.Name})) == 0 {
			return nil
		}
		// With no target for a while, no rule would be left to tell.
		goal.Ledger.Next.Add(record.Setting, inheritedRules)
	}
	if len(goal.GroupRefs) == 0 && goal.IsRestricted() && slices.ContainsFunc(goal.Listeners, goal.HidesClients) {
		goal.Warn(spec.IgnoredSetting, "source ranges cannot keep out clients whose address nodes do not see, as this NLB has no security group; "+
			"preserve client IPs and use IPv4 only, or create a new Service")
	}
	return securitygroup.NetworkRules(goal.Spec, goal.Subnets)
}
