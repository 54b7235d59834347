// Package targetcontroller makes target groups follow their nodes or pods. It alone registers and deregisters.
// It knows only the bindings that are published to it, and each has its own lock, so no removal waits for an edit
// or for another load balancer.
package targetcontroller

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/claims"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/drain"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/gates"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Options is what a Controller is made from. One that only evaluates needs no Applier or Pacer.
type Options struct {
	Observer   *observe.Observer
	Applier    *apply.Applier
	Pacer      *awsapi.Pacer
	Claims     *claims.Registry
	Kubernetes kube.Cluster
	Drains     *drain.Tracker
	Gates      *gates.Keeper
	Cluster    awsapi.Cluster
	Config     cloudconfig.Config
	Clock      clock.Clock
}

// Published is a binding, with what its publisher shares with the controller.
type Published struct {
	*binding.Binding
	Memory *observe.Memory
	// Calls hears of each AWS call.
	Calls *awsapi.InFlight
	// Synced is called after each sync.
	Synced func(Result)
}

// Result is what came of a sync.
type Result struct {
	// Targets has no Verdicts unless the load balancer exists and the filter has run.
	Targets targets.Choice
	Outcome plan.Outcome
	// InNewZone says that a target has turned up in a zone where the load balancer has no subnet.
	InNewZone bool
	// LastingErr is why syncs keep failing, or nil.
	LastingErr error
}

// Controller syncs bindings. It is safe for concurrent use.
type Controller struct {
	Options
	// enqueueAfter does nothing until Start.
	enqueueAfter func(binding.Key, time.Duration)
	nodeChanges  nodeChanges

	mu      sync.Mutex
	entries map[binding.Key]*entry
	keys    map[types.UID][]binding.Key
}

// New returns a Controller that syncs only when it is asked to.
func New(options Options) *Controller {
	c := &Controller{
		Options: options, enqueueAfter: func(binding.Key, time.Duration) {},
		entries: map[binding.Key]*entry{}, keys: map[types.UID][]binding.Key{},
	}
	c.nodeChanges.note(0)
	return c
}

// Start has the controller work in the background until ctx ends. It must come before any other method.
func (c *Controller) Start(ctx context.Context) {
	work := queue.New[binding.Key]("load_balancer_members")
	c.enqueueAfter = work.AddAfter
	go work.Run(ctx, func(ctx context.Context, key binding.Key) error {
		_, err := c.Sync(ctx, key, ForChange)
		return err
	})
}

// Publish takes all of a Service's bindings, in place of those before. It starts a sync only of one that nodes or
// pods newly wait for: the publisher knows best when its edits are ready for targets.
func (c *Controller) Publish(service types.UID, bindings []Published) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var keys, holdNodes, holdPods []binding.Key
	for _, b := range bindings {
		keys = append(keys, b.Key)
		if b.Access != binding.ReadOnly {
			holdNodes = append(holdNodes, b.Key)
		}
		if b.Gates != targets.NoGates {
			holdPods = append(holdPods, b.Key)
		}
	}
	c.Drains.Expect(service, holdNodes)
	c.Gates.Expect(service, holdPods)
	c.withdrawAllBut(service, keys)

	for _, b := range bindings {
		if c.entries[b.Key] == nil {
			c.entries[b.Key] = c.newEntry()
		}
		old := c.entries[b.Key].published.Swap(&b)
		if b.Access != binding.Unread && (old == nil || (old.Access != binding.Unread && old.Gates != b.Gates)) {
			c.enqueueAfter(b.Key, 0)
		}
	}
}

// withdrawAllBut keeps the lock of a binding while its load balancer has another, for Exclusively to wait on.
func (c *Controller) withdrawAllBut(service types.UID, keys []binding.Key) {
	for _, old := range c.keys[service] {
		if slices.Contains(keys, old) {
			continue
		}
		c.entries[old].published.Store(nil)
		if slices.ContainsFunc(keys, func(key binding.Key) bool { return key.LoadBalancer == old.LoadBalancer }) {
			keys = append(keys, old)
		} else {
			delete(c.entries, old)
		}
	}
	c.keys[service] = keys
}

// Forget drops a Service that is gone.
func (c *Controller) Forget(service types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withdrawAllBut(service, nil)
	delete(c.keys, service)
	c.Drains.Forget(service)
	c.Gates.Forget(service)
}

// Knows reports whether the Service has been published, even if with no binding.
func (c *Controller) Knows(service types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, isKnown := c.keys[service]
	return isKnown
}

// Bindings returns those of a Service.
func (c *Controller) Bindings(service types.UID) (all []*binding.Binding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.keys[service] {
		if b := c.entries[key].published.Load(); b != nil {
			all = append(all, b.Binding)
		}
	}
	return all
}

func (c *Controller) entryOf(key binding.Key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key]
}

// Enqueue asks for a sync of a binding.
func (c *Controller) Enqueue(key binding.Key) { c.enqueueAfter(key, 0) }

// NodesChanged has every binding follow the nodes. One that nothing changes for costs no AWS call.
func (c *Controller) NodesChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodeChanges.note(len(c.entries))
	for key := range c.entries {
		c.Enqueue(key)
	}
}

// gatherPodsFor lets the pods that one step of a rollout changes share a call.
const gatherPodsFor = 200 * time.Millisecond

// EndpointsChanged has the bindings that rest on a Service's endpoints follow them.
func (c *Controller) EndpointsChanged(service types.UID, onOtherNodes bool) {
	for _, b := range c.Bindings(service) {
		switch reads := b.Backend.Reads(); {
		case b.Access == binding.Unread:
		case reads == targets.AllEndpoints:
			c.enqueueAfter(b.Key, gatherPodsFor)
		case reads == targets.EndpointNodes && onOtherNodes:
			c.Enqueue(b.Key)
		}
	}
}

// Exclusively runs work once every sync of a load balancer's bindings that has begun has ended, and before the next.
func (c *Controller) Exclusively(ctx context.Context, loadBalancer string, work func()) error {
	for _, targetType := range []traffic.TargetType{traffic.Instance, traffic.IP} {
		if e := c.entryOf(binding.Key{LoadBalancer: loadBalancer, TargetType: targetType}); e != nil {
			if err := e.lock.Acquire(ctx, 1); err != nil {
				return err
			}
			defer e.lock.Release(1)
		}
	}
	work()
	return nil
}
