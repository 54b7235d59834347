package nlb

import (
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// diffCertificates follows the certificates after the first, which clients choose by SNI.
// It removes only those that it added. AWS takes one a call.
// keepDefault is the addition of the certificate that is about to stop being the default.
func (d *differ) diffCertificates(have Listener, wanted spec.Listener) (keepDefault, add, remove plan.Plan) {
	if wanted.Protocol != traffic.TLS {
		return nil, nil, nil
	}
	extra := wanted.Certificates[1:]
	d.Update.Next.Certificates.Add(wanted.Port, extra...)
	if have.CertificatesDenied {
		d.noteDenied(DescribeListenerCertificates, len(wanted.Certificates))
		if slices.Contains(extra, have.Certificate) {
			keepDefault = plan.Unknown()
		}
		return keepDefault, nil, nil
	}
	resource := balancer.ListenerName(wanted.Port)
	for _, arn := range extra {
		if slices.Contains(have.ExtraCertificates, arn) {
			continue
		}
		input := elbv2.AddListenerCertificatesInput{ListenerArn: &have.ARN, Certificates: certificateList(arn)}
		step := plan.IfChanged(resource, plan.Added("SNI certificate", arn), input).As(plan.Optional)
		if arn == have.Certificate {
			keepDefault = step
		}
		add = append(add, step...)
	}
	for _, arn := range have.ExtraCertificates {
		switch {
		case !d.Update.Old.Certificates[arn].Has(wanted.Port) || slices.Contains(extra, arn):
		case arn == wanted.Certificates[0]:
			// AWS does not let the default certificate be removed, even from the list.
			d.Update.Next.Certificates.Add(wanted.Port, arn)
		default:
			input := elbv2.RemoveListenerCertificatesInput{ListenerArn: &have.ARN, Certificates: certificateList(arn)}
			remove = append(remove, plan.IfChanged(resource, plan.Removed("SNI certificate", arn), input)...)
		}
	}
	return keepDefault, add, remove.As(plan.Optional).Requiring(add)
}

func certificateList(arn string) []elbv2types.Certificate {
	return []elbv2types.Certificate{{CertificateArn: &arn}}
}
