package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/beevik/etree"
)

const defaultTLSPolicy = "ELBSecurityPolicy-2016-08"

type listenerSetting struct {
	protocol, certificate, policy string
	alpn                          []string
}

func (s listenerSetting) after(call Call) listenerSetting {
	s.protocol = cmp.Or(call.Params.Get("Protocol"), s.protocol)
	if s.protocol != "TLS" && s.protocol != "HTTPS" {
		return listenerSetting{protocol: s.protocol}
	}
	s.certificate = cmp.Or(call.Params.Get("Certificates.member.1.CertificateArn"), s.certificate)
	s.policy = cmp.Or(call.Params.Get("SslPolicy"), s.policy, defaultTLSPolicy)
	if alpn := call.Strings("AlpnPolicy.member"); alpn != nil {
		s.alpn = alpn
	}
	return s
}

func (s listenerSetting) writeTo(listener *etree.Element) {
	setText(listener, "Protocol", s.protocol)
	remove(listener, "Certificates", "SslPolicy", "AlpnPolicy")
	if s.certificate != "" {
		addMember(listener.CreateElement("Certificates"), "CertificateArn", s.certificate)
		setText(listener, "SslPolicy", s.policy)
		setStrings(listener, "AlpnPolicy", s.alpn)
	}
}

// listenerSettings keeps a listener's protocol and TLS settings in moto's place. moto cannot modify them on
// an NLB, and reports a TLS policy on plain listeners.
func listenerSettings() Interceptor {
	settings := map[string]listenerSetting{}
	return func(ctx context.Context, call Call, next Handler) Response {
		var response Response
		switch {
		case call.Is(ELBv2, "DescribeListeners"):
			response = next(ctx, call)
		case call.Is(ELBv2, "CreateListener", "ModifyListener"):
			setting := settings[call.Params.Get("ListenerArn")].after(call)
			if setting.protocol == "TLS" && setting.certificate == "" {
				return refuse(call, "ValidationError", "A certificate must be specified for TLS listeners")
			}
			if call.Action == "ModifyListener" {
				call = call.without("Protocol", "SslPolicy")
			}
			if response = next(ctx, call); response.OK() {
				settings[response.text("//ListenerArn")] = setting
			}
		default:
			return next(ctx, call)
		}
		return response.edit("//Listeners/member", func(listener *etree.Element) {
			if setting, ok := settings[textOf(listener, "ListenerArn")]; ok {
				setting.writeTo(listener)
			}
		})
	}
}

type forwarding struct {
	balancer string
	groups   []string
}

// forwardings holds where each listener sends traffic, by the listener's ARN.
type forwardings map[string]forwarding

func (f forwardings) learn(call Call, response Response) {
	switch {
	case !response.OK():
	case call.Is(ELBv2, "CreateListener", "ModifyListener"):
		to := forwarding{balancer: response.text("//LoadBalancerArn")}
		response.edit("//TargetGroupArn", func(arn *etree.Element) { to.groups = append(to.groups, arn.Text()) })
		f[response.text("//ListenerArn")] = to
	case call.Is(ELBv2, "DeleteListener"):
		delete(f, call.Params.Get("ListenerArn"))
	case call.Is(ELBv2, "DeleteLoadBalancer"):
		maps.DeleteFunc(f, func(_ string, to forwarding) bool {
			return to.balancer == call.Params.Get("LoadBalancerArn")
		})
	}
}

func (f forwardings) balancersOf(group string) []string {
	var arns []string
	for _, to := range f {
		if slices.Contains(to.groups, group) && !slices.Contains(arns, to.balancer) {
			arns = append(arns, to.balancer)
		}
	}
	return arns
}

// targetGroupsFollowListeners derives LoadBalancerArns, and the listing by load balancer, from the listeners
// that exist. moto's list only grows, and it answers TargetGroupNotFound for an empty listing.
func targetGroupsFollowListeners() Interceptor {
	listeners := forwardings{}
	return func(ctx context.Context, call Call, next Handler) Response {
		if !call.Is(ELBv2, "DescribeTargetGroups") {
			response := next(ctx, call)
			listeners.learn(call, response)
			return response
		}
		balancer := call.Params.Get("LoadBalancerArn")
		if balancer != "" {
			found := next(ctx, newCall(ELBv2, "DescribeLoadBalancers", "LoadBalancerArns.member.1", balancer))
			if !found.OK() {
				return found
			}
		}
		return next(ctx, call.without("LoadBalancerArn")).edit(targetGroupPath, func(group *etree.Element) {
			arns := listeners.balancersOf(textOf(group, "TargetGroupArn"))
			setStrings(group, "LoadBalancerArns", arns)
			if balancer != "" && !slices.Contains(arns, balancer) {
				group.Parent().RemoveChild(group)
			}
		})
	}
}
