package trigger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// Binder is the controller of TargetGroupBindings.
type Binder interface {
	// Run is called once the caches are full, and returns when the context ends.
	Run(context.Context)
	Changed(types.NamespacedName)
}

// bindings follows TargetGroupBindings. Its informer is nil unless they are enabled.
type bindings struct {
	binder   Binder
	informer cache.SharedIndexInformer
	// isUnreadable says that the cluster lacks the CRD, or that RBAC hides it.
	isUnreadable atomic.Bool
}

func (w *Watcher) watchBindings() error {
	if !w.cluster.Config.Bindings.Enabled {
		return nil
	}
	b := w.bindings
	b.informer = dynamicinformer.NewFilteredDynamicInformer(w.cluster.Dynamic, targetgroupbinding.Resource,
		metav1.NamespaceAll, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}, nil).Informer()
	_, err := b.informer.AddEventHandler(kube.OnChange(w.bindingChanged))
	return errors.Join(err, b.informer.SetTransform(toBinding), b.informer.SetWatchErrorHandlerWithContext(b.noteError))
}

func toBinding(object any) (any, error) {
	if raw, isRaw := object.(*unstructured.Unstructured); isRaw {
		return targetgroupbinding.From(raw), nil
	}
	return object, nil
}

func (b *bindings) noteError(ctx context.Context, reflector *cache.Reflector, err error) {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		b.isUnreadable.Store(true)
	}
	cache.DefaultWatchErrorHandler(ctx, reflector, err)
}

func (w *Watcher) runBindings(ctx context.Context) {
	if w.bindings.informer == nil {
		return
	}
	go w.bindings.informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), w.OwnersSynced) {
		w.syncer.ClaimUnread()
		w.cluster.Nodes.LearnInstances(ctx)
		w.bindings.binder.Run(ctx)
	}
}

// OwnersSynced reports whether every Service and TargetGroupBinding that can be known is.
func (w *Watcher) OwnersSynced() bool {
	b := w.bindings
	isLacking := func(synced cache.InformerSynced) bool { return !synced() }
	return !slices.ContainsFunc(w.synced, isLacking) &&
		(b.informer == nil || b.informer.HasSynced() || b.isUnreadable.Load())
}

// TargetGroupBindings implements kube.Watched.
func (w *Watcher) TargetGroupBindings(namespace string) (found []*targetgroupbinding.Object) {
	if w.bindings.informer != nil {
		// It fails only for an object without metadata.
		_ = cache.ListAllByNamespace(w.bindings.informer.GetIndexer(), namespace, labels.Everything(),
			func(object any) {
				found = append(found, object.(*targetgroupbinding.Object))
			})
	}
	return found
}

// bindingChanged passes over a change of status, which is the controller's own.
func (w *Watcher) bindingChanged(before, after *targetgroupbinding.Object) {
	if before != nil && after != nil && before.AsksTheSame(after) {
		return
	}
	changed := cmp.Or(after, before)
	w.bindings.binder.Changed(changed.Key())
	if before == nil {
		return
	}
	// Another may have been waiting for its target group.
	for _, other := range w.TargetGroupBindings(metav1.NamespaceAll) {
		if other.GroupName() == before.GroupName() {
			w.bindings.binder.Changed(other.Key())
		}
	}
}

func (w *Watcher) allBindingsChanged() {
	for _, object := range w.TargetGroupBindings(metav1.NamespaceAll) {
		w.bindings.binder.Changed(object.Key())
	}
}

// backendChanged tells the objects that send traffic to another Service of an edit of that.
func (w *Watcher) backendChanged(before, after *v1.Service) {
	if before != nil && after != nil && equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return
	}
	backend := cmp.Or(after, before)
	for _, owner := range w.cluster.OwnersIn(backend.Namespace) {
		switch owner := owner.(type) {
		case *targetgroupbinding.Object:
			if owner.Spec.ServiceRef.Name == backend.Name {
				w.bindings.binder.Changed(owner.Key())
			}
		case *v1.Service:
			if slices.Contains(spec.OtherServicesOf(owner), backend.Name) {
				w.syncer.ServiceChanged(owner)
				w.AddAfter(kube.KeyOf(owner), reconcile.Resync, 0)
			}
		}
	}
}
