// Package securitygroup works out a load balancer's own group, and the rules that
// let it into the nodes' groups, which all load balancers share. It is pure.
package securitygroup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// IP protocols as EC2 names them.
const (
	tcp          = "tcp"
	udp          = "udp"
	allProtocols = "-1"
	icmp         = "icmp"
	icmpv6       = "icmpv6"
)

// Rule lets one source in. EC2 tells rules apart by these fields, and not by description.
type Rule struct {
	Protocol string
	From, To int32
	// Source is a CIDR, a prefix list ID or a group Ref.
	Source string
}

// onePort returns the rule for one port.
func onePort(protocol string, port int32, source string) Rule {
	return Rule{protocol, port, port, source}
}

// allTraffic returns the rule for every protocol and port.
func allTraffic(source string) Rule { return Rule{Protocol: allProtocols, Source: source} }

// pathMTU returns the rule for the "packet too big" messages of path MTU discovery.
func pathMTU(source string) Rule {
	if isIPv6(source) {
		return Rule{icmpv6, 2, 0, source}
	}
	return Rule{icmp, 3, 4, source}
}

func isIPv6(source string) bool       { return strings.Contains(source, ":") }
func isCIDR(source string) bool       { return strings.Contains(source, "/") }
func isPrefixList(source string) bool { return strings.HasPrefix(source, "pl-") }

func (r Rule) fromGroup() bool { return !isCIDR(r.Source) && !isPrefixList(r.Source) }

func (r Rule) isICMP() bool { return r.Protocol == icmp || r.Protocol == icmpv6 }

func (r Rule) String() string {
	switch {
	case r.Protocol == allProtocols:
		return "all from " + r.Source
	case r.isICMP():
		return fmt.Sprintf("%s %d/%d from %s", r.Protocol, r.From, r.To, r.Source)
	case r.From == r.To:
		return fmt.Sprintf("%s %d from %s", r.Protocol, r.From, r.Source)
	}
	return fmt.Sprintf("%s %d-%d from %s", r.Protocol, r.From, r.To, r.Source)
}

// Rules holds each rule's description.
type Rules map[Rule]string

// Has reports whether the rule is there, whoever wrote it.
func (r Rules) Has(rule Rule) bool { _, has := r[rule]; return has }

// Sorted returns the rules in a stable order.
func (r Rules) Sorted() []Rule {
	return slices.SortedFunc(maps.Keys(r), func(a, b Rule) int {
		return cmp.Or(cmp.Compare(b.Protocol, a.Protocol), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To),
			cmp.Compare(a.Source, b.Source))
	})
}

// CheckLimit refuses rules that could not fit in a group even if they were its only
// ones. A group that has that many already shows that the quota is higher. group may be nil.
func (r Rules) CheckLimit(group *Group, limit int) error {
	if group != nil {
		limit = max(limit, group.Rules.QuotaUse())
	}
	if count := r.QuotaUse(); count > limit {
		return fmt.Errorf("the Service's ports and source ranges need %d rules, "+
			"over the limit of %d per security group; "+
			"use fewer, or raise the AWS quota and then [LoadBalancer] RulesPerSecurityGroup", count, limit)
	}
	return nil
}

// QuotaUse counts the larger family, as EC2 has a quota for each.
func (r Rules) QuotaUse() int {
	ipv6 := len(r.Where(func(rule Rule, _ string) bool { return isIPv6(rule.Source) }))
	return max(ipv6, len(r)-ipv6)
}

// Where returns the rules that pass the test, which gets each rule and its description.
func (r Rules) Where(keep func(Rule, string) bool) Rules {
	kept := Rules{}
	for rule, description := range r {
		if keep(rule, description) {
			kept[rule] = description
		}
	}
	return kept
}

// Union returns the rules of both, with the description of other where both have one.
func (r Rules) Union(other Rules) Rules {
	union := make(Rules, len(r))
	maps.Copy(union, r)
	maps.Copy(union, other)
	return union
}

// Without returns the rules that other lacks.
func (r Rules) Without(other Rules) Rules {
	return r.Where(func(rule Rule, _ string) bool { return !other.Has(rule) })
}

// Within returns the rules that other has too.
func (r Rules) Within(other Rules) Rules {
	return r.Where(func(rule Rule, _ string) bool { return other.Has(rule) })
}

// ByAddress returns the rules whose source is no group.
func (r Rules) ByAddress() Rules {
	return r.Where(func(rule Rule, _ string) bool { return !rule.fromGroup() })
}

func (r Rules) contains(matches func(Rule, string) bool) bool {
	for rule, description := range r {
		if matches(rule, description) {
			return true
		}
	}
	return false
}

func (r Rules) admits(source string) bool {
	return r.contains(func(rule Rule, _ string) bool { return rule.Source == source })
}

var protocolNames = map[string]string{"1": icmp, "6": tcp, "17": udp, "58": icmpv6}

// rulesFrom splits EC2's permissions, which group many sources, into one rule per source.
func rulesFrom(permissions []ec2types.IpPermission) Rules {
	rules := Rules{}
	for _, permission := range permissions {
		protocol := aws.ToString(permission.IpProtocol)
		add := func(source, description *string) {
			rule := Rule{
				cmp.Or(protocolNames[protocol], protocol), aws.ToInt32(permission.FromPort),
				aws.ToInt32(permission.ToPort), aws.ToString(source),
			}
			if protocol == allProtocols {
				rule = allTraffic(rule.Source)
			}
			rules[rule] = aws.ToString(description)
		}
		for _, source := range permission.IpRanges {
			add(source.CidrIp, source.Description)
		}
		for _, source := range permission.Ipv6Ranges {
			add(source.CidrIpv6, source.Description)
		}
		for _, source := range permission.PrefixListIds {
			add(source.PrefixListId, source.Description)
		}
		for _, source := range permission.UserIdGroupPairs {
			add(source.GroupId, source.Description)
		}
	}
	return rules
}

// Permissions names one source each, so that no call touches a neighbour.
func (r Rules) Permissions() []ec2types.IpPermission {
	var permissions []ec2types.IpPermission
	for _, rule := range r.Sorted() {
		permission := ec2types.IpPermission{IpProtocol: &rule.Protocol}
		if rule.Protocol != allProtocols {
			permission.FromPort, permission.ToPort = &rule.From, &rule.To
		}
		var description *string
		if r[rule] != "" {
			description = new(r[rule])
		}
		switch {
		case isIPv6(rule.Source):
			permission.Ipv6Ranges = []ec2types.Ipv6Range{{CidrIpv6: &rule.Source, Description: description}}
		case isCIDR(rule.Source):
			permission.IpRanges = []ec2types.IpRange{{CidrIp: &rule.Source, Description: description}}
		case isPrefixList(rule.Source):
			permission.PrefixListIds = []ec2types.PrefixListId{{PrefixListId: &rule.Source, Description: description}}
		default:
			permission.UserIdGroupPairs = []ec2types.UserIdGroupPair{{GroupId: &rule.Source, Description: description}}
		}
		permissions = append(permissions, permission)
	}
	return permissions
}

// WithoutICMP returns the rules for TCP and UDP.
func (r Rules) WithoutICMP() Rules {
	return r.Where(func(rule Rule, _ string) bool { return !rule.isICMP() })
}
