package fake

import (
	"maps"
	"slices"
	"strings"
)

// Snapshot returns a copy of every resource.
func (a *Account) Snapshot() Snapshot {
	return inspect(a, func(s *state) Snapshot {
		s.Snapshot = new(clone(*s.Snapshot))
		s.mapTargets(s.listed)
		maps.DeleteFunc(s.Interfaces, func(_ string, eni Interface) bool { return s.passed(eni.GoneAt) })
		return *s.Snapshot
	})
}

// Instance returns an instance, and whether it exists.
func (a *Account) Instance(id string) (Instance, bool) {
	in := inspect(a, func(s *state) Instance { return s.Instances[id] })
	return in, in.ID != ""
}

// SecurityGroup returns the group with this id or name, and whether it exists.
func (a *Account) SecurityGroup(idOrName string) (SecurityGroup, bool) {
	group := inspect(a, func(s *state) SecurityGroup {
		for _, group := range sortedValues(s.SecurityGroups) {
			if oneOf(idOrName, group.ID, group.Name) {
				return group
			}
		}
		return SecurityGroup{}
	})
	return group, group.ID != ""
}

// Rules returns the rules of the group with this id or name, in order.
func (a *Account) Rules(idOrName string) []Rule {
	group, _ := a.SecurityGroup(idOrName)
	slices.SortFunc(group.Rules, compareRules)
	return group.Rules
}

// Classic returns a Classic load balancer, and whether it exists.
func (a *Account) Classic(name string) (Classic, bool) {
	lb := inspect(a, func(s *state) Classic {
		lb := s.Classics[name]
		lb.Targets = s.listed(lb.Targets)
		return lb
	})
	return lb, lb.Name != ""
}

// NLBView is an NLB with its target groups: TargetGroups[i] is that of Listeners[i].
type NLBView struct {
	NLB
	TargetGroups []TargetGroup
}

// NLB returns an NLB, and whether it exists.
func (a *Account) NLB(name string) (NLBView, bool) {
	view := inspect(a, func(s *state) NLBView {
		lb := s.NLBs[name]
		return NLBView{lb, mapped(lb.Listeners, func(l Listener) TargetGroup {
			group := s.TargetGroups[nameIn(l.TargetGroupARN)]
			group.Targets = s.listed(group.Targets)
			return group
		})}
	})
	return view, view.Name != ""
}

// NameOfTagged returns that of the load balancer of either kind with this tag, or "".
func (a *Account) NameOfTagged(key, value string) string {
	return inspect(a, func(s *state) (name string) {
		for _, lb := range s.NLBs {
			if lb.Tags[key] == value {
				name = lb.Name
			}
		}
		for _, lb := range s.Classics {
			if lb.Tags[key] == value {
				name = lb.Name
			}
		}
		return name
	})
}

// TargetIDs returns the ordered ids that are registered, and not draining, on
// any port of the load balancers of either kind with this name.
func (a *Account) TargetIDs(name string) []string {
	return inspect(a, func(s *state) []string {
		targets := slices.Clone(s.Classics[name].Targets)
		for _, l := range s.NLBs[name].Listeners {
			targets = append(targets, s.TargetGroups[nameIn(l.TargetGroupARN)].Targets...)
		}
		return targets.IDs()
	})
}

// IDs returns the ordered, distinct ids of the targets that are not draining.
func (t Targets) IDs() []string {
	return distinct(mapped(where(t, Target.registered), func(target Target) string { return target.ID }))
}

func (t Target) registered() bool { return t.DrainsUntil.IsZero() }

// listed leaves out the targets that have finished draining.
func (s *state) listed(targets Targets) Targets {
	return where(targets, func(target Target) bool { return !s.passed(target.DrainsUntil) })
}

// nameIn returns the name in the ARN of a target group or load balancer, and
// for a listener's ARN its load balancer's name. A name is returned as it is.
func nameIn(arn string) string {
	switch parts := strings.Split(arn, "/"); len(parts) {
	case 1, 2:
		return arn
	case 3:
		return parts[1]
	default:
		return parts[2]
	}
}
