// Package replacement says how a Service's load balancers move through their stages. It is pure.
package replacement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

const (
	// successorCheckInterval is how often a successor's health is read until it can be published.
	successorCheckInterval = 10 * time.Second
	// statusCheckInterval is how often the Service's status is looked at until it has the new hostname.
	statusCheckInterval = 5 * time.Second
)

// Input is what is known of a Service's load balancers.
type Input struct {
	Roles record.Roles
	// LoadBalancers lacks those that AWS has not described.
	LoadBalancers map[record.Ordinal]LoadBalancer
	// NextOrdinal is for a new one.
	NextOrdinal record.Ordinal
	Lifecycle   spec.Lifecycle
	// Hostname is the one in the Service's status, or "".
	Hostname string
	Now      time.Time
}

// LoadBalancer is how one compares with the Service.
type LoadBalancer struct {
	Name, Hostname   string
	Exists, Internal bool
	// Mismatches are what the Service asks for that only a new one can have.
	Mismatches []string
	// Fits says that it exists, and is certain to have no mismatch.
	Fits bool
	// IsIrreplaceable says that the Service could not have a successor to it, whatever the policy.
	IsIrreplaceable bool
	// IsTooOpen says that it is public, and the Service is not.
	IsTooOpen bool
	// IsChecked says that it has all that the Service asks for, and that UnhealthyPorts has just been read.
	IsChecked      bool
	UnhealthyPorts []int32
}

// Move is what to do next.
type Move struct {
	// Roles are as they should be now. The one that they call Wanted is to be configured.
	Roles record.Roles
	// Err is why no successor can be begun yet.
	Err error
	// Wait is when to look again although nothing changes, or 0.
	Wait time.Duration

	// Mismatches are why the active one is being replaced, and LeavesOpen says that it lets in too many clients.
	Mismatches []string
	LeavesOpen bool
	// Successor is empty until that one is built.
	Successor      string
	UnhealthyPorts []int32
	Retiring       []Retiring
}

// Next returns the next move. Each is one write to the record, so a restart finds the load balancers where they were.
func Next(in Input) Move {
	m := mover{Input: in, Move: Move{Roles: in.Roles}}
	if active, isKnown := in.LoadBalancers[in.Roles.Active()]; isKnown {
		m.chooseSuccessor(active)
		m.publishSuccessor(active)
	}
	for _, ordinal := range m.Move.Roles.In(record.Retiring) {
		m.retire(ordinal)
	}
	return m.Move
}

type mover struct {
	Input
	Move
}

func (m *mover) set(ordinal record.Ordinal, role record.Role) {
	m.Move.Roles = m.Move.Roles.With(ordinal, role)
}

func (m *mover) lookAgainIn(wait time.Duration) { m.Wait = min(cmp.Or(m.Wait, wait), wait) }

func (m *mover) chooseSuccessor(active LoadBalancer) {
	needsOne := len(active.Mismatches) > 0 && !active.IsIrreplaceable
	for _, ordinal := range m.Input.Roles.In(record.Successor) {
		role, successor := m.Input.Roles[ordinal], m.LoadBalancers[ordinal]
		mayGoOn := m.Lifecycle.Replace || role.WasPublished()
		// One that was built for a load balancer that has since vanished is still the best there is.
		isNeeded := needsOne || (!active.Exists && successor.Exists)
		if isNeeded && mayGoOn && len(successor.Mismatches) == 0 {
			return
		}
		m.discard(ordinal, role)
	}
	if needsOne {
		m.beginSuccessor(active)
	}
}

// discard lets one that has been published before serve another overlap: clients may still know it.
func (m *mover) discard(ordinal record.Ordinal, role record.Role) {
	if role.WasPublished() {
		m.set(ordinal, record.Role{Stage: record.Retiring})
	} else {
		m.set(ordinal, record.Role{Stage: record.Unwanted})
	}
}

// beginSuccessor brings back a retiring load balancer that fits. That builds nothing, and so needs no policy.
func (m *mover) beginSuccessor(active LoadBalancer) {
	retiring, reason := m.Input.Roles.In(record.Retiring), Reason(active.Mismatches)
	fitting := slices.IndexFunc(retiring, func(ordinal record.Ordinal) bool { return m.LoadBalancers[ordinal].Fits })
	switch {
	case fitting >= 0:
		m.set(retiring[fitting], record.Role{Stage: record.Successor, Since: m.Now})
	case !m.Lifecycle.Replace:
	case slices.ContainsFunc(retiring, m.isUnknown):
		m.Err = fmt.Errorf("%s, and AWS has not said yet whether a replaced one would do", reason)
	case len(m.Input.Roles) >= record.MaxLoadBalancers:
		m.Err = fmt.Errorf("%s, and the Service has the most that it may: %d; shorten replacement-overlap",
			reason, record.MaxLoadBalancers)
	default:
		m.set(m.NextOrdinal, record.Role{Stage: record.Successor})
	}
}

func (m *mover) isUnknown(ordinal record.Ordinal) bool {
	_, isKnown := m.LoadBalancers[ordinal]
	return !isKnown
}

func (m *mover) publishSuccessor(active LoadBalancer) {
	ordinal, old := m.Move.Roles.Wanted(), m.Move.Roles.Active()
	if ordinal == old {
		return
	}
	successor := m.LoadBalancers[ordinal]
	// Without a hostname, the old one has no clients to keep.
	hasClients := m.Hostname != "" && active.Exists
	if successor.IsChecked && (len(successor.UnhealthyPorts) == 0 || !hasClients) {
		m.set(old, record.Role{Stage: record.Retiring})
		m.set(ordinal, record.Role{Stage: record.Active})
		return
	}
	m.Mismatches, m.LeavesOpen = active.Mismatches, active.IsTooOpen
	if successor.IsChecked {
		m.Successor, m.UnhealthyPorts = successor.Name, successor.UnhealthyPorts
		m.lookAgainIn(successorCheckInterval)
	}
}

// retire begins the overlap once the status has the new hostname, and ends it.
func (m *mover) retire(ordinal record.Ordinal) {
	role, old := m.Move.Roles[ordinal], m.LoadBalancers[ordinal]
	active, activeIsKnown := m.LoadBalancers[m.Move.Roles.Active()]
	retiring := Retiring{Ordinal: ordinal, Name: old.Name, LeavesOpen: old.Exists && !old.Internal && active.Internal}
	if role.Since.IsZero() {
		if !active.Exists || active.Hostname != m.Hostname {
			m.lookAgainIn(statusCheckInterval)
			return
		}
		role.Since = m.Now.Truncate(time.Second).Add(time.Second)
		m.set(ordinal, role)
	}

	switch until := role.Since.Add(m.Lifecycle.Overlap); {
	case m.Lifecycle.KeepReplaced:
	case m.Now.Before(until):
		retiring.Until = until
		m.lookAgainIn(max(until.Sub(m.Now), time.Second))
	case !activeIsKnown || (!active.Fits && m.isUnknown(ordinal)):
		m.lookAgainIn(statusCheckInterval)
		return
	case old.Fits && (!active.Exists || len(active.Mismatches) > 0):
		retiring.AskedFor = true
	default:
		m.set(ordinal, record.Role{Stage: record.Unwanted})
		return
	}
	m.Retiring = append(m.Retiring, retiring)
}
