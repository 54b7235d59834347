// Package targets turns the node and pod filters' verdicts into the targets of each target group. It is pure, and the
// only source of the operations that register and deregister.
package targets

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Target is an instance ID or an address, with a port. Behind a Classic load balancer the port is 0.
type Target struct {
	ID   string
	Port int32
}

func compare(a, b Target) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port)) }

// Group is a target group. A Classic load balancer counts as having one, which bears its name.
type Group struct {
	Kind spec.Kind
	// ARN is empty until the group is created.
	Name, ARN string
	Port      int32
	Protocol  spec.Protocol
	IPv6      bool
	// Pods says that its targets are addresses, each with its own port.
	Pods bool
	// ServicePort is the one that it serves. It may be 0 where Port says what the targets' is.
	ServicePort int32
	Health      spec.HealthCheck
	// InUse says that a listener forwards to it.
	InUse bool
	// Tags and WasInUse tell whose a group is while none does. WasInUse says that AWS has shown one that did.
	Tags     awsapi.Tags
	WasInUse bool
	Members  Members
}

// GroupFor returns a listener's target group, without a name.
func GroupFor(want spec.Listener) Group {
	return Group{
		Kind: spec.Network, Port: want.BackendPort, Protocol: want.Backend, IPv6: want.IPv6, Health: want.Health,
		Pods: want.Pods, ServicePort: want.Port,
	}
}

func (g Group) String() string {
	if g.Kind == spec.Classic {
		return "load balancer " + g.Name
	}
	return "target group " + g.Name
}

// Members is the targets that one group has. It is shared: never modify one.
type Members struct {
	Registered map[Target]nodefilter.Health
	// Reasons holds AWS's for the targets that it last found unhealthy.
	Reasons map[Target]string
	// Draining targets are deregistered, and may still carry connections.
	Draining sets.Set[Target]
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
	for _, target := range removed {
		delete(m.Registered, target)
		m.Draining.Insert(target)
	}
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

// Groups is the target groups of one load balancer.
type Groups []Group

// Named returns the group with this name, and whether there is one.
func (g Groups) Named(name string) (Group, bool) {
	if i := slices.IndexFunc(g, func(group Group) bool { return group.Name == name }); i >= 0 {
		return g[i], true
	}
	return Group{}, false
}

// InUse returns the groups that a listener forwards to.
func (g Groups) InUse() Groups {
	return slices.DeleteFunc(slices.Clone(g), func(group Group) bool { return !group.InUse })
}

// HaveHealthSince reports whether AWS has said since then how every target is.
func (g Groups) HaveHealthSince(since time.Time) bool {
	return !slices.ContainsFunc(g, func(group Group) bool {
		return group.Members.ReadAt.Before(since) || group.Members.Count(nodefilter.HealthUnknown) > 0
	})
}

// TargetType returns that of the groups in use, or "" if there is none.
func (g Groups) TargetType() string {
	inUse := g.InUse()
	if len(inUse) == 0 {
		return ""
	}
	return spec.TargetType(!slices.ContainsFunc(inUse, func(group Group) bool { return !group.Pods }))
}

// Registered returns the instances or addresses that any group has, on whatever port.
func (g Groups) Registered() sets.Set[string] {
	ids := make(sets.Set[string], g.Places()/max(len(g), 1))
	for _, group := range g {
		for target := range group.Members.Registered {
			ids.Insert(target.ID)
		}
	}
	return ids
}

// Places counts the targets over all groups, as ELB's quotas do.
func (g Groups) Places() (places int) {
	for _, group := range g {
		places += len(group.Members.Registered)
	}
	return places
}

// health returns the instances' health in each group. It is never nil.
func (g Groups) health() []map[string]nodefilter.Health {
	all := make([]map[string]nodefilter.Health, len(g))
	for i, group := range g {
		all[i] = make(map[string]nodefilter.Health, len(group.Members.Registered))
		for target, health := range group.Members.Registered {
			if target.Port == group.Port {
				all[i][target.ID] = health
			}
		}
	}
	return all
}
