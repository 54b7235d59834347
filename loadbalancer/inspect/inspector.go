// Package inspect is what the commands use: it runs the pipeline up to the plan, on the cluster as it is at one
// moment. Only DeleteOrphan writes to AWS.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	events "k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/drain"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/gates"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// View is what an Inspector is made from. It has no way to write to AWS.
type View struct {
	AWS        awsapi.Readers
	Kubernetes kubernetes.Interface
	// Dynamic may be nil, for a cluster without TargetGroupBindings.
	Dynamic     dynamic.Interface
	Cluster     awsapi.Cluster
	Config      cloudconfig.Config
	ClusterName string
	// Progress, if set, hears how many Services of all are done.
	Progress func(done, all int)
}

// Inspector answers questions about one cluster.
type Inspector struct {
	view         View
	observer     *observe.Observer
	kube         kube.Cluster
	reconciler   *reconcile.Reconciler
	nodes        []*v1.Node
	services     []*v1.Service
	serviceCache cache.Indexer
	listPods     func(namespace string, selector labels.Selector) ([]*v1.Pod, error)
	// bindings are all that the cluster has, whether or not they are served. bindingsAreHidden says that RBAC hides
	// them.
	bindings          []*Binding
	bindingsAreHidden bool
}

// New reads the cluster's Services, Nodes and instances.
func New(ctx context.Context, view View) (*Inspector, error) {
	i := newInspector(view)
	return i, i.readCluster(ctx)
}

func newInspector(view View) *Inspector {
	return &Inspector{view: view, observer: observe.New(view.AWS, view.Cluster, clock.RealClock{})}
}

func (i *Inspector) readCluster(ctx context.Context) (err error) {
	core := i.view.Kubernetes.CoreV1()
	if i.services, err = listAll[v1.Service](ctx, core.Services(metav1.NamespaceAll).List); err != nil {
		return fmt.Errorf("listing Services in every namespace: %w", WithRoleAdvice(err))
	}
	if i.nodes, err = listAll[v1.Node](ctx, core.Nodes().List); err != nil {
		return fmt.Errorf("listing Nodes: %w", WithRoleAdvice(err))
	}
	slices.SortFunc(i.services, func(a, b *v1.Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	instances := inventory.New(i.view.AWS.EC2, i.view.Cluster, clock.RealClock{})
	if err := instances.Refresh(ctx, nodefilter.InstanceIDs(i.nodes)); err != nil {
		return awsapi.Brief(err)
	}
	i.serviceCache = indexed(i.services)
	i.kube = kube.Cluster{
		Client:   i.view.Kubernetes,
		Config:   i.view.Config.LoadBalancer,
		Recorder: &events.FakeRecorder{}, // It drops every event.
		Services: corelisters.NewServiceLister(i.serviceCache),
		Nodes: &kube.Nodes{
			Config: i.view.Config.NodeFilter, Cluster: i.view.Cluster, Inventory: instances,
			Lister: corelisters.NewNodeLister(indexed(i.nodes)), HasSynced: func() bool { return true },
		},
	}
	i.bindings, err = listBindings(ctx, i.view.Dynamic, metav1.NamespaceAll)
	if i.bindingsAreHidden = apierrors.IsForbidden(err); err != nil && !i.bindingsAreHidden {
		return fmt.Errorf("listing TargetGroupBindings: %w", err)
	}
	if i.kube.Watched, err = i.takeSnapshot(ctx); err != nil {
		return err
	}
	i.reconciler = reconcile.New(reconcile.Options{
		Observer: i.observer, Cluster: i.view.Cluster, Config: i.view.Config, ClusterName: i.view.ClusterName,
		Kubernetes: i.kube, Clock: clock.RealClock{},
		Trigger: reconcile.NoTrigger{}, Drains: drain.NewTracker(), Gates: gates.NewKeeper(),
	})
	return nil
}

// WithRoleAdvice adds the remedy to an error that RBAC has caused.
func WithRoleAdvice(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; the ClusterRole aws-elb-viewer, in rbac-viewer.yaml, allows what this command reads",
			err)
	}
	return err
}

func listAll[Item any, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error),
) (items []*Item, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		items = append(items, any(object).(*Item))
		return nil
	})
	return items, err
}

func indexed[Item any](items []*Item) cache.Indexer {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, item := range items {
		_ = indexer.Add(item) // It fails only for an object without metadata.
	}
	return indexer
}

func (i *Inspector) parse(service *v1.Service) *spec.Spec {
	return spec.Parse(service, i.view.Config.LoadBalancer, i.view.Cluster)
}

// Services returns those whose load balancers are this controller's to make or to clean up, in order.
func (i *Inspector) Services() []*v1.Service {
	return slices.DeleteFunc(slices.Clone(i.services), func(service *v1.Service) bool {
		return i.whyNotOurs(service) != ""
	})
}

// Service returns one of Services, or an error that says why it is none.
func (i *Inspector) Service(key types.NamespacedName) (*v1.Service, error) {
	service, err := i.kube.Services.Services(key.Namespace).Get(key.Name)
	if err != nil {
		return nil, fmt.Errorf("there is no Service %q in namespace %q", key.Name, key.Namespace)
	}
	if why := i.whyNotOurs(service); why != "" {
		return nil, fmt.Errorf("%s has no load balancer of this controller's: %s", key, why)
	}
	return service, nil
}

// HasNode reports whether a Node has this name or instance ID.
func (i *Inspector) HasNode(nameOrID string) bool {
	return slices.ContainsFunc(i.nodes, func(node *v1.Node) bool { return node.Name == nameOrID }) ||
		slices.Contains(nodefilter.InstanceIDs(i.nodes), nameOrID)
}

func (i *Inspector) whyNotOurs(service *v1.Service) string {
	if i.awaitsCleanup(service) || (i.kube.WantsLoadBalancer(service) && i.mayHaveLoadBalancer(service)) {
		return ""
	}
	return whyNotServed(service, i.kube.Config)
}

func (i *Inspector) mayHaveLoadBalancer(service *v1.Service) bool {
	current, _ := record.Current(service) // One that cannot be read is a new one.
	hints := current.Hints[current.Roles.Active()]
	return ownership.Active(service, spec.Identity{}).MayExist(hints, kube.Hostname(service))
}

func (i *Inspector) loadBalancersOf(service *v1.Service) []ownership.LoadBalancer {
	return ownership.All(service, i.identityOf(service))
}

func (i *Inspector) identityOf(service *v1.Service) spec.Identity {
	return spec.IdentityOf(service, i.view.Config.LoadBalancer, i.view.Cluster)
}

func (i *Inspector) awaitsCleanup(service *v1.Service) bool {
	isOtherType := service.Spec.Type != v1.ServiceTypeLoadBalancer && !i.kube.WantsLoadBalancer(service)
	return (service.DeletionTimestamp != nil || isOtherType) && i.kube.HasFinalizer(service)
}

// inspectors is how many Services are looked at at once; the rate limits do the rest.
const inspectors = 8

// pass places one round over the Services among several, so that progress only goes forward.
type pass struct{ finished, all int }

// each does the work for all Services, and returns the results in their order.
func each[Result any](
	ctx context.Context, i *Inspector, services []*v1.Service, p pass, work func(context.Context, *v1.Service) Result,
) []Result {
	if len(services) == 1 {
		i.observer.AskByName()
	}
	results := make([]Result, len(services))
	var mu sync.Mutex
	done := 0
	workqueue.ParallelizeUntil(ctx, inspectors, len(services), func(n int) {
		results[n] = work(ctx, services[n])
		mu.Lock()
		defer mu.Unlock()
		if done++; i.view.Progress != nil {
			i.view.Progress((p.finished*len(services)+done)/p.all, len(services))
		}
	})
	return results
}
