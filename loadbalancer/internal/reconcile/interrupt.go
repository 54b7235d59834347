package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// departureCheckInterval is how often a slow pass through the targets lane looks for nodes that have begun to leave.
const departureCheckInterval = time.Second

// departures is the part of a choice that a waiting pass keeps. The whole has a verdict for every node, and
// hundreds of passes can wait at once.
type departures struct {
	roster        *nodefilter.Roster
	endpointNodes sets.Set[string]
	unwanted      sets.Set[string]
	awaitHealth   bool
}

func departuresOf(chosen targets.Choice) *departures {
	return &departures{
		roster: chosen.Roster, endpointNodes: chosen.EndpointNodes, unwanted: chosen.Unwanted(),
		awaitHealth: len(chosen.Held(nodefilter.LastHealthy)) > 0,
	}
}

// interruptible makes one pass through the pipeline, and ends it early with errStartOver if a removal waits behind it.
func (t *targetsSync) interruptible(ctx context.Context) (Result, error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	service := t.service
	watching.Go(func() {
		if t.awaitDeparture(ctx, service) {
			interrupt(errStartOver)
		}
	})
	result, err := t.pipeline(ctx, t)
	if errors.Is(err, errNoToken) {
		err = t.awaitToken(ctx)
	}
	interrupt(nil)
	watching.Wait()
	if errors.Is(context.Cause(ctx), errStartOver) {
		t.healthReadAt = time.Time{}
		return Result{}, errStartOver
	}
	return result, err
}

// awaitDeparture reports whether, before ctx ends, some node may be able to leave that the pass does not remove.
func (t *targetsSync) awaitDeparture(ctx context.Context, service *v1.Service) bool {
	began, ticker := time.Now(), time.NewTicker(departureCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		known := t.departures.Load()
		if known == nil {
			continue
		}
		healthIsOld := time.Since(began) >= healthLife && known.awaitHealth
		if healthIsOld || t.othersLeave(service, known) {
			return true
		}
	}
}

// othersLeave reports whether nodes are unwanted now that were not for an earlier choice. It makes no call.
func (t *targetsSync) othersLeave(service *v1.Service, earlier *departures) bool {
	latest := t.kube.Latest(service)
	roster, _ := t.kube.Nodes.Roster()
	observed, known := t.observer.Recall(t.lb.memory)
	sameEndpoints := !t.lb.targetsPods.Load() &&
		(earlier.endpointNodes == nil || earlier.endpointNodes.Equal(t.kube.EndpointNodes(kube.KeyOf(service))))
	if latest == nil || !known || (latest == service && roster == earlier.roster && sameEndpoints) {
		return false
	}
	now, err := t.chooseTargets(latest, t.parse(latest), observed)
	return err == nil && !earlier.unwanted.IsSuperset(now.Unwanted())
}
