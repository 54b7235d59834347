package reconcile

import (
	"cmp"
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// waiters is where the leaving nodes and the gated pods stand in one load balancer.
type waiters struct {
	departures targets.Departures
	gates      targets.Gates
}

// noteWaiters tells drain and gates how things stand in all of the Service's load balancers together.
func (r *Reconciler) noteWaiters(service *v1.Service, state *serviceState, lb *loadBalancerState, found waiters) {
	state.waitersMu.Lock()
	defer state.waitersMu.Unlock()
	lb.waiters = &found
	var all waiters
	roles := state.roles()
	for i, ordinal := range roles.In(record.Active, record.Successor, record.Retiring) {
		one := state.loadBalancer(ordinal).waiters
		switch {
		case one == nil:
			// Its sync is on its way.
			return
		case i == 0:
			all.departures = maps.Clone(one.departures)
		default:
			keepFurthest(all.departures, one.departures)
		}
		// A successor has no clients yet, and must hold up no rollout.
		if roles[ordinal].Stage != record.Successor {
			all.gates = bothGates(all.gates, one.gates)
		}
	}
	r.drains.Note(service, all.departures)
	r.gates.Note(service, all.gates)
}

// keepFurthest drops a node that the other has not looked at.
func keepFurthest(departures, other targets.Departures) {
	for node, departure := range departures {
		if there, lookedAt := other[node]; !lookedAt {
			delete(departures, node)
		} else if there.Stage > departure.Stage {
			departures[node] = there
		}
	}
}

func bothGates(a, b targets.Gates) targets.Gates {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	both := targets.Gates{}
	for pod, waitsFor := range a {
		if there, lookedAt := b[pod]; lookedAt {
			both[pod] = cmp.Or(waitsFor, there)
		}
	}
	return both
}
