// Package targetcontroller makes target groups follow their nodes or pods. It alone registers and deregisters.
// It knows only the bindings that are published to it, and each has its own lock, so no removal waits for an edit
// or for another load balancer.
package targetcontroller

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// Shared keeps what Owned returns. LBCBindings name those whose targets it takes over.
	Shared      *kube.SharedTargets
	LBCBindings []string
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
	gateChecks   gateChecks
	// headStart lets one binding go ahead of the wait for further changes. ELB's bucket refills only once it is drawn
	// on.
	headStart *rate.Limiter

	mu      sync.Mutex
	entries map[binding.Key]*entry
	keys    map[types.UID][]binding.Key
	// byService holds the keys of the bindings that have each Service behind them.
	byService map[types.NamespacedName]sets.Set[binding.Key]
}

// New returns a Controller that syncs only when it is asked to.
func New(options Options) *Controller {
	c := &Controller{
		Options: options, enqueueAfter: func(binding.Key, time.Duration) {},
		entries: map[binding.Key]*entry{}, keys: map[types.UID][]binding.Key{},
		byService: map[types.NamespacedName]sets.Set[binding.Key]{},
	}
	c.gateChecks.waiting, c.headStart = sets.New[binding.Key](), rate.NewLimiter(rate.Every(headStartInterval), 1)
	c.nodeChanges.note()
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

// Publish takes all of an object's bindings, in place of those before. It starts a sync only of one that nodes or
// pods newly wait for: the publisher knows best when its edits are ready for targets.
func (c *Controller) Publish(object types.UID, bindings []Published) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var keys, holdNodes []binding.Key
	var holdPods []*binding.Binding
	for _, b := range bindings {
		keys = append(keys, b.Key)
		if b.Access != binding.ReadOnly {
			holdNodes = append(holdNodes, b.Key)
		}
		if b.Gates != targets.NoGates {
			holdPods = append(holdPods, b.Binding)
		}
	}
	c.Drains.Expect(object, holdNodes)
	c.Gates.Expect(object, holdPods)
	c.withdrawAllBut(object, keys)

	for _, b := range bindings {
		if c.entries[b.Key] == nil {
			c.entries[b.Key] = c.newEntry()
		}
		old := c.swap(b.Key, &b)
		if b.Access != binding.Unread && (old == nil || (old.Access != binding.Unread && old.Gates != b.Gates)) {
			c.enqueueAfter(b.Key, 0)
		}
	}
	c.nodeChanges.count(len(c.entries))
}

// swap takes nil to withdraw a binding.
func (c *Controller) swap(key binding.Key, next *Published) (old *Published) {
	if old = c.entries[key].published.Swap(next); old != nil && c.byService[old.Service].Delete(key).Len() == 0 {
		delete(c.byService, old.Service)
	}
	if next != nil {
		c.byService[next.Service] = sets.New(key).Union(c.byService[next.Service])
	}
	return old
}

// withdrawAllBut keeps the lock of a binding while its load balancer has another, for Exclusively to wait on.
func (c *Controller) withdrawAllBut(object types.UID, keys []binding.Key) {
	for _, old := range c.keys[object] {
		if slices.Contains(keys, old) {
			continue
		}
		c.swap(old, nil)
		c.gateChecks.note(old, false, 0)
		if slices.ContainsFunc(keys, func(key binding.Key) bool { return key.LoadBalancer == old.LoadBalancer }) {
			keys = append(keys, old)
		} else {
			delete(c.entries, old)
		}
	}
	c.keys[object] = keys
}

// Forget drops an object that is gone.
func (c *Controller) Forget(object types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withdrawAllBut(object, nil)
	delete(c.keys, object)
	c.Drains.Forget(object)
	c.Gates.Forget(object)
}

// Knows reports whether the object has been published, even if with no binding.
func (c *Controller) Knows(object types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, isKnown := c.keys[object]
	return isKnown
}

// Bindings returns those of an object.
func (c *Controller) Bindings(object types.UID) (all []*binding.Binding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.keys[object] {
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
	c.nodeChanges.note()
	for key := range c.entries {
		c.Enqueue(key)
	}
}

// gatherPodsFor lets the pods that one step of a rollout changes share a call.
const gatherPodsFor = 200 * time.Millisecond

// EndpointsChanged has the bindings that rest on a Service's endpoints follow them.
func (c *Controller) EndpointsChanged(service types.NamespacedName, onOtherNodes bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.byService[service] {
		b := c.entries[key].published.Load()
		switch reads := b.Backend.Reads(); {
		case b.Access == binding.Unread:
		case reads == targets.AllEndpoints && c.isWorthAHeadStart():
			c.Enqueue(b.Key)
		case reads == targets.AllEndpoints:
			c.enqueueAfter(b.Key, gatherPodsFor)
		case reads == targets.EndpointNodes && onOtherNodes:
			c.Enqueue(b.Key)
		}
	}
}

// Exclusively runs work once every sync of a load balancer's bindings that has begun has ended, and before the next.
func (c *Controller) Exclusively(ctx context.Context, loadBalancer string, work func()) error {
	c.mu.Lock()
	entries := maps.Clone(c.entries)
	c.mu.Unlock()
	maps.DeleteFunc(entries, func(key binding.Key, _ *entry) bool { return key.LoadBalancer != loadBalancer })
	inOrder := func(a, b binding.Key) int { return strings.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(entries), inOrder) {
		if err := entries[key].lock.Acquire(ctx, 1); err != nil {
			return err
		}
		defer entries[key].lock.Release(1)
	}
	work()
	return nil
}
