package podfilter

import (
	"net/netip"
	"slices"
)

// Reason says why an endpoint is no target. Users match on these values: never change one.
type Reason string

// The reasons.
const (
	NoPort        Reason = "NoPort"
	OutsideVPC    Reason = "OutsideVPC"
	Terminating   Reason = "Terminating"
	NotReady      Reason = "NotReady"
	RejectedByELB Reason = "RejectedByELB"
	NodeLeaving   Reason = "NodeLeaving"
	NoEndpoint    Reason = "NoEndpoint"
)

type rule struct {
	reason Reason
	detail string
	fails  func(Input, Verdict) bool
}

// rules are tried in order. Under publishNotReadyAddresses every endpoint is Ready.
var rules = []rule{
	{NoPort, "it has no port of the Service port's name", func(_ Input, v Verdict) bool { return v.Port == 0 }},
	{OutsideVPC, "ELB takes only addresses of the VPC, and private IPv4 ones", func(in Input, v Verdict) bool {
		isPrivate := v.Address.Is4() && (v.Address.IsPrivate() || sharedAddressSpace.Contains(v.Address))
		return v.Health == 0 && !isPrivate && IsOutside(in.VPCRanges, v.Address)
	}},
	{Terminating, "the pod is being deleted", func(_ Input, v Verdict) bool { return v.Terminating && !v.Ready }},
	// A gated pod must be a target before it can be Ready.
	{NotReady, "the pod is not Ready", func(in Input, v Verdict) bool {
		return !v.Ready && !v.Serving && (!v.Gated || !in.NodeIsReady(v.Node))
	}},
	{RejectedByELB, "ELB refused it, and it is tried again later", func(in Input, v Verdict) bool {
		return v.Health == 0 && len(in.Rejected) > 0 && in.Rejected[v.Address.String()] != ""
	}},
	{NodeLeaving, "its node is being drained", func(in Input, v Verdict) bool { return in.LeavesWithNode(v.Endpoint) }},
}

var sharedAddressSpace = netip.MustParsePrefix("100.64.0.0/10")

// IsOutside reports whether the ranges are known, and none has the address.
func IsOutside(ranges []netip.Prefix, address netip.Addr) bool {
	return len(ranges) > 0 && !slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(address) })
}

func (in Input) firstFailure(v Verdict) Reason {
	for _, r := range rules {
		if r.fails(in, v) {
			return r.reason
		}
	}
	return ""
}

// Detail puts the reason, and any exception, in words.
func (v Verdict) Detail() string {
	detail := ""
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.reason == v.Reason }); i >= 0 {
		detail = rules[i].detail
	} else if v.Reason == NoEndpoint {
		detail = "no endpoint of the Service has this address and port"
	}
	if v.Exception != "" {
		detail += "; a target because " + string(v.Exception)
	}
	return detail
}

// Name is the pod's, or else the address.
func (v Verdict) Name() string {
	if v.Pod != "" {
		return v.Pod
	}
	return v.Address.String()
}
