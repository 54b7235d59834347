package subnets

import "slices"

// Change is one call's worth of a move: subnets are either added or removed.
type Change struct {
	Added, Removed Subnets
	// Result is the load balancer's subnets afterwards.
	Result Subnets
}

// Move returns the stages from the current subnets to the wanted ones. ELB keeps
// at least one subnet and at most one per zone, so new zones come first and a
// zone changes subnet by leaving and coming back. A lone subnet cannot: ok is false.
// The zones in leaveFirst hold an address that another is to get.
func Move(current, wanted Subnets, leaveFirst []string) (changes []Change, ok bool) {
	change := func(added, removed Subnets) {
		if len(added)+len(removed) > 0 {
			current = slices.Concat(current.where(func(s Subnet) bool { return !removed.HasZone(s.Zone) }), added)
			changes = append(changes, Change{added, removed, current})
		}
	}
	early := current.where(func(s Subnet) bool { return slices.Contains(leaveFirst, s.Zone) })
	if len(early) == len(current) {
		return nil, false
	}
	change(nil, early)
	change(wanted.where(func(s Subnet) bool { return !current.HasZone(s.Zone) }), nil)
	for _, subnet := range wanted {
		old := current.where(func(s Subnet) bool { return s.Zone == subnet.Zone && s.ID != subnet.ID })
		if len(old) == 0 {
			continue
		}
		if len(current) == len(old) {
			return nil, false
		}
		change(nil, old)
		change(Subnets{subnet}, nil)
	}
	change(nil, current.where(func(s Subnet) bool { return !wanted.HasZone(s.Zone) }))
	return changes, true
}

func (list Subnets) where(keep func(Subnet) bool) Subnets {
	return slices.DeleteFunc(slices.Clone(list), func(subnet Subnet) bool { return !keep(subnet) })
}
