package drain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	workers = 4
	// gatherFor lets the many Services that one node leaves share a write of its condition.
	gatherFor = 250 * time.Millisecond
)

// Controller keeps each node's condition and hold in step with the Tracker.
type Controller struct {
	cluster kube.Cluster
	config  cloudconfig.Config
	tracker *Tracker
	clock   clock.PassiveClock
	queue   workqueue.TypedRateLimitingInterface[string]
	// pods is nil unless nodes are held.
	pods          *holdPods
	saidForbidden sync.Once

	mu      sync.Mutex
	leaving map[string]*leavingNode
}

// leavingNode is what this process has seen of one node's leaving. Only the worker that has the node may use it.
type leavingNode struct {
	since time.Time
	// state is the last seen, and wasTarget says that some load balancer has had the node since then.
	state     targets.DrainState
	wasTarget bool
	// hadPod says that a hold pod has been there, and holding that one is being waited for.
	hadPod, holding bool
}

// Start must be called before the informers start, and returns at once.
func Start(
	ctx context.Context, factory informers.SharedInformerFactory, cluster kube.Cluster, config cloudconfig.Config,
	tracker *Tracker, ownersSynced cache.InformerSynced,
) error {
	c := &Controller{
		cluster: cluster, config: config, tracker: tracker, clock: clock.RealClock{},
		leaving: map[string]*leavingNode{},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](gatherFor, time.Minute),
			workqueue.TypedRateLimitingQueueConfig[string]{}),
	}
	nodes, services := factory.Core().V1().Nodes().Informer(), factory.Core().V1().Services().Informer()
	_, nodesErr := nodes.AddEventHandler(kube.OnChange(c.nodeChanged))
	// A Service can stop having a load balancer, and stay.
	_, servicesErr := services.AddEventHandler(kube.OnChange(func(_, _ *v1.Service) { tracker.signal() }))
	var podsErr error
	if config.Draining.HoldNodes {
		c.pods, podsErr = watchHoldPods(ctx, cluster.Client, config.Draining, c.queue.Add)
	}
	go c.run(ctx, nodes.HasSynced, ownersSynced)
	return errors.Join(nodesErr, servicesErr, podsErr)
}

func (c *Controller) nodeChanged(before, after *v1.Node) {
	if before == nil || after == nil || nodefilter.ReadsDiffer(before, after) ||
		!maps.Equal(before.Annotations, after.Annotations) || nodefilter.Drained(before) != nodefilter.Drained(after) {
		c.queue.Add(cmp.Or(after, before).Name)
	}
}

func (c *Controller) run(ctx context.Context, synced ...cache.InformerSynced) {
	defer c.queue.ShutDown()
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return
	}
	for range workers {
		go c.work(ctx)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.tracker.changed:
		}
		c.mu.Lock()
		for name := range c.leaving {
			c.queue.Add(name)
		}
		c.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(gatherFor):
		}
	}
}

func (c *Controller) work(ctx context.Context) {
	for {
		name, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		if err := c.sync(ctx, name); err != nil {
			if !errors.Is(err, errPodsUnlisted) {
				klog.ErrorS(err, "Cannot keep a node's condition or hold up to date", "node", name)
			}
			c.queue.AddRateLimited(name)
		} else {
			c.queue.Forget(name)
		}
		c.queue.Done(name)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	node, missing := c.cluster.Nodes.Lister.Get(name)
	if missing != nil {
		c.forget(name)
		return c.releaseGoneNode(ctx, name)
	}
	if !nodefilter.IsLeaving(c.config.NodeFilter, node) {
		c.forget(name)
		return errors.Join(c.setCondition(ctx, node, v1.NodeCondition{}), c.holdStaying(ctx, node))
	}
	leaving := c.leavingNodeOf(node)
	found := c.tracker.progressOf(name, c.cluster.Owners())
	if found.state == targets.Unchecked && nodefilter.Drained(node).Status == v1.ConditionTrue {
		// A restart or a new Service does not put a node back.
		found = progress{}
	}
	leaving.reach(found.state, c.clock.Now())
	return errors.Join(c.setCondition(ctx, node, found.condition()), c.holdLeaving(ctx, node, leaving))
}

func (c *Controller) leavingNodeOf(node *v1.Node) *leavingNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leaving[node.Name] == nil {
		since := c.clock.Now()
		if condition := nodefilter.Drained(node); condition.Status == v1.ConditionFalse {
			since = condition.LastTransitionTime.Time
		}
		c.leaving[node.Name] = &leavingNode{since: since, state: targets.Unchecked}
	}
	return c.leaving[node.Name]
}

func (c *Controller) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.leaving, name)
}

// reach takes the node's state, and measures how long it took to get there.
func (d *leavingNode) reach(state targets.DrainState, now time.Time) {
	if state == targets.Unchecked {
		// It says nothing new, unless it is all that has been said.
		d.state = max(d.state, state)
		return
	}
	wasIn := d.state >= targets.Registered || (d.state == targets.Unchecked && state == targets.Draining)
	if wasIn && state < targets.Registered {
		deregistrationSeconds.Observe(now.Sub(d.since).Seconds())
	}
	if d.wasTarget && state == targets.Drained {
		drainSeconds.Observe(now.Sub(d.since).Seconds())
	}
	d.state, d.wasTarget = state, state != targets.Drained
}
