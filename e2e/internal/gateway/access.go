package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// Access is one question that a call puts to IAM.
type Access struct {
	Action, Resource, Account string
	// Tags and VPC are the resource's, just before the call.
	Tags map[string]string
	VPC  string
	// Missing says that the resource does not exist, or not yet.
	Missing bool
}

// ec2Types gives the type in an EC2 resource's ARN, by the prefix of its ID.
var ec2Types = map[string]string{
	"sg": "security-group", "rtb": "route-table", "i": "instance", "eni": "network-interface",
}

// Accesses asks the emulator about each resource that the call acts on.
func (g *Gateway) Accesses(ctx context.Context, call Call) (all []Access) {
	for _, id := range call.resources() {
		access := g.describe(ctx, call.API, id)
		access.Account = g.options.Account
		for _, access.Action = range call.permissions() {
			all = append(all, access)
		}
	}
	return all
}

// resources returns names, IDs or ARNs. A read has "*", as IAM limits none to a resource.
func (c Call) resources() []string {
	first := func(names ...string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, c.Params.Get(name))
		}
		return value
	}
	for _, list := range []string{"ResourceId", "ResourceArns.member", "LoadBalancerNames.member"} {
		if ids := c.Strings(list); c.IsWrite() && len(ids) > 0 {
			return ids
		}
	}
	switch {
	case c.API == STS:
		return []string{cmp.Or(first("RoleArn"), "*")}
	case !c.IsWrite():
		return []string{"*"}
	case c.Is(EC2, "CreateSecurityGroup"):
		return []string{"sg-00000000000000000"}
	case c.Is(ELBv2, "CreateLoadBalancer"):
		return []string{"loadbalancer/net/" + first("Name") + "/0"}
	case c.Is(ELBv2, "CreateTargetGroup"):
		return []string{"targetgroup/" + first("Name") + "/0"}
	}
	return []string{first("ListenerArn", "LoadBalancerArn", "TargetGroupArn", "LoadBalancerName",
		"GroupId", "RouteTableId", "InstanceId", "NetworkInterfaceId")}
}

func (g *Gateway) describe(ctx context.Context, api API, id string) Access {
	arn := func(resource string) string {
		return fmt.Sprintf("arn:aws:%s:%s:%s:%s", apis[api].signingName, g.options.Region, g.options.Account, resource)
	}
	prefix, _, _ := strings.Cut(id, "-")
	access := Access{Resource: id, Tags: map[string]string{}}
	var read Call
	switch {
	case id == "*" || api == STS:
		return access
	case api == ELB:
		access.Resource, read = arn("loadbalancer/"+id), newCall(ELB, "DescribeTags", "LoadBalancerNames.member.1", id)
	case api == ELBv2 && !strings.HasPrefix(id, "arn:"):
		return Access{Resource: arn(id), Missing: true}
	case api == ELBv2:
		read = newCall(ELBv2, "DescribeTags", "ResourceArns.member.1", id)
	case prefix == "sg":
		access.Resource, read = arn("security-group/"+id), newCall(EC2, "DescribeSecurityGroups", "GroupId.1", id)
	default:
		access.Resource = arn(ec2Types[prefix] + "/" + id)
		read = newCall(EC2, "DescribeTags", "Filter.1.Name", "resource-id", "Filter.1.Value.1", id)
	}
	response := g.correct(ctx, read)
	access.Missing = !response.OK()
	for _, tag := range response.find("//Tags/member") {
		access.Tags[textOf(tag, "Key")] = textOf(tag, "Value")
	}
	for _, tag := range response.find("//tagSet/item") {
		access.Tags[textOf(tag, "key")] = textOf(tag, "value")
	}
	if vpc := response.text("//securityGroupInfo/item/vpcId"); vpc != "" {
		access.VPC = arn("vpc/" + vpc)
	}
	return access
}
