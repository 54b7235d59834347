package reconcile

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// discovery is how far a Service's record has been checked against AWS. It belongs to whoever holds its lock.
type discovery struct {
	lock *semaphore.Weighted
	// done says that a read which shows the last leader's writes has succeeded, and complete that it had the tags.
	done, complete atomic.Bool
}

// knowsPublished reports whether the record has the load balancer that the status names, if it names any.
func (s *serviceState) knowsPublished(service *v1.Service) bool {
	_, isKnown := s.record.Current().Published(kube.Hostname(service))
	return isKnown || !kube.HasHostname(service) || s.discovery.done.Load()
}

// discover corrects the record by what AWS has, once in a process: the record may be lost, or out of date.
func (r *Reconciler) discover(ctx context.Context, service *v1.Service, state *serviceState) error {
	progress := &state.discovery
	isSettled := func() bool {
		return progress.complete.Load() || (progress.done.Load() && r.observer.Permissions.HidesTags())
	}
	if isSettled() {
		return nil
	}
	if err := progress.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer progress.lock.Release(1)
	if isSettled() {
		return nil
	}
	repeated, trusted := progress.done.Load(), r.observer.Takeover.ShowsLastLeader()
	before := state.record.Current()
	found, err := r.observer.Discover(ctx, observe.Discovery{
		Identity: state.identity, ClusterName: r.clusterName, LastOrdinal: before.LastOrdinal, Repeated: repeated,
	})
	if err != nil {
		return err
	}
	found.Complete = found.Complete && trusted
	if trusted {
		if err := r.claimOrphans(ctx, state.identity); err != nil {
			return err
		}
	}
	state.record.Edit(func(current record.Record) record.Record {
		// Once this process has moved a load balancer, it knows better than the status which is active.
		if published, exists := found.Published(current, kube.Hostname(service)); exists && !state.hasPublished.Load() {
			current = current.WithRoles(current.Roles.Activating(published))
		}
		return found.Correct(current)
	})
	progress.done.Store(trusted)
	progress.complete.Store(found.Complete)
	state.publish()
	if !maps.Equal(before.Roles, state.roles()) {
		r.adoptRoles(service, state, before.Roles)
	}
	return nil
}

// claimOrphans has the shared rules kept that load balancers without a Service may live on, once in a process.
func (r *Reconciler) claimOrphans(ctx context.Context, service spec.Identity) error {
	if r.claims.HasOrphans() || !r.observer.Takeover.ShowsLastLeader() {
		return nil
	}
	listed, err := r.observer.ListedClaims(ctx, service)
	if err == nil {
		r.claims.AddOrphans(listed)
	}
	return err
}

// adoptRoles has the load balancers that the record lacked looked after.
func (r *Reconciler) adoptRoles(service *v1.Service, state *serviceState, before record.Roles) {
	for _, lb := range state.all() {
		if !before.Has(lb.id.Ordinal) && r.kube.Latest(service) != nil {
			r.claims.AddUnread(lb.id, service, r.parse(service))
		}
	}
	r.trigger.AddAfter(kube.KeyOf(service), Bind, 0)
}

// discoveryPatience is how long an edit waits for a discovery that it does not need.
const discoveryPatience = 2 * time.Second

// discoverBeforeEdit lets an outage of one kind's API hold up no edit of a published load balancer of the other.
func (r *Reconciler) discoverBeforeEdit(ctx context.Context, service *v1.Service, state *serviceState) error {
	if !state.discovery.done.Load() {
		r.observer.Takeover.Await()
	}
	if !state.knowsPublished(service) {
		return r.discover(ctx, service, state)
	}
	brief, cancel := context.WithTimeout(ctx, discoveryPatience)
	defer cancel()
	_ = r.discover(brief, service, state) // Until it has succeeded, syncs come back and no replacement moves.
	return nil
}
