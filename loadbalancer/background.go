package loadbalancer

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
)

// errHanging has the framework ask again soon, with no backoff.
var errHanging = cloudproviderapi.NewRetryError("AWS has not answered a call yet; the sync goes on", 5*time.Second)

const (
	// hangCheckInterval is how often a sync that holds one of the framework's workers is checked for a hanging call.
	hangCheckInterval = time.Second
	// resultTTL is how long the result of such a sync waits for the framework's next call.
	resultTTL = time.Minute
)

// background holds, by Service, the configuration syncs that the framework's workers have stopped waiting for.
// The framework has few workers, and Services that hang in AWS would otherwise take them all.
type background struct {
	mu    sync.Mutex
	syncs map[types.UID]*runningSync
}

type runningSync struct {
	service *v1.Service
	task    reconcile.Task
	done    chan struct{}
	status  *v1.LoadBalancerStatus
	err     error
}

// sync runs a sync for the framework, and waits for it unless it hangs. The framework's next call then gets its result.
func (m *Manager) sync(ctx context.Context, service *v1.Service, task reconcile.Task) (*v1.LoadBalancerStatus, error) {
	if m.kube.IsClassed(service) {
		// The framework passes on those that an annotation gives a class. They have a loop of their own.
		return nil, cloudprovider.ImplementedElsewhere
	}
	if task != reconcile.Update {
		earlier, finished := m.background.take(service)
		if !finished {
			return nil, errHanging
		}
		if earlier != nil && earlier.task == task && kube.AskTheSame(earlier.service, service) {
			return earlier.status, earlier.err
		}
	}
	running := &runningSync{service: service, task: task, done: make(chan struct{})}
	go func() {
		defer close(running.done)
		m.kube.Nodes.LearnInstances(ctx)
		status, err := m.reconciler.Sync(ctx, service, task)
		running.status, running.err = status, awsapi.Brief(err)
	}()
	ticker := time.NewTicker(hangCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-running.done:
			return running.status, running.err
		case <-ticker.C:
		}
		if m.reconciler.IsHanging(service) {
			break
		}
	}
	if task != reconcile.Update {
		m.background.leave(running)
	}
	return nil, errHanging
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
		time.AfterFunc(resultTTL, func() { b.forget(running) })
	}()
}

func (b *background) forget(finished *runningSync) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.syncs[finished.service.UID] == finished {
		delete(b.syncs, finished.service.UID)
	}
}
