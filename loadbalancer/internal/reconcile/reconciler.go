// Package reconcile runs the one pipeline for every sync, and holds what is remembered between syncs.
//
// Each load balancer has two lanes, each with its own lock. The targets lane alone registers and deregisters, so a
// removal never waits for the configuration lane, which does the rest.
package reconcile

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/claims"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/drain"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Trigger is the watches and queues that start syncs.
type Trigger interface {
	// AddAfter asks for a sync later.
	AddAfter(service types.NamespacedName, within scope.Scope, wait time.Duration)
	// NodesChanged asks for every load balancer's targets to be synced.
	NodesChanged()
	// NextNodeChange returns a context that ends when nodes next change.
	NextNodeChange() context.Context
	// Debounce holds a registration, needed since the given time, while more nodes keep coming.
	Debounce(ctx context.Context, since time.Time) error
}

// Options is what a Reconciler is made from. Deciding alone needs no Trigger, Drains or writers.
type Options struct {
	AWS      awsapi.Clients
	Observer *observe.Observer
	Cluster  awsapi.Cluster
	Config   cloudconfig.Config
	// ClusterName is --cluster-name, which goes into the names of NLB security groups.
	ClusterName string
	Kubernetes  kube.Cluster
	Trigger     Trigger
	Drains      *drain.Tracker
	Clock       clock.Clock
}

// Reconciler syncs Services.
type Reconciler struct {
	cluster     awsapi.Cluster
	config      cloudconfig.Config
	clusterName string
	clock       clock.Clock

	kube     kube.Cluster
	trigger  Trigger
	drains   *drain.Tracker
	observer *observe.Observer
	applier  *apply.Applier
	pacer    *awsapi.Pacer
	claims   *claims.Registry
	presumed sync.Once

	mu       sync.Mutex
	services map[types.UID]*serviceState
}

// New returns a Reconciler. The cluster's caches must be full before its first sync.
func New(options Options) *Reconciler {
	r := &Reconciler{
		cluster: options.Cluster, config: options.Config, clusterName: options.ClusterName, clock: options.Clock,
		kube: options.Kubernetes, trigger: options.Trigger, observer: options.Observer, pacer: options.AWS.Pacer,
		drains: options.Drains, claims: &claims.Registry{}, services: map[types.UID]*serviceState{},
	}
	r.applier = &apply.Applier{
		AWS: options.AWS.Write, Cluster: r.cluster, Observer: r.observer, Claims: r.claims,
		RuleLost: func() { r.trigger.NodesChanged() },
	}
	return r
}

func (r *Reconciler) parse(service *v1.Service) *spec.Spec {
	return spec.Parse(service, r.config.LoadBalancer, r.cluster)
}

func (r *Reconciler) stateOf(service *v1.Service) *serviceState {
	r.presumed.Do(func() { r.claims.Presume(r.kube.Provided(), r.parse) })
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.services[service.UID] == nil {
		r.services[service.UID] = r.newServiceState(service)
	}
	return r.services[service.UID]
}

// Forget drops all that is remembered of a Service that is gone from the cluster.
func (r *Reconciler) Forget(service *v1.Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.services[service.UID]; state != nil {
		state.reporter.Deleted(service)
	}
	delete(r.services, service.UID)
	r.drains.Forget(service)
	r.claims.Drop(ownership.Active(service, r.cluster).Name)
}

// forgetIfGone is for a sync that ends, or even begins, after its Service has gone.
func (r *Reconciler) forgetIfGone(service *v1.Service) {
	if r.kube.Latest(service) == nil {
		r.Forget(service)
	}
}

// IsHanging reports whether AWS is overdue with its answer to a call for the Service.
func (r *Reconciler) IsHanging(service *v1.Service) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.services[service.UID]
	return state != nil && state.calls.Overdue()
}

// Status returns the status of the Service's load balancer as AWS has it, or nil if there is none.
func (r *Reconciler) Status(ctx context.Context, service *v1.Service) (*v1.LoadBalancerStatus, error) {
	defer r.forgetIfGone(service)
	request := r.newSync(service, r.stateOf(service), scope.Targets).request(r.parse(service))
	lb, err := r.observer.Find(ctx, request)
	if err != nil || !lb.Exists {
		return nil, awsapi.Ignore(ownership.IsForeign, err)
	}
	return report.Status(lb.Hostname, request.Asked), nil
}
