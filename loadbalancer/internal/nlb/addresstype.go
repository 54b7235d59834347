package nlb

import (
	"cmp"
	"errors"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	natOn  = elbv2types.EnablePrefixForIpv6SourceNatEnumOn
	natOff = elbv2types.EnablePrefixForIpv6SourceNatEnumOff
)

// network is the settings that SetSubnets and SetIpAddressType must repeat or respect.
type network struct {
	subnetIDs   []string
	addressType spec.AddressType
	sourceNAT   bool
}

// needsSourceNAT reports whether it is asked for, or the NLB is dual-stack with UDP, which AWS carries only so.
func needsSourceNAT(s *spec.Spec) bool {
	return s.SourceNAT || len(s.SourceNATPrefixes) > 0 ||
		slices.ContainsFunc(s.Listeners, func(l spec.Listener) bool { return l.IPv6 && l.Protocol.CarriesUDP() })
}

// diffNetwork returns the steps that change the subnets and the address type. Each builds on the one before.
func (d *differ) diffNetwork() (plan.Plan, error) {
	d.network = network{
		subnetIDs:   d.Current.SubnetIDs,
		addressType: cmp.Or(spec.AddressType(d.have.Description.IpAddressType), spec.IPv4),
		sourceNAT:   d.have.Description.EnablePrefixForIpv6SourceNat == natOn,
	}
	want := cmp.Or(record.Resolve(d.Update, record.AddressType, d.AddressType, spec.IPv4), d.network.addressType)
	if !d.Current.Exists {
		return nil, nil
	}
	fixesType := func(group targets.TargetGroup) bool { return group.IPv6 || group.Protocol.CarriesUDP() }
	if want != d.network.addressType && slices.ContainsFunc(d.Current.TargetGroups.InUse(), fixesType) {
		return nil, errors.New("the address type cannot change while the NLB has UDP listeners or IPv6 targets; " +
			"remove those ports first, or create a new Service and move clients to it")
	}
	addsUDP := func(l spec.Listener) bool {
		return l.Protocol.CarriesUDP() && d.have.Listeners[l.Port].Protocol != l.Protocol
	}
	if want == spec.DualStack && d.AddressType == "" && slices.ContainsFunc(d.Listeners, addsUDP) {
		return nil, errors.New("the NLB is dual-stack, and so sends UDP over IPv6; " +
			"add IPv6 to spec.ipFamilies, or set the annotation ip-address-type to ipv4")
	}
	d.checkAddresses()
	// A dual-stack NLB takes only subnets with IPv6, so it becomes one last and stops being one first.
	var steps plan.Plan
	if want == spec.IPv4 {
		d.path.AddressType = d.diffAddressType(want)
		d.path.Subnets = d.diffSubnets()
		steps = slices.Concat(d.path.AddressType, d.path.Subnets)
	} else {
		d.path.Subnets = d.diffSubnets()
		d.path.AddressType = d.diffAddressType(want)
		steps = slices.Concat(d.path.Subnets, d.path.AddressType)
	}
	return steps.Chained().Requiring(d.ingress.Steps()).As(plan.Optional), nil
}

func (d *differ) diffAddressType(want spec.AddressType) plan.Plan {
	var steps plan.Plan
	if want == spec.IPv4 && d.network.sourceNAT {
		steps = d.setSourceNAT(natOn, natOff)
	}
	var changes plan.Changes
	plan.Compare(&changes, "address type", d.network.addressType, want)
	d.network.addressType = want
	input := elbv2.SetIpAddressTypeInput{LoadBalancerArn: d.arn, IpAddressType: elbv2types.IpAddressType(want)}
	steps = append(steps, plan.IfChanged(d.ID.String(), changes, input).Interrupting(want == spec.IPv4)...)
	if needsSourceNAT(d.Spec) && !d.network.sourceNAT {
		steps = append(steps, d.setSourceNAT(natOff, natOn)...)
	}
	return steps
}

func (d *differ) setSourceNAT(from, to elbv2types.EnablePrefixForIpv6SourceNatEnum) plan.Plan {
	var changes plan.Changes
	plan.Compare(&changes, "IPv6 source NAT", from, to)
	d.network.sourceNAT = to == natOn
	return plan.IfChanged(d.ID.String(), changes, elbv2.SetSubnetsInput{
		LoadBalancerArn: d.arn, SubnetMappings: d.mappings(d.network.subnetIDs), EnablePrefixForIpv6SourceNat: to,
	})
}
