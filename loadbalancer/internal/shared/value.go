// Package shared lets many Services use one read of AWS.
package shared

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// Now, as a maximum age, asks for a read that starts after the request.
const Now time.Duration = 0

// Value is the result of a read that is worth sharing. Callers must not modify it.
type Value[T any] struct {
	read  func(context.Context) (T, error)
	clock clock.PassiveClock
	// turn lets one read run at a time; those who wait meanwhile share the next.
	turn   chan struct{}
	starts atomic.Uint64
	// spoiled is the number of the last read that Forget has ruled out.
	spoiled atomic.Uint64
	last    atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	value   T
	number  uint64
	started time.Time
}

// New returns a Value that has not been read yet.
func New[T any](clock clock.PassiveClock, read func(context.Context) (T, error)) *Value[T] {
	return &Value[T]{read: read, clock: clock, turn: make(chan struct{}, 1)}
}

// Get returns a result that is less than maxAge old, reading if there is none.
func (v *Value[T]) Get(ctx context.Context, maxAge time.Duration) (value T, err error) {
	asked := v.starts.Load()
	usable := func(r *reading[T]) bool {
		return r != nil && r.number > v.spoiled.Load() && (r.number > asked || v.clock.Since(r.started) < maxAge)
	}
	if last := v.last.Load(); usable(last) {
		return last.value, nil
	}
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if last := v.last.Load(); usable(last) {
		return last.value, nil
	}
	next := &reading[T]{number: v.starts.Add(1), started: v.clock.Now()}
	if next.value, err = v.read(ctx); err != nil {
		return value, err
	}
	v.last.Store(next)
	return next.value, nil
}

// Forget makes the next Get read again.
func (v *Value[T]) Forget() { v.spoiled.Store(v.starts.Load()) }
