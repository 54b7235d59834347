// Package podfilter decides which of a Service's endpoints stand behind one target group. It is pure.
package podfilter

import (
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// Endpoint is one entry of an EndpointSlice, with what its Pod adds.
type Endpoint struct {
	Address netip.Addr
	// Ports are by the Service port's name.
	Ports      map[string]int32
	Node, Zone string
	// Pod and UID are empty for a bare address.
	Pod string
	UID types.UID
	// IsPod says that a Pod really has the address. Anyone who may write an EndpointSlice can claim so.
	IsPod bool
	// PodIsGone says that the pod which it names is known not to have the address any more.
	PodIsGone bool
	// IsBoundToNode says that no eviction removes the pod, as it is a DaemonSet's or a static one.
	IsBoundToNode bool

	Ready, Serving, Terminating bool
	// Gated says that it has a readiness gate on its health as a target, and is ready but for that.
	Gated bool
	// WaitsSince is when it became so, if such a gate is not open yet.
	WaitsSince time.Time
}

// MayWaitAtGate reports whether the endpoint looks as a gated pod's does.
func (e Endpoint) MayWaitAtGate() bool { return e.Pod != "" && !e.Ready && !e.Terminating }

// Target is an address with a port.
type Target struct {
	Address netip.Addr
	Port    int32
}

// Input is one Service and one of its target groups.
type Input struct {
	Endpoints []Endpoint
	// PortName is the Service port's. It is nil once the Service has dropped the port: the group then gains no target.
	PortName     *string
	AllPortNames []string
	IPv6         bool
	// VPCRanges is empty while they are not known.
	VPCRanges      []netip.Prefix
	NodeIsReady    func(name string) bool
	LeavesWithNode func(*Endpoint) bool
	// Earlier are the endpoints that registered addresses have had, and StillRuns says whether such a pod has it yet.
	Earlier   []*Endpoint
	StillRuns func(*Endpoint) bool
	// IsFull says that ELB takes no more targets, and Draining counts those that are leaving the group.
	IsFull   bool
	Draining int

	Registered    map[Target]nodefilter.Health
	HealthIsFresh bool
	// Rejected holds ELB's message for each address that it lately refused.
	Rejected map[string]string
}

// Verdict is the decision about one endpoint, or about a registered target that is none.
type Verdict struct {
	*Endpoint
	Port int32
	// Reason is empty when it fails no rule. A target with a Reason has an Exception.
	Reason    Reason
	Exception nodefilter.Exception
	IsTarget  bool
	// Health is zero unless it is registered.
	Health nodefilter.Health
}

// Target returns the address and port that the verdict is about.
func (v Verdict) Target() Target { return Target{v.Address, v.Port} }

// Evaluate is the pod filter. The verdicts are in the order of the endpoints, and strays come last.
func Evaluate(in Input) []Verdict {
	verdicts := make([]Verdict, 0, len(in.Endpoints))
	judged := make(map[Target]bool, len(in.Endpoints))
	for i := range in.Endpoints {
		endpoint := &in.Endpoints[i]
		if endpoint.Address.Is6() != in.IPv6 {
			continue
		}
		verdict := Verdict{Endpoint: endpoint, Port: in.portOf(endpoint)}
		verdict.Health = in.Registered[verdict.Target()]
		verdict.Reason = in.firstFailure(verdict)
		verdict.IsTarget, judged[verdict.Target()] = verdict.Reason == "", true
		verdicts = append(verdicts, verdict)
	}
	endpoints := len(verdicts)
	for target, health := range in.Registered {
		if !judged[target] {
			stray := in.strayAt(target.Address)
			verdicts = append(verdicts, Verdict{Endpoint: stray, Port: target.Port, Reason: NoEndpoint, Health: health})
		}
	}
	slices.SortFunc(verdicts[endpoints:], func(a, b Verdict) int { return a.Address.Compare(b.Address) })
	admitLastResort(verdicts)
	in.keepLastHealthy(verdicts)
	in.makeRoom(verdicts)
	return verdicts
}

// strayAt returns what is known of a registered address that no endpoint has with its port.
// Unless its pod is known to run on, another Service's may have got the address.
func (in Input) strayAt(address netip.Addr) *Endpoint {
	stray := &Endpoint{Address: address, PodIsGone: true}
	if i := slices.IndexFunc(in.Endpoints, func(e Endpoint) bool { return e.Address == address }); i >= 0 {
		now := in.Endpoints[i]
		stray.Pod, stray.UID, stray.PodIsGone = now.Pod, now.UID, now.PodIsGone
	} else if i := slices.IndexFunc(in.Earlier, func(e *Endpoint) bool { return e.Address == address }); i >= 0 {
		earlier := in.Earlier[i]
		stray.Pod, stray.UID, stray.PodIsGone = earlier.Pod, earlier.UID, earlier.PodIsGone || !in.StillRuns(earlier)
	}
	return stray
}

func (in Input) portOf(endpoint *Endpoint) int32 {
	if in.PortName != nil && (endpoint.Ports[*in.PortName] != 0 || !in.hasFormerPortName(endpoint)) {
		return endpoint.Ports[*in.PortName]
	}
	for target := range in.Registered {
		if target.Address == endpoint.Address {
			return target.Port
		}
	}
	return 0
}

// hasFormerPortName reports whether the endpoint's slice trails the renaming of a port. Its target then stays.
func (in Input) hasFormerPortName(endpoint *Endpoint) bool {
	for name := range endpoint.Ports {
		if !slices.Contains(in.AllPortNames, name) {
			return true
		}
	}
	return false
}
