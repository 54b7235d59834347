package fake

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

const (
	tlsPolicyType = "SSLNegotiationPolicyType"
	// DefaultTLSPolicy is what AWS gives a secure listener of either kind that names no policy.
	DefaultTLSPolicy = "ELBSecurityPolicy-2016-08"
)

func (l ClassicListener) secure() bool { return oneOf(l.Protocol, "SSL", "HTTPS") }

func (l ClassicListener) same(other ClassicListener) bool {
	l.Policies, other.Policies = nil, nil
	return reflect.DeepEqual(l, other)
}

func (l ClassicListener) describe() elbtypes.ListenerDescription {
	return elbtypes.ListenerDescription{PolicyNames: slices.Clone(l.Policies), Listener: &elbtypes.Listener{
		LoadBalancerPort: l.Port, Protocol: &l.Protocol, InstancePort: &l.InstancePort,
		InstanceProtocol: &l.InstanceProtocol, SSLCertificateId: optional(l.CertificateID),
	}}
}

// plainProtocols maps each protocol that Classic knows to its form without TLS.
var plainProtocols = map[string]string{"TCP": "TCP", "SSL": "TCP", "HTTP": "HTTP", "HTTPS": "HTTP"}

func (s *state) parseClassicListener(in elbtypes.Listener) (ClassicListener, error) {
	l := ClassicListener{
		Port: in.LoadBalancerPort, InstancePort: aws.ToInt32(in.InstancePort),
		Protocol: strings.ToUpper(aws.ToString(in.Protocol)), CertificateID: aws.ToString(in.SSLCertificateId),
	}
	l.InstanceProtocol = cmp.Or(strings.ToUpper(aws.ToString(in.InstanceProtocol)), plainProtocols[l.Protocol])
	return l, cmp.Or(checkPort(l.Port), checkPort(l.InstancePort),
		refuseIf(!has(plainProtocols, l.Protocol), "UnsupportedProtocol",
			"The protocol '%s' is not supported", l.Protocol),
		invalidIf(plainProtocols[l.Protocol] != plainProtocols[l.InstanceProtocol],
			"%s cannot forward to %s", l.Protocol, l.InstanceProtocol),
		invalidIf(l.secure() != (l.CertificateID != ""), "Secure listeners, and only they, have a certificate"),
		firstError(nonEmpty(l.CertificateID), s.checkCertificate))
}

func (lb Classic) listenerAt(port int32) (int, bool) {
	return slices.BinarySearchFunc(lb.Listeners, port, func(l ClassicListener, port int32) int {
		return cmp.Compare(l.Port, port)
	})
}

func (s *state) addClassicListeners(lb *Classic, listeners []elbtypes.Listener) error {
	return cmp.Or(required("Listeners", len(listeners)), firstError(listeners, func(in elbtypes.Listener) error {
		l, err := s.parseClassicListener(in)
		at, taken := lb.listenerAt(l.Port)
		if err != nil || taken {
			return cmp.Or(err, refuseIf(taken && !l.same(lb.Listeners[at]), "DuplicateListener",
				"Another listener is on port %d", l.Port))
		}
		if l.secure() {
			l.Policies = []string{DefaultTLSPolicy}
			lb.Policies[DefaultTLSPolicy] = ClassicPolicy{
				tlsPolicyType, map[string]string{"Reference-Security-Policy": DefaultTLSPolicy},
			}
		}
		lb.Listeners = slices.Insert(lb.Listeners, at, l)
		clash := slices.ContainsFunc(lb.Listeners, func(other ClassicListener) bool {
			return other.InstancePort == l.InstancePort &&
				isPlain(other.InstanceProtocol) != isPlain(l.InstanceProtocol)
		})
		return cmp.Or(
			conflictIf(clash, "Listeners cannot reach instance port %d both with and without TLS", l.InstancePort),
			conflictIf(len(lb.Listeners) > s.Quotas.ListenersPerClassic, "The quota of listeners has been reached"))
	}))
}

func isPlain(protocol string) bool { return plainProtocols[protocol] == protocol }

func (c classicAPI) CreateLoadBalancerListeners(
	ctx context.Context, in *elb.CreateLoadBalancerListenersInput, _ ...func(*elb.Options),
) (*elb.CreateLoadBalancerListenersOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.CreateLoadBalancerListenersOutput, error) {
		out := &elb.CreateLoadBalancerListenersOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			return s.addClassicListeners(lb, in.Listeners)
		})
	})
}

func (c classicAPI) DeleteLoadBalancerListeners(
	ctx context.Context, in *elb.DeleteLoadBalancerListenersInput, _ ...func(*elb.Options),
) (*elb.DeleteLoadBalancerListenersOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DeleteLoadBalancerListenersOutput, error) {
		return &elb.DeleteLoadBalancerListenersOutput{}, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			lb.Listeners = where(lb.Listeners, func(l ClassicListener) bool {
				return !slices.Contains(in.LoadBalancerPorts, l.Port)
			})
			return required("Ports", len(in.LoadBalancerPorts))
		})
	})
}

func (s *state) editClassicListener(name *string, port int32, change func(*Classic, *ClassicListener) error) error {
	return s.editClassic(name, func(lb *Classic) error {
		at, found := lb.listenerAt(port)
		if !found {
			return refuse(listenerNotFound, "No listener is on port %d", port)
		}
		return change(lb, &lb.Listeners[at])
	})
}

func (c classicAPI) SetLoadBalancerListenerSSLCertificate(
	ctx context.Context, in *elb.SetLoadBalancerListenerSSLCertificateInput, _ ...func(*elb.Options),
) (*elb.SetLoadBalancerListenerSSLCertificateOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.SetLoadBalancerListenerSSLCertificateOutput, error) {
		out := &elb.SetLoadBalancerListenerSSLCertificateOutput{}
		return out, s.editClassicListener(in.LoadBalancerName, in.LoadBalancerPort,
			func(_ *Classic, l *ClassicListener) error {
				l.CertificateID = aws.ToString(in.SSLCertificateId)
				return cmp.Or(conflictIf(!l.secure(), "The listener on port %d is not secure", l.Port),
					s.checkCertificate(l.CertificateID))
			})
	})
}

var policyName = regexp.MustCompile(`^[a-zA-Z0-9-]+$`)

func (c classicAPI) CreateLoadBalancerPolicy(
	ctx context.Context, in *elb.CreateLoadBalancerPolicyInput, _ ...func(*elb.Options),
) (*elb.CreateLoadBalancerPolicyOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.CreateLoadBalancerPolicyOutput, error) {
		return &elb.CreateLoadBalancerPolicyOutput{}, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			name := aws.ToString(in.PolicyName)
			policy := ClassicPolicy{aws.ToString(in.PolicyTypeName), map[string]string{}}
			for _, attribute := range in.PolicyAttributes {
				policy.Attributes[aws.ToString(attribute.AttributeName)] = aws.ToString(attribute.AttributeValue)
			}
			taken := has(lb.Policies, name)
			lb.Policies[name] = policy
			reference, refers := policy.Attributes["Reference-Security-Policy"]
			return cmp.Or(
				invalidIf(!policyName.MatchString(name),
					"A policy name holds only letters, digits and hyphens, unlike '%s'", name),
				refuseIf(taken, "DuplicatePolicyName", "The policy '%s' already exists", name),
				refuseIf(!oneOf(policy.Type, tlsPolicyType, proxyPolicyType, authenticationPolicyType,
					"PublicKeyPolicyType"),
					"PolicyTypeNotFound", "No policy type '%s'", policy.Type),
				conflictIf(refers && !isTLSPolicy(reference), "Unknown security policy '%s'", reference))
		})
	})
}

const (
	proxyPolicyType          = "ProxyProtocolPolicyType"
	authenticationPolicyType = "BackendServerAuthenticationPolicyType"
	// CookiePolicyType is a stickiness policy, which only a test can add.
	CookiePolicyType = "LBCookieStickinessPolicyType"
)

func (lb Classic) describePolicies() *elbtypes.Policies {
	out := &elbtypes.Policies{}
	for _, name := range slices.Sorted(maps.Keys(lb.Policies)) {
		if lb.Policies[name].Type == CookiePolicyType {
			out.LBCookieStickinessPolicies = append(out.LBCookieStickinessPolicies, elbtypes.LBCookieStickinessPolicy{
				PolicyName: &name,
			})
		} else {
			out.OtherPolicies = append(out.OtherPolicies, name)
		}
	}
	return out
}

func isTLSPolicy(name string) bool { return strings.HasPrefix(name, "ELBSecurityPolicy-") }

func (lb Classic) checkPolicies(names []string, types ...string) error {
	return firstError(names, func(name string) error {
		return cmp.Or(
			refuseIf(!has(lb.Policies, name), "PolicyNotFound", "There is no policy '%s'", name),
			conflictIf(!oneOf(lb.Policies[name].Type, types...), "The policy '%s' cannot be used here", name))
	})
}

func (c classicAPI) SetLoadBalancerPoliciesOfListener(
	ctx context.Context, in *elb.SetLoadBalancerPoliciesOfListenerInput, _ ...func(*elb.Options),
) (*elb.SetLoadBalancerPoliciesOfListenerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.SetLoadBalancerPoliciesOfListenerOutput, error) {
		out := &elb.SetLoadBalancerPoliciesOfListenerOutput{}
		return out, s.editClassicListener(in.LoadBalancerName, in.LoadBalancerPort,
			func(lb *Classic, l *ClassicListener) error {
				l.Policies = distinct(in.PolicyNames)
				forTLS := where(l.Policies, func(name string) bool { return lb.Policies[name].Type == tlsPolicyType })
				return cmp.Or(
					invalidIf(in.PolicyNames == nil, "PolicyNames is required, even if empty"),
					lb.checkPolicies(l.Policies, tlsPolicyType, CookiePolicyType),
					conflictIf(len(forTLS) > 1 || len(forTLS) > 0 && !l.secure(),
						"Only a secure listener takes a TLS policy, and only one"))
			})
	})
}

func (c classicAPI) SetLoadBalancerPoliciesForBackendServer(
	ctx context.Context, in *elb.SetLoadBalancerPoliciesForBackendServerInput, _ ...func(*elb.Options),
) (*elb.SetLoadBalancerPoliciesForBackendServerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.SetLoadBalancerPoliciesForBackendServerOutput, error) {
		out := &elb.SetLoadBalancerPoliciesForBackendServerOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			port := aws.ToInt32(in.InstancePort)
			lb.BackendPolicies[port] = distinct(in.PolicyNames)
			if len(in.PolicyNames) == 0 {
				delete(lb.BackendPolicies, port)
			}
			return cmp.Or(checkPort(port),
				invalidIf(in.PolicyNames == nil, "PolicyNames is required, even if empty"),
				lb.checkPolicies(in.PolicyNames, proxyPolicyType, authenticationPolicyType))
		})
	})
}
