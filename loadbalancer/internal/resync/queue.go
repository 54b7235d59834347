package resync

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// ErrLater asks for work to be tried again although nothing is wrong.
var ErrLater = errors.New("put off until later")

// queue gives each Service a goroutine while it has work. With a pool, Services
// that hang or wait for a rate limit would hold up the others.
type queue struct {
	workqueue.TypedRateLimitingInterface[types.NamespacedName]
	name string
	work func(context.Context, types.NamespacedName) error
}

func newQueue(name string, firstRetry, lastRetry time.Duration, work func(context.Context, types.NamespacedName) error) *queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, lastRetry)
	return &queue{workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{Name: name}), name, work}
}

func (q *queue) run(ctx context.Context) {
	for {
		key, shutDown := q.Get()
		if shutDown {
			return
		}
		go func() {
			defer q.Done(key)
			if err := q.work(ctx, key); err != nil && ctx.Err() == nil {
				if !errors.Is(err, ErrLater) {
					klog.ErrorS(err, "Sync will be tried again", "queue", q.name, "service", key)
				}
				q.AddRateLimited(key)
				return
			}
			q.Forget(key)
		}()
	}
}
