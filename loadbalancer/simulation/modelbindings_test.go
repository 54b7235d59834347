package simulation

import (
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// A history has one binding and one weighted Service, "split". Both send traffic to the Service "backend".

// prepareBindings comes before the controller starts. The incumbent's policy hides the tags that they rest on.
func (m *model) prepareBindings() {
	if !m.incumbent {
		m.config.LoadBalancer.Bindings.Enabled = true
		m.boundGroup = m.addGroupInUse("terraform", "instance", m.proof())
		m.addService("backend", asBackend, ports(tcp(80, 32500)))
	}
}

func (m *model) bindingStep() {
	switch bound, split := m.binding("bound"), m.service("split"); {
	case m.incumbent:
	case m.chance(0.15):
		m.editService("backend", ports(tcp(80, pick[int32](m.random, 32500, 32501))))
	case m.chance(0.5) && split == nil:
		m.addService("split", asNLB, fullProfile, ports(tcp(80, 32502)), weights(80, 1, toService("backend", 1)))
	case m.chance(0.5) && split != nil && split.DeletionTimestamp == nil:
		m.editService("split", pick(m.random, withoutWeights, weights(80, m.random.IntN(3), toService("backend", 2))))
	case bound == nil:
		m.addBinding("bound", "backend", m.boundGroup, admitting(office),
			pick[bindingEdit](m.random, shared, admitting(office)))
	case m.chance(0.5):
		m.deleteBinding("bound")
	default:
		m.editBinding("bound", admitting(pick(m.random, office, "198.51.100.0/24")))
	}
}

// rightBoundTargets holds both to the nodes that no filter can doubt.
func (m *model) rightBoundTargets() error {
	var arns []string
	if bound := m.binding("bound"); bound != nil && bound.DeletionTimestamp == nil {
		arns = append(arns, m.boundGroup)
	}
	if groups, _ := m.groupsBehind("split", 80); groups["backend"].ARN != "" {
		arns = append(arns, groups["backend"].ARN)
	}
	for _, arn := range arns {
		members, serves := m.membersOf(arn), false
		for node, instance := range m.instances {
			serves = serves || (!m.isGoneOrExcluded(node) && slices.Contains(members, instance.ID))
		}
		for node, instance := range m.instances {
			if serves && m.isGoneOrExcluded(node) && slices.Contains(members, instance.ID) {
				return fmt.Errorf("%s is gone or excluded, and still a target in %s", node, arn)
			}
		}
		if len(members) == 0 {
			return fmt.Errorf("%s has no target", arn)
		}
	}
	return nil
}

func (m *model) deleteBindings() {
	if m.binding("bound") != nil {
		m.deleteBinding("bound")
	}
	if m.service("split") != nil {
		m.deleteService("split")
	}
	m.await(all(m.bindingIsGone("bound"), m.serviceIsGone("split")))
	if m.boundGroup != "" {
		m.await(m.groupHas(m.boundGroup))
		// Those that have drained are not there for anyone to see.
		m.aws.Edit(func(s *fake.Snapshot) { s.TargetGroups["terraform"] = m.before.TargetGroups["terraform"] })
	}
}
