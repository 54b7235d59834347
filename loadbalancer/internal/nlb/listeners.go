package nlb

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// diffListener returns the steps for one port. It sends traffic a new way only after the steps in ready.
func (d *differ) diffListener(wanted spec.Listener, group targets.TargetGroup, ready plan.Plan) plan.Plan {
	have := d.have.Listeners[wanted.Port]
	var replace plan.Plan
	if have.ARN != "" && have.Protocol != wanted.Protocol && wanted.Protocol.CarriesUDP() && wanted.IPv6 {
		// The SDK says that a dual-stack NLB's listener cannot be changed to UDP. This plan may make it dual-stack.
		replace, have = removeListener(wanted.Port, have).Requiring(ready), Listener{}
	}
	exists := have.ARN != ""
	// The name stands in for the ARN of a listener that is yet to be created.
	have.ARN = cmp.Or(have.ARN, balancer.ListenerName(wanted.Port))

	keepDefault, add, remove := d.diffCertificates(have, wanted)
	route := d.route(wanted, have, group)
	d.forwardedTo = append(d.forwardedTo, route.Ours()...)
	forwarding := d.diffForwarding(wanted, have, route, exists)
	dropALPN := dropALPN(have, wanted)
	if have.Protocol != wanted.Protocol || len(route.changes) > 0 {
		ready = slices.Concat(ready, route.ready)
		dropALPN.Requiring(ready)
		isSeamless := have.Protocol == wanted.Protocol && route.isSeamless
		forwarding.Interrupting(exists && !isSeamless).Requiring(ready, replace, dropALPN)
		d.path.Listeners = slices.Concat(d.path.Listeners, replace, forwarding)
	}
	forwarding.Requiring(keepDefault)
	after := slices.Concat(remove, d.diffListenerAttributes(have, wanted)).Requiring(forwarding)
	if have.Protocol == traffic.TLS {
		return slices.Concat(add, dropALPN, forwarding, after)
	}
	return slices.Concat(replace, forwarding, add.Requiring(forwarding), after)
}

// route is a listener's forwarding after this sync.
type route struct {
	Forwarding
	changes plan.Changes
	// ready are the steps that other Services' target groups need first.
	ready plan.Plan
	// isSeamless says that nothing is cut: the old group stays, or the new one is known to work.
	isSeamless bool
}

func (d *differ) route(wanted spec.Listener, have Listener, group targets.TargetGroup) (r route) {
	if d.isWeighted(wanted) {
		r.Forwarding, r.ready = d.weigh(wanted, group)
		r.Forwarding, r.isSeamless = d.nextWeights(wanted, r.Forwarding), have.Group.Protocol == group.Protocol
		plan.Compare(&r.changes, "weights", have.Forwarding.describeWeights(), r.describeWeights())
		plan.Compare(&r.changes, "stickiness", have.Forwarding.Sticky, r.Sticky)
		if len(r.Groups) == 1 && len(have.Forwarding.Groups) == 1 && have.Group.Name == group.Name &&
			r.Sticky == have.Forwarding.Sticky {
			// AWS need not keep the weight of an only group.
			r.changes = nil
		}
		return r
	}
	var standby targets.TargetGroup
	if d.mustStandBy(wanted, group) {
		group, standby = d.groupOf(wanted.Port), group
		d.switching = append(d.switching, wanted.Port)
	}
	r.Forwarding, r.isSeamless = forwardTo(group, standby), group.Name == have.Group.Name ||
		group.Name == have.Standby.Name
	plan.Compare(&r.changes, "target group", have.Group.Name, group.Name)
	plan.Compare(&r.changes, "target group without weight", have.Standby.Name, standby.Name)
	if len(r.changes) == 0 && have.Protocol == wanted.Protocol && len(have.Forwarding.Groups) > len(r.Groups) {
		r.Forwarding = have.Forwarding
	}
	return r
}

// dropALPN comes before a change from TLS, which removes only the certificate and the TLS policy.
func dropALPN(have Listener, wanted spec.Listener) plan.Plan {
	var changes plan.Changes
	if have.Protocol == traffic.TLS && wanted.Protocol != traffic.TLS {
		plan.Compare(&changes, "ALPN", cmp.Or(have.ALPN, spec.NoALPN), spec.NoALPN)
	}
	input := elbv2.ModifyListenerInput{ListenerArn: &have.ARN, AlpnPolicy: []string{spec.NoALPN}}
	return plan.IfChanged(balancer.ListenerName(wanted.Port), changes, input)
}

// diffForwarding changes a listener in place, between TCP and TLS too: a port can have only one.
func (d *differ) diffForwarding(
	wanted spec.Listener, have Listener, next route, exists bool,
) plan.Plan {
	var changes plan.Changes
	plan.Compare(&changes, "protocol", have.Protocol, wanted.Protocol)
	changes = append(changes, next.changes...)
	input := elbv2.ModifyListenerInput{
		ListenerArn:    &have.ARN,
		Protocol:       elbv2types.ProtocolEnum(wanted.Protocol),
		DefaultActions: []elbv2types.Action{next.action()},
	}
	changes = append(changes, d.diffTLS(wanted, have, &input)...)
	resource := balancer.ListenerName(wanted.Port)
	isWeighted := d.isWeighted(wanted) && len(next.Groups) > 1
	if exists {
		if have.Protocol == wanted.Protocol && wanted.Protocol.CarriesUDP() {
			input.Protocol = "" // A dual-stack NLB may take it for a change to UDP.
		}
		return plan.IfChanged(resource, changes,
			OnListener[elbv2.ModifyListenerInput]{wanted.Port, next.Forwarding, isWeighted, input})
	}
	create := elbv2.CreateListenerInput{
		LoadBalancerArn: d.arn, Port: &wanted.Port, Protocol: input.Protocol, DefaultActions: input.DefaultActions,
		Certificates: input.Certificates, SslPolicy: input.SslPolicy, AlpnPolicy: input.AlpnPolicy,
		Tags: d.ownerTags(strconv.Itoa(int(wanted.Port))),
	}
	operation := plan.Send(OnListener[elbv2.CreateListenerInput]{wanted.Port, next.Forwarding, isWeighted, create})
	return plan.Plan{{Action: plan.Create, Resource: resource, Changes: changes, Operation: operation}}
}

// diffTLS fills in a TLS listener's settings, and returns how they differ.
func (d *differ) diffTLS(wanted spec.Listener, have Listener, input *elbv2.ModifyListenerInput) (changes plan.Changes) {
	alpn := record.Resolve(d.Update, record.ALPN, d.ALPN, spec.NoALPN)
	policy := d.ResolveTLSPolicy()
	if wanted.Protocol != traffic.TLS {
		return nil
	}
	if have.Protocol == traffic.TLS {
		policy = cmp.Or(policy, have.TLSPolicy)
	}
	policy = cmp.Or(policy, spec.DefaultTLSPolicy)
	input.Certificates, input.SslPolicy = certificateList(wanted.Certificates[0]), &policy
	plan.Compare(&changes, "certificate", have.Certificate, wanted.Certificates[0])
	plan.Compare(&changes, "TLS policy", have.TLSPolicy, policy)
	if alpn != "" {
		input.AlpnPolicy = []string{alpn}
		plan.Compare(&changes, "ALPN", cmp.Or(have.ALPN, spec.NoALPN), alpn)
	}
	return changes
}

// removeStaleListeners spares a listener that someone added for a target group of their own.
func (d *differ) removeStaleListeners() plan.Plan {
	var steps plan.Plan
	for _, port := range slices.Sorted(maps.Keys(d.have.Listeners)) {
		have := d.have.Listeners[port]
		wanted := slices.ContainsFunc(d.Listeners, func(want spec.Listener) bool { return want.Port == port })
		if have.Group.Name != "" && !wanted {
			steps = append(steps, removeListener(port, have)...)
		}
	}
	return steps
}

func removeListener(port int32, have Listener) plan.Plan {
	return plan.Plan{{
		Action:     plan.Delete,
		Resource:   balancer.ListenerName(port),
		Changes:    plan.Removed("target group", have.Group.Name),
		Operation:  plan.Send(elbv2.DeleteListenerInput{ListenerArn: &have.ARN}),
		Interrupts: true,
	}}
}
