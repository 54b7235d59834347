package targets

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// podHealthTTL lets the removal of an old pod rest on the read that has just found its successor healthy.
const podHealthTTL = 5 * time.Second

// Pods is the Backend of address targets.
type Pods struct {
	// PortNames are by the Service's port.
	PortNames map[int32]string
}

// Reads implements Backend.
func (Pods) Reads() EndpointUse { return AllEndpoints }

// PodVerdicts implements Verdicts.
type PodVerdicts struct {
	// Groups has those that exist, and then one without a name for each planned port that has none yet.
	Groups []PodGroup

	backend Pods
	in      Input
}

// PodGroup is a target group with a verdict on each endpoint.
type PodGroup struct {
	TargetGroup
	Verdicts []podfilter.Verdict
}

// Choose implements Backend.
func (b Pods) Choose(in Input) Choice {
	p := &PodVerdicts{backend: b, in: in}
	served := sets.New[int32]()
	for _, group := range in.Groups {
		p.Groups = append(p.Groups, PodGroup{group, p.judge(group)})
		served.Insert(group.ServicePort)
	}
	for _, group := range in.Planned {
		if !served.Has(group.ServicePort) {
			p.Groups = append(p.Groups, PodGroup{group, p.judge(group)})
		}
	}

	registered, wanted := in.Groups.Registered(), p.addresses(isTarget)
	choice := Choice{Verdicts: p, Nodes: in.Nodes, registered: registered.Len(), removeOnly: in.RemoveOnly}
	if p.areKnown() {
		choice.Joining = sets.List(wanted.Difference(registered))
		choice.Leaving = sets.List(registered.Difference(wanted))
	}
	return choice
}

// areKnown is false while the endpoints cannot be read. Nothing then joins or leaves.
func (p *PodVerdicts) areKnown() bool { return p.in.Endpoints != nil }

func isTarget(v podfilter.Verdict) bool { return v.IsTarget }

func (p *PodVerdicts) judge(group TargetGroup) []podfilter.Verdict {
	if !p.areKnown() || group.TargetType != traffic.IP {
		return nil
	}
	in := podfilter.Input{
		Endpoints: p.in.Endpoints, IPv6: group.IPv6, VPCRanges: p.in.VPCRanges, NodeIsReady: p.in.Nodes.IsReady,
		LeavesWithNode: p.leavesWithNode, Earlier: p.in.Earlier.Endpoints, StillRuns: p.in.StillRuns,
		IsFull: p.in.Refusals.leaveNoRoom(p.in.Groups, p.in.Now), Draining: group.Members.Draining.Len(),
		AllPortNames:  slices.Collect(maps.Values(p.backend.PortNames)),
		Registered:    make(map[podfilter.Target]nodefilter.Health, len(group.Members.Registered)),
		HealthIsFresh: p.in.HealthIsFresh || p.in.Now.Sub(group.Members.ReadAt) < podHealthTTL || !group.InUse,
		Rejected:      p.in.Refusals.messages(p.in.Now),
	}
	if name, listed := p.backend.PortNames[group.ServicePort]; listed {
		in.PortName = &name
	}
	for target, health := range group.Members.Registered {
		address, _ := netip.ParseAddr(target.ID) // ELB lists only addresses in such a group.
		in.Registered[podfilter.Target{Address: address, Port: target.Port}] = health
	}
	return podfilter.Evaluate(in)
}

// all yields the verdicts of every group.
func (p *PodVerdicts) all() iter.Seq[podfilter.Verdict] {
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

func (p *PodVerdicts) addresses(matches func(podfilter.Verdict) bool) sets.Set[string] {
	found := sets.New[string]()
	for verdict := range p.all() {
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

// Len implements Verdicts.
func (p *PodVerdicts) Len() int { return p.addresses(isTarget).Len() }

// Zones implements Verdicts.
func (p *PodVerdicts) Zones() sets.Set[string] {
	zones := sets.New[string]()
	for pod := range p.all() {
		if pod.IsTarget {
			zones.Insert(p.zoneOf(pod))
		}
	}
	return zones
}

// zoneOf returns "" for a pod whose zone is not known, or is of no account as its address is not the VPC's.
func (p *PodVerdicts) zoneOf(pod podfilter.Verdict) string {
	if podfilter.IsOutside(p.in.VPCRanges, pod.Address) {
		return ""
	}
	return cmp.Or(p.in.Nodes.Named(pod.Node).Zone(), pod.Zone)
}

// Held implements Verdicts.
func (p *PodVerdicts) Held(why nodefilter.Exception) []string {
	return sets.List(p.addresses(func(v podfilter.Verdict) bool { return v.Exception == why }))
}

// Crowded implements Verdicts. The pod filter leaves the quota to ELB.
func (*PodVerdicts) Crowded() bool { return false }

// ForNext implements Verdicts.
func (p *PodVerdicts) ForNext() Earlier {
	if !p.areKnown() {
		return p.in.Earlier
	}
	next := Earlier{ShortestStart: p.shortestStart()}
	for pod := range p.all() {
		if pod.IsTarget || pod.Health != 0 {
			next.Endpoints = append(next.Endpoints, pod.Endpoint)
		}
	}
	return next
}

// MayBeInNewSubnet implements Verdicts.
func (p *PodVerdicts) MayBeInNewSubnet() bool {
	for pod := range p.all() {
		isToJoin := pod.Health == 0 && (pod.IsTarget || (pod.IsPod && pod.Reason == podfilter.OutsideVPC))
		if isToJoin && podfilter.IsOutside(p.in.VPCRanges, pod.Address) {
			return true
		}
	}
	return false
}

// Placements implements Verdicts.
func (p *PodVerdicts) Placements() iter.Seq[Placement] {
	var all []Placement
	if !p.areKnown() {
		all = append(all, Placement{Node: &nodefilter.Node{}, IsUnknown: true})
	}
	seen := sets.New[netip.Addr]()
	for pod := range p.all() {
		if !pod.IsTarget || seen.Has(pod.Address) {
			continue
		}
		seen.Insert(pod.Address)
		placement := Placement{Name: pod.Name(), Node: p.in.Nodes.Named(pod.Node)}
		placement.IsUnknown = pod.Reason == podfilter.NoEndpoint
		// An address outside the VPC is routed to its node.
		if !placement.IsUnknown && !podfilter.IsOutside(p.in.VPCRanges, pod.Address) {
			placement.Pod = pod.Endpoint
		}
		all = append(all, placement)
	}
	return slices.Values(all)
}

// PortsBehind implements Verdicts.
func (p *PodVerdicts) PortsBehind(servicePort, _ int32) []int32 {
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
		ports = ports.Union(group.Members.Ports())
	}
	return sets.List(ports)
}

// Describe implements Verdicts.
func (p *PodVerdicts) Describe(ids []string) []string {
	names := map[string]string{}
	for pod := range p.all() {
		if names[pod.Address.String()] = pod.Name(); !pod.IsTarget {
			names[pod.Address.String()] += " (" + string(pod.Reason) + ")"
		}
	}
	return lookUp(names, ids)
}

// Excluded implements Verdicts.
func (*PodVerdicts) Excluded() map[nodefilter.Reason]int { return nil }

// Summary implements Verdicts.
func (p *PodVerdicts) Summary() string { return fmt.Sprintf("targets: %d", p.Len()) }

func (p *PodVerdicts) changeOf(group TargetGroup) Change {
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
	return Change{
		missing:   wanted.Difference(registered).UnsortedList(),
		surplus:   registered.Intersection(unwanted.Difference(wanted)).UnsortedList(),
		vpcRanges: p.in.VPCRanges,
	}
}
