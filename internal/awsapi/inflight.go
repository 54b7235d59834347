package awsapi

import (
	"context"
	"sync/atomic"
	"time"
)

// overdueAfter is longer than AWS takes over any call when all is well.
const overdueAfter = 5 * time.Second

// InFlight follows the calls that have left the Pacer, and so tells a hang in AWS from a wait for the rate limits.
type InFlight struct{ overdue atomic.Int32 }

type inFlightKey struct{}

// WithInFlight has ctx's calls followed.
func WithInFlight(ctx context.Context, calls *InFlight) context.Context {
	return context.WithValue(ctx, inFlightKey{}, calls)
}

// Overdue reports whether AWS should have answered some call by now.
func (f *InFlight) Overdue() bool { return f.overdue.Load() > 0 }

// follow returns what to call when the attempt has ended.
func follow(ctx context.Context) (ended func()) {
	calls, followed := ctx.Value(inFlightKey{}).(*InFlight)
	if !followed {
		return func() {}
	}
	timer := time.AfterFunc(overdueAfter, func() { calls.overdue.Add(1) })
	return func() {
		if !timer.Stop() {
			calls.overdue.Add(-1)
		}
	}
}
