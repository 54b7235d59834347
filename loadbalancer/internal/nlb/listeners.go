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
	var standby targets.TargetGroup
	if d.mustStandBy(wanted, group) {
		group, standby = have.Group, group
		d.switching = append(d.switching, wanted.Port)
	}
	forwarding := d.diffForwarding(wanted, have, group, standby, exists)
	dropALPN := dropALPN(have, wanted)
	if have.Protocol != wanted.Protocol || have.Group.Name != group.Name || have.Standby.Name != standby.Name {
		dropALPN.Requiring(ready)
		// Nothing is cut while the old group stays, or when the new one is known to work.
		isSeamless := have.Protocol == wanted.Protocol &&
			(group.Name == have.Group.Name || group.Name == have.Standby.Name)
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
	wanted spec.Listener, have Listener, group, standby targets.TargetGroup, exists bool,
) plan.Plan {
	var changes plan.Changes
	plan.Compare(&changes, "protocol", have.Protocol, wanted.Protocol)
	plan.Compare(&changes, "target group", have.Group.Name, group.Name)
	plan.Compare(&changes, "target group without weight", have.Standby.Name, standby.Name)
	input := elbv2.ModifyListenerInput{
		ListenerArn:    &have.ARN,
		Protocol:       elbv2types.ProtocolEnum(wanted.Protocol),
		DefaultActions: []elbv2types.Action{forwardTo(group, standby)},
	}
	changes = append(changes, d.diffTLS(wanted, have, &input)...)
	resource := balancer.ListenerName(wanted.Port)
	if standby.Name != "" {
		group = standby
	}
	group.InUse = true
	if exists {
		if have.Protocol == wanted.Protocol && wanted.Protocol.CarriesUDP() {
			input.Protocol = "" // A dual-stack NLB may take it for a change to UDP.
		}
		return plan.IfChanged(resource, changes, onGroup(group, input))
	}
	create := elbv2.CreateListenerInput{
		LoadBalancerArn: d.arn, Port: &wanted.Port, Protocol: input.Protocol, DefaultActions: input.DefaultActions,
		Certificates: input.Certificates, SslPolicy: input.SslPolicy, AlpnPolicy: input.AlpnPolicy,
		Tags: d.ownerTags(strconv.Itoa(int(wanted.Port))),
	}
	return plan.Plan{{
		Action: plan.Create, Resource: resource, Changes: changes, Operation: plan.Send(onGroup(group, create)),
	}}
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
