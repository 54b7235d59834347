package spec

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"
)

const (
	// DeregistrationDelayKey is a target group's attribute.
	DeregistrationDelayKey = "deregistration_delay.timeout_seconds"
	// DefaultDraining is AWS's, for both kinds.
	DefaultDraining = 300 * time.Second
)

// DeregistrationDelay returns the one that these attributes of a target group give it.
func (a Attributes) DeregistrationDelay() time.Duration {
	if seconds, err := number(0, 3600).parse(a[DeregistrationDelayKey]); err == nil {
		return time.Duration(seconds) * time.Second
	}
	return DefaultDraining
}

// LongestDraining returns the longest that the load balancer keeps a deregistered target's connections.
func (s *Spec) LongestDraining() (longest time.Duration) {
	if s.Kind == Classic && ptr.Deref(s.Classic.Draining, true) {
		return cmp.Or(time.Duration(s.Classic.DrainingTimeout)*time.Second, DefaultDraining)
	}
	for _, listener := range s.Listeners {
		if s.Kind == Network {
			longest = max(longest, listener.TargetGroupAttributes.DeregistrationDelay())
		}
	}
	return longest
}
