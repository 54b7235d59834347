// Package reconcile runs the one pipeline for every sync, and holds what is remembered between syncs.
//
// Each load balancer has two lanes, each with its own lock. The targets lane alone registers and deregisters, so a
// removal never waits for the configuration lane, which does the rest.
package reconcile

import (
	"context"
	"errors"
	"slices"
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

// Options is what a Reconciler is made from. Deciding alone needs no Trigger, Drains, Gates or writers.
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

	kube           kube.Cluster
	trigger        Trigger
	drains         *drain.Tracker
	gates          *gates.Keeper
	observer       *observe.Observer
	applier        *apply.Applier
	pacer          *awsapi.Pacer
	claims         *claims.Registry
	presumed       sync.Once
	orphansClaimed sync.Once
	healthLimiter  *rate.Limiter

	mu       sync.Mutex
	services map[serviceKey]*serviceState
}

// serviceKey tells apart what a Service has had through the framework and through a class.
type serviceKey struct {
	uid     types.UID
	classed bool
}

func (r *Reconciler) keyOf(service *v1.Service) serviceKey {
	return serviceKey{service.UID, r.kube.IsClassed(service)}
}

// New returns a Reconciler. The cluster's caches must be full before its first sync.
func New(options Options) *Reconciler {
	r := &Reconciler{
		cluster: options.Cluster, config: options.Config, clusterName: options.ClusterName, clock: options.Clock,
		kube: options.Kubernetes, trigger: options.Trigger, observer: options.Observer, pacer: options.AWS.Pacer,
		drains: options.Drains, gates: options.Gates, claims: &claims.Registry{},
		services: map[serviceKey]*serviceState{},
	}
	r.healthLimiter = newHealthLimiter(r.config.Access.Rates)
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
	r.presume()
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

// TargetsPods reports whether the Service's last sync has read its endpoints as targets.
func (r *Reconciler) TargetsPods(service *v1.Service) bool {
	state := r.remembered(service)
	return state != nil && slices.ContainsFunc(state.all(), func(lb *loadBalancerState) bool {
		return lb.targetsPods.Load()
	})
}

// CheckLBC returns why a Service with a class is left to the AWS Load Balancer Controller, or nil.
func (r *Reconciler) CheckLBC(service *v1.Service) error {
	if !r.kube.IsClassed(service) {
		return nil
	}
	err := r.kube.LBC().Check(service)
	if errors.Is(err, kube.ErrManagedByLBC) {
		r.presume()
		wanted := r.parse(service)
		r.claims.PresumeOne(ownership.Active(service, wanted.Identity), service, wanted)
		r.noteNotOurs(service)
	}
	return err
}

// noteNotOurs lets nodes and pods go on without waiting for the Service.
func (r *Reconciler) noteNotOurs(service *v1.Service) {
	r.drains.NoteNotOurs(service)
	r.gates.Note(service, nil)
}

// takesFromLBC reports whether a Service, given as namespace/name, is ours to keep up.
func (r *Reconciler) takesFromLBC(key string) bool {
	namespace, name, _ := strings.Cut(key, "/")
	service, missing := r.kube.Services.Services(namespace).Get(name)
	return missing == nil && r.kube.IsClassed(service) && r.parse(service).Unmanageable == ""
}

func (r *Reconciler) presume() {
	r.presumed.Do(func() { r.claims.Presume(r.kube.WithLoadBalancers(), r.parse) })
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
	for _, key := range []serviceKey{{service.UID, false}, {service.UID, true}} {
		if state := r.services[key]; state != nil {
			state.active().reporter.Deleted(service)
			for _, lb := range state.all() {
				r.claims.Drop(lb.id.Name)
			}
		}
		delete(r.services, key)
	}
	r.drains.Forget(service)
	r.gates.Forget(service)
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
	request := r.newSync(service, state, state.active(), scope.Targets).request(r.parse(service))
	lb, err := r.observer.Find(ctx, request)
	if err != nil || !lb.Exists {
		return nil, awsapi.Ignore(ownership.IsForeign, err)
	}
	return report.Status(lb.Hostname, request.Asked), nil
}
