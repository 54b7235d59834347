// Package loadbalancer gives Services their AWS load balancers. It adapts the framework's calls to
// package reconcile.
package loadbalancer

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"
	events "k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/bindingcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/drain"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/gates"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/trigger"
)

// Options is what a Manager is made from. Its types are internal: this package
// serves the provider, and is no API for other programs.
type Options struct {
	AWS     awsapi.Clients
	Cluster awsapi.Cluster
	Config  cloudconfig.Config
	// ClusterName is --cluster-name, which goes into the names of NLB security groups.
	ClusterName string
	Inventory   *inventory.Inventory
	Clock       clock.Clock
}

// Kubernetes is the cluster that Watch follows.
type Kubernetes struct {
	Client    kubernetes.Interface
	Metadata  metadata.Interface
	Dynamic   dynamic.Interface
	Informers informers.SharedInformerFactory
	Recorder  events.EventRecorder
}

// Manager implements cloudprovider.LoadBalancer.
type Manager struct {
	options    Options
	kube       kube.Cluster
	reconciler *reconcile.Reconciler
	drains     *drain.Tracker
	gates      *gates.Keeper
	background background
	// superseded holds the UIDs of deleted Services whose names others have taken.
	superseded *cache.Expiring
}

var _ cloudprovider.LoadBalancer = (*Manager)(nil)

// New returns a Manager that must be told to Watch.
func New(options Options) *Manager {
	return &Manager{
		options: options, drains: drain.NewTracker(), gates: gates.NewKeeper(), superseded: cache.NewExpiring(),
	}
}

// Watch makes the Manager follow the changes that the framework tells nobody of. It must be called once this
// process leads, before the informers start and before any other method, and returns at once.
func (m *Manager) Watch(ctx context.Context, k Kubernetes) error {
	nodes := k.Informers.Core().V1().Nodes()
	cluster := m.cluster(nodes.Lister(), nodes.Informer().HasSynced)
	cluster.Client, cluster.Metadata, cluster.Dynamic = k.Client, k.Metadata, k.Dynamic
	cluster.Recorder = k.Recorder
	cluster.Services = k.Informers.Core().V1().Services().Lister()
	watcher := trigger.New(cluster, m.options.Config)
	cluster.Watched = watcher
	m.lead(cluster, watcher)
	report.Leading()
	m.reconciler.Targets.Start(ctx)
	binder := bindingcontroller.New(ctx, m.reconciler.Targets)
	if err := watcher.Start(ctx, k.Informers, m.reconciler, m.reconciler.Targets, binder); err != nil {
		return err
	}
	return errors.Join(
		m.gates.Start(ctx, gates.Options{
			Cluster: cluster, OnPodChange: watcher.OnPodChange, MayTargetPodsOf: m.mayTargetPodsOf,
			OwnersSynced: watcher.OwnersSynced,
		}),
		drain.Start(ctx, k.Informers, cluster, m.options.Config, m.drains, watcher.OwnersSynced))
}

func (m *Manager) mayTargetPodsOf(owner event.Object, backend string) bool {
	if object, isBinding := owner.(*targetgroupbinding.Object); isBinding {
		return object.Spec.ServiceRef.Name == backend && object.Spec.TargetType != traffic.Instance
	}
	service := owner.(*v1.Service)
	return (service.Name == backend || slices.Contains(spec.OtherServicesOf(service), backend)) &&
		spec.Parse(service, m.options.Config.LoadBalancer, m.options.Cluster).MayTargetPods()
}

func (m *Manager) cluster(nodes corelisters.NodeLister, hasSynced func() bool) kube.Cluster {
	o := m.options
	return kube.Cluster{Config: o.Config.LoadBalancer, Nodes: &kube.Nodes{
		Config: o.Config.NodeFilter, Cluster: o.Cluster, Inventory: o.Inventory, Lister: nodes, HasSynced: hasSynced,
	}}
}

func (m *Manager) lead(cluster kube.Cluster, queues reconcile.Trigger) {
	o := m.options
	observer := observe.New(o.AWS.Read, o.Cluster, o.Clock)
	observer.TakeOver()
	m.kube = cluster
	m.reconciler = reconcile.New(reconcile.Options{
		AWS: o.AWS, Observer: observer, Cluster: o.Cluster, Config: o.Config, ClusterName: o.ClusterName,
		Kubernetes: cluster, Trigger: queues, Drains: m.drains, Gates: m.gates, Clock: o.Clock,
	})
}

// GetLoadBalancerName returns the name of the Service's load balancer, of either kind.
func (m *Manager) GetLoadBalancerName(_ context.Context, _ string, service *v1.Service) string {
	return ownership.Active(service, spec.Identity{}).Name
}

// EnsureLoadBalancer creates or updates the Service's load balancer.
// The framework's nodes are not used: they can be old, and lack those that the filter must explain.
func (m *Manager) EnsureLoadBalancer(
	ctx context.Context, _ string, service *v1.Service, _ []*v1.Node,
) (*v1.LoadBalancerStatus, error) {
	return m.sync(ctx, service, reconcile.Ensure)
}

// UpdateLoadBalancer brings the targets of the Service's load balancer up to date. It creates nothing.
func (m *Manager) UpdateLoadBalancer(ctx context.Context, _ string, service *v1.Service, _ []*v1.Node) error {
	_, err := m.sync(ctx, service, reconcile.Update)
	return err
}

// EnsureLoadBalancerDeleted removes everything of the Service's from AWS, or fails.
func (m *Manager) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *v1.Service) error {
	if _, err := m.sync(ctx, service, reconcile.Delete); err != nil {
		return err
	}
	// Next the framework removes the finalizers and the status by name, and so from a new Service of that name.
	// After a failure it looks again, and then deletes without doing that.
	latest, missing := m.kube.Services.Services(service.Namespace).Get(service.Name)
	if _, failedOnce := m.superseded.Get(service.UID); missing == nil && latest.UID != service.UID && !failedOnce {
		m.superseded.Set(service.UID, true, time.Hour)
		return errSuperseded
	}
	return nil
}

var errSuperseded = cloudproviderapi.NewRetryError("an earlier Service of this name has just been cleaned up",
	time.Second)

// lookupTimeout bounds GetLoadBalancer, which the framework calls on its one worker for node changes.
const lookupTimeout = 10 * time.Second

// GetLoadBalancer returns the status of the Service's load balancer. For a Service that awaits its cleanup it always
// says "exists": the framework otherwise drops the finalizer without deleting, and only a deletion can tell.
func (m *Manager) GetLoadBalancer(
	ctx context.Context, _ string, service *v1.Service,
) (status *v1.LoadBalancerStatus, exists bool, err error) {
	if m.kube.IsClassed(service) {
		return nil, false, nil
	}
	if service.DeletionTimestamp != nil || !m.kube.WantsLoadBalancer(service) {
		return &service.Status.LoadBalancer, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	status, err = m.reconciler.Status(ctx, service)
	return status, status != nil, awsapi.Brief(err)
}
