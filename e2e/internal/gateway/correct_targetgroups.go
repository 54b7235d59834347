package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/beevik/etree"
)

const targetGroupPath = "//TargetGroups/member"

// repeatedTargetGroupDelete lets the deletion of a missing target group succeed.
func repeatedTargetGroupDelete(ctx context.Context, call Call, next Handler) Response {
	response := next(ctx, call)
	if call.Is(ELBv2, "DeleteTargetGroup") && response.ErrorCode() == "TargetGroupNotFound" {
		return Empty(call)
	}
	return response
}

// targetGroupHealthChecks reports a path and a matcher for HTTP and HTTPS checks only, with ELB's defaults.
// moto drops a changed matcher, and keeps the path after a switch to TCP.
func targetGroupHealthChecks() Interceptor {
	matchers := map[string]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		if !call.Is(ELBv2, "CreateTargetGroup", "ModifyTargetGroup", "DescribeTargetGroups") {
			return next(ctx, call)
		}
		return next(ctx, call).edit(targetGroupPath, func(group *etree.Element) {
			arn := textOf(group, "TargetGroupArn")
			matchers[arn] = cmp.Or(call.Params.Get("Matcher.HttpCode"), matchers[arn], "200-399")
			if strings.HasPrefix(textOf(group, "HealthCheckProtocol"), "HTTP") {
				setText(group, "Matcher/HttpCode", matchers[arn])
				setDefault(group, "HealthCheckPath", "/")
			} else {
				remove(group, "Matcher", "HealthCheckPath")
			}
		})
	}
}

// targetGroupAttributeDefaults adds the attributes that moto reports only once they are set.
func targetGroupAttributeDefaults() Interceptor {
	preservesClientIP := map[string]bool{}
	return func(ctx context.Context, call Call, next Handler) Response {
		response := next(ctx, call)
		switch {
		case call.Is(ELBv2, "CreateTargetGroup") && response.OK():
			preservesClientIP[createdID(call, response)] =
				call.Params.Get("TargetType") != "ip" || strings.Contains(call.Params.Get("Protocol"), "UDP")
		case call.Is(ELBv2, "DescribeTargetGroupAttributes"):
			return withAttributeDefaults(response, map[string]string{
				"proxy_protocol_v2.enabled":  "false",
				"preserve_client_ip.enabled": fmt.Sprint(preservesClientIP[call.Params.Get("TargetGroupArn")]),
			})
		}
		return response
	}
}

// longestDeregistrationDelay accepts a delay of 3600 seconds, one more than moto does.
func longestDeregistrationDelay() Interceptor {
	const key, longest = "deregistration_delay.timeout_seconds", "3600"
	isLongest := map[string]bool{}
	return func(ctx context.Context, call Call, next Handler) Response {
		if !call.Is(ELBv2, "ModifyTargetGroupAttributes", "DescribeTargetGroupAttributes") {
			return next(ctx, call)
		}
		arn := call.Params.Get("TargetGroupArn")
		wanted := isLongest[arn]
		for i, attribute := range call.Members("Attributes.member") {
			if attribute.Get("Key") != key {
				continue
			}
			if wanted = attribute.Get("Value") == longest; wanted {
				call = call.with(fmt.Sprintf("Attributes.member.%d.Value", i+1), "3599")
			}
		}
		return next(ctx, call).edit("//Attributes/member[Key='"+key+"']", func(attribute *etree.Element) {
			if isLongest[arn] = wanted; wanted {
				setText(attribute, "Value", longest)
			}
		})
	}
}
