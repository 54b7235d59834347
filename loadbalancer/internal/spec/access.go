package spec

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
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

// SecurityGroups says which security groups the load balancer gets, and what nodes do about it.
type SecurityGroups struct {
	// Own asks for a group made for this Service, and Disabled for none at all.
	Own, Disabled bool
	// Given and Extra are the operator's groups. Given ones stand in for Own, and on an NLB may be Name tags.
	Given, Extra []string
	// Backend asks for the cluster's shared group, by which nodes admit NLBs.
	Backend   bool
	NodeRules NodeRuleMode

	PrefixLists []string
	// PrivateLink is "on", "off" or not set.
	PrivateLink string
}

// NodeRuleMode says whether the nodes' groups get rules for a load balancer.
type NodeRuleMode int

// The values of NodeRules.
const (
	WithNodeRules NodeRuleMode = iota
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
		p.warn(event.IgnoredSetting, "a Classic load balancer has no IPv6; for that, use type: nlb")
	case p.AddressType == DualStack:
	case !p.applies(Setting{Name: "ip-families", Description: "IPv6 in spec.ipFamilies", value: fmt.Sprint(families)}):
	case p.AddressType == "":
		p.AddressType = DualStack
	case p.AddressType == IPv4 && p.ipv6Only:
		p.problem("annotation ip-address-type: the Service has only IPv6, which needs dualstack")
	}
}

// targetsIPv6 reports whether a listener reaches nodes over IPv6, as on a dual-stack NLB UDP must.
func (p *parser) targetsIPv6(listener Listener) bool {
	hasIPv6 := slices.Contains(p.service.Spec.IPFamilies, v1.IPv6Protocol)
	prefers := p.Class.defaults.prefersIPv6Targets && hasIPv6
	needs := p.AddressType == DualStack && (p.ipv6Only || listener.Protocol.CarriesUDP() || prefers)
	if needs && !hasIPv6 {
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
	if ranges := p.service.Spec.LoadBalancerSourceRanges; len(ranges) > maxListEntries {
		p.problem("spec.loadBalancerSourceRanges: %d entries are over the limit of %d", len(ranges), maxListEntries)
	} else if len(ranges) > 0 {
		var err error
		if p.Sources, err = listOf(cidr).parse(strings.Join(ranges, ",")); err != nil {
			p.problem("spec.loadBalancerSourceRanges: %v", err)
		}
	}
	p.PathMTU = p.PathMTU || p.Class.defaults.allowsPathMTU
	if p.SourcesUnsaid = len(p.Sources)+len(p.SecurityGroups.PrefixLists) == 0; p.SourcesUnsaid {
		if p.Sources = []netip.Prefix{AnyIPv4}; p.AddressType == DualStack {
			p.Sources = append(p.Sources, anyIPv6)
		}
	}
}

// AsksForGroups reports whether the Service asks outright for what only security groups on an NLB can do.
func (s *Spec) AsksForGroups() bool {
	groups := s.SecurityGroups
	isSaid := tidy(s.source.service.Annotations[Prefix+nameDisableGroups]) != "" && groups.Own
	needsThem := len(groups.Given)+len(groups.Extra)+len(groups.PrefixLists) > 0 || s.RequiresSources
	return !groups.Disabled && (groups.Own || len(groups.Given) > 0) && (isSaid || needsThem)
}

// FixedAddresses returns the Elastic IPs and other addresses that the Service lists.
func (s *Spec) FixedAddresses() []string {
	addresses := slices.Concat(s.ElasticIPs, s.PrivateAddresses)
	for _, address := range s.IPv6Addresses {
		addresses = append(addresses, address.String())
	}
	return addresses
}

// IsRestricted reports whether the Service keeps anyone out.
func (s *Spec) IsRestricted() bool { return !slices.Contains(s.Sources, AnyIPv4) }

// HidesClients reports whether nodes see some of a listener's clients as the NLB.
func (s *Spec) HidesClients(l Listener) bool { return s.AddressType == DualStack || l.DropsClientIP() }

// SourcesNeedGroup reports whether only a security group on the NLB itself can enforce the source ranges.
func (s *Spec) SourcesNeedGroup() bool {
	return s.IsRestricted() && slices.ContainsFunc(s.Listeners, s.HidesClients)
}

// ErrSourcesNeedGroup is for an NLB without a group for which SourcesNeedGroup holds.
var ErrSourcesNeedGroup = errors.New("an NLB without a security group cannot enforce source ranges on clients " +
	"whose address the nodes do not see; preserve client IPs and use IPv4 only, or replace the NLB by one with a group")

// CheckWithoutGroup returns why an NLB that has no security group cannot keep out those whom the Service does.
func (s *Spec) CheckWithoutGroup() error {
	switch {
	case len(s.SecurityGroups.PrefixLists) > 0:
		return errors.New("annotation security-group-prefix-lists needs an NLB that was made with a security group. " +
			ReplacementHint)
	case s.SourcesNeedGroup():
		return ErrSourcesNeedGroup
	}
	return nil
}

// readClientIP is for an NLB whose nodes do not see its clients. The incumbent writes the same rules either way.
func (p *parser) readClientIP() {
	sources := fmt.Sprint(p.service.Spec.LoadBalancerSourceRanges,
		items(p.service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey]))
	p.RulesFollowClientIP = p.Profile != cloudconfig.ProfileCompatible
	if slices.ContainsFunc(p.Listeners, Listener.DropsClientIP) {
		p.RulesFollowClientIP = p.applies(Setting{
			Name: "client-ip-rules", Description: "the node rules for " + PreserveClientIPKey + "=false",
			value: sources, implied: true,
		})
	}
	p.RequiresSources = p.SourcesNeedGroup() && p.Profile == cloudconfig.ProfileUnset && p.applies(Setting{
		Name: "source-ranges", Description: "the source ranges, for clients whose address the nodes do not see",
		RestrictsAccess: true, value: fmt.Sprint(sources, p.Nodes.Local), implied: true,
	})
}

func (p *parser) readGivenGroups(value string) (err error) {
	form := prefixed("sg-")
	if p.Kind == Network {
		form = text
	}
	p.SecurityGroups.Given, err = listOf(form).parse(value)
	return err
}

// admitsOperatorsNLB reports whether an NLB with the operator's groups gets node rules unasked.
// The full profile follows the AWS Load Balancer Controller, which leaves them to the operator.
func (p *parser) admitsOperatorsNLB() bool {
	return p.Profile == cloudconfig.ProfileUnset && p.applies(Setting{
		Name: "backend-group", Description: "the backend group, beside the listed security groups", implied: true,
	})
}

func (p *parser) buildGroups() {
	groups := &p.SecurityGroups
	byBackendGroup := p.Kind == Network && p.applies(Setting{
		Name: "nlb-security-groups", Description: "the security groups that a new NLB gets", implied: true,
	})
	switch {
	case p.Kind == Classic && len(groups.Given) == 0 && p.config.ClassicSecurityGroup != "":
		groups.Given = []string{p.config.ClassicSecurityGroup}
	case groups.Disabled:
		if len(groups.Given)+len(groups.Extra) > 0 {
			p.problem("annotation disable-nlb-sg contradicts the security groups that are listed")
		}
	case p.Kind == Classic || byBackendGroup || p.config.ManagedNLBSecurityGroups:
		groups.Own = len(groups.Given) == 0
	case len(groups.Given) == 0 && len(groups.Extra) > 0:
		p.problem("annotation extra-security-groups needs an NLB with security groups; set %sprofile: full", Prefix)
		groups.Extra = nil
	}
	switch {
	case p.config.DisableNodeRules || !ptr.Deref(p.manageNodeRules, true):
		groups.NodeRules = WithoutNodeRules
	case byBackendGroup && len(groups.Given) > 0 && p.manageNodeRules == nil && !p.admitsOperatorsNLB():
		groups.NodeRules = InheritedNodeRules
	}
	groups.Backend = byBackendGroup && !groups.Disabled && groups.NodeRules == WithNodeRules
	if len(groups.Given) > 0 && p.IsRestricted() {
		const message = "source ranges and prefix lists have no effect beside your own security groups, " +
			"whose rules decide who may connect; remove one or the other"
		p.Warnings = append(p.Warnings, event.Warning{Reason: event.IgnoredSetting, Message: message, LeavesOpen: true})
		p.CreationProblems = append(p.CreationProblems, message)
	}
	p.checkGroupCount()
}
