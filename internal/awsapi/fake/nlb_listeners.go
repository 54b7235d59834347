package fake

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const (
	tcp    = v2types.ProtocolEnumTcp
	tls    = v2types.ProtocolEnumTls
	udp    = v2types.ProtocolEnumUdp
	tcpUDP = v2types.ProtocolEnumTcpUdp
)

// groupProtocols lists the target group protocols that suit each listener protocol.
var groupProtocols = map[v2types.ProtocolEnum][]v2types.ProtocolEnum{
	tcp: {tcp, tcpUDP}, udp: {udp, tcpUDP}, tls: {tcp, tls}, tcpUDP: {tcpUDP},
}

func carriesUDP(protocol v2types.ProtocolEnum) bool { return oneOf(protocol, udp, tcpUDP) }

func (lb NLB) listenerIndex(arn string) int {
	return slices.IndexFunc(lb.Listeners, func(l Listener) bool { return l.ARN == arn })
}

func (lb NLB) sortListeners() {
	slices.SortFunc(lb.Listeners, func(a, b Listener) int { return cmp.Compare(a.Port, b.Port) })
}

func (s *state) listener(arn string) (NLB, Listener, error) {
	lb := s.NLBs[nameIn(arn)]
	if at := lb.listenerIndex(arn); at >= 0 {
		return lb, lb.Listeners[at], nil
	}
	return lb, Listener{}, cmp.Or(checkARN(arn, "listener"), absent(listenerNotFound, arn))
}

func (s *state) editListener(arn *string, change func(*NLB, *Listener) error) error {
	stored, l, err := s.listener(aws.ToString(arn))
	if err != nil {
		return err
	}
	return s.editNLB(&stored.ARN, func(lb *NLB) error { return change(lb, &lb.Listeners[lb.listenerIndex(l.ARN)]) })
}

// modify applies the fields that are given. Leaving TLS drops what belongs to it, but for an ALPN policy.
func (l *Listener) modify(in *elbv2.ModifyListenerInput) error {
	assign(&l.Port, in.Port)
	if l.Protocol = cmp.Or(in.Protocol, l.Protocol); l.Protocol != tls {
		l.CertificateARN, l.SSLPolicy, l.ExtraCertificateARNs = "", "", nil
		if l.ALPN == "None" {
			l.ALPN = ""
		}
	}
	assign(&l.SSLPolicy, in.SslPolicy)
	l.ALPN = cmp.Or(cmp.Or(in.AlpnPolicy...), l.ALPN)
	if len(in.Certificates) > 0 {
		l.CertificateARN = aws.ToString(in.Certificates[0].CertificateArn)
	}
	return cmp.Or(
		checkCount("ALPN policies", len(in.AlpnPolicy), 0, 1), checkCertificateList(in.Certificates, 0),
		checkCount("actions", len(in.DefaultActions), 0, 1), firstError(in.DefaultActions, l.forward))
}

func checkCertificateList(certificates []v2types.Certificate, least int) error {
	return cmp.Or(checkCount("certificates", len(certificates), least, 1),
		invalidIf(len(certificates) > 0 && certificates[0].IsDefault != nil, "IsDefault cannot be set"))
}

// checkListener checks a listener that lb already holds.
func (s *state) checkListener(lb NLB, l Listener) error {
	group, groupErr := s.targetGroup(l.TargetGroupARN)
	return cmp.Or(checkPort(l.Port),
		refuseIf(!has(groupProtocols, l.Protocol), "UnsupportedProtocol",
			"The protocol '%s' is not supported", l.Protocol),
		refuseIf(len(where(lb.Listeners, func(other Listener) bool { return other.Port == l.Port })) > 1,
			"DuplicateListener", "Another listener is on port %d", l.Port),
		s.checkTLS(l), groupErr, s.checkWeighted(lb, l),
		refuseIf(!oneOf(group.Protocol, groupProtocols[l.Protocol]...), "IncompatibleProtocols",
			"A %s listener cannot use a %s target group", l.Protocol, group.Protocol),
		conflictIf(group.VPCID != lb.VPCID, "The target group is in another VPC"),
		refuseIf(!oneOf(s.balancerOf(group.ARN).ARN, "", lb.ARN), "TargetGroupAssociationLimit",
			"'%s' serves another load balancer", group.Name),
		s.checkAddressing(lb), s.checkTargetQuota(lb, group))
}

func (s *state) checkTLS(l Listener) error {
	if l.Protocol != tls {
		return invalidIf(cmp.Or(l.CertificateARN, l.SSLPolicy, l.ALPN) != "",
			"A %s listener takes no certificate, TLS policy or ALPN policy", l.Protocol)
	}
	return cmp.Or(
		invalidIf(l.CertificateARN == "" || l.SSLPolicy == "",
			"A TLS listener needs a certificate and a security policy"),
		s.checkCertificate(l.CertificateARN),
		refuseIf(!isTLSPolicy(l.SSLPolicy), "SSLPolicyNotFound", "SSL policy '%s' not found", l.SSLPolicy),
		refuseIf(!oneOf(l.ALPN, "", "None", "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"),
			"ALPNPolicyNotFound", "ALPN policy '%s' not found", l.ALPN))
}

func (s *state) newListener(in *elbv2.CreateListenerInput) (Listener, error) {
	l := Listener{Attributes: listenerAttributes.defaults(), Tags: awsapi.Tags{}}
	if in.Protocol == tls {
		l.SSLPolicy = DefaultTLSPolicy
	}
	err := l.modify(&elbv2.ModifyListenerInput{
		Port: in.Port, Protocol: in.Protocol, SslPolicy: in.SslPolicy,
		AlpnPolicy: in.AlpnPolicy, Certificates: in.Certificates, DefaultActions: in.DefaultActions,
	})
	return l, cmp.Or(err, s.addELBTags(l.Tags, v2Tags(in.Tags)))
}

func (l Listener) same(other Listener) bool {
	return l.Port == other.Port && l.Protocol == other.Protocol && l.TargetGroupARN == other.TargetGroupARN &&
		l.CertificateARN == other.CertificateARN && l.SSLPolicy == other.SSLPolicy && l.ALPN == other.ALPN &&
		maps.Equal(l.Weights, other.Weights)
}

func (c nlbAPI) CreateListener(
	ctx context.Context, in *elbv2.CreateListenerInput, _ ...func(*elbv2.Options),
) (*elbv2.CreateListenerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.CreateListenerOutput, error) {
		l, err := s.newListener(in)
		if err != nil {
			return nil, err
		}
		err = s.editNLB(in.LoadBalancerArn, func(lb *NLB) error {
			if at := slices.IndexFunc(lb.Listeners, l.same); at >= 0 {
				l = lb.Listeners[at]
				return nil
			}
			lb.Listeners = append(lb.Listeners, l)
			err := cmp.Or(s.checkListener(*lb, l),
				refuseIf(len(lb.Listeners) > s.Quotas.ListenersPerNLB, "TooManyListeners",
					"The quota of listeners has been reached"))
			if err != nil {
				return err
			}
			l.ARN = s.newARN("listener/net/" + lb.Name + "/" + path.Base(lb.ARN))
			lb.Listeners[len(lb.Listeners)-1] = l
			lb.sortListeners()
			return nil
		})
		return &elbv2.CreateListenerOutput{Listeners: []v2types.Listener{s.describeListener(l)}}, err
	})
}

func (c nlbAPI) ModifyListener(
	ctx context.Context, in *elbv2.ModifyListenerInput, _ ...func(*elbv2.Options),
) (*elbv2.ModifyListenerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.ModifyListenerOutput, error) {
		out := &elbv2.ModifyListenerOutput{}
		return out, s.editListener(in.ListenerArn, func(lb *NLB, l *Listener) error {
			defer lb.sortListeners()
			err := l.modify(in)
			out.Listeners = []v2types.Listener{s.describeListener(*l)}
			return cmp.Or(err, s.checkListener(*lb, *l),
				conflictIf(carriesUDP(in.Protocol) && lb.IPAddressType == dualStack,
					"A dual-stack listener cannot be changed to %s", in.Protocol))
		})
	})
}

func (c nlbAPI) DeleteListener(
	ctx context.Context, in *elbv2.DeleteListenerInput, _ ...func(*elbv2.Options),
) (*elbv2.DeleteListenerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DeleteListenerOutput, error) {
		return &elbv2.DeleteListenerOutput{}, s.editListener(in.ListenerArn, func(lb *NLB, l *Listener) error {
			lb.Listeners = where(lb.Listeners, func(other Listener) bool { return other.ARN != l.ARN })
			return nil
		})
	})
}

func (c nlbAPI) DescribeListeners(
	ctx context.Context, in *elbv2.DescribeListenersInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeListenersOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeListenersOutput, error) {
		var found []Listener
		err := firstError(in.ListenerArns, func(arn string) error {
			_, l, err := s.listener(arn)
			found = append(found, l)
			return err
		})
		if in.LoadBalancerArn != nil {
			var lb NLB
			lb, err = s.nlb(*in.LoadBalancerArn)
			found = slices.Clone(lb.Listeners)
		}
		slices.SortFunc(found, func(a, b Listener) int { return cmp.Compare(a.ARN, b.ARN) })
		found, next, pageErr := elbPage(s, found, func(l Listener) string { return l.ARN }, in.Marker, in.PageSize)
		return &elbv2.DescribeListenersOutput{NextMarker: next, Listeners: mapped(found, s.describeListener)},
			cmp.Or(invalidIf((in.LoadBalancerArn == nil) == (len(in.ListenerArns) == 0),
				"Specify either listener ARNs or a load balancer ARN"), err, pageErr)
	})
}

func (s *state) describeListener(l Listener) v2types.Listener {
	return v2types.Listener{
		ListenerArn: &l.ARN, LoadBalancerArn: new(s.NLBs[nameIn(l.ARN)].ARN), Port: &l.Port, Protocol: l.Protocol,
		SslPolicy: optional(l.SSLPolicy), AlpnPolicy: nonEmpty(l.ALPN),
		Certificates: mapped(nonEmpty(l.CertificateARN), func(arn string) v2types.Certificate {
			return v2types.Certificate{CertificateArn: &arn}
		}),
		DefaultActions: []v2types.Action{l.action()},
	}
}
