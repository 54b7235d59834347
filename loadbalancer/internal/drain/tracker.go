// Package drain says when a leaving node is safe to terminate, and makes the tools that remove nodes wait for that.
// It judges nothing itself: the node filter says who leaves, and the targets controller what AWS has.
package drain

import (
	"cmp"
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Tracker holds what the last sync of each binding found of the leaving nodes. It is safe for concurrent use.
type Tracker struct {
	mu       sync.Mutex
	services map[types.UID]map[binding.Key]targets.NodeDrains
	// changed has an element while some change has not been looked at.
	changed chan struct{}
}

// NewTracker returns a Tracker that knows of no Service.
func NewTracker() *Tracker {
	return &Tracker{services: map[types.UID]map[binding.Key]targets.NodeDrains{}, changed: make(chan struct{}, 1)}
}

// Expect takes all the bindings of a Service that a leaving node must wait for.
func (t *Tracker) Expect(service types.UID, keys []binding.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, expected := t.services[service], map[binding.Key]targets.NodeDrains{}
	for _, key := range keys {
		expected[key] = old[key]
	}
	if old == nil || !sets.KeySet(old).Equal(sets.KeySet(expected)) {
		t.services[service] = expected
		t.signal()
	}
}

// Note takes where the leaving nodes stand in a binding's target groups.
func (t *Tracker) Note(b *binding.Binding, drains targets.NodeDrains) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, isExpected := t.services[b.Service.UID][b.Key]; isExpected && !maps.Equal(old, drains) {
		t.services[b.Service.UID][b.Key] = drains
		t.signal()
	}
}

// Forget drops a Service that is gone.
func (t *Tracker) Forget(service types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.services, service)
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

func (t *Tracker) progressOf(node string, services []*v1.Service) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := progress{holders: map[targets.NodeDrain][]string{}}
	for _, service := range services {
		if drain := t.furthestFromDone(node, service); drain.State != targets.Drained {
			p.state = max(p.state, drain.State)
			p.holders[drain] = append(p.holders[drain], kube.KeyOf(service).String())
		}
	}
	return p
}

func (t *Tracker) furthestFromDone(node string, service *v1.Service) (furthest targets.NodeDrain) {
	bindings, allLookedAt := t.services[service.UID]
	for _, drains := range bindings {
		drain, lookedAt := drains[node]
		allLookedAt = allLookedAt && lookedAt
		if cmp.Or(cmp.Compare(drain.State, furthest.State), cmp.Compare(drain.Why, furthest.Why)) > 0 {
			furthest = drain
		}
	}
	// Without a hostname it has no clients. Any namespace can make such a Service, which must not hold a node.
	mayHaveClients := kube.HasHostname(service) || service.Spec.Type != v1.ServiceTypeLoadBalancer
	if !allLookedAt {
		furthest.State = max(furthest.State, targets.Unchecked)
	}
	if furthest.State == targets.Unchecked && !mayHaveClients {
		return targets.NodeDrain{}
	}
	return furthest
}
