package fake

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func (lb NLB) subnetIDs() []string {
	return mapped(lb.Subnets, func(m SubnetMapping) string { return m.SubnetID })
}

func (m SubnetMapping) describe() v2types.AvailabilityZone {
	out := v2types.AvailabilityZone{SubnetId: &m.SubnetID, ZoneName: &m.Zone}
	if cmp.Or(m.AllocationID, m.PrivateIPv4) != "" {
		out.LoadBalancerAddresses = []v2types.LoadBalancerAddress{{
			AllocationId: optional(m.AllocationID), PrivateIPv4Address: optional(m.PrivateIPv4),
		}}
	}
	if m.IPv6 != "" {
		out.LoadBalancerAddresses = append(out.LoadBalancerAddresses, v2types.LoadBalancerAddress{IPv6Address: &m.IPv6})
	}
	return out
}

func (m SubnetMapping) hasAddress() bool { return cmp.Or(m.AllocationID, m.PrivateIPv4, m.IPv6) != "" }

func (s *state) setSubnets(lb *NLB, ids []string, given []v2types.SubnetMapping) error {
	wanted := slices.Concat(
		mapped(ids, func(id string) SubnetMapping { return SubnetMapping{SubnetID: id} }),
		mapped(given, func(m v2types.SubnetMapping) SubnetMapping {
			return SubnetMapping{
				SubnetID: aws.ToString(m.SubnetId), AllocationID: aws.ToString(m.AllocationId),
				PrivateIPv4: aws.ToString(m.PrivateIPv4Address), IPv6: aws.ToString(m.IPv6Address),
			}
		}))
	if (len(ids) == 0) == (len(given) == 0) {
		return refuse(validationError, "Either subnets or subnet mappings must be specified")
	}
	slices.SortFunc(wanted, func(a, b SubnetMapping) int { return cmp.Compare(a.SubnetID, b.SubnetID) })
	old := *lb
	lb.VPCID, lb.Subnets = cmp.Or(lb.VPCID, s.Subnets[wanted[0].SubnetID].VPCID), wanted
	errs := []error{s.checkSubnets(lb.VPCID, lb.subnetIDs(), old.subnetIDs())}
	for i := range wanted {
		m := &wanted[i]
		m.Zone = s.Subnets[m.SubnetID].Zone
		errs = append(errs, m.keep(old.Subnets), s.checkAddresses(*lb, *m))
	}
	return cmp.Or(errs...)
}

// keep holds a mapping to what the load balancer already has in its zone.
func (m *SubnetMapping) keep(current []SubnetMapping) error {
	return firstError(current, func(old SubnetMapping) error {
		if old.SubnetID == m.SubnetID && !m.hasAddress() {
			*m = old
		}
		return conflictIf(old.Zone == m.Zone && old != *m,
			"Remove the zone %s before changing its subnet or addresses", m.Zone)
	})
}

func (s *state) checkAddresses(lb NLB, m SubnetMapping) error {
	outside := func(ip, cidr string) bool {
		addr, _ := netip.ParseAddr(ip)
		prefix, _ := netip.ParsePrefix(cidr)
		return ip != "" && !prefix.Contains(addr)
	}
	subnet := s.Subnets[m.SubnetID]
	return cmp.Or(
		conflictIf(m.AllocationID != "" && lb.Scheme == internal, "An internal load balancer takes no Elastic IP"),
		conflictIf(m.PrivateIPv4 != "" && lb.Scheme != internal,
			"Only an internal load balancer takes a private address"),
		conflictIf(m.IPv6 != "" && lb.IPAddressType != dualStack,
			"Only a dual-stack load balancer takes an IPv6 address"),
		conflictIf(outside(m.PrivateIPv4, subnet.CIDR) || outside(m.IPv6, subnet.IPv6CIDR),
			"An address is outside the subnet '%s'", m.SubnetID),
		firstError(nonEmpty(m.AllocationID), func(id string) error { return s.checkAllocation(lb, id) }))
}

func (s *state) checkAllocation(lb NLB, id string) error {
	uses := func(lb NLB) int {
		return len(where(lb.Subnets, func(m SubnetMapping) bool { return m.AllocationID == id }))
	}
	count := uses(lb)
	for _, other := range s.NLBs {
		if other.Name != lb.Name {
			count += uses(other)
		}
	}
	return cmp.Or(
		refuseIf(!strings.HasPrefix(id, "eipalloc-"), "AllocationIdNotFound", "The allocation '%s' does not exist", id),
		refuseIf(count > 1, "ResourceInUse", "The allocation '%s' is in use", id))
}

// checkAddressing checks that address type, subnets, listeners and target groups fit together.
func (s *state) checkAddressing(lb NLB) error {
	dual := lb.IPAddressType == dualStack
	return cmp.Or(
		invalidIf(!dual && lb.IPAddressType != v2types.IpAddressTypeIpv4,
			"Invalid IP address type '%s'", lb.IPAddressType),
		conflictIf(lb.PrefixSourceNAT && !dual, "A source NAT prefix needs a dual-stack load balancer"),
		firstError(lb.Subnets, func(m SubnetMapping) error {
			return refuseIf(dual && s.Subnets[m.SubnetID].IPv6CIDR == "", "InvalidSubnet",
				"The subnet '%s' has no IPv6 CIDR block", m.SubnetID)
		}),
		firstError(lb.Listeners, func(l Listener) error {
			ipv6 := s.TargetGroups[nameIn(l.TargetGroupARN)].IPAddressType == v2types.TargetGroupIpAddressTypeEnumIpv6
			return cmp.Or(
				conflictIf(ipv6 && !dual, "An IPv6 target group needs a dual-stack load balancer"),
				conflictIf(dual && carriesUDP(l.Protocol) && (!lb.PrefixSourceNAT || !ipv6),
					"UDP on a dual-stack load balancer needs a source NAT prefix and an IPv6 target group"))
		}))
}

func (c nlbAPI) SetSubnets(
	ctx context.Context, in *elbv2.SetSubnetsInput, _ ...func(*elbv2.Options),
) (*elbv2.SetSubnetsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.SetSubnetsOutput, error) {
		out := &elbv2.SetSubnetsOutput{}
		return out, s.editNLB(in.LoadBalancerArn, func(lb *NLB) error {
			lb.IPAddressType = cmp.Or(in.IpAddressType, lb.IPAddressType)
			lb.PrefixSourceNAT = in.EnablePrefixForIpv6SourceNat == v2types.EnablePrefixForIpv6SourceNatEnumOn
			before := s.zonesOf(lb.subnetIDs())
			err := s.setSubnets(lb, in.Subnets, in.SubnetMappings)
			if err = cmp.Or(err, s.checkAddressing(*lb)); err == nil {
				err = s.moveZones(lb, before)
			}
			now := s.describeNLB(*lb)
			out.AvailabilityZones = now.AvailabilityZones
			out.IpAddressType = now.IpAddressType
			out.EnablePrefixForIpv6SourceNat = now.EnablePrefixForIpv6SourceNat
			return err
		})
	})
}

// moveZones takes the zones that the NLB has had until this call.
func (s *state) moveZones(lb *NLB, before []string) error {
	after := s.zonesOf(lb.subnetIDs())
	for _, zone := range after {
		if s.now.Before(lb.LeavingUntil[zone]) {
			return conflictIf(true, "The zone %s is still being removed", zone)
		}
	}
	for _, zone := range before {
		if !slices.Contains(after, zone) && s.ZoneRemovalFor > 0 {
			lb.LeavingUntil[zone] = s.after(s.ZoneRemovalFor)
		}
	}
	for _, group := range s.groupsOf(*lb) {
		group.Targets = s.startChecks(group.Targets, before, after)
		s.TargetGroups[group.Name] = group
	}
	return nil
}

//nolint:revive // The SDK spells it so.
func (c nlbAPI) SetIpAddressType(
	ctx context.Context, in *elbv2.SetIpAddressTypeInput, _ ...func(*elbv2.Options),
) (*elbv2.SetIpAddressTypeOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.SetIpAddressTypeOutput, error) {
		out := &elbv2.SetIpAddressTypeOutput{IpAddressType: in.IpAddressType}
		return out, s.editNLB(in.LoadBalancerArn, func(lb *NLB) error {
			lb.IPAddressType = in.IpAddressType
			return s.checkAddressing(*lb)
		})
	})
}
