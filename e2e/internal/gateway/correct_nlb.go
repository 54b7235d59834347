package gateway

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// editNLBs changes each load balancer in an answer that lists some, and leaves other answers alone.
func editNLBs(call Call, response Response, change func(arn string, balancer *etree.Element)) Response {
	if !call.Is(ELBv2, "CreateLoadBalancer", "DescribeLoadBalancers") {
		return response
	}
	return response.edit("//LoadBalancers/member[Type='network']", func(balancer *etree.Element) {
		change(textOf(balancer, "LoadBalancerArn"), balancer)
	})
}

// repeatedCreates answers an identical repeat with the existing resource, and refuses a clash. moto makes a
// second load balancer or listener either way, and refuses a target group either way.
func repeatedCreates() Interceptor {
	clashCodes := map[string]string{
		"CreateLoadBalancer": "DuplicateLoadBalancerName",
		"CreateTargetGroup":  "DuplicateTargetGroupName",
		"CreateListener":     "DuplicateListener",
	}
	type creation struct{ settings, arn string }
	created := map[string]creation{}
	return func(ctx context.Context, call Call, next Handler) Response {
		if call.API != ELBv2 || clashCodes[call.Action] == "" {
			return next(ctx, call)
		}
		kind, settings := strings.TrimPrefix(call.Action, "Create"), call.without("Tags").Params.Encode()
		identity := kind + " " + call.Params.Get("Name")
		if kind == "Listener" {
			identity = call.Params.Get("LoadBalancerArn") + " " + call.Params.Get("Port")
		}
		if earlier, ok := created[identity]; ok {
			describe := newCall(ELBv2, "Describe"+kind+"s", kind+"Arns.member.1", earlier.arn)
			switch existing := next(ctx, describe); {
			case existing.text("//"+kind+"Arn") == "":
			case earlier.settings == settings:
				return existing.as(describe, call)
			default:
				return refuse(call, clashCodes[call.Action], "It already exists, with different settings")
			}
		}
		response := next(ctx, call)
		if response.OK() {
			created[identity] = creation{settings, createdID(call, response)}
		}
		return response
	}
}

var classicHostname = regexp.MustCompile(`\.([a-z0-9-]+)\.elb\.amazonaws\.com$`)

// nlbHostnameAndScheme puts the region after "elb", which is how controllers tell an NLB's hostname from a
// Classic one, and reports the default scheme.
func nlbHostnameAndScheme(ctx context.Context, call Call, next Handler) Response {
	return editNLBs(call, next(ctx, call), func(_ string, balancer *etree.Element) {
		setText(balancer, "DNSName",
			classicHostname.ReplaceAllString(textOf(balancer, "DNSName"), ".elb.$1.amazonaws.com"))
		setDefault(balancer, "Scheme", "internet-facing")
	})
}

// nlbARNs shows "net/" in the ARNs of an NLB and its listeners, where moto has "app/".
func nlbARNs() Interceptor {
	isNLB := map[string]bool{}
	inMoto, inAWS := regexp.MustCompile(`/app/[^/<]+/`), regexp.MustCompile(`(:loadbalancer|:listener)/net/`)
	return func(ctx context.Context, call Call, next Handler) Response {
		if call.API != ELBv2 {
			return next(ctx, call)
		}
		if call.Action == "CreateLoadBalancer" {
			isNLB[call.Params.Get("Name")] = call.Params.Get("Type") == "network"
		}
		params := url.Values{}
		for name := range call.Params {
			params.Set(name, inAWS.ReplaceAllString(call.Params.Get(name), "$1/app/"))
		}
		call.Params = params
		response := next(ctx, call)
		response.Body = inMoto.ReplaceAllFunc(response.Body, func(part []byte) []byte {
			if name := string(part[len("/app/") : len(part)-1]); isNLB[name] {
				return fmt.Appendf(nil, "/net/%s/", name)
			}
			return part
		})
		return response
	}
}

// nlbAddresses reports the Elastic IP and private address given for each subnet.
func nlbAddresses() Interceptor {
	type placement struct{ arn, subnet string }
	mappings := map[placement]url.Values{}
	return func(ctx context.Context, call Call, next Handler) Response {
		response := next(ctx, call)
		if call.Is(ELBv2, "CreateLoadBalancer", "SetSubnets") && response.OK() {
			arn := call.Params.Get("LoadBalancerArn") + response.text("//LoadBalancerArn")
			for _, mapping := range call.Members("SubnetMappings.member") {
				mappings[placement{arn, mapping.Get("SubnetId")}] = mapping
			}
		}
		return editNLBs(call, response, func(arn string, balancer *etree.Element) {
			for _, zone := range balancer.FindElements("AvailabilityZones/member") {
				mapping := mappings[placement{arn, textOf(zone, "SubnetId")}]
				if eip, private := mapping.Get("AllocationId"), mapping.Get("PrivateIPv4Address"); eip+private != "" {
					addMember(emptied(zone, "LoadBalancerAddresses"), "AllocationId", eip,
						"PrivateIPv4Address", private)
				}
			}
		})
	}
}

// nlbInOneZone lets SetSubnets leave a single subnet, which moto refuses.
func nlbInOneZone() Interceptor {
	zones, onlySubnet := subnetZones{}, map[string]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		response := next(ctx, call)
		if call.Is(ELBv2, "SetSubnets") {
			arn, subnets := call.Params.Get("LoadBalancerArn"), call.Strings("Subnets.member")
			for _, mapping := range call.Members("SubnetMappings.member") {
				subnets = append(subnets, mapping.Get("SubnetId"))
			}
			if len(subnets) == 1 && response.ErrorCode() == "InvalidConfigurationRequest" {
				onlySubnet[arn] = subnets[0]
				return Empty(call)
			}
			if response.OK() {
				delete(onlySubnet, arn)
			}
		}
		return editNLBs(call, response, func(arn string, balancer *etree.Element) {
			if subnet, ok := onlySubnet[arn]; ok {
				addMember(emptied(balancer, "AvailabilityZones"),
					"SubnetId", subnet, "ZoneName", zones.of(ctx, next, subnet))
			}
		})
	}
}

// nlbAttributeDefaults adds the attributes that moto reports only once they are set.
func nlbAttributeDefaults(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(ELBv2, "DescribeLoadBalancerAttributes") {
		return next(ctx, call)
	}
	return withAttributeDefaults(next(ctx, call), map[string]string{
		"access_logs.s3.enabled":            "false",
		"access_logs.s3.bucket":             "",
		"access_logs.s3.prefix":             "",
		"deletion_protection.enabled":       "false",
		"load_balancing.cross_zone.enabled": "false",
	})
}

func withAttributeDefaults(response Response, defaults map[string]string) Response {
	return response.edit("//Attributes", func(list *etree.Element) {
		for _, key := range slices.Sorted(maps.Keys(defaults)) {
			setText(addMember(list, "Key", key), "Value", defaults[key])
		}
		dropRepeats(list, "Key")
	})
}
