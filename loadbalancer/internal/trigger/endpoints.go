package trigger

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
)

const byService = "service"

// endpoints follows EndpointSlices on an informer of its own, because the
// incumbent's RBAC forbids them, and a shared one that never fills would stall others.
type endpoints struct {
	informer cache.SharedIndexInformer
	// failedAt is the resource version at which the watch last broke. The cache is stale until it moves on.
	failedAt atomic.Pointer[string]
	filled   func()
}

func newEndpoints(client kubernetes.Interface, filled func(), changed func(types.NamespacedName)) (*endpoints, error) {
	e := &endpoints{filled: filled}
	e.informer = discoveryinformers.NewEndpointSliceInformer(client, metav1.NamespaceAll, 0, cache.Indexers{
		byService: func(object any) ([]string, error) {
			return []string{kube.ServiceOf(object.(*discoveryv1.EndpointSlice)).String()}, nil
		},
	})
	sayForbidden := sync.OnceFunc(func() {
		klog.InfoS("Going on without an RBAC permission",
			"permission", "list and watch endpointslices.discovery.k8s.io",
			"neededFor", "applying soft rules to the registered nodes of Services with externalTrafficPolicy: Local")
	})
	_, handlerErr := e.informer.AddEventHandler(kube.OnChange(func(before, after *discoveryv1.EndpointSlice) {
		if before != nil && after != nil && kube.ServiceOf(before) == kube.ServiceOf(after) &&
			kube.ServingNodes(before).Equal(kube.ServingNodes(after)) {
			return
		}
		for _, slice := range []*discoveryv1.EndpointSlice{before, after} {
			if slice != nil {
				changed(kube.ServiceOf(slice))
			}
		}
	}))
	return e, errors.Join(handlerErr, e.informer.SetTransform(stripSlice),
		e.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
			if !apierrors.IsForbidden(err) {
				cache.DefaultWatchErrorHandler(ctx, r, err)
				return
			}
			e.failedAt.Store(new(r.LastSyncResourceVersion()))
			sayForbidden()
		}))
}

func (e *endpoints) run(ctx context.Context) {
	go e.informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), e.informer.HasSynced) {
		e.filled()
	}
}

// EndpointNodes returns the nodes that hold a serving endpoint of the Service, or nil if that cannot be read.
func (w *Watcher) EndpointNodes(service types.NamespacedName) sets.Set[string] {
	informer := w.endpoints.informer
	failedAt := w.endpoints.failedAt.Load()
	if !informer.HasSynced() || (failedAt != nil && *failedAt == informer.LastSyncResourceVersion()) {
		return nil
	}
	objects, _ := informer.GetIndexer().ByIndex(byService, service.String()) // It fails only for an unknown index.
	nodes := sets.New[string]()
	for _, object := range objects {
		nodes = nodes.Union(kube.ServingNodes(object.(*discoveryv1.EndpointSlice)))
	}
	return nodes
}

// stripSlice keeps one endpoint per node and nothing else: a large cluster has very many.
func stripSlice(object any) (any, error) {
	slice, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return object, nil
	}
	stripped := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
		Namespace: slice.Namespace, Name: slice.Name, ResourceVersion: slice.ResourceVersion,
		Labels: map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]},
	}}
	for node := range kube.ServingNodes(slice) {
		stripped.Endpoints = append(stripped.Endpoints, discoveryv1.Endpoint{NodeName: &node})
	}
	return stripped, nil
}
