package nlb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

type listener struct {
	// arn is empty until the plan has created the listener.
	arn      string
	protocol spec.Protocol
	// group is nil when the listener forwards to a target group that is not ours.
	group                        *targetGroup
	certificate, tlsPolicy, alpn string

	// These are read only if the Service sets them or has, and unreadable says that IAM then denied it.
	extraCertificates []string
	attributes        spec.Attributes
	unreadable        bool
}

func listenerName(port int32) string { return fmt.Sprintf("listener %d", port) }

func (l *listener) groupName() string {
	if l.group == nil {
		return ""
	}
	return l.group.name
}

func (b *Balancer) diffListener(goal *balancer.Goal, wanted spec.Listener, group *targetGroup) plan.Plan {
	have := cmp.Or(b.listeners[wanted.Port], &listener{})
	var replace plan.Plan
	if have.arn != "" && have.protocol != wanted.Protocol && wanted.Protocol.CarriesUDP() && wanted.IPv6 {
		// The SDK says that a dual-stack NLB's listener cannot be changed to UDP. This plan may be what makes it dual-stack.
		replace, have = plan.Plan{have.remove(wanted.Port)}, &listener{}
	}
	add, remove := have.diffCertificates(goal, wanted)
	forwarding := b.diffForwarding(goal, wanted, have, group)
	// A default certificate that becomes an extra one is added before it stops being the default.
	if have.protocol == spec.TLS {
		forwarding, add = slices.Concat(add, have.dropALPN(wanted), forwarding), nil
	}
	return slices.Concat(replace, forwarding, add, remove, have.diffAttributes(goal, wanted))
}

// dropALPN comes before a change from TLS, which removes only the certificate and the TLS policy.
func (l *listener) dropALPN(wanted spec.Listener) plan.Plan {
	var changes plan.Changes
	if wanted.Protocol != spec.TLS {
		plan.Compare(&changes, "ALPN", cmp.Or(l.alpn, spec.NoALPN), spec.NoALPN)
	}
	return plan.IfChanged(listenerName(wanted.Port), changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.ModifyListener(ctx, &elbv2.ModifyListenerInput{ListenerArn: &l.arn, AlpnPolicy: []string{spec.NoALPN}})
		return err
	})
}

// diffForwarding changes a listener in place, between TCP and TLS too: a port can have only one.
func (b *Balancer) diffForwarding(goal *balancer.Goal, wanted spec.Listener, have *listener, group *targetGroup) plan.Plan {
	want := &listener{protocol: wanted.Protocol, group: group}
	var changes plan.Changes
	plan.Compare(&changes, "protocol", have.protocol, want.protocol)
	plan.Compare(&changes, "target group", have.groupName(), want.groupName())
	interrupts := len(changes) > 0
	alpn := record.Resolve(goal.Ledger, "alpn", goal.ALPN, spec.NoALPN)
	if policy := goal.ResolveTLSPolicy(); want.protocol == spec.TLS {
		want.certificate, want.tlsPolicy = wanted.Certificates[0], cmp.Or(policy, spec.DefaultTLSPolicy)
		if have.protocol == spec.TLS {
			want.tlsPolicy = cmp.Or(policy, have.tlsPolicy)
		}
		plan.Compare(&changes, "certificate", have.certificate, want.certificate)
		plan.Compare(&changes, "TLS policy", have.tlsPolicy, want.tlsPolicy)
		if want.alpn = alpn; alpn != "" {
			plan.Compare(&changes, "ALPN", cmp.Or(have.alpn, spec.NoALPN), alpn)
		}
	}
	if have.arn != "" {
		return plan.IfChanged(listenerName(wanted.Port), changes, func(ctx context.Context, w awsapi.Writers) error {
			input := want.input()
			input.ListenerArn = &have.arn
			if have.protocol == want.protocol && want.protocol.CarriesUDP() {
				input.Protocol = "" // A dual-stack NLB may take it for a change to UDP.
			}
			_, err := w.ELBV2.ModifyListener(ctx, input)
			return err
		}).Interrupting(interrupts)
	}
	return plan.Plan{{Action: plan.Create, Resource: listenerName(wanted.Port), Changes: changes, Run: func(ctx context.Context, w awsapi.Writers) error {
		input := want.input()
		created, err := w.ELBV2.CreateListener(ctx, &elbv2.CreateListenerInput{
			LoadBalancerArn: b.ARN(), Port: &wanted.Port, Protocol: input.Protocol, DefaultActions: input.DefaultActions,
			Certificates: input.Certificates, SslPolicy: input.SslPolicy, AlpnPolicy: input.AlpnPolicy, Tags: pairsOf[types.Tag](goal.TagsWith(goal.OwnerTags())),
		})
		if err != nil {
			return err
		}
		made, err := only(created.Listeners)
		have.arn = aws.ToString(made.ListenerArn)
		return err
	}}}
}

func (l *listener) input() *elbv2.ModifyListenerInput {
	input := &elbv2.ModifyListenerInput{
		Protocol:       types.ProtocolEnum(l.protocol),
		DefaultActions: []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: &l.group.arn}},
	}
	if l.protocol == spec.TLS {
		input.Certificates = []types.Certificate{{CertificateArn: &l.certificate}}
	}
	if l.alpn != "" {
		input.AlpnPolicy = []string{l.alpn}
	}
	if l.tlsPolicy != "" {
		input.SslPolicy = &l.tlsPolicy
	}
	return input
}

// removeStaleListeners spares a listener that someone added for a target group of their own.
func (b *Balancer) removeStaleListeners(goal *balancer.Goal) plan.Plan {
	var steps plan.Plan
	for _, port := range slices.Sorted(maps.Keys(b.listeners)) {
		have := b.listeners[port]
		if have.group == nil || slices.ContainsFunc(goal.Listeners, func(want spec.Listener) bool { return want.Port == port }) {
			continue
		}
		steps = append(steps, have.remove(port))
	}
	return steps
}

func (l *listener) remove(port int32) plan.Step {
	return plan.Step{
		Action: plan.Delete, Resource: listenerName(port), Changes: plan.Removed("target group", l.groupName()), Interrupts: true,
		Run: func(ctx context.Context, w awsapi.Writers) error {
			_, err := w.ELBV2.DeleteListener(ctx, &elbv2.DeleteListenerInput{ListenerArn: &l.arn})
			return awsapi.Ignore(awsapi.IsNotFound, err)
		},
	}
}
