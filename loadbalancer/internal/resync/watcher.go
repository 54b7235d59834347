// Package resync starts the syncs that the framework does not: it calls nobody
// when a taint, a label, readiness or an endpoint changes.
package resync

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// Pipeline is what the Watcher drives.
type Pipeline struct {
	// Services returns those that may have a load balancer.
	Services func() []*v1.Service
	// Learn asks EC2 about instances that are new.
	Learn func(context.Context)
	// NodesChanged is called before the syncs that a change starts.
	NodesChanged func()
	ServiceGone  func(*v1.Service)
	// FollowNodes syncs membership, and Sync everything. Both are retried with backoff.
	FollowNodes, Sync func(context.Context, types.NamespacedName) error
	// CheckDrift is called for each Service once every DriftInterval, unless that is 0.
	CheckDrift    func(context.Context, types.NamespacedName) error
	DriftInterval time.Duration
}

// Watcher turns changes into syncs. A nil one ignores requests for them.
type Watcher struct {
	pipeline               Pipeline
	endpoints              *endpoints
	synced                 []cache.InformerSynced
	members, syncs, checks *queue
	changed, added         chan struct{}
	rounds                 rounds
}

// gatherFor merges the changes of one moment into one round of syncs.
const gatherFor = 20 * time.Millisecond

// New registers with the informers, which must not have started.
func New(client kubernetes.Interface, nodes, services cache.SharedIndexInformer, pipeline Pipeline) (*Watcher, error) {
	w := &Watcher{
		pipeline: pipeline, synced: []cache.InformerSynced{nodes.HasSynced, services.HasSynced},
		members: newQueue("load_balancer_members", 250*time.Millisecond, time.Minute, pipeline.FollowNodes),
		syncs:   newQueue("load_balancer_syncs", 5*time.Second, 5*time.Minute, pipeline.Sync),
		checks:  newQueue("load_balancer_drift_checks", 5*time.Second, 5*time.Minute, pipeline.CheckDrift),
		changed: make(chan struct{}, 1), added: make(chan struct{}, 1),
	}
	w.rounds.start(0)
	_, nodesErr := nodes.AddEventHandler(onChange(func(before, after *v1.Node) {
		if after != nil && (before == nil || before.Spec.ProviderID != after.Spec.ProviderID) {
			signal(w.added)
		}
		if before == nil || after == nil || nodefilter.ReadsDiffer(before, after) {
			w.NodesChanged()
		}
	}))
	_, servicesErr := services.AddEventHandler(onChange(func(before, after *v1.Service) {
		if before != nil && (after == nil || after.UID != before.UID) {
			pipeline.ServiceGone(before)
		}
	}))
	var endpointsErr error
	w.endpoints, endpointsErr = newEndpoints(client, w.NodesChanged, func(key types.NamespacedName) {
		if service, ok, _ := services.GetStore().GetByKey(key.String()); ok && service.(*v1.Service).Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
			w.members.Add(key)
		}
	})
	return w, errors.Join(nodes.SetTransform(stripNode), nodesErr, servicesErr, endpointsErr)
}

// onChange passes nil for the side of an addition or deletion that has no object.
func onChange[T any](changed func(before, after *T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(nil, object.(*T)) },
		UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(*T); ok {
				changed(last, nil)
			}
		},
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// NodesChanged has every load balancer follow the nodes. One that nothing changes for costs no AWS call.
func (w *Watcher) NodesChanged() {
	w.pipeline.NodesChanged()
	signal(w.changed)
}

// FollowNodesAfter asks for one Service's membership to be synced later.
func (w *Watcher) FollowNodesAfter(key types.NamespacedName, wait time.Duration) {
	if w != nil {
		w.members.AddAfter(key, wait)
	}
}

// SyncAgain asks for a full sync, later each time until one succeeds.
func (w *Watcher) SyncAgain(key types.NamespacedName) {
	if w != nil {
		w.syncs.AddRateLimited(key)
	}
}

// Run works until ctx ends. Nothing is synced before the caches are full.
func (w *Watcher) Run(ctx context.Context) {
	defer w.members.ShutDown()
	defer w.syncs.ShutDown()
	defer w.checks.ShutDown()
	go w.endpoints.run(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), w.synced...) {
		return
	}
	w.pipeline.Learn(ctx)
	go w.members.run(ctx)
	go w.syncs.run(ctx)
	if w.pipeline.DriftInterval > 0 {
		go w.checks.run(ctx)
		go w.scheduleDriftChecks(ctx)
	}
	go onSignal(ctx, w.added, func() { w.pipeline.Learn(ctx) })
	w.NodesChanged()
	onSignal(ctx, w.changed, func() {
		services := w.pipeline.Services()
		w.rounds.start(len(services))
		for _, service := range services {
			w.members.Add(keyOf(service))
		}
	})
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
