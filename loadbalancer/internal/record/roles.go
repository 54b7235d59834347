package record

import (
	"maps"
	"slices"
	"time"
)

// Ordinal counts a Service's load balancers. The first is 0, and each replacement takes the next.
type Ordinal uint16

// Stage is the part that a load balancer plays. These strings are stored: never change one.
type Stage string

// The stages.
const (
	// Active is the one whose hostname the Service publishes.
	Active Stage = "active"
	// Successor is being made ready, and is not published yet.
	Successor Stage = "successor"
	// Retiring has been replaced, and serves on for the overlap.
	Retiring Stage = "retiring"
	// Unwanted is being deleted.
	Unwanted Stage = "unwanted"
)

// Role is a load balancer's stage.
type Role struct {
	Stage Stage `json:"stage"`
	// Since is when a retiring one's hostname was first seen to be out of the Service's status, or zero.
	// A successor has it only if it has been published before.
	Since time.Time `json:"since,omitzero"`
}

// WasPublished is for a successor. Clients may know such a one.
func (r Role) WasPublished() bool { return !r.Since.IsZero() }

// Roles holds all of a Service's load balancers. Exactly one is Active. It is shared: never modify one.
type Roles map[Ordinal]Role

// MaxLoadBalancers bounds those that replacements give one Service at a time.
const MaxLoadBalancers = 8

func (r Roles) areValid() bool {
	return len(r.In(Active)) == 1 && len(r.In(Successor)) <= 1 &&
		len(r.In(Active, Successor, Retiring, Unwanted)) == len(r)
}

// Has reports whether the Service has this load balancer.
func (r Roles) Has(ordinal Ordinal) bool { return r[ordinal].Stage != "" }

// In returns the load balancers in any of the stages, oldest first.
func (r Roles) In(stages ...Stage) []Ordinal {
	return slices.DeleteFunc(r.All(), func(ordinal Ordinal) bool { return !slices.Contains(stages, r[ordinal].Stage) })
}

// All returns the load balancers, oldest first.
func (r Roles) All() []Ordinal { return slices.Sorted(maps.Keys(r)) }

// Active returns the one that is.
func (r Roles) Active() Ordinal { return r.In(Active)[0] }

// Wanted returns the one that the Service describes: the successor, if there is one.
func (r Roles) Wanted() Ordinal {
	if successors := r.In(Successor); len(successors) > 0 {
		return successors[0]
	}
	return r.Active()
}

// With returns the roles with one changed.
func (r Roles) With(ordinal Ordinal, role Role) Roles {
	next := maps.Clone(r)
	next[ordinal] = role
	return next
}

// Without returns the roles once a load balancer is gone.
func (r Roles) Without(ordinal Ordinal) Roles {
	next := maps.Clone(r)
	delete(next, ordinal)
	return next
}

// Activating returns the roles once a load balancer turns out to be the active one. If that is news, the roles were
// out of date: clients may know any of the others, so each gets a whole overlap.
func (r Roles) Activating(active Ordinal) Roles {
	if r[active].Stage == Active {
		return r
	}
	next := Roles{}
	for ordinal := range r {
		next[ordinal] = Role{Stage: Retiring}
	}
	return next.With(active, Role{Stage: Active})
}
