// Package reconcile is the load balancer controller. It makes AWS match each Service, and publishes the bindings by
// which the targets controller follows nodes and pods.
package reconcile

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/claims"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/drain"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/gates"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
)

// Trigger is the queues that start syncs.
type Trigger interface {
	// AddAfter asks for a sync later.
	AddAfter(service types.NamespacedName, task Task, wait time.Duration)
}

// NoTrigger starts no sync.
type NoTrigger struct{}

// AddAfter implements Trigger.
func (NoTrigger) AddAfter(types.NamespacedName, Task, time.Duration) {}

// Options is what a Reconciler is made from. Deciding alone needs no writers.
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
	Gates       *gates.Keeper
	Clock       clock.Clock
}

// Reconciler syncs Services.
type Reconciler struct {
	cluster     awsapi.Cluster
	config      cloudconfig.Config
	clusterName string
	clock       clock.Clock

	kube    kube.Cluster
	trigger Trigger
	// Targets is the controller that the bindings are published to.
	Targets *targetcontroller.Controller

	observer      *observe.Observer
	applier       *apply.Applier
	claims        *claims.Registry
	unreadClaimed sync.Once

	healthLimiter *rate.Limiter

	mu       sync.Mutex
	services map[serviceKey]*serviceState
}

// serviceKey tells apart what a Service has had through the framework and through a class.
type serviceKey struct {
	uid   types.UID
	class *spec.Class
}

func (r *Reconciler) keyOf(service *v1.Service) serviceKey {
	return serviceKey{service.UID, spec.IdentityOf(service, r.config.LoadBalancer, r.cluster).Class}
}

// New returns a Reconciler. The cluster's caches must be full before its first sync.
func New(options Options) *Reconciler {
	r := &Reconciler{
		cluster: options.Cluster, config: options.Config, clusterName: options.ClusterName, clock: options.Clock,
		kube: options.Kubernetes, trigger: options.Trigger, observer: options.Observer, claims: &claims.Registry{},
		healthLimiter: newHealthLimiter(options.Config.Access.Rates), services: map[serviceKey]*serviceState{},
	}
	r.applier = &apply.Applier{
		AWS: options.AWS.Write, Cluster: r.cluster, Observer: r.observer, Claims: r.claims,
		RuleLost: func() { r.Targets.NodesChanged() },
	}
	r.Targets = targetcontroller.New(targetcontroller.Options{
		Observer: r.observer, Applier: r.applier, Pacer: options.AWS.Pacer, Claims: r.claims, Kubernetes: r.kube,
		Drains: options.Drains, Gates: options.Gates, Cluster: r.cluster, Config: r.config, Clock: r.clock,
	})
	return r
}

func (r *Reconciler) parse(service *v1.Service) *spec.Spec {
	return spec.Parse(service, r.config.LoadBalancer,
		r.cluster).Among(r.kube.ServicesNamed(service.Namespace, spec.OtherServicesOf(service)))
}

func (r *Reconciler) stateOf(service *v1.Service) *serviceState {
	r.ClaimUnread()
	r.mu.Lock()
	defer r.mu.Unlock()
	key := r.keyOf(service)
	if r.services[key] == nil {
		r.services[key] = r.newServiceState(service)
	}
	return r.services[key]
}

// remembered returns nil for a Service that has not been synced.
func (r *Reconciler) remembered(service *v1.Service) *serviceState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.services[r.keyOf(service)]
}

// CheckLBC returns why a Service with a class is left to the AWS Load Balancer Controller, or nil.
func (r *Reconciler) CheckLBC(service *v1.Service) error {
	if !r.kube.IsClassed(service) {
		return nil
	}
	err := r.kube.LBC().Check(service)
	if errors.Is(err, kube.ErrManagedByLBC) {
		r.ClaimUnread()
		wanted := r.parse(service)
		r.claims.AddUnread(ownership.Active(service, wanted.Identity), service, wanted)
		r.Targets.Publish(service.UID, nil)
	}
	return err
}

// takesFromLBC reports whether a Service, given as namespace/name, is ours to keep up.
func (r *Reconciler) takesFromLBC(key string) bool {
	namespace, name, _ := strings.Cut(key, "/")
	service, missing := r.kube.Services.Services(namespace).Get(name)
	return missing == nil && r.kube.IsClassed(service) && r.parse(service).Unmanageable == ""
}

// ClaimUnread must come before any node rule is revoked. Only its first call counts.
func (r *Reconciler) ClaimUnread() {
	r.unreadClaimed.Do(func() {
		r.claims.AddAllUnread(r.kube.WithLoadBalancers(), r.parse)
		r.claims.AwaitOrphans()
	})
}

// ReadAhead is for start-up, when every load balancer is about to be looked at.
func (r *Reconciler) ReadAhead(ctx context.Context) {
	kinds := sets.New[spec.Kind]()
	for _, service := range r.kube.Provided() {
		if kube.HasHostname(service) {
			kinds.Insert(r.parse(service).Kind)
		}
	}
	r.observer.ReadAhead(ctx, kinds)
}

// Forget drops all that is remembered of a Service that is gone from the cluster.
func (r *Reconciler) Forget(service *v1.Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range []serviceKey{{service.UID, spec.Unclassed}, {service.UID, spec.LikeLBC}} {
		if state := r.services[key]; state != nil {
			state.active().reporter.Deleted(service)
			for _, lb := range state.all() {
				r.claims.Drop(lb.id.Name)
			}
		}
		delete(r.services, key)
	}
	r.Targets.Forget(service.UID)
	for _, id := range ownership.All(service, spec.Identity{}) {
		r.claims.Drop(id.Name)
	}
}

// forgetIfGone is for a sync that ends, or even begins, after its Service has gone.
func (r *Reconciler) forgetIfGone(service *v1.Service) {
	if r.kube.Latest(service) == nil {
		r.Forget(service)
	}
}

// IsHanging reports whether AWS is overdue with its answer to a call for the Service.
func (r *Reconciler) IsHanging(service *v1.Service) bool {
	state := r.remembered(service)
	return state != nil && state.calls.Overdue()
}

// Status returns the status of the Service's load balancer as AWS has it, or nil if there is none.
func (r *Reconciler) Status(ctx context.Context, service *v1.Service) (*v1.LoadBalancerStatus, error) {
	defer r.forgetIfGone(service)
	state := r.stateOf(service)
	request := r.syncOf(service, state.active()).request()
	lb, err := r.observer.For(request).Find(ctx)
	if err != nil || !lb.Exists {
		return nil, awsapi.Ignore(ownership.IsForeign, err)
	}
	return report.Status(lb.Hostname, request.Asked), nil
}
