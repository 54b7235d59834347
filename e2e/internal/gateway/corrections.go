package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/beevik/etree"
)

// MotoCorrections returns the interceptors that make moto 5.1 answer as AWS's documentation says. Some
// remember what moto forgets, so each gateway needs its own set. Order matters: those that answer a call
// by making others come first, so that these calls are corrected too.
func MotoCorrections() []Interceptor {
	return []Interceptor{
		dryRuns,
		emptyInstanceTopology,
		emptyGroupsForVPC,
		filterLimit,
		subnetIPv6State,
		atomicRuleBatches,
		securityGroupDependencies,

		missingClassicIsNotFound,
		deleteClassicListenersSingly,
		classicInstancesListedOnce,
		classicInstanceProtocols(),
		classicBackendPolicies(),
		classicZones(),
		classicDefaultHealthCheck,
		classicAttributeDefaults,

		repeatedCreates(),
		repeatedTargetGroupDelete,
		targetsOnSeveralPorts(),
		addressZones,
		atomicRegistration,
		absentTargetsDeregister,
		targetGroupsFollowListeners(),
		extraCertificates(),
		listenerSettings(),
		targetGroupHealthChecks(),
		targetGroupAttributeDefaults(),
		longestDeregistrationDelay(),
		nlbAttributeDefaults,
		emptyLogBucket,
		deletionProtection,
		nlbSwitch("EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic"),
		nlbSwitch("EnablePrefixForIpv6SourceNat"),
		nlbAddresses(),
		nlbInOneZone(),
		nlbHostnameAndScheme,
		fiftyTags(),
		nlbARNs(),
	}
}

const (
	maxTags            = 50
	maxDescribedByTags = 20
)

// fiftyTags keeps ELB's tags in moto's place, since moto stops at 10.
func fiftyTags() Interceptor {
	stored := map[string]map[string]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		resources := append(call.Strings("LoadBalancerNames.member"), call.Strings("ResourceArns.member")...)
		switch call.Action {
		case "CreateLoadBalancer", "CreateTargetGroup", "CreateListener":
			tags := withTagsOf(call, nil)
			if len(tags) > maxTags {
				return refuse(call, "TooManyTags", "The quota for tags has been reached")
			}
			response := next(ctx, call.without("Tags"))
			if response.OK() {
				stored[createdID(call, response)] = tags
			}
			return response
		case "AddTags", "RemoveTags":
			return changeTags(ctx, call, next, stored, resources)
		case "DescribeTags":
			if len(resources) > maxDescribedByTags {
				return refuse(call, "ValidationError", "At most 20 resources can be described in one call")
			}
			return next(ctx, call).edit("//TagDescriptions/member", func(resource *etree.Element) {
				tags := stored[textOf(resource, "LoadBalancerName")+textOf(resource, "ResourceArn")]
				list := emptied(resource, "Tags")
				for _, key := range slices.Sorted(maps.Keys(tags)) {
					setText(addMember(list, "Key", key), "Value", tags[key])
				}
			})
		}
		return next(ctx, call)
	}
}

func changeTags(
	ctx context.Context, call Call, next Handler, stored map[string]map[string]string, resources []string,
) Response {
	changed := map[string]map[string]string{}
	for _, resource := range resources {
		changed[resource] = withTagsOf(call, stored[resource])
		if len(changed[resource]) > maxTags {
			return refuse(call, "TooManyTags", "The quota for tags has been reached")
		}
	}
	response := next(ctx, call.without("Tags"))
	if response.OK() {
		maps.Copy(stored, changed)
	}
	return response
}

// withTagsOf returns a copy of tags with the call's additions or removals made.
func withTagsOf(call Call, tags map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, tags)
	for _, tag := range call.Members("Tags.member") {
		if call.Action == "RemoveTags" {
			delete(result, tag.Get("Key"))
		} else {
			result[tag.Get("Key")] = tag.Get("Value")
		}
	}
	for _, key := range call.Strings("TagKeys.member") {
		delete(result, key)
	}
	return result
}

// createdID is the name of a new Classic load balancer, or the ARN of a new ELBv2 resource.
func createdID(call Call, response Response) string {
	if call.API == ELB {
		return call.Params.Get("LoadBalancerName")
	}
	return response.text("//" + call.Action[len("Create"):] + "Arn")
}
