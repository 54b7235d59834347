package trigger

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

func newEndpoints(
	client kubernetes.Interface, filled func(), changed func(service types.NamespacedName, onOtherNodes bool),
) (*endpoints, error) {
	e := &endpoints{filled: filled}
	e.informer = discoveryinformers.NewEndpointSliceInformer(client, metav1.NamespaceAll, 0, cache.Indexers{
		byService: func(object any) ([]string, error) {
			return []string{kube.ServiceOf(object.(*discoveryv1.EndpointSlice)).String()}, nil
		},
	})
	sayForbidden := sync.OnceFunc(func() {
		klog.InfoS("Going on without an RBAC permission",
			"permission", "list and watch endpointslices.discovery.k8s.io",
			"neededFor", "pod targets, and applying soft rules to the registered nodes of Services with "+
				"externalTrafficPolicy: Local")
	})
	_, handlerErr := e.informer.AddEventHandler(kube.OnChange(func(before, after *discoveryv1.EndpointSlice) {
		onSameNodes := before != nil && after != nil && kube.ServiceOf(before) == kube.ServiceOf(after) &&
			kube.ServingNodes(before).Equal(kube.ServingNodes(after))
		for _, slice := range []*discoveryv1.EndpointSlice{before, after} {
			if slice != nil {
				changed(kube.ServiceOf(slice), !onSameNodes)
			}
		}
	}))
	return e, errors.Join(handlerErr, e.informer.SetTransform(stripSlice),
		e.informer.SetWatchErrorHandlerWithContext(onForbidden(func(r *cache.Reflector) {
			e.failedAt.Store(new(r.LastSyncResourceVersion()))
			sayForbidden()
		})))
}

func (e *endpoints) run(ctx context.Context) {
	go e.informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), e.informer.HasSynced) {
		e.filled()
	}
}

// EndpointSlices returns a Service's, and whether they can be read.
func (w *Watcher) EndpointSlices(service types.NamespacedName) (found []*discoveryv1.EndpointSlice, known bool) {
	informer := w.endpoints.informer
	failedAt := w.endpoints.failedAt.Load()
	if !informer.HasSynced() || (failedAt != nil && *failedAt == informer.LastSyncResourceVersion()) {
		return nil, false
	}
	objects, _ := informer.GetIndexer().ByIndex(byService, service.String()) // It fails only for an unknown index.
	for _, object := range objects {
		found = append(found, object.(*discoveryv1.EndpointSlice))
	}
	return found, true
}

// stripSlice drops what no sync reads: a large cluster has very many.
func stripSlice(object any) (any, error) {
	if slice, ok := object.(*discoveryv1.EndpointSlice); ok {
		slice.ObjectMeta = metav1.ObjectMeta{
			Namespace: slice.Namespace, Name: slice.Name, ResourceVersion: slice.ResourceVersion,
			Labels: map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]},
		}
	}
	return object, nil
}
