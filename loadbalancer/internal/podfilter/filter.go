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

	Ready, Serving, Terminating bool
	// Gated says that its containers are ready, and that it has a readiness gate on its health as a target.
	Gated bool
	// WaitsSince is when its containers became ready, if such a gate is not open yet.
	WaitsSince time.Time
}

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
	VPCRanges   []netip.Prefix
	NodeIsReady func(name string) bool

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
			stray := &Endpoint{Address: target.Address}
			verdicts = append(verdicts, Verdict{Endpoint: stray, Port: target.Port, Reason: NoEndpoint, Health: health})
		}
	}
	slices.SortFunc(verdicts[endpoints:], func(a, b Verdict) int { return a.Address.Compare(b.Address) })
	in.keepLastHealthy(verdicts)
	return verdicts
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

// keepLastHealthy holds leaving targets that still answer, while no wanted one does.
func (in Input) keepLastHealthy(verdicts []Verdict) {
	othersAreComing := false
	for _, v := range verdicts {
		switch {
		case !v.IsTarget:
		case in.HealthIsFresh && v.Health == nodefilter.Healthy:
			return
		case !in.HealthIsFresh || v.Health != nodefilter.Unhealthy || !v.WaitsSince.IsZero():
			othersAreComing = true
		}
	}
	for i := range verdicts {
		v := &verdicts[i]
		// A node that has lost the API server has its pods marked unready, though they may run on.
		mayServe := (v.Terminating && v.Serving) || (v.Reason == NotReady && !in.NodeIsReady(v.Node))
		switch {
		case v.IsTarget || v.Health == 0 || (!othersAreComing && !mayServe):
		case !in.HealthIsFresh:
			v.IsTarget, v.Exception = true, nodefilter.HealthUnread
		case v.Health == nodefilter.Healthy:
			v.IsTarget, v.Exception = true, nodefilter.LastHealthy
		}
	}
}
