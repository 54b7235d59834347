package reconcile

import (
	"cmp"
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
)

// syncedState is what the condition LoadBalancerSynced is made from. Two controllers have a say in it.
type syncedState struct {
	// writing is held while the condition is worked out and written.
	writing sync.Mutex
	// service is as the last configuration has judged it, or nil, and progress what came of that.
	service  *v1.Service
	progress report.Progress

	mu sync.Mutex
	// failures holds why each binding keeps failing. The key without a target type is for the load balancer's read.
	failures map[binding.Key]error
	changed  bool
}

// noteTargets reports whether the condition may have to change.
func (s *syncedState) noteTargets(key binding.Key, lasting error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if (s.failures[key] == nil) == (lasting == nil) {
		return false
	}
	if s.failures == nil {
		s.failures = map[binding.Key]error{}
	}
	s.failures[key], s.changed = lasting, true
	return true
}

// takeFailures returns those of the bindings that are still published, and whether any has come or gone.
func (s *syncedState) takeFailures(published []*binding.Binding) (changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range published {
		err = cmp.Or(err, s.failures[binding.Key{LoadBalancer: b.LoadBalancer}], s.failures[b.Key])
	}
	changed, s.changed = s.changed, false
	return changed, err
}

// reportProgress sets the condition after a configuration. With a nil Service, it only forgets the last one.
func (r *Reconciler) reportProgress(
	ctx context.Context, state *serviceState, service *v1.Service, progress report.Progress,
) {
	state.synced.writing.Lock()
	defer state.synced.writing.Unlock()
	state.synced.service, state.synced.progress = service, progress
	if _, progress.Targets = state.synced.takeFailures(r.Targets.Bindings(state.identity.UID)); service != nil {
		state.conditions.Set(ctx, service, report.Synced(service, progress))
	}
}

// reportTargets sets the condition if the targets have begun or ceased to fail.
func (r *Reconciler) reportTargets(ctx context.Context, state *serviceState) {
	state.synced.writing.Lock()
	defer state.synced.writing.Unlock()
	progress, changed := state.synced.progress, false
	changed, progress.Targets = state.synced.takeFailures(r.Targets.Bindings(state.identity.UID))
	if changed && state.synced.service != nil {
		state.conditions.Set(ctx, state.synced.service, report.Synced(state.synced.service, progress))
	}
}
