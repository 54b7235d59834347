// Package drain says when a leaving node is safe to terminate, and makes the tools that remove nodes wait for that.
// It judges nothing itself: the node filter says who leaves, and the targets controller what AWS has.
package drain

import (
	"cmp"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Tracker holds what the last sync of each binding found of the leaving nodes. It is safe for concurrent use.
type Tracker struct {
	mu     sync.Mutex
	owners map[types.UID]map[binding.Key]targets.NodeDrains
	// changed has an element while some change has not been looked at.
	changed chan struct{}
}

// NewTracker returns a Tracker that knows of no binding.
func NewTracker() *Tracker {
	return &Tracker{owners: map[types.UID]map[binding.Key]targets.NodeDrains{}, changed: make(chan struct{}, 1)}
}

// Expect takes all the bindings of an object that a leaving node must wait for.
func (t *Tracker) Expect(owner types.UID, keys []binding.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, expected := t.owners[owner], map[binding.Key]targets.NodeDrains{}
	for _, key := range keys {
		expected[key] = old[key]
	}
	if old == nil || !sets.KeySet(old).Equal(sets.KeySet(expected)) {
		t.owners[owner] = expected
		t.signal()
	}
}

// Note takes where the leaving nodes stand in a binding's target groups.
func (t *Tracker) Note(b *binding.Binding, drains targets.NodeDrains) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, isExpected := t.owners[b.Object.GetUID()][b.Key]; isExpected && !maps.Equal(old, drains) {
		t.owners[b.Object.GetUID()][b.Key] = drains
		t.signal()
	}
}

// Forget drops an object that is gone.
func (t *Tracker) Forget(owner types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.owners, owner)
	t.signal()
}

func (t *Tracker) signal() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// progress is where a leaving node stands in all load balancers together.
type progress struct {
	state targets.DrainState
	// holders names the Services by what each does with the node.
	holders map[targets.NodeDrain][]string
}

func (t *Tracker) progressOf(node string, owners []event.Object) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := progress{holders: map[targets.NodeDrain][]string{}}
	for _, owner := range owners {
		if drain := t.furthestFromDone(node, owner); drain.State != targets.Drained {
			p.state = max(p.state, drain.State)
			p.holders[drain] = append(p.holders[drain], event.FullNameOf(owner))
		}
	}
	return p
}

func (t *Tracker) furthestFromDone(node string, owner event.Object) (furthest targets.NodeDrain) {
	bindings, allLookedAt := t.owners[owner.GetUID()]
	for _, drains := range bindings {
		drain, lookedAt := drains[node]
		allLookedAt = allLookedAt && lookedAt
		if cmp.Or(cmp.Compare(drain.State, furthest.State), cmp.Compare(drain.Why, furthest.Why)) > 0 {
			furthest = drain
		}
	}

	if !allLookedAt {
		furthest.State = max(furthest.State, targets.Unchecked)
	}
	if furthest.State == targets.Unchecked && !kube.MayHaveClients(owner) {
		return targets.NodeDrain{}
	}
	return furthest
}
