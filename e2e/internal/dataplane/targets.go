package dataplane

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
)

type target struct {
	member
	group   *targetGroup
	address netip.Addr
	zone    string
	// deregistered is zero while the target is registered.
	registered, deregistered time.Time
	groupIsDeleted           bool

	// health is Unused, Initial, Healthy or Unhealthy. A deregistered target keeps its last.
	health        gateway.Health
	healthChanged time.Time
	// contrary counts the checks in a row whose result would change the health.
	contrary  int32
	nextCheck time.Time
}

type targetKey struct {
	group string
	member
}

type targets map[targetKey]*target

func (t targets) follow(state state, now time.Time) {
	groups := map[string]*targetGroup{}
	for _, group := range state.groups {
		groups[group.id] = group
		for _, m := range state.members[group.id] {
			if key := (targetKey{group.id, m}); t[key] == nil || !t[key].deregistered.IsZero() {
				address, zone := state.locate(m.id)
				t[key] = &target{member: m, address: address, zone: zone, registered: now, health: gateway.Initial}
			}
		}
	}
	for key, target := range t {
		if groups[key.group] == nil {
			target.groupIsDeleted = true
			delete(t, key)
			continue
		}
		target.group = groups[key.group]
		if target.deregistered.IsZero() && !slices.Contains(state.members[key.group], key.member) {
			target.deregistered = now
		}
		if target.hasDrained(now) && !target.isInRotation(now) {
			delete(t, key)
		}
	}
}

func (t targets) of(group *targetGroup) []*target {
	members := slices.DeleteFunc(slices.Collect(maps.Values(t)), func(t *target) bool { return t.group.id != group.id })
	slices.SortFunc(members, func(a, b *target) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.port, b.port))
	})
	return members
}

func (t *target) hasDrained(now time.Time) bool {
	return !t.deregistered.IsZero() && now.Sub(t.deregistered) >= t.group.drainingTime
}

// isInRotation reports whether the load balancer's nodes know the target, whatever its health.
func (t *target) isInRotation(now time.Time) bool {
	if !t.deregistered.IsZero() {
		return !t.group.classic && t.health != gateway.Initial && now.Sub(t.deregistered) < DeregistrationLag
	}
	return t.address.IsValid() && t.health != gateway.Unused && now.Sub(t.registered) >= RegistrationDelay
}

func (t *target) losesConnections(now time.Time) bool {
	if !t.deregistered.IsZero() {
		return t.groupIsDeleted || t.hasDrained(now) && t.group.endsDrained
	}
	return t.groupIsDeleted || t.health == gateway.Unhealthy &&
		now.Sub(t.healthChanged) >= t.group.unhealthyDrainingTime
}

// record takes in a check's result. On an NLB, one pass is enough for a new target.
func (t *target) record(passed bool) {
	result, threshold := gateway.Unhealthy, t.group.check.unhealthy
	if passed {
		result, threshold = gateway.Healthy, t.group.check.healthy
	}
	if t.health == gateway.Initial && passed && !t.group.classic {
		threshold = 1
	}
	if t.contrary++; t.health == result {
		t.contrary = 0
	} else if t.contrary >= threshold {
		t.health, t.healthChanged, t.contrary = result, time.Now(), 0
	}
}

// health returns what AWS would list of a group. A target that is about to be found deregistered is among them.
func (d *DataPlane) health(group string) map[gateway.Target]gateway.Health {
	d.mu.Lock()
	defer d.mu.Unlock()
	states := map[gateway.Target]gateway.Health{}
	for key, t := range d.targets {
		if key.group != group || t.hasDrained(time.Now()) {
			continue
		}
		listed := gateway.Target{Group: group, ID: t.id}
		if !t.group.classic {
			listed.Port = strconv.Itoa(int(t.port))
		}
		if states[listed] = t.health; !t.deregistered.IsZero() {
			states[listed] = gateway.Draining
		}
	}
	return states
}
