// Package trigger starts the syncs that the framework does not: it calls nobody
// when a taint, a label, readiness or an endpoint changes.
package trigger

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
)

// Syncer is what the Watcher drives.
type Syncer interface {
	Sync(context.Context, *v1.Service, scope.Scope) (reconcile.Result, error)
	// Forget hears of a Service that is gone.
	Forget(*v1.Service)
}

// Watcher turns changes into syncs. It implements reconcile.Trigger.
type Watcher struct {
	cluster   kube.Cluster
	config    cloudconfig.Config
	endpoints *endpoints
	synced    []cache.InformerSynced

	queues         map[scope.Scope]queue
	changed, added chan struct{}
	nodeChanges    nodeChanges
}

// gatherFor merges the changes of one moment into one round of syncs.
const gatherFor = 20 * time.Millisecond

// New returns a Watcher that watches nothing yet.
func New(cluster kube.Cluster, config cloudconfig.Config) *Watcher {
	w := &Watcher{
		cluster: cluster, config: config, changed: make(chan struct{}, 1), added: make(chan struct{}, 1),
		queues: map[scope.Scope]queue{
			scope.Targets:    newQueue("load_balancer_members"),
			scope.Resync:     newQueue("load_balancer_syncs"),
			scope.DriftCheck: newQueue("load_balancer_drift_checks"),
		},
	}
	w.nodeChanges.note(0)
	return w
}

// Start registers with the informers, which must not have started, and works in the background until ctx ends.
func (w *Watcher) Start(ctx context.Context, factory informers.SharedInformerFactory, syncer Syncer) error {
	nodes, services := factory.Core().V1().Nodes().Informer(), factory.Core().V1().Services().Informer()
	w.synced = []cache.InformerSynced{nodes.HasSynced, services.HasSynced}
	_, nodesErr := nodes.AddEventHandler(kube.OnChange(w.nodeChanged))
	_, servicesErr := services.AddEventHandler(kube.OnChange(func(before, after *v1.Service) {
		if before != nil && (after == nil || after.UID != before.UID) {
			syncer.Forget(before)
		}
	}))
	var endpointsErr error
	w.endpoints, endpointsErr = newEndpoints(w.cluster.Client, w.NodesChanged, w.endpointsChanged)
	if err := errors.Join(nodes.SetTransform(stripNode), nodesErr, servicesErr, endpointsErr); err != nil {
		return err
	}
	w.cluster.Nodes.Inventory.Subscribe(w.NodesChanged)
	go w.run(ctx, syncer)
	return nil
}

func (w *Watcher) nodeChanged(before, after *v1.Node) {
	if after != nil && (before == nil || before.Spec.ProviderID != after.Spec.ProviderID) {
		signal(w.added)
	}
	if before == nil || after == nil || nodefilter.ReadsDiffer(before, after) {
		w.NodesChanged()
	}
}

func (w *Watcher) endpointsChanged(key types.NamespacedName) {
	service, missing := w.cluster.Services.Services(key.Namespace).Get(key.Name)
	if missing == nil && service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		w.AddAfter(key, scope.Targets, 0)
	}
}

// NodesChanged has every load balancer follow the nodes. One that nothing changes for costs no AWS call.
func (w *Watcher) NodesChanged() {
	w.cluster.Nodes.Changed()
	signal(w.changed)
}

// AddAfter asks for a sync later.
func (w *Watcher) AddAfter(service types.NamespacedName, within scope.Scope, wait time.Duration) {
	w.queues[within].AddAfter(service, wait)
}

// run syncs nothing before the caches are full.
func (w *Watcher) run(ctx context.Context, syncer Syncer) {
	for _, q := range w.queues {
		defer q.ShutDown()
	}
	go w.endpoints.run(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), w.synced...) {
		return
	}
	w.cluster.Nodes.LearnInstances(ctx)
	for within, q := range w.queues {
		go q.run(ctx, func(ctx context.Context, key types.NamespacedName) error {
			return w.sync(ctx, syncer, key, within)
		})
	}
	if policy := w.config.LoadBalancer; policy.DriftPolicy != cloudconfig.DriftOff && policy.DriftInterval > 0 {
		go w.scheduleDriftChecks(ctx, policy.DriftInterval)
	}
	go onSignal(ctx, w.added, func() { w.cluster.Nodes.LearnInstances(ctx) })
	w.NodesChanged()
	onSignal(ctx, w.changed, func() {
		services := w.cluster.Provided()
		w.nodeChanges.note(len(services))
		for _, service := range services {
			w.AddAfter(kube.KeyOf(service), scope.Targets, 0)
		}
	})
}

func (w *Watcher) sync(ctx context.Context, syncer Syncer, key types.NamespacedName, within scope.Scope) error {
	service, missing := w.cluster.Services.Services(key.Namespace).Get(key.Name)
	if missing != nil || !kube.WantsLoadBalancer(service) {
		return nil
	}
	if _, err := syncer.Sync(ctx, service, within); !errors.Is(err, cloudprovider.ImplementedElsewhere) {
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
