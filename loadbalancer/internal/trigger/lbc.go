package trigger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// lbcCheckInterval is how often the caches are looked at. A lease runs out with no event to say so.
const lbcCheckInterval = 2 * time.Second

// lbcWatch follows the AWS Load Balancer Controller's lease and, once there is one, its bindings.
type lbcWatch struct {
	leases          *mirror[coordinationv1.Lease]
	bindings        *mirror[metav1.PartialObjectMetadata]
	bindingsStarted sync.Once
	config          cloudconfig.TargetGroupBindings
}

func newLBCWatch(
	client kubernetes.Interface, objects metadata.Interface, config cloudconfig.TargetGroupBindings,
) *lbcWatch {
	leases := client.CoordinationV1().Leases(metav1.NamespaceAll)
	return &lbcWatch{
		config: config,
		leases: newMirror[coordinationv1.Lease]("leases", cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = kube.LBCLeaseSelector
				return leases.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = kube.LBCLeaseSelector
				return leases.Watch(ctx, options)
			},
		}),
		bindings: newMirror[metav1.PartialObjectMetadata]("targetgroupbindings", cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return objects.Resource(targetgroupbinding.Resource).List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return objects.Resource(targetgroupbinding.Resource).Watch(ctx, options)
			},
		}),
	}
}

// current returns nil until it is known.
func (l *lbcWatch) current(ctx context.Context) *kube.LBC {
	leases := l.leases.contents()
	if leases.at.IsZero() {
		return nil
	}
	if len(leases.items) == 0 {
		return kube.NewLBC(nil, nil, leases.at, l.config)
	}
	l.bindingsStarted.Do(func() { go l.bindings.run(ctx) })
	switch bindings := l.bindings.contents(); {
	case bindings.at.IsZero():
		return nil
	case bindings.isAbsent:
		return kube.NewLBC(nil, nil, leases.at, l.config)
	default:
		older := slices.MinFunc([]time.Time{leases.at, bindings.at}, time.Time.Compare)
		return kube.NewLBC(leases.items, bindings.items, older, l.config)
	}
}

// watchLBC returns when ctx ends.
func (w *Watcher) watchLBC(ctx context.Context) {
	go w.lbcWatch.leases.run(ctx)
	// Services with a class wait for the first look.
	_ = wait.PollUntilContextCancel(ctx, gatherFor, true, func(ctx context.Context) (bool, error) {
		return w.lbcWatch.current(ctx) != nil, nil
	})
	wait.UntilWithContext(ctx, w.checkOnLBC, lbcCheckInterval)
}

// LBC returns what was last seen of the AWS Load Balancer Controller, or nil.
func (w *Watcher) LBC() *kube.LBC { return w.lbc.Load() }

// checkOnLBC has every Service with a class synced when LBC starts, stops, or gives up a Service.
func (w *Watcher) checkOnLBC(ctx context.Context) {
	now := w.lbcWatch.current(ctx)
	if now == nil {
		return
	}
	before := w.lbc.Swap(now)
	if before == nil || before.ServesBindings != now.ServesBindings {
		w.allBindingsChanged()
	}
	if before != nil && before.Running == now.Running && maps.Equal(before.Bindings, now.Bindings) {
		return
	}
	all, _ := w.cluster.Services.List(labels.Everything()) // A lister fails only for a bad selector.
	for _, service := range all {
		changed := before == nil || before.Stays() != now.Stays() ||
			!errors.Is(before.Check(service), now.Check(service))
		if changed && w.cluster.IsClassed(service) {
			w.AddAfter(kube.KeyOf(service), reconcile.Ensure, 0)
		}
	}
}
