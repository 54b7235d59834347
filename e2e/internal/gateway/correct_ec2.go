package gateway

import (
	"context"
	"fmt"
	"slices"

	"github.com/beevik/etree"
)

// emptyInstanceTopology answers as EC2 does for instance types without topology; moto gives an HTTP 500.
func emptyInstanceTopology(ctx context.Context, call Call, next Handler) Response {
	if call.Is(EC2, "DescribeInstanceTopology") {
		return Empty(call)
	}
	return next(ctx, call)
}

// emptyGroupsForVPC answers a call that moto lacks, and that is made only to see whether IAM allows it.
func emptyGroupsForVPC(ctx context.Context, call Call, next Handler) Response {
	if call.Is(EC2, "GetSecurityGroupsForVpc") {
		return Empty(call)
	}
	return next(ctx, call)
}

const maxFilterValues = 200

// filterLimit counts the values of all of a call's filters together; moto takes any number.
func filterLimit(ctx context.Context, call Call, next Handler) Response {
	values := 0
	for i := range call.Members("Filter") {
		values += len(call.Strings(fmt.Sprintf("Filter.%d.Value", i+1)))
	}
	if call.API == EC2 && values > maxFilterValues {
		return refuse(call, "FilterLimitExceeded", "The maximum number of filter values on a single call is 200")
	}
	return next(ctx, call)
}

// subnetIPv6State reports the state of a subnet's IPv6 range, which moto garbles. It lists only associated ones.
func subnetIPv6State(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(EC2, "DescribeSubnets") {
		return next(ctx, call)
	}
	return next(ctx, call).edit("//ipv6CidrBlockAssociationSet/item", func(block *etree.Element) {
		setText(emptied(block, "ipv6CidrBlockState"), "state", "associated")
	})
}

// atomicRuleBatches refuses a whole batch for one duplicate or missing rule; moto applies those before it.
func atomicRuleBatches(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(EC2, "AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress") {
		return next(ctx, call)
	}
	group := next(ctx, newCall(EC2, "DescribeSecurityGroups", "GroupId.1", call.Params.Get("GroupId")))
	if !group.OK() {
		return group
	}
	existing, authorize := ingressOf(group), call.Action == "AuthorizeSecurityGroupIngress"
	for _, rule := range requestedRules(call) {
		switch exists := slices.Contains(existing, rule); {
		case authorize && exists:
			return refuse(call, "InvalidPermission.Duplicate",
				fmt.Sprintf("The specified rule %v already exists", rule))
		case !authorize && !exists:
			return refuse(call, "InvalidPermission.NotFound", fmt.Sprintf("The specified rule %v does not exist", rule))
		}
	}
	return next(ctx, call)
}

type rule struct{ protocol, from, to, peer string }

func newRule(protocol, from, to, peer string) rule {
	if protocol == "-1" {
		from, to = "", ""
	}
	return rule{protocol, from, to, peer}
}

func requestedRules(call Call) []rule {
	var rules []rule
	for _, p := range call.Members("IpPermissions") {
		for list, field := range map[string]string{
			"IpRanges": "CidrIp", "Ipv6Ranges": "CidrIpv6", "Groups": "GroupId",
		} {
			for _, peer := range members(p, list) {
				rules = append(rules, newRule(p.Get("IpProtocol"), p.Get("FromPort"), p.Get("ToPort"), peer.Get(field)))
			}
		}
	}
	return rules
}

func ingressOf(group Response) []rule {
	var rules []rule
	for _, p := range group.find("//ipPermissions/item") {
		for _, path := range []string{"ipRanges/item/cidrIp", "ipv6Ranges/item/cidrIpv6", "groups/item/groupId"} {
			for _, peer := range p.FindElements(path) {
				rules = append(rules,
					newRule(textOf(p, "ipProtocol"), textOf(p, "fromPort"), textOf(p, "toPort"), peer.Text()))
			}
		}
	}
	return rules
}

// securityGroupDependencies keeps a group that a load balancer uses or another group's rule names.
func securityGroupDependencies(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(EC2, "DeleteSecurityGroup") {
		return next(ctx, call)
	}
	id := call.Params.Get("GroupId")
	var used []string
	for _, api := range []API{ELB, ELBv2} {
		used = append(used,
			next(ctx, newCall(api, "DescribeLoadBalancers", "PageSize", "400")).texts("//SecurityGroups/member")...)
	}
	for _, group := range next(ctx, newCall(EC2, "DescribeSecurityGroups")).find("//securityGroupInfo/item") {
		if textOf(group, "groupId") != id {
			for _, peer := range group.FindElements("ipPermissions/item/groups/item/groupId") {
				used = append(used, peer.Text())
			}
		}
	}
	if slices.Contains(used, id) {
		return refuse(call, "DependencyViolation", "resource "+id+" has a dependent object")
	}
	return next(ctx, call)
}

// subnetZones remembers the zone of each subnet.
type subnetZones map[string]string

func (z subnetZones) of(ctx context.Context, next Handler, subnet string) string {
	if z[subnet] == "" {
		z[subnet] = next(ctx, newCall(EC2, "DescribeSubnets", "SubnetId.1", subnet)).text("//availabilityZone")
	}
	return z[subnet]
}
