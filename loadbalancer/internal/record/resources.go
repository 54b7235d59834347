package record

import (
	"slices"
	"strings"
	"time"
)

// The scopes of new resources, which AWS can be slow to list. These strings are stored: never change one.
const (
	NewClassic       Scope = "new-classic"
	NewNLB           Scope = "new-nlb"
	NewTargetGroup   Scope = "new-target-group"
	NewSecurityGroup Scope = "new-security-group"
	// newUntil is when AWS can be counted on to list them.
	newUntil Scope = "new-until"
)

// longestListingDelay is twice what AWS tells callers to allow.
const longestListingDelay = 10 * time.Minute

// AddNew records a new resource.
func (r Record) AddNew(scope Scope, name, id string, now time.Time) {
	r.Add(scope, name+"="+id)
	r.Replace(newUntil, now.Add(longestListingDelay).UTC().Format(time.RFC3339))
}

// StillNew returns the record of the resources that AWS may not list yet.
func (r Record) StillNew(now time.Time) Record {
	isAhead := func(key string) bool {
		until, err := time.Parse(time.RFC3339, key)
		return err == nil && now.Before(until)
	}
	still := Record{}
	if slices.ContainsFunc(r.Keys(newUntil), isAhead) {
		for _, scope := range []Scope{NewClassic, NewNLB, NewTargetGroup, NewSecurityGroup, newUntil} {
			still.Add(scope, r.Keys(scope)...)
		}
	}
	return still
}

// NamesByID returns the new resources of one scope. Whoever can edit a Service can edit them, so they prove nothing.
func (r Record) NamesByID(scope Scope) map[string]string {
	names := map[string]string{}
	for _, key := range r.Keys(scope) {
		name, id, _ := strings.Cut(key, "=")
		names[id] = name
	}
	return names
}

// DropNew forgets a new resource.
func (r Record) DropNew(scope Scope, id string) {
	r.Replace(scope,
		slices.DeleteFunc(r.Keys(scope), func(key string) bool { return strings.HasSuffix(key, "="+id) })...)
}

// HasEveryNew reports whether the other record's new resources are all in this one.
func (r Record) HasEveryNew(other Record) bool {
	return len(r.Union(other.Without(newUntil))) == len(r)
}
