package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Change is one value before and after a step. An empty side means "not there".
type Change struct {
	Field string
	Old   string
	New   string
}

// Changes collects the differences that make a step necessary.
type Changes []Change

// Compare adds a change if the values differ.
func Compare[T comparable](changes *Changes, field string, have, want T) {
	if have != want {
		*changes = append(*changes, Change{field, fmt.Sprint(have), fmt.Sprint(want)})
	}
}

// CompareSets adds a change if the lists differ in more than order.
func CompareSets(changes *Changes, field string, have, want []string) {
	join := func(list []string) string { return strings.Join(slices.Sorted(slices.Values(list)), ",") }
	Compare(changes, field, join(have), join(want))
}

// CompareMaps returns the entries of want that have lacks or holds another value for.
func CompareMaps[M ~map[string]string](have, want M) (M, Changes) {
	differing := M{}
	var changes Changes
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if old, ok := have[key]; !ok || old != want[key] {
			differing[key] = want[key]
			changes = append(changes, Change{key, old, want[key]})
		}
	}
	return differing, changes
}

// Added returns a change for each new item.
func Added[T any](field string, items ...T) Changes {
	changes := make(Changes, len(items))
	for i, item := range items {
		changes[i] = Change{Field: field, New: fmt.Sprint(item)}
	}
	return changes
}

// Removed returns a change for each item that goes.
func Removed[T any](field string, items ...T) Changes {
	changes := Added(field, items...)
	for i := range changes {
		changes[i].Old, changes[i].New = changes[i].New, ""
	}
	return changes
}

// Since drops the old values if the resource did not exist to have any.
func (c Changes) Since(existed bool) Changes {
	for i := range c {
		if !existed {
			c[i].Old = ""
		}
	}
	return c
}
