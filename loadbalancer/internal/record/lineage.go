package record

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Generation counts a Service's load balancers. The first is 0, and each replacement makes another.
type Generation uint16

const generationDigits = 4

// SplitName cuts a default name into the stem that a Service's load balancers share, and the number that differs.
func SplitName(name string) (stem string, number Generation) {
	cut := max(0, len(name)-generationDigits)
	parsed, _ := strconv.ParseUint(name[cut:], 16, 16) // A UID that is no UUID counts from 0.
	return name[:cut], Generation(parsed)
}

// JoinName undoes SplitName.
func JoinName(stem string, number Generation) string {
	return fmt.Sprintf("%s%0*x", stem, generationDigits, number)
}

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
	Stage Stage
	// Since is when a retiring one's hostname was first seen to be out of the Service's status, or zero.
	// A successor has it only if it has been published before.
	Since time.Time
}

// Lineage is all of a Service's load balancers. Exactly one is Active. It is shared: never modify one.
type Lineage map[Generation]Role

const lineageScope Scope = "lineage"

const (
	generationPrefix = "generation."
	// MaxLineage bounds the load balancers that one Service has at a time.
	MaxLineage = 8
)

// Lineage returns the one on record, or nil if the Service has only ever had its first load balancer.
func (r Record) Lineage() Lineage {
	lineage := Lineage{}
	for _, key := range r.Keys(lineageScope) {
		number, role, _ := strings.Cut(key, "=")
		stage, since, _ := strings.Cut(role, "@")
		if generation, err := strconv.ParseUint(number, 10, 16); err == nil {
			at, _ := time.Parse(time.RFC3339, since) // Most have no time.
			lineage[Generation(generation)] = Role{Stage(stage), at}
		}
	}
	if len(lineage.In(Active)) != 1 || len(lineage) > MaxLineage {
		return nil
	}
	return lineage
}

// WithLineage returns the record with this lineage, and with the keys of no other load balancer.
func (r Record) WithLineage(lineage Lineage) Record {
	next := Record{}
	for generation, role := range lineage {
		next = next.With(generation, r.Of(generation))
		key := fmt.Sprintf("%d=%s", generation, role.Stage)
		if !role.Since.IsZero() {
			key += "@" + role.Since.UTC().Format(time.RFC3339)
		}
		if generation != 0 || len(lineage) > 1 {
			next.Add(lineageScope, key)
		}
	}
	return next
}

// keyIn returns an entry as one load balancer's record has it, and whether it is that one's.
// The first has its keys as they have always been stored.
func keyIn(generation Generation, entry string) (key string, has bool) {
	if generation != 0 {
		return strings.CutPrefix(entry, fmt.Sprint(generationPrefix, generation, "/"))
	}
	return entry, !strings.HasPrefix(entry, generationPrefix) && !strings.HasPrefix(entry, string(lineageScope)+":")
}

// Of returns the record of one load balancer.
func (r Record) Of(generation Generation) Record {
	own := Record{}
	for entry := range r {
		if key, has := keyIn(generation, entry); has {
			own[key] = r[entry]
		}
	}
	return own
}

// With returns the record with these keys in place of those of one load balancer.
func (r Record) With(generation Generation, own Record) Record {
	next := Record{}
	for entry := range r {
		if _, has := keyIn(generation, entry); !has {
			next[entry] = r[entry]
		}
	}
	prefix := ""
	if generation != 0 {
		prefix = fmt.Sprint(generationPrefix, generation, "/")
	}
	for key := range own {
		next[prefix+key] = own[key]
	}
	return next
}

// In returns the load balancers in any of the stages, oldest first.
func (l Lineage) In(stages ...Stage) []Generation {
	return slices.DeleteFunc(l.All(), func(generation Generation) bool {
		return !slices.Contains(stages, l[generation].Stage)
	})
}

// All returns the load balancers, oldest first.
func (l Lineage) All() []Generation { return slices.Sorted(maps.Keys(l)) }

// Active returns the one that is.
func (l Lineage) Active() Generation { return l.In(Active)[0] }

// Next returns a generation that none has.
func (l Lineage) Next() Generation { return slices.Max(l.All()) + 1 }

// With returns the lineage with one role changed.
func (l Lineage) With(generation Generation, role Role) Lineage {
	next := maps.Clone(l)
	next[generation] = role
	return next
}

// Without returns the lineage once a load balancer is gone.
func (l Lineage) Without(generation Generation) Lineage {
	next := maps.Clone(l)
	delete(next, generation)
	return next
}
