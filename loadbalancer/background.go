package loadbalancer

import (
	"context"
	"sync"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
)

// errHanging has the framework ask again soon, with no backoff.
var errHanging = cloudproviderapi.NewRetryError("AWS has not answered a call yet; the sync goes on", 5*time.Second)

const (
	// hangCheckInterval is how often a sync that holds one of the framework's workers is checked for a hanging call.
	hangCheckInterval = time.Second
	// resultLife is how long the result of such a sync waits for the framework's next call.
	resultLife = time.Minute
)

// background holds, by Service, the configuration syncs that the framework's workers have stopped waiting for.
// The framework has few workers, and Services that hang in AWS would otherwise take them all.
type background struct {
	mu    sync.Mutex
	syncs map[types.UID]*runningSync
}

type runningSync struct {
	service *v1.Service
	scope   scope.Scope
	done    chan struct{}
	result  reconcile.Result
	err     error
}

// sync runs a sync for the framework, and waits for it unless it hangs. The framework's next call then gets its result.
func (m *Manager) sync(ctx context.Context, service *v1.Service, within scope.Scope) (reconcile.Result, error) {
	if m.kube.IsClassed(service) {
		// The framework passes on those that an annotation gives a class. They have a loop of their own.
		return reconcile.Result{}, cloudprovider.ImplementedElsewhere
	}
	if within != scope.Targets {
		earlier, finished := m.background.take(service)
		if !finished {
			return reconcile.Result{}, errHanging
		}
		if earlier != nil && earlier.scope == within && kube.AskTheSame(earlier.service, service) {
			return earlier.result, earlier.err
		}
	}
	running := &runningSync{service: service, scope: within, done: make(chan struct{})}
	go func() {
		defer close(running.done)
		m.kube.Nodes.LearnInstances(ctx)
		result, err := m.reconciler.Sync(ctx, service, within)
		running.result, running.err = result, awsapi.Brief(err)
	}()
	ticker := time.NewTicker(hangCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-running.done:
			return running.result, running.err
		case <-ticker.C:
		}
		if m.reconciler.IsHanging(service) {
			break
		}
	}
	if within != scope.Targets {
		m.background.leave(running)
	}
	return reconcile.Result{}, errHanging
}

// take returns the Service's finished sync, or nil if it has none. finished is false while one is running.
func (b *background) take(service *v1.Service) (earlier *runningSync, finished bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if earlier = b.syncs[service.UID]; earlier == nil {
		return nil, true
	}
	select {
	case <-earlier.done:
		delete(b.syncs, service.UID)
		return earlier, true
	default:
		return nil, false
	}
}

func (b *background) leave(running *runningSync) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.syncs == nil {
		b.syncs = map[types.UID]*runningSync{}
	}
	b.syncs[running.service.UID] = running
	go func() {
		<-running.done
		// The framework does not ask again about a Service that has gone.
		time.AfterFunc(resultLife, func() { b.forget(running) })
	}()
}

func (b *background) forget(finished *runningSync) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.syncs[finished.service.UID] == finished {
		delete(b.syncs, finished.service.UID)
	}
}
