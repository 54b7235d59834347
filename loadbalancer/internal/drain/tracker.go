// Package drain says when a leaving node is safe to terminate, and makes the tools that remove nodes wait for that.
// It judges nothing itself: the node filter says who leaves, and the targets lane what AWS has.
package drain

import (
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Tracker holds what each Service's last sync found of the leaving nodes. It is safe for concurrent use.
type Tracker struct {
	mu       sync.Mutex
	services map[types.UID]finding
	// changed has an element while some change has not been looked at.
	changed chan struct{}
}

type finding struct {
	departures targets.Departures
	// notOurs says that the Service has no load balancer that this controller keeps.
	notOurs bool
}

// NewTracker returns a Tracker that knows of no Service.
func NewTracker() *Tracker {
	return &Tracker{services: map[types.UID]finding{}, changed: make(chan struct{}, 1)}
}

// Note takes where the leaving nodes stand in a Service's load balancer.
func (t *Tracker) Note(service *v1.Service, departures targets.Departures) {
	t.set(service.UID, finding{departures: departures})
}

// NoteNotOurs takes a Service whose load balancer is someone else's.
func (t *Tracker) NoteNotOurs(service *v1.Service) { t.set(service.UID, finding{notOurs: true}) }

func (t *Tracker) set(uid types.UID, found finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.services[uid]; old.notOurs != found.notOurs || !maps.Equal(old.departures, found.departures) {
		t.services[uid] = found
		t.signal()
	}
}

// Forget drops a Service that is gone.
func (t *Tracker) Forget(service *v1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.services, service.UID)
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
	stage targets.Stage
	// holders names the Services by what each does with the node.
	holders map[targets.Departure][]string
}

func (t *Tracker) progressOf(node string, services []*v1.Service) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := progress{holders: map[targets.Departure][]string{}}
	for _, service := range services {
		found := t.services[service.UID]
		departure, lookedAt := found.departures[node]
		// Without a hostname it has no clients. Any namespace can make such a Service, which must not hold a node.
		mayHaveClients := kube.HasHostname(service) || service.Spec.Type != v1.ServiceTypeLoadBalancer
		if !lookedAt && !found.notOurs && mayHaveClients {
			departure.Stage = targets.Unchecked
		}
		if departure.Stage != targets.Drained {
			p.stage = max(p.stage, departure.Stage)
			p.holders[departure] = append(p.holders[departure], kube.KeyOf(service).String())
		}
	}
	return p
}
