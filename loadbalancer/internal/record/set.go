package record

import (
	"cmp"
	"maps"
	"slices"
)

// Set is in order, so that its JSON is stable. An edit leaves copies as they were.
type Set[T cmp.Ordered] []T

// Has reports whether the item is in the set.
func (s Set[T]) Has(item T) bool { return slices.Contains(s, item) }

// Add puts items in the set.
func (s *Set[T]) Add(items ...T) { *s = s.Union(items) }

// Union returns a set with the items of both.
func (s Set[T]) Union(other []T) Set[T] {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s, other))))
}

// Where returns the items that pass the test.
func (s Set[T]) Where(keep func(T) bool) (kept Set[T]) {
	for _, item := range s {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// ByPort holds the Service ports that have each key. Most keys are on every port, so this is the short way round.
type ByPort map[string]Set[int32]

// Of returns one port's keys.
func (b ByPort) Of(port int32) (keys Set[string]) {
	for key, ports := range b {
		if ports.Has(port) {
			keys.Add(key)
		}
	}
	return keys
}

// Add gives a port keys. It leaves copies as they were.
func (b *ByPort) Add(port int32, keys ...string) {
	added := ByPort{}
	for _, key := range keys {
		added[key] = Set[int32]{port}
	}
	*b = b.Union(added)
}

// Union returns the keys of both.
func (b ByPort) Union(other ByPort) ByPort {
	if len(other) == 0 {
		return b
	}
	union := maps.Clone(other)
	for key, ports := range b {
		union[key] = ports.Union(other[key])
	}
	return union
}

// countWithout counts the keys of each port that the other lacks.
func (b ByPort) countWithout(other ByPort) (count int) {
	for key, ports := range b {
		count += len(ports.Union(other[key])) - len(other[key])
	}
	return count
}
