package record

import (
	"maps"
	"strings"
)

// Ledger follows the record through one sync. Ahead is stored
// before the first write, and Next alone after the last, so that a sync cut off
// anywhere leaves every key that it may have set on record.
type Ledger struct {
	// Old is the record as the sync found it.
	Old Record
	// Next gathers the keys that are ours once the plan has run.
	Next Record
	// Meanwhile gathers keys that hold only until then.
	Meanwhile Record
	// Inherited says that the load balancer was there, with no record, when this
	// process first met it: the incumbent may have made it.
	Inherited bool
}

// NewLedger starts from the stored record.
func NewLedger(old Record, inherited bool) *Ledger {
	return &Ledger{Old: old, Next: Record{}, Meanwhile: Record{}, Inherited: inherited}
}

// Ahead returns the record that must be stored before the plan runs.
func (l *Ledger) Ahead() Record { return l.Old.Union(l.Next).Union(l.Meanwhile) }

// Reverts counts the settings and attributes that were set, and are set no more.
func (l *Ledger) Reverts() (count int) {
	for key := range l.Old {
		scope, _, _ := strings.Cut(key, ":")
		if _, stays := l.Next[key]; !stays && (Scope(scope) == Setting || strings.Contains(scope, string(Attribute))) {
			count++
		}
	}
	return count
}

// Resolve returns the value to enforce for a setting that the Service may leave
// out: want if it is set, the default if we set it before, and else the zero
// value, which leaves it to others.
func Resolve[T comparable](l *Ledger, name string, want, byDefault T) T {
	var unset T
	switch {
	case want != unset:
		l.Next.Add(Setting, name)
		return want
	case l.Old.Has(Setting, name):
		return byDefault
	}
	return unset
}

// ResolveMap is Resolve for a list of attributes. A key whose default is not known could never be
// reverted, and is not recorded.
func ResolveMap[M ~map[string]string](l *Ledger, scope Scope, want, defaults M) M {
	resolved := M{}
	for _, key := range l.Old.Keys(scope) {
		if value, known := defaults[key]; known {
			resolved[key] = value
		}
	}
	maps.Copy(resolved, want)
	for key := range want {
		if _, known := defaults[key]; known {
			l.Next.Add(scope, key)
		}
	}
	return resolved
}
