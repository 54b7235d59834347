package subnets

import "slices"

// Change is one call's worth of a move: subnets are added, or one is removed.
type Change struct {
	Added, Removed Subnets
	// Result is the load balancer's subnets afterwards.
	Result Subnets
}

// Move returns the changes from the current subnets to the wanted ones. ELB keeps
// at least one subnet and at most one per zone, so new zones come first and a
// zone changes subnet by leaving and coming back. A lone subnet cannot: ok is false.
// The zones in leaveFirst hold an address that another is to get.
func Move(current, wanted Subnets, leaveFirst []string) (changes []Change, ok bool) {
	add := func(added Subnets) {
		if len(added) > 0 {
			current = slices.Concat(current, added)
			changes = append(changes, Change{Added: added, Result: current})
		}
	}
	remove := func(removed Subnets) {
		for _, gone := range removed {
			current = current.where(func(s Subnet) bool { return s.ID != gone.ID })
			changes = append(changes, Change{Removed: Subnets{gone}, Result: current})
		}
	}
	early := current.where(func(s Subnet) bool { return slices.Contains(leaveFirst, s.Zone) })
	if len(early) == len(current) {
		return nil, false
	}
	remove(early)
	add(wanted.where(func(s Subnet) bool { return !current.HasZone(s.Zone) }))
	for _, subnet := range wanted {
		old := current.where(func(s Subnet) bool { return s.Zone == subnet.Zone && s.ID != subnet.ID })
		if len(old) == 0 {
			continue
		}
		if len(current) == len(old) {
			return nil, false
		}
		remove(old)
		add(Subnets{subnet})
	}
	remove(current.where(func(s Subnet) bool { return !wanted.HasZone(s.Zone) }))
	return changes, true
}

func (list Subnets) where(keep func(Subnet) bool) Subnets {
	return slices.DeleteFunc(slices.Clone(list), func(subnet Subnet) bool { return !keep(subnet) })
}
