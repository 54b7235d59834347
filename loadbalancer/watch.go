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

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/resync"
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
	driftInterval := m.config.LoadBalancer.DriftInterval
	if m.config.LoadBalancer.DriftPolicy == cloudconfig.DriftOff {
		driftInterval = 0
	}
	watcher, err := resync.New(cluster.Client, nodes.Informer(), services.Informer(), resync.Pipeline{
		Services:      m.kube.servicesWithLoadBalancers,
		Learn:         func(ctx context.Context) { m.nodes.learn(ctx, nil) },
		NodesChanged:  func() { m.nodes.changes.Add(1) },
		ServiceGone:   m.dropEntry,
		FollowNodes:   m.byKey(m.followNodes),
		Sync:          m.byKey(m.syncAgain),
		CheckDrift:    m.byKey(m.checkDrift),
		DriftInterval: driftInterval,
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
