package nlb

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func (l *listener) readCertificates(ctx context.Context, reader awsapi.ELBV2Reader) error {
	found, err := awsapi.Collect(ctx,
		elbv2.NewDescribeListenerCertificatesPaginator(reader, &elbv2.DescribeListenerCertificatesInput{ListenerArn: &l.arn}),
		func(page *elbv2.DescribeListenerCertificatesOutput) []types.Certificate { return page.Certificates })
	for _, certificate := range found {
		if !aws.ToBool(certificate.IsDefault) {
			l.extraCertificates = append(l.extraCertificates, aws.ToString(certificate.CertificateArn))
		}
	}
	return err
}

// diffCertificates follows the certificates after the first, which clients choose by SNI.
// It removes only those that it added. AWS takes one a call.
func (l *listener) diffCertificates(goal *balancer.Goal, wanted spec.Listener) (add, remove plan.Plan) {
	if wanted.Protocol != spec.TLS {
		return nil, nil
	}
	scope, extra := record.Certificate(wanted.Port), wanted.Certificates[1:]
	goal.Ledger.Next.Add(scope, extra...)
	if l.unreadable {
		return nil, nil
	}
	for _, arn := range extra {
		if !slices.Contains(l.extraCertificates, arn) {
			add = append(add, plan.IfChanged(listenerName(wanted.Port), plan.Added("SNI certificate", arn), func(ctx context.Context, w awsapi.Writers) error {
				_, err := w.ELBV2.AddListenerCertificates(ctx, &elbv2.AddListenerCertificatesInput{ListenerArn: &l.arn, Certificates: []types.Certificate{{CertificateArn: &arn}}})
				return err
			})...)
		}
	}
	for _, arn := range l.extraCertificates {
		// AWS does not let the default certificate be removed, even from the list.
		if arn == wanted.Certificates[0] && goal.Ledger.Old.Has(scope, arn) {
			goal.Ledger.Next.Add(scope, arn)
		} else if goal.Ledger.Old.Has(scope, arn) && !slices.Contains(extra, arn) {
			remove = append(remove, plan.IfChanged(listenerName(wanted.Port), plan.Removed("SNI certificate", arn), func(ctx context.Context, w awsapi.Writers) error {
				_, err := w.ELBV2.RemoveListenerCertificates(ctx, &elbv2.RemoveListenerCertificatesInput{ListenerArn: &l.arn, Certificates: []types.Certificate{{CertificateArn: &arn}}})
				return err
			})...)
		}
	}
	return add.Optionally(), remove.Optionally()
}
