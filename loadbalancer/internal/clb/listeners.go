package clb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func listenerName(port int32) string { return fmt.Sprintf("listener %d", port) }

func listenerOf(want spec.Listener) listener {
	l := listener{protocol: want.Protocol, backend: want.Backend, nodePort: want.NodePort}
	if len(want.Certificates) > 0 {
		l.certificate = want.Certificates[0]
	}
	return l
}

func (l listener) input(port int32) types.Listener {
	input := types.Listener{LoadBalancerPort: port, Protocol: new(string(l.protocol)), InstancePort: &l.nodePort, InstanceProtocol: new(string(l.backend))}
	if l.certificate != "" {
		input.SSLCertificateId = &l.certificate
	}
	return input
}

// needsReplacing reports a difference that no call can edit.
func (l listener) needsReplacing(want listener) bool {
	return l.protocol != want.protocol || l.backend != want.backend || l.nodePort != want.nodePort
}

func (b *Balancer) diffListeners(goal *balancer.Goal) plan.Plan {
	var steps plan.Plan
	for _, wanted := range goal.Listeners {
		port, want := wanted.Port, listenerOf(wanted)
		step := plan.Step{Action: plan.Update, Resource: listenerName(port)}
		switch have, exists := b.listeners[port]; {
		case !exists:
			step.Action, step.Changes = plan.Create, plan.Added("forwards", want)
			step.Run = func(ctx context.Context, w awsapi.Writers) error { return b.createListener(ctx, w, port, want) }
		case have.needsReplacing(want):
			step.Interrupts, step.Changes = true, plan.Changes{{Field: "forwards", Old: have.String(), New: want.String()}}
			step.Run = func(ctx context.Context, w awsapi.Writers) error { return b.replaceListener(ctx, w, port, want) }
		case !strings.EqualFold(have.certificate, want.certificate):
			want.policies = have.policies
			step.Changes = plan.Changes{{Field: "certificate", Old: have.certificate, New: want.certificate}}
			step.Run = func(ctx context.Context, w awsapi.Writers) error { return b.rotateCertificate(ctx, w, port, want) }
		default:
			continue
		}
		steps = append(steps, step)
	}
	return steps
}

func (b *Balancer) removeStaleListeners(goal *balancer.Goal) plan.Plan {
	return b.removeListeners(func(port int32, _ listener) bool {
		return !slices.ContainsFunc(goal.Listeners, func(want spec.Listener) bool { return want.Port == port })
	})
}

// removeClashingListeners makes way first, as ELB cannot reach one node port both with and without TLS.
func (b *Balancer) removeClashingListeners(goal *balancer.Goal) plan.Plan {
	clashes := func(port int32, have listener) bool {
		return slices.ContainsFunc(goal.Listeners, func(want spec.Listener) bool {
			return want.Port != port && want.NodePort == have.nodePort && want.Backend.IsSecure() != have.backend.IsSecure()
		})
	}
	steps := b.removeListeners(clashes)
	maps.DeleteFunc(b.listeners, clashes)
	return steps
}

func (b *Balancer) removeListeners(goes func(port int32, have listener) bool) plan.Plan {
	var steps plan.Plan
	for _, port := range slices.Sorted(maps.Keys(b.listeners)) {
		if goes(port, b.listeners[port]) {
			steps = append(steps, plan.Step{
				Action: plan.Delete, Resource: listenerName(port), Changes: plan.Removed("forwards", b.listeners[port]), Interrupts: true,
				Run: func(ctx context.Context, w awsapi.Writers) error { return b.deleteListener(ctx, w, port) },
			})
		}
	}
	return steps
}

func (b *Balancer) rotateCertificate(ctx context.Context, w awsapi.Writers, port int32, want listener) error {
	_, err := w.ELB.SetLoadBalancerListenerSSLCertificate(ctx,
		&elb.SetLoadBalancerListenerSSLCertificateInput{LoadBalancerName: &b.id.Name, LoadBalancerPort: port, SSLCertificateId: &want.certificate})
	if awsapi.IsDenied(err) {
		// The incumbent's IAM policy allows only its way, which closes the port for a moment.
		plan.SayDenied(err, "changing a Classic listener's certificate without closing its port")
		return b.replaceListener(ctx, w, port, want)
	}
	return err
}

func (b *Balancer) replaceListener(ctx context.Context, w awsapi.Writers, port int32, want listener) error {
	if err := b.deleteListener(ctx, w, port); err != nil {
		return err
	}
	err := b.createListener(ctx, w, port, want)
	if err != nil {
		// A certificate that does not exist must not leave the port closed. If this fails too, the retry sees to it.
		_ = b.createListener(ctx, w, port, b.listeners[port])
	}
	return err
}

func (b *Balancer) createListener(ctx context.Context, w awsapi.Writers, port int32, want listener) error {
	_, err := w.ELB.CreateLoadBalancerListeners(ctx, &elb.CreateLoadBalancerListenersInput{LoadBalancerName: &b.id.Name, Listeners: []types.Listener{want.input(port)}})
	if err != nil || len(want.policies) == 0 {
		return err
	}
	return b.setListenerPolicies(ctx, w, port, want.policies)
}

func (b *Balancer) deleteListener(ctx context.Context, w awsapi.Writers, port int32) error {
	_, err := w.ELB.DeleteLoadBalancerListeners(ctx, &elb.DeleteLoadBalancerListenersInput{LoadBalancerName: &b.id.Name, LoadBalancerPorts: []int32{port}})
	return err
}
