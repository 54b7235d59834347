package nlb

import (
	"cmp"
	"context"
	"errors"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

const (
	natOn  = types.EnablePrefixForIpv6SourceNatEnumOn
	natOff = types.EnablePrefixForIpv6SourceNatEnumOff
)

// needsSourceNAT reports UDP on a dual-stack NLB, which AWS carries only with IPv6 source NAT.
func needsSourceNAT(s *spec.Spec) bool {
	return slices.ContainsFunc(s.Listeners, func(l spec.Listener) bool { return l.IPv6 && l.Protocol.CarriesUDP() })
}

func (b *Balancer) addressType() spec.AddressType {
	return cmp.Or(spec.AddressType(b.description.IpAddressType), spec.IPv4)
}

func (b *Balancer) diffAddressType(goal *balancer.Goal) plan.Plan {
	have := b.addressType()
	want := cmp.Or(record.Resolve(goal.Ledger, "address-type", goal.AddressType, spec.IPv4), have)
	if !b.facts.Exists {
		return nil
	}
	if have != want && slices.ContainsFunc(b.serving, func(g *targetGroup) bool { return g.ipv6 || g.protocol.CarriesUDP() }) {
		goal.Refusal = errors.New("the address type cannot change while the NLB has UDP listeners or IPv6 targets; " +
			"remove those ports first, or create a new Service and move clients to it")
		return nil
	}
	var changes plan.Changes
	plan.Compare(&changes, "address type", have, want)
	steps := plan.IfChanged(b.String(), changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.SetIpAddressType(ctx, &elbv2.SetIpAddressTypeInput{LoadBalancerArn: b.ARN(), IpAddressType: types.IpAddressType(want)})
		if err == nil {
			b.description.IpAddressType = types.IpAddressType(want)
		}
		return err
	}).Interrupting(want == spec.IPv4)
	switch natIsOn := b.description.EnablePrefixForIpv6SourceNat == natOn; {
	case needsSourceNAT(goal.Spec) && !natIsOn:
		return append(steps, b.setSourceNAT(goal, natOff, natOn)...)
	case want == spec.IPv4 && natIsOn:
		steps = append(b.setSourceNAT(goal, natOn, natOff), steps...)
	}
	// These listeners cannot be made on the other address type.
	if slices.ContainsFunc(goal.Listeners, func(l spec.Listener) bool { return l.IPv6 || l.Protocol.CarriesUDP() }) {
		return steps
	}
	return steps.Optionally()
}

func (b *Balancer) setSourceNAT(goal *balancer.Goal, from, to types.EnablePrefixForIpv6SourceNatEnum) plan.Plan {
	var changes plan.Changes
	plan.Compare(&changes, "IPv6 source NAT", from, to)
	return plan.IfChanged(b.String(), changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.SetSubnets(ctx, &elbv2.SetSubnetsInput{LoadBalancerArn: b.ARN(), SubnetMappings: b.mappings(goal, b.facts.SubnetIDs), EnablePrefixForIpv6SourceNat: to})
		if err == nil {
			b.description.EnablePrefixForIpv6SourceNat = to
		}
		return err
	})
}
