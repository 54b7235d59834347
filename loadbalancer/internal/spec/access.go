package spec

import (
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// AddressType is the IP families that a load balancer listens on.
type AddressType string

// The address types.
const (
	IPv4      AddressType = "ipv4"
	DualStack AddressType = "dualstack"
)

// The default source ranges.
var (
	AnyIPv4 = netip.MustParsePrefix("0.0.0.0/0")
	anyIPv6 = netip.MustParsePrefix("::/0")
)

// Groups says which security groups the load balancer gets, and what nodes do about it.
type Groups struct {
	// Own asks for a group made for this Service, and Disabled for none at all.
	Own, Disabled bool
	// Given and Extra are the operator's groups. Given ones stand in for Own, and on an NLB may be Name tags.
	Given, Extra []string
	// Backend asks for the cluster's shared group, by which nodes admit NLBs.
	Backend   bool
	NodeRules NodeRules

	PrefixLists []string
	// PrivateLink is "on", "off" or not set.
	PrivateLink string
}

// NodeRules says whether the nodes' groups get rules for a load balancer.
type NodeRules int

// The values of NodeRules.
const (
	WithNodeRules NodeRules = iota
	// InheritedNodeRules keeps rules up only for an NLB that lives on some already.
	InheritedNodeRules
	WithoutNodeRules
)

func (p *parser) readFamilies() {
	families := p.service.Spec.IPFamilies
	hasIPv6 := slices.Contains(families, v1.IPv6Protocol)
	p.ipv6Only = hasIPv6 && len(families) == 1
	switch {
	case !hasIPv6:
	case p.Kind == Classic:
		p.warn(IgnoredSetting, "a Classic load balancer has no IPv6; for that, use type: nlb under the full profile")
	case !p.Full:
		p.needsFull("IPv6 in spec.ipFamilies")
	case p.AddressType == "":
		p.AddressType = DualStack
	case p.AddressType == IPv4 && p.ipv6Only:
		p.problem("annotation ip-address-type: the Service has only IPv6, which needs dualstack")
	}
}

// targetsIPv6 reports whether a listener reaches nodes over IPv6, as on a dual-stack NLB UDP must.
func (p *parser) targetsIPv6(listener Listener) bool {
	needs := p.AddressType == DualStack && (p.ipv6Only || listener.Protocol.CarriesUDP())
	if needs && !slices.Contains(p.service.Spec.IPFamilies, v1.IPv6Protocol) {
		p.problem("port %d: a dual-stack NLB sends UDP to nodes over IPv6, so spec.ipFamilies must include IPv6",
			listener.Port)
	}
	return needs
}

func (p *parser) readSourceRanges(value string) (err error) {
	if len(p.service.Spec.LoadBalancerSourceRanges) > 0 {
		return nil
	}
	// A list of nothing must not fall back on the default, which is everyone.
	if p.Sources, err = listOf(cidr).parse(value); err == nil && len(p.Sources) == 0 {
		_, err = cidr.parse(value)
	}
	return err
}

func (p *parser) buildSources() {
	if ranges := p.service.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
		var err error
		if p.Sources, err = listOf(cidr).parse(strings.Join(ranges, ",")); err != nil {
			p.problem("spec.loadBalancerSourceRanges: %v", err)
		}
	}
	if len(p.Sources)+len(p.Groups.PrefixLists) == 0 {
		if p.Sources = []netip.Prefix{AnyIPv4}; p.AddressType == DualStack {
			p.Sources = append(p.Sources, anyIPv6)
		}
	}
}

// IsRestricted reports whether the Service keeps anyone out.
func (s *Spec) IsRestricted() bool { return !slices.Contains(s.Sources, AnyIPv4) }

func (p *parser) readGivenGroups(value string) (err error) {
	form := prefixed("sg-")
	if p.Kind == Network {
		form = text
	}
	p.Groups.Given, err = listOf(form).parse(value)
	return err
}

func (p *parser) buildGroups() {
	groups := &p.Groups
	switch {
	case p.Kind == Classic && len(groups.Given) == 0 && p.config.ClassicSecurityGroup != "":
		groups.Given = []string{p.config.ClassicSecurityGroup}
	case groups.Disabled:
		if len(groups.Given)+len(groups.Extra) > 0 {
			p.problem("annotation disable-nlb-sg contradicts the security groups that are listed")
		}
	case p.Kind == Classic || p.Full || p.config.ManagedNLBSecurityGroups:
		groups.Own = len(groups.Given) == 0
	default:
		if len(groups.Given) > 0 {
			p.needsFull("annotation security-groups on an NLB")
		}
		if len(groups.Extra) > 0 {
			p.problem("annotation extra-security-groups needs an NLB with security groups; set %sprofile: full", Prefix)
		}
		groups.Given, groups.Extra = nil, nil
	}
	modern := p.Kind == Network && p.Full
	switch {
	case p.config.DisableNodeRules || !ptr.Deref(p.manageNodeRules, true):
		groups.NodeRules = WithoutNodeRules
	case modern && len(groups.Given) > 0 && p.manageNodeRules == nil:
		groups.NodeRules = InheritedNodeRules
	}
	groups.Backend = modern && !groups.Disabled && groups.NodeRules == WithNodeRules
	if len(groups.Given) > 0 && (modern || p.Kind == Classic) && p.IsRestricted() {
		p.warn(IgnoredSetting,
			"source ranges and prefix lists have no effect beside your own security groups, "+
				"whose rules decide who may connect")
	}
	p.checkGroupCount()
}
