package trigger

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// queue gives each Service a goroutine while it has work. With a pool, Services
// that hang or wait for a rate limit would hold up the others.
type queue struct {
	workqueue.TypedDelayingInterface[types.NamespacedName]
	name string
}

func newQueue(name string) queue {
	config := workqueue.TypedDelayingQueueConfig[types.NamespacedName]{Name: name}
	return queue{workqueue.NewTypedDelayingQueueWithConfig(config), name}
}

// run only logs failures: a sync asks for its own retry.
func (q queue) run(ctx context.Context, work func(context.Context, types.NamespacedName) error) {
	for {
		key, shutDown := q.Get()
		if shutDown {
			return
		}
		go func() {
			defer q.Done(key)
			if err := work(ctx, key); err != nil && ctx.Err() == nil {
				klog.ErrorS(err, "Sync will be tried again", "queue", q.name, "service", key)
			}
		}()
	}
}
