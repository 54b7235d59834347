package trigger

import (
	"context"
	"errors"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
)

// pods follows every Pod, once RBAC allows it. Only readiness gates and pods with groups of their own need that.
type pods struct {
	informer  cache.SharedIndexInformer
	forbidden atomic.Bool
	// known is called whenever it becomes clear what can be known of pods.
	known func()
}

func newPods(client kubernetes.Interface, known func()) (*pods, error) {
	p := &pods{informer: coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, nil), known: known}
	return p, errors.Join(p.informer.SetTransform(stripPod),
		p.informer.SetWatchErrorHandlerWithContext(onForbidden(p.noteForbidden)))
}

func stripPod(object any) (any, error) {
	if pod, isWhole := object.(*v1.Pod); isWhole {
		return kube.PodOf(pod), nil
	}
	return object, nil
}

func (p *pods) noteForbidden(*cache.Reflector) {
	if !p.forbidden.Swap(true) {
		klog.InfoS("Going on without an RBAC permission", "permission", "list and watch pods",
			"neededFor", "readiness gates, and telling which pod has a target's address")
		p.known()
	}
}

func (p *pods) run(ctx context.Context) {
	go p.informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), p.informer.HasSynced) {
		p.known()
	}
}

// PodsAreKnown reports whether they have been listed, or RBAC forbids that.
func (w *Watcher) PodsAreKnown() bool { return w.pods.forbidden.Load() || w.pods.informer.HasSynced() }

// PodsAreHidden reports whether RBAC has forbidden every listing of them so far.
func (w *Watcher) PodsAreHidden() bool {
	return w.pods.forbidden.Load() && !w.pods.informer.HasSynced()
}

// Pod returns nil for one that is gone, or cannot be read.
func (w *Watcher) Pod(key types.NamespacedName) *kube.Pod {
	object, _, _ := w.pods.informer.GetStore().GetByKey(key.String()) // It cannot fail.
	pod, _ := object.(*kube.Pod)
	return pod
}

// Pods returns every one that can be read.
func (w *Watcher) Pods() (all []*kube.Pod) {
	for _, object := range w.pods.informer.GetStore().List() {
		all = append(all, object.(*kube.Pod))
	}
	return all
}

// OnPodChange must be called after Start.
func (w *Watcher) OnPodChange(changed func(before, after *kube.Pod)) error {
	_, err := w.pods.informer.AddEventHandler(kube.OnChange(changed))
	return err
}

// podChanged is for what an EndpointSlice does not show: a gated pod becoming ready but for its gate.
func (w *Watcher) podChanged(before, after *kube.Pod) {
	if after == nil || len(after.Gates) == 0 ||
		(before != nil && before.OtherwiseReadyAt.Equal(after.OtherwiseReadyAt)) {
		return
	}
	for service := range w.cluster.Selecting(after) {
		w.targets.EndpointsChanged(types.NamespacedName{Namespace: after.Namespace, Name: service}, false)
	}
}
