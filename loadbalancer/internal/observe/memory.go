package observe

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Memory is one load balancer as last read and written. Both lanes share it. Losing it costs only calls.
type Memory struct {
	id    ownership.LoadBalancer
	clock clock.PassiveClock
	// description has no members: they are read apart, and more often.
	description *cache[balancer.LoadBalancer]
	// edits are the writes that a read of the settings must wait for. failures may or may not have taken effect.
	edits, failures unseenWrites
	inheritedAt     time.Time
	// listingIsStale says that the listings shared at start-up may be out of date for this load balancer.
	listingIsStale atomic.Bool
	// unconfigured says that the configuration lane does not read it.
	unconfigured atomic.Bool
	// proved says that it has been shown to be this cluster's, although IAM hides its tags.
	proved atomic.Bool

	mu      sync.Mutex
	members map[string]*cache[targets.Members]
	// groupsSeenInUse holds the ARNs of the target groups that AWS has shown it to forward to.
	groupsSeenInUse record.Set[string]
}

// NewMemory returns a Memory that holds nothing yet.
func (o *Observer) NewMemory(id ownership.LoadBalancer) *Memory {
	m := &Memory{id: id, clock: o.clock, members: map[string]*cache[targets.Members]{}}
	m.description = newCache[balancer.LoadBalancer](o.clock)
	m.listingIsStale.Store(o.askByName)
	return m
}

// Inherit says that the last leader may have written to the load balancer. It must come first.
func (o *Observer) Inherit(m *Memory) {
	m.inheritedAt = o.tookOverAt
	m.edits.note(o.tookOverAt)
}

// Last returns the load balancer with its members, and whether all of that is remembered.
func (m *Memory) Last() (balancer.LoadBalancer, bool) {
	lb, known := m.description.last()
	lb.TargetGroups = slices.Clone(lb.TargetGroups)
	for i, group := range lb.TargetGroups {
		members, filled := m.membersOf(group).last()
		lb.TargetGroups[i].Members, known = members, known && filled
	}
	return lb, known
}

// Members returns what is remembered of a group's targets.
func (m *Memory) Members(group targets.Group) targets.Members {
	members, _ := m.membersOf(group).last()
	return members
}

func (m *Memory) membersOf(group targets.Group) *cache[targets.Members] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.members[group.Name] == nil {
		m.members[group.Name] = newCache[targets.Members](m.clock)
	}
	return m.members[group.Name]
}

func (m *Memory) noteInUse(groups targets.Groups) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, group := range groups {
		m.groupsSeenInUse.Add(group.ARN)
	}
}

func (m *Memory) wasInUse(group targets.Group) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.groupsSeenInUse.Has(group.ARN)
}

// keepDescription also forgets the members of groups that are gone.
func (m *Memory) keepDescription(began time.Time, lb balancer.LoadBalancer) {
	m.description.keep(began, lb)
	m.failures.noteRead(began)
	m.mu.Lock()
	defer m.mu.Unlock()
	current, _ := m.description.last()
	maps.DeleteFunc(m.members, func(name string, _ *cache[targets.Members]) bool {
		_, exists := current.TargetGroups.Named(name)
		return !exists
	})
}

// Changed takes a write to the load balancer. edit must replace the lists that it changes.
func (m *Memory) Changed(edit func(*balancer.LoadBalancer)) {
	m.description.wrote(func(lb balancer.LoadBalancer) balancer.LoadBalancer {
		edit(&lb)
		return lb
	})
}

// ChangedGroup takes a write that leaves a target group like this.
func (m *Memory) ChangedGroup(group targets.Group) {
	m.Changed(func(lb *balancer.LoadBalancer) {
		lb.TargetGroups = slices.Clone(lb.TargetGroups)
		if i := slices.IndexFunc(lb.TargetGroups, func(g targets.Group) bool { return g.Name == group.Name }); i >= 0 {
			lb.TargetGroups[i] = group
		} else {
			lb.TargetGroups = append(lb.TargetGroups, group)
		}
	})
}

// CreatedGroup takes a new target group, which is empty.
func (m *Memory) CreatedGroup(group targets.Group) {
	members := targets.Members{ReadAt: m.clock.Now()}
	if group.Kind == spec.Classic {
		members.ChangedAt = map[targets.Target]time.Time{}
	}
	m.membersOf(group).wrote(func(targets.Members) targets.Members { return members })
	m.membersOf(group).keep(m.clock.Now(), members)
	m.ChangedGroup(group)
}

// Registered takes a registration.
func (m *Memory) Registered(group targets.Group, added []targets.Target) {
	now := m.clock.Now()
	m.membersOf(group).wrote(func(members targets.Members) targets.Members { return members.With(added, now) })
}

// Deregistered takes a deregistration.
func (m *Memory) Deregistered(group targets.Group, removed []targets.Target) {
	now := m.clock.Now()
	m.membersOf(group).wrote(func(members targets.Members) targets.Members { return members.Without(removed, now) })
}

// NoteUnconfigured is for a load balancer that is retiring, or whose Service is being deleted.
func (m *Memory) NoteUnconfigured() { m.unconfigured.Store(true) }

// NoteEdit takes any write but to the members, whatever came of it.
func (m *Memory) NoteEdit() { m.edits.note(m.clock.Now()) }

// NoteFailure takes a write that may or may not have taken effect. All is read again once a read can tell.
func (m *Memory) NoteFailure() {
	m.failures.note(m.clock.Now())
	m.listingIsStale.Store(true)
}

// MayHaveMissedAWrite reports whether a failed write may have taken effect unseen by reads that began then.
func (m *Memory) MayHaveMissedAWrite(began time.Time) bool { return m.failures.trustedIn(began) > 0 }
