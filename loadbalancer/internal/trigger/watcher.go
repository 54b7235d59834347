// Package trigger starts the syncs that the framework does not: it calls nobody
// when a taint, a label, readiness or an endpoint changes.
package trigger

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
)

// Syncer is the load balancer controller.
type Syncer interface {
	Sync(context.Context, *v1.Service, reconcile.Task) (*v1.LoadBalancerStatus, error)
	// ReadAhead is called once, when the caches are full.
	ReadAhead(context.Context)
	// ServiceChanged hears of every edit, and Forget of a Service that is gone.
	ServiceChanged(*v1.Service)
	Forget(*v1.Service)
	// CheckLBC returns why a Service with a class is left to the AWS Load Balancer Controller, or nil.
	CheckLBC(*v1.Service) error
	// ClaimUnread keeps the node rules of the load balancers that have not been read yet.
	ClaimUnread()
}

// Targets is the targets controller.
type Targets interface {
	NodesChanged()
	EndpointsChanged(service types.NamespacedName, onOtherNodes bool)
	// Knows reports whether the Service's bindings have been published.
	Knows(service types.UID) bool
}

// Watcher turns changes into syncs. It implements reconcile.Trigger and kube.Watched.
type Watcher struct {
	cluster   kube.Cluster
	config    cloudconfig.Config
	syncer    Syncer
	targets   Targets
	endpoints *endpoints
	pods      *pods
	bindings  *bindings
	synced    []cache.InformerSynced

	queues         map[reconcile.Task]queue.Queue[types.NamespacedName]
	changed, added chan struct{}

	// These are for Services with a class.
	retries  workqueue.TypedRateLimiter[types.NamespacedName]
	lbc      atomic.Pointer[kube.LBC]
	lbcWatch *lbcWatch
}

// gatherFor merges the changes of one moment into one round of syncs.
const gatherFor = 20 * time.Millisecond

// New returns a Watcher that watches nothing yet.
func New(cluster kube.Cluster, config cloudconfig.Config) *Watcher {
	w := &Watcher{
		cluster: cluster, config: config, changed: make(chan struct{}, 1), added: make(chan struct{}, 1),
		queues: map[reconcile.Task]queue.Queue[types.NamespacedName]{
			reconcile.Bind:        queue.New[types.NamespacedName]("load_balancer_bindings"),
			reconcile.Resync:      queue.New[types.NamespacedName]("load_balancer_syncs"),
			reconcile.CheckHealth: queue.New[types.NamespacedName]("load_balancer_health_checks"),
			reconcile.CheckDrift:  queue.New[types.NamespacedName]("load_balancer_drift_checks"),
			reconcile.Ensure:      queue.New[types.NamespacedName]("load_balancer_classes"),
		},
		retries: workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](
			5*time.Second, 5*time.Minute),
	}
	w.cluster.Watched = w

	return w
}

// Start registers with the informers, which must not have started, and works in the background until ctx ends.
func (w *Watcher) Start(
	ctx context.Context, factory informers.SharedInformerFactory, syncer Syncer, targets Targets, binder Binder,
) error {
	nodes, services := factory.Core().V1().Nodes().Informer(), factory.Core().V1().Services().Informer()
	w.syncer, w.targets = syncer, targets
	w.bindings = &bindings{binder: binder}
	w.lbcWatch = newLBCWatch(w.cluster.Client, w.cluster.Metadata, w.cluster.Config.Bindings)
	w.synced = []cache.InformerSynced{nodes.HasSynced, services.HasSynced}
	_, nodesErr := nodes.AddEventHandler(kube.OnChange(w.nodeChanged))
	_, servicesErr := services.AddEventHandler(kube.OnChange(w.serviceChanged))
	var endpointsErr, podsErr error
	w.pods, podsErr = newPods(w.cluster.Client, w.NodesChanged)
	w.endpoints, endpointsErr = newEndpoints(w.cluster.Client, w.NodesChanged, targets.EndpointsChanged)
	err := errors.Join(nodes.SetTransform(stripNode), nodesErr, servicesErr, endpointsErr,
		podsErr, w.OnPodChange(w.podChanged), w.watchBindings())
	if err != nil {
		return err
	}
	w.cluster.Nodes.Inventory.Subscribe(w.NodesChanged)
	go w.run(ctx)
	return nil
}

func (w *Watcher) serviceChanged(before, after *v1.Service) {
	handedOver := before != nil && after != nil && w.cluster.LostClass(before) && !w.cluster.LostClass(after)
	if before != nil && (after == nil || after.UID != before.UID || handedOver) {
		w.syncer.Forget(before)
	}
	if after != nil {
		w.syncer.ServiceChanged(after)
	}
	w.classedServiceChanged(before, after)
	w.backendChanged(before, after)
	// The framework clears the status of a Service with a class, and of one that has a deleted Service's name.
	if before != nil && after != nil && kube.HasHostname(before) && !kube.HasHostname(after) {
		w.AddAfter(kube.KeyOf(after), reconcile.Resync, 0)
	}
}

func (w *Watcher) nodeChanged(before, after *v1.Node) {
	if after != nil && (before == nil || before.Spec.ProviderID != after.Spec.ProviderID) {
		signal(w.added)
	}
	if before == nil || after == nil || nodefilter.ReadsDiffer(before, after) {
		w.NodesChanged()
	}
}

// NodesChanged has every load balancer follow the nodes. One that nothing changes for costs no AWS call.
func (w *Watcher) NodesChanged() {
	w.cluster.Nodes.Changed()
	signal(w.changed)
}

// AddAfter asks for a sync later.
func (w *Watcher) AddAfter(service types.NamespacedName, task reconcile.Task, delay time.Duration) {
	w.queues[task].AddAfter(service, delay)
}

// run syncs nothing before the caches are full.
func (w *Watcher) run(ctx context.Context) {
	for _, q := range w.queues {
		defer q.ShutDown()
	}
	go w.endpoints.run(ctx)
	go w.pods.run(ctx)
	go w.runBindings(ctx)
	if len(w.cluster.Config.Classes) > 0 || w.cluster.Config.Bindings.Enabled {
		go w.watchLBC(ctx)
	}
	if !cache.WaitForCacheSync(ctx.Done(), w.synced...) {
		return
	}
	go w.syncer.ReadAhead(ctx)
	w.cluster.Nodes.LearnInstances(ctx)
	for task, q := range w.queues {
		go q.Run(ctx, func(ctx context.Context, key types.NamespacedName) error {
			if task == reconcile.Ensure {
				return w.syncClassed(ctx, key)
			}
			return w.sync(ctx, key, task)
		})
	}
	if policy := w.config.LoadBalancer; policy.DriftPolicy != cloudconfig.DriftOff && policy.DriftInterval > 0 {
		go w.scheduleDriftChecks(ctx)
	}
	go onSignal(ctx, w.added, func() { w.cluster.Nodes.LearnInstances(ctx) })
	w.NodesChanged()
	onSignal(ctx, w.changed, func() {
		w.targets.NodesChanged()
		for _, service := range w.cluster.Provided() {
			if !w.targets.Knows(service.UID) {
				w.AddAfter(kube.KeyOf(service), reconcile.Bind, 0)
			}
		}
	})
}

func (w *Watcher) sync(ctx context.Context, key types.NamespacedName, task reconcile.Task) error {
	service, missing := w.cluster.Services.Services(key.Namespace).Get(key.Name)
	if missing != nil || !w.cluster.WantsLoadBalancer(service) || w.syncer.CheckLBC(service) != nil {
		return nil
	}
	if _, err := w.syncer.Sync(ctx, service, task); !errors.Is(err, cloudprovider.ImplementedElsewhere) {
		return err
	}
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func onSignal(ctx context.Context, signals chan struct{}, work func()) {
	for {
		select {
		case <-signals:
			work()
			time.Sleep(gatherFor)
		case <-ctx.Done():
			return
		}
	}
}
