package fake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	allProtocols = "-1"
	ruleNotFound = "InvalidPermission.NotFound"
)

var protocolNames = map[string]string{"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6", "all": allProtocols}

func comparePorts(a, b Rule) int {
	return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.FromPort, b.FromPort),
		cmp.Compare(a.ToPort, b.ToPort))
}

func compareRules(a, b Rule) int { return cmp.Or(comparePorts(a, b), cmp.Compare(a.Peer, b.Peer)) }

func (r Rule) same(other Rule) bool { return compareRules(r, other) == 0 }

// quotaUsed counts each address family apart. A group or prefix list counts in both.
func quotaUsed(rules []Rule) int {
	ipv4, ipv6 := 0, 0
	for _, rule := range rules {
		if isIPv6(rule.Peer) {
			ipv6++
		} else if strings.Contains(rule.Peer, "/") {
			ipv4++
		}
	}
	return len(rules) - min(ipv4, ipv6)
}

func parseRules(permissions []ec2types.IpPermission) ([]Rule, error) {
	var rules []Rule
	errs := []error{refuseIf(len(permissions) == 0, missingParameter, "IpPermissions is required")}
	for _, p := range permissions {
		ports, err := parsePorts(p)
		sources := len(p.IpRanges) + len(p.Ipv6Ranges) + len(p.UserIdGroupPairs) + len(p.PrefixListIds)
		errs = append(errs, err, refuseIf(sources == 0, missingParameter, "A permission needs a source"))
		add := func(peer string, description *string, err error) {
			rule := ports
			rule.Peer, rule.Description = peer, aws.ToString(description)
			errs = append(errs, err,
				refuseIf(!groupText.MatchString(rule.Description), invalidValue,
					"Invalid rule description %q", rule.Description),
				refuseIf(slices.ContainsFunc(rules, rule.same), invalidValue,
					"The same permission must not appear multiple times"))
			rules = append(rules, rule)
		}
		for _, r := range p.IpRanges {
			cidr, err := canonicalCIDR(aws.ToString(r.CidrIp), false)
			add(cidr.String(), r.Description, err)
		}
		for _, r := range p.Ipv6Ranges {
			cidr, err := canonicalCIDR(aws.ToString(r.CidrIpv6), true)
			add(cidr.String(), r.Description, err)
		}
		for _, pair := range p.UserIdGroupPairs {
			id := aws.ToString(pair.GroupId)
			add(id, pair.Description, refuseIf(!isGroupID(id), "InvalidGroupId.Malformed", "Invalid id: %q", id))
		}
		for _, list := range p.PrefixListIds {
			id := aws.ToString(list.PrefixListId)
			add(id, list.Description,
				refuseIf(!strings.HasPrefix(id, "pl-"), "InvalidPrefixListId.Malformed", "Invalid id: %q", id))
		}
	}
	return rules, cmp.Or(errs...)
}

func parsePorts(p ec2types.IpPermission) (Rule, error) {
	protocol := strings.ToLower(aws.ToString(p.IpProtocol))
	rule := Rule{
		Protocol: cmp.Or(protocolNames[protocol], protocol),
		FromPort: aws.ToInt32(p.FromPort),
		ToPort:   aws.ToInt32(p.ToPort),
	}
	valid := p.FromPort != nil && p.ToPort != nil
	switch rule.Protocol {
	case "tcp", "udp":
		valid = valid && 0 <= rule.FromPort && rule.FromPort <= rule.ToPort && rule.ToPort <= 65535
	case "icmp", "icmpv6":
		valid = valid && min(rule.FromPort, rule.ToPort) >= -1 && max(rule.FromPort, rule.ToPort) <= 255
	default:
		number, err := strconv.Atoi(rule.Protocol)
		rule, valid = Rule{Protocol: rule.Protocol}, err == nil && number >= -1 && number <= 255
	}
	return rule, refuseIf(!valid, invalidValue,
		"Invalid protocol or ports: %q %d-%d", protocol, rule.FromPort, rule.ToPort)
}

// describeRules gathers the peers of each protocol and port range in one permission.
func describeRules(rules []Rule) []ec2types.IpPermission {
	var out []ec2types.IpPermission
	rules = slices.SortedFunc(slices.Values(rules), compareRules)
	for i, rule := range rules {
		if i == 0 || comparePorts(rules[i-1], rule) != 0 {
			out = append(out, ec2types.IpPermission{IpProtocol: &rule.Protocol})
		}
		p, description := &out[len(out)-1], optional(rule.Description)
		if oneOf(rule.Protocol, "tcp", "udp", "icmp", "icmpv6") {
			p.FromPort, p.ToPort = &rule.FromPort, &rule.ToPort
		}
		switch {
		case isGroupID(rule.Peer):
			p.UserIdGroupPairs = append(p.UserIdGroupPairs, ec2types.UserIdGroupPair{
				GroupId: &rule.Peer, UserId: new(AccountID), Description: description,
			})
		case strings.HasPrefix(rule.Peer, "pl-"):
			p.PrefixListIds = append(p.PrefixListIds, ec2types.PrefixListId{
				PrefixListId: &rule.Peer, Description: description,
			})
		case isIPv6(rule.Peer):
			p.Ipv6Ranges = append(p.Ipv6Ranges, ec2types.Ipv6Range{CidrIpv6: &rule.Peer, Description: description})
		default:
			p.IpRanges = append(p.IpRanges, ec2types.IpRange{CidrIp: &rule.Peer, Description: description})
		}
	}
	return out
}
