package targetcontroller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// removalCheckInterval is how often a slow pass looks for targets that have begun to leave.
const removalCheckInterval = time.Second

// removals is the part of a choice that a waiting pass keeps. The whole has a verdict for every node, and
// hundreds of passes can wait at once.
type removals struct {
	binding     *Published
	nodes       *nodefilter.NodeList
	unwanted    sets.Set[string]
	awaitHealth bool
}

func removalsOf(b *Published, choice targets.Choice) *removals {
	return &removals{
		binding: b, nodes: choice.Nodes, unwanted: choice.Unwanted(),
		awaitHealth: len(choice.Held(nodefilter.LastHealthy)) > 0,
	}
}

// interruptible makes one pass, and ends it early if a removal waits behind it. It is then not done.
func (s *bindingSync) interruptible(ctx context.Context, b *Published) (done bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	interrupted := false
	watching.Go(func() {
		interrupted = s.awaitRemoval(ctx)
		cancel()
	})
	done, err = s.pass(ctx, b)
	cancel()
	watching.Wait()
	if interrupted {
		s.healthReadAt = time.Time{}
	}
	return done && !interrupted, err
}

// awaitRemoval reports whether, before ctx ends, some target may be able to leave that the pass does not remove.
func (s *bindingSync) awaitRemoval(ctx context.Context) bool {
	began, ticker := time.Now(), time.NewTicker(removalCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		known := s.removals.Load()
		if known != nil && ((known.awaitHealth && time.Since(began) >= healthTTL) || s.othersLeave(known)) {
			return true
		}
	}
}

// othersLeave reports whether targets are unwanted now that were not for an earlier choice. It makes no call.
func (s *bindingSync) othersLeave(earlier *removals) bool {
	b := s.published.Load()
	nodes, _ := s.Kubernetes.Nodes.List()
	if b == nil || (b == earlier.binding && nodes == earlier.nodes && b.Backend.Reads() == targets.NoEndpoints) {
		return false
	}
	now, err := s.Choose(b.Binding, s.Observer.Recall(b.Memory, b.Groups), s.purpose)
	return err == nil && !earlier.unwanted.IsSuperset(now.Unwanted())
}
