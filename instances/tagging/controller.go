// Package tagging is the opt-in controller that keeps --tags on the Nodes' instances.
package tagging

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

const (
	byInstance = "tagging-instance"
	// Nine retries that double from a second outlast visibleAfter.
	maxRetries = 9
	firstRetry = time.Second
	maxRetry   = 5 * time.Minute

	// A batch closes when it is full, has gone idle or is old.
	batchSize = 50
	batchIdle = 100 * time.Millisecond
	batchAge  = time.Second
)

// Options are what the controller runs on.
type Options struct {
	Flags  Flags
	EC2    awsapi.EC2Writer
	Client kubernetes.Interface
	Nodes  cache.SharedIndexInformer
}

type controller struct {
	Options
	tags   awsapi.Tags
	digest string
	// queue holds instance IDs, so that tagging and untagging one instance never overlap.
	queue      workqueue.TypedRateLimitingInterface[string]
	deniedOnce sync.Once
}

// Start takes validated flags and returns at once. The controller runs until ctx ends.
func Start(ctx context.Context, options Options) error {
	c := &controller{
		Options: options, tags: options.Flags.tags, digest: digest(options.Flags.tags),
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, maxRetry),
			workqueue.TypedRateLimitingQueueConfig[string]{Name: "Tagging"}),
	}
	context.AfterFunc(ctx, c.queue.ShutDown)
	if err := c.watch(); err != nil {
		return err
	}
	due := make(chan string)
	go c.dispatch(ctx, due)
	for range c.Flags.workers {
		go func() {
			for id := range due {
				c.sync(ctx, c.fillBatch(id, due))
			}
		}()
	}
	return nil
}

func (c *controller) watch() error {
	err := c.Nodes.AddIndexers(cache.Indexers{
		byInstance: func(node any) ([]string, error) { return instanceIDs(node), nil },
	})
	if err != nil {
		return err
	}
	_, err = c.Nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: c.enqueue, DeleteFunc: c.enqueue,
		UpdateFunc: func(before, after any) {
			// A relist shows a Node that was deleted and made again as an update.
			if before.(*v1.Node).UID != after.(*v1.Node).UID {
				c.enqueue(before)
			}
			if after.(*v1.Node).Labels[digestLabel] != c.digest {
				c.enqueue(after)
			}
		},
	})
	return err
}

func instanceIDs(object any) []string {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if node, ok := object.(*v1.Node); ok {
		if kind, id := providerid.Parse(node.Spec.ProviderID); kind == providerid.EC2 {
			return []string{id}
		}
	}
	return nil
}

func (c *controller) enqueue(object any) {
	for _, id := range instanceIDs(object) {
		c.queue.Add(id)
	}
}

// dispatch hands the queue to the workers at the configured rate.
func (c *controller) dispatch(ctx context.Context, due chan<- string) {
	defer close(due)
	limiter := rate.NewLimiter(rate.Inf, 0)
	if c.Flags.rate > 0 && c.Flags.burst > 0 {
		limiter = rate.NewLimiter(rate.Limit(c.Flags.rate), c.Flags.burst)
	}
	if !cache.WaitForCacheSync(ctx.Done(), c.Nodes.HasSynced) {
		return
	}
	for {
		id, shutDown := c.queue.Get()
		if shutDown || limiter.Wait(ctx) != nil {
			return
		}
		due <- id
	}
}

func (c *controller) fillBatch(first string, due <-chan string) []string {
	ids, deadline := []string{first}, time.Now().Add(batchAge)
	for c.Flags.batching && len(ids) < batchSize {
		select {
		case id, open := <-due:
			if !open {
				return ids
			}
			ids = append(ids, id)
		case <-time.After(min(batchIdle, time.Until(deadline))):
			return ids
		}
	}
	return ids
}

func (c *controller) sync(ctx context.Context, ids []string) {
	var changes []*change
	for _, id := range ids {
		changes = append(changes, planChange(id, c.nodesOn(id), c.tags))
	}
	c.write(ctx, changes)
	for _, done := range changes {
		c.settle(ctx, done.instanceID, c.conclude(ctx, done))
	}
}

func (c *controller) nodesOn(id string) []*v1.Node {
	objects, _ := c.Nodes.GetIndexer().ByIndex(byInstance, id) // Fails only for an unknown index.
	var nodes []*v1.Node
	for _, object := range objects {
		nodes = append(nodes, object.(*v1.Node))
	}
	return nodes
}

func (c *controller) settle(ctx context.Context, id string, err error) {
	defer c.queue.Done(id)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot update an instance's tags", "instance", id)
		failures.WithLabelValues("total_errors").Inc()
		if c.queue.NumRequeues(id) < maxRetries {
			c.queue.AddRateLimited(id)
			return
		}
		failures.WithLabelValues("errors_after_retries_exhausted").Inc()
	}
	c.queue.Forget(id)
}
