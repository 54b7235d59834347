// Package loadbalancer gives Services their AWS load balancers. One pipeline
// serves every entry point: parse, observe, filter, diff, apply.
package loadbalancer

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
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
	Clock       clock.WithTicker
}

// Manager implements cloudprovider.LoadBalancer.
type Manager struct {
	cluster     awsapi.Cluster
	config      cloudconfig.Config
	clusterName string
	clock       clock.PassiveClock
	started     time.Time

	observer *observer
	writers  awsapi.Writers
	pacer    *awsapi.Pacer
	nodes    *nodeSource
	kube     kube

	mu      sync.Mutex
	entries map[types.UID]*entry
}

var _ cloudprovider.LoadBalancer = (*Manager)(nil)

// New returns a Manager that acts only when called, until Watch is.
func New(options Options) *Manager {
	return &Manager{
		cluster: options.Cluster, config: options.Config, clusterName: options.ClusterName, clock: options.Clock, started: options.Clock.Now(),
		observer: newObserver(options.AWS.Read, options.Cluster, options.Clock),
		writers:  options.AWS.Write,
		pacer:    options.AWS.Pacer,
		nodes:    &nodeSource{config: options.Config.NodeFilter, cluster: options.Cluster, inventory: options.Inventory},
		entries:  map[types.UID]*entry{},
	}
}

func (m *Manager) parse(service *v1.Service) *spec.Spec {
	return spec.Parse(service, m.config.LoadBalancer, m.cluster)
}

// GetLoadBalancerName returns the name of the Service's load balancer, of either kind.
func (m *Manager) GetLoadBalancerName(_ context.Context, _ string, service *v1.Service) string {
	return spec.IdentityOf(service, m.cluster).Name
}

// EnsureLoadBalancer creates or updates the Service's load balancer.
func (m *Manager) EnsureLoadBalancer(ctx context.Context, _ string, service *v1.Service, nodes []*v1.Node) (*v1.LoadBalancerStatus, error) {
	if s := m.parse(service); s.HandedOver() {
		return nil, cloudprovider.ImplementedElsewhere
	}
	e := m.offer(ctx, service, nodes)
	checking := ctx
	if !e.ensured.Swap(true) && hasHostname(service) {
		// After a restart, membership is put right first; the slower check of the rest can wait, and reports any failure.
		_ = m.followNodes(ctx, e, service)
		checking = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	}
	status, err := m.ensure(checking, e, service)
	if err == nil || errors.Is(err, cloudprovider.ImplementedElsewhere) {
		return status, err
	}
	// Whatever is wrong with the Service, a load balancer that it has must follow the nodes.
	if m.followNodes(ctx, e, service) != nil {
		m.kube.watcher.FollowNodesAfter(keyOf(service), retryDelay)
	}
	return nil, awsapi.Brief(err)
}

// UpdateLoadBalancer brings the targets of the Service's load balancer up to date. It creates nothing.
func (m *Manager) UpdateLoadBalancer(ctx context.Context, _ string, service *v1.Service, nodes []*v1.Node) error {
	return awsapi.Brief(m.followNodes(ctx, m.offer(ctx, service, nodes), service))
}

// offer takes the framework's nodes, which count only where no lister is wired.
func (m *Manager) offer(ctx context.Context, service *v1.Service, nodes []*v1.Node) *entry {
	e := m.entryOf(service)
	if m.nodes.lister == nil {
		e.offered.Store(&nodes)
	}
	m.nodes.learn(ctx, nodes)
	return e
}

// GetLoadBalancer says "exists" while anything of the Service's is left in AWS,
// because the framework otherwise drops the finalizer without deleting.
func (m *Manager) GetLoadBalancer(ctx context.Context, _ string, service *v1.Service) (status *v1.LoadBalancerStatus, exists bool, err error) {
	err = m.locked(ctx, m.entryOf(service), func(ctx context.Context, e *entry) error {
		status, exists, err = m.anythingLeft(ctx, e, service)
		return err
	})
	return status, exists, awsapi.Brief(err)
}

// EnsureLoadBalancerDeleted removes everything of the Service's from AWS, or fails.
func (m *Manager) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *v1.Service) error {
	return awsapi.Brief(m.locked(ctx, m.entryOf(service), func(ctx context.Context, e *entry) error { return m.remove(ctx, e, service) }))
}
