package gateway

import (
	"context"
	"net/url"
	"slices"

	"github.com/beevik/etree"
)

// extraCertificates keeps a listener's SNI certificates apart from its default. moto has one list, and takes
// its first item for the default.
func extraCertificates() Interceptor {
	extra := map[string][]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		arn := call.Params.Get("ListenerArn")
		if call.Is(ELBv2, "ModifyListener") && call.Params.Get("Protocol") == "TCP" {
			delete(extra, arn)
		}
		if !call.Is(ELBv2, "AddListenerCertificates", "RemoveListenerCertificates", "DescribeListenerCertificates") {
			return next(ctx, call)
		}
		listener := next(ctx, newCall(ELBv2, "DescribeListeners", "ListenerArns.member.1", arn))
		if !listener.OK() {
			return listener
		}
		for _, member := range call.Members("Certificates.member") {
			certificate := member.Get("CertificateArn")
			extra[arn] = slices.DeleteFunc(extra[arn], func(other string) bool { return other == certificate })
			if call.Action == "AddListenerCertificates" {
				extra[arn] = append(extra[arn], certificate)
			}
		}
		return Empty(call).edit("//"+call.Action+"Result", func(result *etree.Element) {
			list := emptied(result, "Certificates")
			for _, certificate := range listener.texts("//CertificateArn") {
				addMember(list, "CertificateArn", certificate, "IsDefault", "true")
			}
			for _, certificate := range extra[arn] {
				addMember(list, "CertificateArn", certificate, "IsDefault", "false")
			}
		})
	}
}

// nlbSwitch reports a setting of an NLB that moto accepts and forgets.
func nlbSwitch(name string) Interceptor {
	values := map[string]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		response := next(ctx, call)
		if call.Params.Has(name) && response.OK() {
			values[call.Params.Get("LoadBalancerArn")+response.text("//LoadBalancerArn")] = call.Params.Get(name)
		}
		return editNLBs(call, response, func(arn string, balancer *etree.Element) {
			if value, ok := values[arn]; ok {
				setText(balancer, name, value)
			}
		})
	}
}

// emptyLogBucket refuses one even while logs are off.
func emptyLogBucket(ctx context.Context, call Call, next Handler) Response {
	isEmptyBucket := func(attribute url.Values) bool {
		return attribute.Get("Key") == "access_logs.s3.bucket" && attribute.Get("Value") == ""
	}
	if call.Is(ELBv2, "ModifyLoadBalancerAttributes") &&
		slices.ContainsFunc(call.Members("Attributes.member"), isEmptyBucket) {
		return refuse(call, "ValidationError", "The value of 'access_logs.s3.bucket' cannot be empty")
	}
	return next(ctx, call)
}

// deletionProtection keeps a protected load balancer, which moto deletes.
func deletionProtection(ctx context.Context, call Call, next Handler) Response {
	if call.Is(ELBv2, "DeleteLoadBalancer") {
		attributes := next(ctx,
			newCall(ELBv2, "DescribeLoadBalancerAttributes", "LoadBalancerArn", call.Params.Get("LoadBalancerArn")))
		if attributes.text("//Attributes/member[Key='deletion_protection.enabled']/Value") == "true" {
			return refuse(call, "OperationNotPermitted",
				"The load balancer cannot be deleted because deletion protection is enabled")
		}
	}
	return next(ctx, call)
}
