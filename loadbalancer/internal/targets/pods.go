package targets

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// podHealthLife lets the removal of an old pod rest on the read that has just found its successor healthy.
const podHealthLife = 5 * time.Second

// Pods is the pod filter's verdicts for each target group of one load balancer.
type Pods struct {
	// Groups has those that exist, and then one without a name for each wanted port that has none yet.
	Groups []PodGroup
	// Known is false while the endpoints cannot be read. Nothing then joins or leaves.
	Known bool
	// Full says that ELB has lately refused some for its quota.
	Full bool

	in Input
}

// PodGroup is a target group with a verdict on each endpoint.
type PodGroup struct {
	Group
	Verdicts []podfilter.Verdict
}

func choosePods(in Input) Choice {
	pods := &Pods{Known: in.Endpoints != nil, Full: in.Now.Before(in.Refusals.quotaUntil), in: in}
	served := sets.New[int32]()
	for _, group := range in.Groups {
		pods.Groups = append(pods.Groups, PodGroup{group, pods.judge(group)})
		served.Insert(group.ServicePort)
	}
	for _, want := range in.Wanted.Listeners {
		if group := GroupFor(want); !served.Has(want.Port) && (in.AppliesPorts || len(in.Groups) == 0) {
			pods.Groups = append(pods.Groups, PodGroup{group, pods.judge(group)})
		}
	}
	registered, wanted := in.Groups.Registered(), pods.addresses(func(v podfilter.Verdict) bool { return v.IsTarget })
	choice := Choice{Roster: in.Roster, Pods: pods, registered: registered.Len(), isBeingAdopted: in.IsBeingAdopted}
	if pods.Known {
		choice.Joining = sets.List(wanted.Difference(registered))
		choice.Leaving = sets.List(registered.Difference(wanted))
	}
	return choice
}

func (p *Pods) judge(group Group) []podfilter.Verdict {
	if !p.Known || !group.Pods {
		return nil
	}
	in := podfilter.Input{
		Endpoints: p.in.Endpoints, IPv6: group.IPv6, VPCRanges: p.in.VPCRanges, NodeIsReady: p.in.Roster.IsReady,
		Registered:    make(map[podfilter.Target]nodefilter.Health, len(group.Members.Registered)),
		HealthIsFresh: p.in.HealthIsFresh || p.in.Now.Sub(group.Members.ReadAt) < podHealthLife || !group.InUse,
		Rejected:      p.in.Refusals.messages(p.in.Now),
	}
	for _, port := range p.in.Wanted.ServicePorts {
		in.AllPortNames = append(in.AllPortNames, port.Name)
	}
	if port, listed := p.in.Wanted.ServicePorts[group.ServicePort]; listed {
		in.PortName = &port.Name
	}
	for target, health := range group.Members.Registered {
		address, _ := netip.ParseAddr(target.ID) // ELB lists only addresses in such a group.
		in.Registered[podfilter.Target{Address: address, Port: target.Port}] = health
	}
	return podfilter.Evaluate(in)
}

// All yields the verdicts of every group.
func (p *Pods) All() iter.Seq[podfilter.Verdict] {
	return func(yield func(podfilter.Verdict) bool) {
		for _, group := range p.Groups {
			for _, verdict := range group.Verdicts {
				if !yield(verdict) {
					return
				}
			}
		}
	}
}

func (p *Pods) addresses(matches func(podfilter.Verdict) bool) sets.Set[string] {
	found := sets.New[string]()
	for verdict := range p.All() {
		if matches(verdict) {
			found.Insert(verdict.Address.String())
		}
	}
	return found
}

// TargetOf returns the target that a verdict is about.
func TargetOf(verdict podfilter.Verdict) Target {
	return Target{verdict.Address.String(), verdict.Port}
}

func (p *Pods) changes(group Group) (missing, surplus []Target) {
	wanted, unwanted := sets.New[Target](), sets.New[Target]()
	for _, verdict := range p.judge(group) {
		if verdict.IsTarget {
			wanted.Insert(TargetOf(verdict))
		} else {
			unwanted.Insert(TargetOf(verdict))
		}
	}
	// An address can be listed twice, as when it passes to another pod.
	registered := sets.KeySet(group.Members.Registered)
	return wanted.Difference(registered).UnsortedList(),
		registered.Intersection(unwanted.Difference(wanted)).UnsortedList()
}

// Backends returns a listener for each port that traffic goes to behind these. With nodes, that is the listeners.
func (c Choice) Backends(listeners []spec.Listener) []spec.Listener {
	if c.Pods == nil {
		return listeners
	}
	var backends []spec.Listener
	for _, listener := range listeners {
		for _, port := range slices.Sorted(maps.Keys(c.Pods.portsBehind(listener.Port))) {
			listener.BackendPort = port
			backends = append(backends, listener)
		}
	}
	return backends
}

func (p *Pods) portsBehind(servicePort int32) sets.Set[int32] {
	ports := sets.New[int32]()
	for _, group := range p.Groups {
		if group.ServicePort != servicePort {
			continue
		}
		for _, verdict := range group.Verdicts {
			if verdict.IsTarget {
				ports.Insert(verdict.Port)
			}
		}
		for target := range sets.KeySet(group.Members.Registered).Union(group.Members.Draining) {
			ports.Insert(target.Port)
		}
	}
	return ports
}
