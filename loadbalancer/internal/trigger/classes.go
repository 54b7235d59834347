package trigger

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// The framework skips Services with a class. This does for them what it does for the rest.

func (w *Watcher) classedServiceChanged(before, after *v1.Service) {
	if config := w.cluster.Config; spec.IsOnlyForLBC(after, config) && !spec.IsOnlyForLBC(before, config) {
		w.cluster.Recorder.Event(after, v1.EventTypeWarning, string(event.Unsupported), "a Service of type "+
			string(after.Spec.Type)+" gets no load balancer from this controller; set spec.type to LoadBalancer")
	}
	if after == nil || !w.cluster.IsClassed(after) {
		return
	}
	// The framework's removal of its own finalizer can take ours along.
	if before == nil || before.UID != after.UID || !kube.AskTheSame(before, after) ||
		after.DeletionTimestamp != nil && before.DeletionTimestamp == nil || !w.cluster.IsClassed(before) ||
		len(after.Finalizers) < len(before.Finalizers) {
		w.AddAfter(kube.KeyOf(after), reconcile.Ensure, 0)
	}
}

func (w *Watcher) syncClassed(ctx context.Context, key types.NamespacedName) error {
	service, missing := w.cluster.Services.Services(key.Namespace).Get(key.Name)
	if missing != nil || !w.cluster.IsClassed(service) {
		w.retries.Forget(key)
		return nil
	}
	err := w.syncer.CheckLBC(service)
	switch {
	case errors.Is(err, kube.ErrLBCUnknown) && w.retries.NumRequeues(key) < 3:
		w.AddAfter(key, reconcile.Ensure, w.retries.When(key))
		return nil
	case err != nil:
	case service.DeletionTimestamp != nil || !w.cluster.WantsLoadBalancer(service):
		err = w.deleteClassed(ctx, service)
	default:
		err = w.ensureClassed(ctx, service)
	}
	if err = awsapi.Brief(err); err != nil {
		w.cluster.Recorder.Event(service, v1.EventTypeWarning, "SyncLoadBalancerFailed", err.Error())
		w.AddAfter(key, reconcile.Ensure, w.retries.When(key))
		return err
	}
	w.retries.Forget(key)
	return nil
}

func (w *Watcher) ensureClassed(ctx context.Context, service *v1.Service) error {
	if !slices.Contains(service.Finalizers, spec.ClassFinalizer) {
		if err := w.cluster.AddFinalizer(ctx, service); err != nil {
			return err
		}
	}
	w.cluster.Nodes.LearnInstances(ctx)
	status, err := w.syncer.Sync(ctx, service, reconcile.Ensure)
	if err != nil {
		return err
	}
	w.cluster.Recorder.Event(service, v1.EventTypeNormal, "EnsuredLoadBalancer", "Ensured load balancer")
	return w.cluster.SetStatus(service, status)
}

func (w *Watcher) deleteClassed(ctx context.Context, service *v1.Service) error {
	if !w.cluster.HasFinalizer(service) {
		return nil
	}
	if _, err := w.syncer.Sync(ctx, service, reconcile.Delete); err != nil {
		return err
	}
	if !spec.Parse(service, w.cluster.Config, w.cluster.Nodes.Cluster).Lifecycle.Retain {
		w.cluster.Recorder.Event(service, v1.EventTypeNormal, "DeletedLoadBalancer", "Deleted load balancer")
	}
	return w.cluster.RemoveFinalizers(ctx, service)
}
