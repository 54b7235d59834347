package record

import "maps"

// Update follows one load balancer's hints through a sync. Ahead is stored before the first write, and Next alone
// after the last, so that a sync that is cut off anywhere leaves on record every key that it may have set.
type Update struct {
	// Old is what the sync found.
	Old Hints
	// Next gathers what holds once the plan has run.
	Next Hints
	// Meanwhile gathers what holds only until then.
	Meanwhile Hints
	// Inherited says that the load balancer was there, with no hints, when this process first met it.
	// The incumbent may have made it.
	Inherited bool
}

// Ahead returns the hints that must be stored before the plan runs.
func (u *Update) Ahead() Hints { return u.Old.Union(u.Next).Union(u.Meanwhile) }

// Reverts counts the settings and attributes that were set, and are set no more.
func (u *Update) Reverts() int {
	all := u.Old.Union(u.Next)
	return len(all.Settings) - len(u.Next.Settings) +
		len(all.Attributes) - len(u.Next.Attributes) +
		u.Old.TargetGroupAttributes.countWithout(u.Next.TargetGroupAttributes) +
		u.Old.ListenerAttributes.countWithout(u.Next.ListenerAttributes)
}

// Resolve returns the value to enforce for a setting that the Service may leave out.
// That is want if it is set, and the default if we set it before. Otherwise it is zero, which leaves it to others.
func Resolve[T comparable](u *Update, setting Setting, want, byDefault T) T {
	var unset T
	switch {
	case want != unset:
		u.Next.Settings.Add(setting)
		return want
	case u.Old.Settings.Has(setting):
		return byDefault
	}
	return unset
}

// ResolveMap is Resolve for a list of attributes, of which we set the old keys before. It also returns the keys
// to note. A key whose default is not known could never be reverted, and is not among them.
func ResolveMap[M ~map[string]string](old Set[string], want, defaults M) (resolved M, keys Set[string]) {
	resolved = M{}
	for _, key := range old {
		if value, known := defaults[key]; known {
			resolved[key] = value
		}
	}
	maps.Copy(resolved, want)
	for key := range want {
		if _, known := defaults[key]; known {
			keys.Add(key)
		}
	}
	return resolved, keys
}
