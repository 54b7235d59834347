package reconcile

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
)

// syncTimeout bounds one sync, waits for the rate limits included. Each call has a much shorter one.
const syncTimeout = 5 * time.Minute

// Task says what a sync is for.
type Task int

// The tasks.
const (
	// Ensure applies a Service as the framework passed it.
	Ensure Task = iota
	// Resync finishes what an earlier sync had to leave.
	Resync
	// CheckDrift looks for changes that others made in AWS.
	CheckDrift
	// Delete removes all that a Service has in AWS.
	Delete
	// Bind reads what is not known of the load balancers, publishes their bindings, and asks for those to be synced.
	Bind
	// Update is Bind, and waits for the targets.
	Update
	// CheckHealth only reads the targets' health, for the Service's condition.
	CheckHealth
)

// Sync does a task for a Service. It returns the status that the Service should have, if it has been applied.
func (r *Reconciler) Sync(ctx context.Context, service *v1.Service, task Task) (*v1.LoadBalancerStatus, error) {
	state := r.stateOf(service)
	defer r.forgetIfGone(service)
	ctx, cancel := context.WithTimeout(kube.ProfileAs(ctx, service), syncTimeout)
	defer cancel()
	if task == CheckHealth {
		return nil, r.syncOf(service, state.active()).checkHealth(ctx)
	}
	ctx = awsapi.WithInFlight(ctx, &state.calls)
	if task == Bind || task == Update {
		return nil, r.bindAll(ctx, service, state, task)
	}

	if err := state.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer state.lock.Release(1)
	s := &serviceSync{Reconciler: r, service: service, state: state, task: task}
	if task == Delete {
		return nil, s.deleteAll(ctx)
	}
	return s.run(ctx)
}

// requeue asks for a task after the shortest of the waits that are more than zero, if any is.
func (r *Reconciler) requeue(service *v1.Service, task Task, waits ...time.Duration) {
	if wait := queue.Soonest(waits...); wait > 0 {
		r.trigger.AddAfter(kube.KeyOf(service), task, wait)
	}
}
