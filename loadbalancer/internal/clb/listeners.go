package clb

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Listener is one port of a Classic load balancer.
type Listener struct {
	Port, BackendPort int32
	Protocol, Backend traffic.Protocol
	Certificate       string
	Policies          []string
}

func listenerOf(want spec.Listener) Listener {
	return Listener{
		Port: want.Port, BackendPort: want.BackendPort, Protocol: want.Protocol, Backend: want.Backend,
		Certificate: cmp.Or(want.Certificates...),
	}
}

func (l Listener) String() string {
	return fmt.Sprintf("%s to %s:%d", l.Protocol, l.Backend, l.BackendPort)
}

// Input returns the listener in the SDK's form, which has no policies.
func (l Listener) Input() elbtypes.Listener {
	input := elbtypes.Listener{
		LoadBalancerPort: l.Port, Protocol: new(string(l.Protocol)),
		InstancePort: &l.BackendPort, InstanceProtocol: new(string(l.Backend)),
	}
	if l.Certificate != "" {
		input.SSLCertificateId = &l.Certificate
	}
	return input
}

// needsReplacing reports a difference that no call can edit.
func (l Listener) needsReplacing(want Listener) bool {
	return l.Protocol != want.Protocol || l.Backend != want.Backend || l.BackendPort != want.BackendPort
}

// ReplaceListener is the operation that deletes a listener and creates another on its port.
type ReplaceListener struct {
	LoadBalancer string
	Old, New     Listener
}

// RotateCertificate is the operation that gives a listener another certificate.
type RotateCertificate ReplaceListener

// diffListeners returns each port's step, if it needs one, and all of those in order.
func (d differ) diffListeners(makeWay plan.Plan) (byPort map[int32]plan.Plan, steps plan.Plan) {
	byPort = map[int32]plan.Plan{}
	for _, wanted := range d.Listeners {
		byPort[wanted.Port] = d.diffListener(listenerOf(wanted), makeWay)
		steps = append(steps, byPort[wanted.Port]...)
	}
	return byPort, steps
}

func (d differ) diffListener(want Listener, makeWay plan.Plan) plan.Plan {
	resource := balancer.ListenerName(want.Port)
	switch have, exists := d.listeners[want.Port]; {
	case !exists:
		input := elb.CreateLoadBalancerListenersInput{
			LoadBalancerName: d.name, Listeners: []elbtypes.Listener{want.Input()},
		}
		return plan.Plan{{
			Action: plan.Create, Resource: resource, Changes: plan.Added("forwards", want), Operation: plan.Send(input),
		}}.Requiring(d.ingress, makeWay)
	case have.needsReplacing(want):
		changes := plan.Changes{{Field: "forwards", Old: have.String(), New: want.String()}}
		replace := plan.IfChanged(resource, changes, ReplaceListener{*d.name, have, want})
		return replace.Interrupting(true).Requiring(d.ingress, makeWay)
	case !strings.EqualFold(have.Certificate, want.Certificate):
		want.Policies = have.Policies
		changes := plan.Changes{{Field: "certificate", Old: have.Certificate, New: want.Certificate}}
		return plan.IfChanged(resource, changes, RotateCertificate{*d.name, have, want})
	}
	return nil
}

// removeListeners returns the deletions that must come before the new listeners, and those that can come after.
func (d differ) removeListeners() (makeWay, stale plan.Plan) {
	for _, port := range slices.Sorted(maps.Keys(d.listeners)) {
		have := d.listeners[port]
		// ELB cannot reach one node port both with and without TLS.
		clashes := func(want spec.Listener) bool {
			return want.Port != port && want.BackendPort == have.BackendPort &&
				want.Backend.IsSecure() != have.Backend.IsSecure()
		}
		if slices.ContainsFunc(d.Listeners, clashes) {
			makeWay = append(makeWay, d.removeListener(have))
			delete(d.listeners, port)
		} else if !slices.ContainsFunc(d.Listeners, func(want spec.Listener) bool { return want.Port == port }) {
			stale = append(stale, d.removeListener(have))
		}
	}
	if len(d.Listeners)+len(stale) > spec.MaxClassicListeners {
		makeWay, stale = append(makeWay, stale...), nil
	}
	return makeWay.Requiring(d.ingress), stale.Requiring(d.ingress)
}

func (d differ) removeListener(have Listener) *plan.Step {
	input := elb.DeleteLoadBalancerListenersInput{LoadBalancerName: d.name, LoadBalancerPorts: []int32{have.Port}}
	return &plan.Step{
		Action: plan.Delete, Resource: balancer.ListenerName(have.Port), Changes: plan.Removed("forwards", have),
		Operation: plan.Send(input), Interrupts: true,
	}
}
