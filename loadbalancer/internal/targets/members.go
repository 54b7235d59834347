package targets

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// Members is the targets that one group has. It is shared: never modify one.
type Members struct {
	Registered map[Target]nodefilter.Health
	// Reasons holds AWS's for the targets that it last found unhealthy.
	Reasons map[Target]string
	// Draining targets are deregistered, and may still carry connections.
	Draining sets.Set[Target]
	// DeregisteredAt is when this process took each of them out, as far as it has.
	DeregisteredAt map[Target]time.Time
	// DrainingUnknown says that there may be more of those than are listed.
	DrainingUnknown bool
	ReadAt          time.Time
	// ChangedAt is when this process last registered or deregistered each target. It is nil unless
	// health may have to be guessed from it.
	ChangedAt map[Target]time.Time
}

// Has reports whether the target is registered.
func (m Members) Has(target Target) bool { return m.Registered[target] != 0 }

// Count returns how many targets have this health.
func (m Members) Count(health nodefilter.Health) (count int) {
	for _, one := range m.Registered {
		if one == health {
			count++
		}
	}
	return count
}

// Ports returns those on which targets are registered or draining.
func (m Members) Ports() sets.Set[int32] {
	ports := m.RegisteredPorts()
	for target := range m.Draining {
		ports.Insert(target.Port)
	}
	return ports
}

// RegisteredPorts returns those on which targets are registered.
func (m Members) RegisteredPorts() sets.Set[int32] {
	ports := sets.New[int32]()
	for target := range m.Registered {
		ports.Insert(target.Port)
	}
	return ports
}

// MayBeHealthy returns the targets that AWS calls healthy, or says nothing of, in order.
func (m Members) MayBeHealthy() (found []Target) {
	for target, health := range m.Registered {
		if health != nodefilter.Unhealthy && health != nodefilter.Starting {
			found = append(found, target)
		}
	}
	slices.SortFunc(found, compare)
	return found
}

// With returns the members after a registration.
func (m Members) With(added []Target, at time.Time) Members {
	m = m.changed(added, at)
	for _, target := range added {
		m.Registered[target] = cmp.Or(m.Registered[target], nodefilter.Starting)
		m.Draining.Delete(target)
	}
	return m
}

// Without returns the members after a deregistration.
func (m Members) Without(removed []Target, at time.Time) Members {
	m = m.changed(removed, at)
	earlier := m.DeregisteredAt
	m.DeregisteredAt = map[Target]time.Time{}
	maps.Copy(m.DeregisteredAt, earlier)
	for _, target := range removed {
		m.DeregisteredAt[target] = at
		delete(m.Registered, target)
		m.Draining.Insert(target)
	}
	return m
}

// After returns members that have just been read, with what only the earlier ones know.
func (m Members) After(earlier Members) Members {
	m.DeregisteredAt = maps.Clone(earlier.DeregisteredAt)
	maps.DeleteFunc(m.DeregisteredAt, func(target Target, _ time.Time) bool { return !m.Draining.Has(target) })
	return m
}

// changed returns a copy that may be modified.
func (m Members) changed(list []Target, at time.Time) Members {
	m.Registered, m.Draining, m.ChangedAt = maps.Clone(m.Registered), m.Draining.Clone(), maps.Clone(m.ChangedAt)
	if m.Registered == nil {
		m.Registered = map[Target]nodefilter.Health{}
	}
	if m.ChangedAt != nil {
		for _, target := range list {
			m.ChangedAt[target] = at
		}
	}
	return m
}
