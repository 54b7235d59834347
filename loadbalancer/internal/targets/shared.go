package targets

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// Choose shows the backend only the targets that are its own.
func Choose(backend Backend, in Input) Choice {
	if in.Owned != nil {
		in.Groups = slices.Clone(in.Groups)
		for i, group := range in.Groups {
			in.Groups[i].Members = group.Members.only(in.Owned)
		}
	}
	choice := backend.Choose(in)
	choice.owned = in.Owned
	return choice
}

func (m Members) only(owned sets.Set[Target]) Members {
	if owned != nil {
		m.Registered = maps.Clone(m.Registered)
		maps.DeleteFunc(m.Registered, func(target Target, _ nodefilter.Health) bool { return !owned.Has(target) })
	}
	return m
}

// ToOwn returns the targets that must be on record as the binding's own before any step runs: those that it is to
// register, and those that it has. mayBeUnlisted says that AWS may have targets which the groups do not show yet.
func (c Choice) ToOwn(groups TargetGroups, mayBeUnlisted bool) sets.Set[Target] {
	own := sets.New[Target]()
	for _, group := range groups {
		own.Insert(c.changeOfOwn(group).missing...)
		for target := range c.owned {
			if group.Members.Has(target) || (mayBeUnlisted && !group.Members.Draining.Has(target)) {
				own.Insert(target)
			}
		}
	}
	return own
}
