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
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Memory is one load balancer as last read and written. Losing it costs only calls.
type Memory struct {
	id    ownership.LoadBalancer
	clock clock.PassiveClock
	// changed is called after each change of the description.
	changed func()
	// description has no members: they are read apart, and more often.
	description *cache[balancer.LoadBalancer]
	// edits are the writes that a read of the settings must wait for. failures may or may not have taken effect.
	edits, failures unseenWrites
	inheritedAt     time.Time
	// listingIsStale says that the listings shared at start-up may be out of date for this load balancer.
	listingIsStale atomic.Bool

	// proved says that it has been shown to be this cluster's, although IAM hides its tags.
	proved atomic.Bool

	mu      sync.Mutex
	members map[string]*cache[targets.Members]
	// groupsSeenInUse holds the ARNs of the target groups that AWS has shown it to forward to.
	groupsSeenInUse record.Set[string]
}

// NewMemory returns a Memory that holds nothing yet. It calls changed whenever its description has.
func (o *Observer) NewMemory(id ownership.LoadBalancer, changed func()) *Memory {
	m := &Memory{id: id, clock: o.clock, changed: changed, members: map[string]*cache[targets.Members]{}}
	m.description = newCache[balancer.LoadBalancer](o.clock)
	m.listingIsStale.Store(o.askByName)
	return m
}

// Inherit says that the last leader may have written to the load balancer. It must come first.
func (o *Observer) Inherit(m *Memory) {
	m.inheritedAt = o.Takeover.at
	m.edits.note(o.Takeover.at)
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
func (m *Memory) Members(group targets.TargetGroup) targets.Members {
	members, _ := m.membersOf(group).last()
	return members
}

func (m *Memory) membersOf(group targets.TargetGroup) *cache[targets.Members] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.members[group.Name] == nil {
		m.members[group.Name] = newCache[targets.Members](m.clock)
	}
	return m.members[group.Name]
}

func (m *Memory) noteInUse(groups targets.TargetGroups) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, group := range groups {
		m.groupsSeenInUse.Add(group.ARN)
	}
}

func (m *Memory) wasInUse(group targets.TargetGroup) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.groupsSeenInUse.Has(group.ARN)
}

// keepDescription also forgets the members of groups that are gone.
func (m *Memory) keepDescription(began time.Time, lb balancer.LoadBalancer) {
	m.description.keep(began, lb)
	m.failures.noteRead(began)
	defer m.changed()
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
	m.changed()
}

// ChangedGroup takes a write that leaves a target group like this.
func (m *Memory) ChangedGroup(group targets.TargetGroup) {
	m.Changed(func(lb *balancer.LoadBalancer) {
		lb.TargetGroups = slices.Clone(lb.TargetGroups)
		if i := slices.IndexFunc(lb.TargetGroups,
			func(g targets.TargetGroup) bool { return g.Name == group.Name }); i >= 0 {
			lb.TargetGroups[i] = group
		} else {
			lb.TargetGroups = append(lb.TargetGroups, group)
		}
	})
}

// CreatedGroup takes a new target group, which is empty.
func (m *Memory) CreatedGroup(group targets.TargetGroup) {
	members := targets.Members{ReadAt: m.clock.Now()}
	if group.IsClassic {
		members.ChangedAt = map[targets.Target]time.Time{}
	}
	m.membersOf(group).wrote(func(targets.Members) targets.Members { return members })
	m.membersOf(group).keep(m.clock.Now(), members)
	m.ChangedGroup(group)
}

// Registered takes a registration.
func (m *Memory) Registered(group targets.TargetGroup, added []targets.Target) {
	now := m.clock.Now()
	m.membersOf(group).wrote(func(members targets.Members) targets.Members { return members.With(added, now) })
}

// Deregistered takes a deregistration.
func (m *Memory) Deregistered(group targets.TargetGroup, removed []targets.Target) {
	now := m.clock.Now()
	m.membersOf(group).wrote(func(members targets.Members) targets.Members { return members.Without(removed, now) })
}

// provisionalTTL is how long a read from before the takeover may wait for a configuration sync to replace it.
const provisionalTTL = 5 * time.Minute

// RereadIn returns how long it is until the load balancer must be read again, and whether it must.
// isConfigured says that a configuration sync is on its way, and will read it anyway.
func (m *Memory) RereadIn(isConfigured bool) (wait time.Duration, pending bool) {
	lb, known := m.Last()
	if !known {
		return 0, true
	}
	wait, pending = m.failures.rereadIn(m.clock.Now())
	if lb.Provisional && !pending {
		ttl := ReadLag
		if isConfigured {
			ttl = provisionalTTL
		}
		return max(0, ttl-m.clock.Since(m.inheritedAt)), true
	}
	return wait, pending
}

// NoteEdit takes any write but to the members, whatever came of it.
func (m *Memory) NoteEdit() { m.edits.note(m.clock.Now()) }

// NoteFailure takes a write that may or may not have taken effect. All is read again once a read can tell.
func (m *Memory) NoteFailure() {
	m.failures.note(m.clock.Now())
	m.listingIsStale.Store(true)
}

// MayHaveMissedAWrite reports whether a failed write may have taken effect unseen by reads that began then.
func (m *Memory) MayHaveMissedAWrite(began time.Time) bool { return m.failures.trustedIn(began) > 0 }
