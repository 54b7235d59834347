package fake

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// certificates lists the default certificate first. If it was also added, it is listed twice.
func (l Listener) certificates() []v2types.Certificate {
	describe := func(arns []string, isDefault bool) []v2types.Certificate {
		return mapped(arns, func(arn string) v2types.Certificate {
			return v2types.Certificate{CertificateArn: &arn, IsDefault: new(isDefault)}
		})
	}
	return slices.Concat(describe(nonEmpty(l.CertificateARN), true), describe(l.ExtraCertificateARNs, false))
}

func (c nlbAPI) DescribeListenerCertificates(
	ctx context.Context, in *elbv2.DescribeListenerCertificatesInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeListenerCertificatesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeListenerCertificatesOutput, error) {
		_, l, err := s.listener(aws.ToString(in.ListenerArn))
		found, next, pageErr := elbPage(s, l.certificates(), func(certificate v2types.Certificate) string {
			if *certificate.IsDefault {
				return ""
			}
			return *certificate.CertificateArn
		}, in.Marker, in.PageSize)
		return &elbv2.DescribeListenerCertificatesOutput{Certificates: found, NextMarker: next}, cmp.Or(err, pageErr)
	})
}

func (s *state) editCertificates(
	listenerARN *string, given []v2types.Certificate, change func(*NLB, *Listener, string) error,
) error {
	if err := checkCertificateList(given, 1); err != nil {
		return err
	}
	return s.editListener(listenerARN, func(lb *NLB, l *Listener) error {
		return cmp.Or(invalidIf(l.Protocol != tls, "A %s listener has no certificates", l.Protocol),
			change(lb, l, aws.ToString(given[0].CertificateArn)))
	})
}

func (c nlbAPI) AddListenerCertificates(
	ctx context.Context, in *elbv2.AddListenerCertificatesInput, _ ...func(*elbv2.Options),
) (*elbv2.AddListenerCertificatesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.AddListenerCertificatesOutput, error) {
		out := &elbv2.AddListenerCertificatesOutput{}
		return out, s.editCertificates(in.ListenerArn, in.Certificates, func(lb *NLB, l *Listener, arn string) error {
			l.ExtraCertificateARNs = distinct(l.ExtraCertificateARNs, []string{arn})
			out.Certificates = l.certificates()
			all := distinct(mapped(lb.Listeners, func(l Listener) []string { return l.ExtraCertificateARNs })...)
			return cmp.Or(s.checkCertificate(arn),
				refuseIf(len(all) > s.Quotas.CertificatesPerNLB, "TooManyCertificates",
					"The quota of certificates has been reached"))
		})
	})
}

func (c nlbAPI) RemoveListenerCertificates(
	ctx context.Context, in *elbv2.RemoveListenerCertificatesInput, _ ...func(*elbv2.Options),
) (*elbv2.RemoveListenerCertificatesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.RemoveListenerCertificatesOutput, error) {
		out := &elbv2.RemoveListenerCertificatesOutput{}
		return out, s.editCertificates(in.ListenerArn, in.Certificates, func(_ *NLB, l *Listener, arn string) error {
			onlyDefault := arn == l.CertificateARN && !slices.Contains(l.ExtraCertificateARNs, arn)
			l.ExtraCertificateARNs = where(l.ExtraCertificateARNs, func(extra string) bool { return extra != arn })
			return refuseIf(onlyDefault, "OperationNotPermitted", "The default certificate cannot be removed")
		})
	})
}
