package loadbalancer

import (
	"errors"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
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
// balancer and its targets; then what they replaced. It makes no call, but records its claim on shared rules.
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
	groupSteps, err := m.ensureGroups(goal, v.groups, own)
	if err != nil {
		return nil, err
	}
	p := &proposal{goal: goal, memory: known, vpc: v, decision: d, need: m.needOf(s, facts, v.groups, d, goal.GroupRefs, ledger)}
	if s.Kind == spec.Network {
		p.need.Rules = m.networkRules(goal, v.groups)
	}
	steps := known.state.Diff(goal)
	if goal.Refusal != nil {
		return nil, goal.Refusal
	}
	var open, shut plan.Plan
	if !m.config.LoadBalancer.DisableNodeRules {
		for id := range p.need.Groups.Open {
			if err := p.need.Rules.CheckLimit(v.groups[id], m.config.LoadBalancer.RulesPerSecurityGroup); err != nil {
				return nil, err
			}
		}
		store.Claim(p.need)
		// The groups are taken again after the claim: a rule revoked since they were read must not count as there.
		open = store.Open(store.Current(), p.need)
	}
	shut, p.undecided = m.closeRules(v.groups, p.need, ledger)
	p.steps, p.done = slices.Concat(groupSteps, open, steps.Build, steps.Retire, shut, m.removeOwnGroup(s.Kind, s.Identity, v.groups, goal.GroupRefs)), steps.Done
	return p, nil
}
