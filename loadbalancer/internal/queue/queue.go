// Package queue starts work by key, and paces its retries.
package queue

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// Queue gives each key a goroutine while it has work. With a pool, keys that hang or wait for a rate limit would
// hold up the others.
type Queue[Key comparable] struct {
	workqueue.TypedDelayingInterface[Key]
	name string
}

// New returns a queue whose metrics bear the name.
func New[Key comparable](name string) Queue[Key] {
	config := workqueue.TypedDelayingQueueConfig[Key]{Name: name}
	return Queue[Key]{workqueue.NewTypedDelayingQueueWithConfig(config), name}
}

// Run works until ctx ends. It only logs failures: the work asks for its own retry.
func (q Queue[Key]) Run(ctx context.Context, work func(context.Context, Key) error) {
	context.AfterFunc(ctx, q.ShutDown)
	for {
		key, shutDown := q.Get()
		if shutDown {
			return
		}
		go func() {
			defer q.Done(key)
			if err := work(ctx, key); err != nil && ctx.Err() == nil {
				klog.ErrorS(err, "Sync will be tried again", "queue", q.name, "key", key)
			}
		}()
	}
}

// Backoff is the wait after each failure in a row. It is safe for concurrent use.
type Backoff struct {
	limiter workqueue.TypedRateLimiter[struct{}]
}

// NewBackoff returns one that doubles from the first wait to the last.
func NewBackoff(first, last time.Duration) Backoff {
	return Backoff{workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](first, last)}
}

// Next counts a failure, and returns the wait.
func (b Backoff) Next() time.Duration { return b.limiter.When(struct{}{}) }

// NextIf is Next after a failure. After a success it starts anew, and returns 0.
func (b Backoff) NextIf(failed bool) time.Duration {
	if failed {
		return b.Next()
	}
	b.Reset()
	return 0
}

// Failures counts those in a row.
func (b Backoff) Failures() int { return b.limiter.NumRequeues(struct{}{}) }

// Reset takes a success.
func (b Backoff) Reset() { b.limiter.Forget(struct{}{}) }

// Soonest returns the shortest of the waits that are more than zero, or 0.
func Soonest(waits ...time.Duration) (shortest time.Duration) {
	for _, wait := range waits {
		if wait > 0 && (shortest == 0 || wait < shortest) {
			shortest = wait
		}
	}
	return shortest
}
