package loadbalancer

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	events "k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/resync"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
)

// Kubernetes is the cluster that Watch follows.
type Kubernetes struct {
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Recorder  events.EventRecorder
}

// Watch makes the Manager follow the changes that the framework tells nobody of.
// It must be called before the informers start and before any other method, and returns at once.
func (m *Manager) Watch(ctx context.Context, cluster Kubernetes) error {
	nodes, services := cluster.Informers.Core().V1().Nodes(), cluster.Informers.Core().V1().Services()
	watcher, err := resync.New(cluster.Client, nodes.Informer(), services.Informer(), resync.Pipeline{
		Services:     m.kube.servicesWithLoadBalancers,
		Learn:        func(ctx context.Context) { m.nodes.learn(ctx, nil) },
		NodesChanged: func() { m.nodes.changes.Add(1) },
		ServiceGone:  m.dropEntry,
		FollowNodes:  m.byKey(m.followNodes),
		Sync:         m.byKey(m.syncAgain),
	})
	if err != nil {
		return err
	}
	m.nodes.lister, m.nodes.synced = nodes.Lister(), nodes.Informer().HasSynced
	m.kube = kube{client: cluster.Client, services: services.Lister(), endpoints: watcher.EndpointNodes, recorder: cluster.Recorder, watcher: watcher}
	m.nodes.inventory.Subscribe(watcher.NodesChanged)
	m.observer.groups.Stranded = watcher.NodesChanged
	go watcher.Run(ctx)
	return nil
}

func (m *Manager) byKey(work func(context.Context, *entry, *v1.Service) error) func(context.Context, types.NamespacedName) error {
	return func(ctx context.Context, key types.NamespacedName) error {
		if service, missing := m.kube.services.Services(key.Namespace).Get(key.Name); missing == nil && wantsLoadBalancer(service) {
			if err := work(ctx, m.entryOf(service), service); !errors.Is(err, cloudprovider.ImplementedElsewhere) {
				return err
			}
		}
		return nil
	}
}

// syncAgain runs a full sync that the framework did not ask for.
func (m *Manager) syncAgain(ctx context.Context, e *entry, service *v1.Service) error {
	return m.locked(ctx, e, func(ctx context.Context, e *entry) error {
		// Without the finalizer, what a sync made could be left behind.
		service = m.kube.current(service)
		if service == nil || e.deleted || service.DeletionTimestamp != nil || !servicehelpers.HasLBFinalizer(service) || m.parse(service).Refusal(false) != nil {
			return nil
		}
		p, err := m.prepare(ctx, e, service, shared.Now)
		if err != nil {
			return err
		}
		status, err := m.carryOut(ctx, e, service, p)
		if err != nil {
			return err
		}
		if err := m.kube.setStatus(service, status); err != nil || e.memory.synced != nil {
			return err
		}
		return errors.New("some cleanup must still wait")
	})
}

// setStatus does for our own syncs what the framework does after its.
func (k *kube) setStatus(service *v1.Service, status *v1.LoadBalancerStatus) error {
	if k.client == nil || servicehelpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer = *status
	_, err := servicehelpers.PatchService(k.client.CoreV1(), service, updated)
	return err
}
