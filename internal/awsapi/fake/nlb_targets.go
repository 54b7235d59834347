package fake

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const tooManyTargets = "TooManyTargets"

func (g TargetGroup) parseTargets(given []v2types.TargetDescription) Targets {
	return mapped(given, func(description v2types.TargetDescription) Target {
		target := Target{ID: aws.ToString(description.Id), Port: g.Port}
		assign(&target.Port, description.Port)
		return target
	})
}

func (s *state) fits(g TargetGroup, id string) bool {
	ipv6 := g.IPAddressType == v2types.TargetGroupIpAddressTypeEnumIpv6
	if g.TargetType == v2types.TargetTypeEnumIp {
		addr, err := netip.ParseAddr(id)
		return err == nil && addr.Is6() == ipv6
	}
	return s.registrable(id, g.VPCID) && (!ipv6 || s.Instances[id].PrimaryIPv6)
}

// isOutside reports whether the target is an address in none of the VPC's subnets, which needs a zone.
func (s *state) isOutside(vpc, id string) bool {
	address, err := netip.ParseAddr(id)
	for _, subnet := range s.Subnets {
		for _, cidr := range nonEmpty(subnet.CIDR, subnet.IPv6CIDR) {
			if subnet.VPCID == vpc && netip.MustParsePrefix(cidr).Contains(address) {
				return false
			}
		}
	}
	return err == nil
}

func (c nlbAPI) RegisterTargets(
	ctx context.Context, in *elbv2.RegisterTargetsInput, _ ...func(*elbv2.Options),
) (*elbv2.RegisterTargetsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.RegisterTargetsOutput, error) {
		return &elbv2.RegisterTargetsOutput{}, s.editTargetGroup(in.TargetGroupArn, func(g *TargetGroup) error {
			wanted, grew := g.parseTargets(in.Targets), false
			refused := where(wanted.IDs(), func(id string) bool { return !s.fits(*g, id) })
			err := cmp.Or(required("Targets", len(wanted)),
				firstError(in.Targets, func(t v2types.TargetDescription) error {
					return invalidIf(s.isOutside(g.VPCID, *t.Id) != (t.AvailabilityZone != nil),
						"The Availability Zone is 'all' for an address outside the VPC, and only for that")
				}),
				firstError(wanted, func(t Target) error { return checkPort(t.Port) }),
				refuseIf(len(refused) > 0, "InvalidTarget",
					"The following targets cannot be registered: '%s'", strings.Join(refused, "', '")))
			if g.Targets, grew = s.register(g.Targets, wanted); err != nil || !grew {
				return err
			}
			return s.checkTargetQuota(s.balancerOf(g.ARN), *g)
		})
	})
}

// checkTargetQuota checks lb, which may be the zero NLB, as it would be with the changed group.
func (s *state) checkTargetQuota(lb NLB, changed TargetGroup) error {
	total, busiest, limit, byZone := 0, 0, s.Quotas.TargetsPerNLB, map[string]int{}
	for _, group := range s.groupsOf(lb) {
		if group.ARN == changed.ARN {
			group = changed
		}
		own := group.Attributes[crossZoneKey]
		if own == on || own == inheritCrossZone && lb.Attributes[crossZoneKey] == on {
			limit = min(limit, s.Quotas.TargetsCrossZone)
		}
		for _, target := range s.counted(group.Targets) {
			byZone[target.Zone]++
			total, busiest = total+1, max(busiest, byZone[target.Zone])
		}
	}
	return cmp.Or(
		refuseIf(len(s.counted(changed.Targets)) > s.Quotas.TargetsPerGroup, tooManyTargets,
			"A target group takes at most %d targets", s.Quotas.TargetsPerGroup),
		refuseIf(total > limit, tooManyTargets, "The load balancer takes at most %d targets", limit),
		refuseIf(busiest > s.Quotas.TargetsPerZone, tooManyTargets,
			"A zone takes at most %d targets", s.Quotas.TargetsPerZone))
}

func (c nlbAPI) DeregisterTargets(
	ctx context.Context, in *elbv2.DeregisterTargetsInput, _ ...func(*elbv2.Options),
) (*elbv2.DeregisterTargetsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DeregisterTargetsOutput, error) {
		return &elbv2.DeregisterTargetsOutput{}, s.editTargetGroup(in.TargetGroupArn, func(g *TargetGroup) error {
			seconds, _ := strconv.Atoi(g.Attributes[delayKey])
			g.Targets = s.deregister(g.Targets, g.parseTargets(in.Targets), time.Duration(seconds)*time.Second)
			return required("Targets", len(in.Targets))
		})
	})
}

func (c nlbAPI) DescribeTargetHealth(
	ctx context.Context, in *elbv2.DescribeTargetHealthInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeTargetHealthOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeTargetHealthOutput, error) {
		g, err := s.targetGroup(aws.ToString(in.TargetGroupArn))
		zones := s.zonesOf(s.balancerOf(g.ARN).subnetIDs())
		listed, asked := s.listed(g.Targets), g.parseTargets(in.Targets)
		if len(asked) == 0 {
			asked = listed
		}
		return &elbv2.DescribeTargetHealthOutput{
			TargetHealthDescriptions: mapped(asked, func(target Target) v2types.TargetHealthDescription {
				health := v2types.TargetHealth{
					State: v2types.TargetHealthStateEnumUnused, Reason: v2types.TargetHealthReasonEnumNotRegistered,
				}
				if at, found := slices.BinarySearchFunc(listed, target, compareTargets); found {
					checked := listed[at]
					if g.checksKubeProxyWithHeader() {
						checked.Health = v2types.TargetHealthStateEnumUnhealthy
					}
					health.State, health.Reason = s.health(checked, zones)
				}
				port := g.HealthCheck.Port
				if port == trafficPort {
					port = strconv.Itoa(int(target.Port))
				}
				return v2types.TargetHealthDescription{
					Target:          &v2types.TargetDescription{Id: &target.ID, Port: &target.Port},
					TargetHealth:    &health,
					HealthCheckPort: &port,
				}
			}),
		}, err
	})
}

// checksKubeProxyWithHeader reports whether health checks bring a proxy protocol header to a server that cannot read
// it.
func (g TargetGroup) checksKubeProxyWithHeader() bool {
	check := g.HealthCheck
	return g.Attributes["proxy_protocol_v2.enabled"] == on && g.TargetType != v2types.TargetTypeEnumIp &&
		check.Protocol == v2types.ProtocolEnumHttp && check.Port != trafficPort && check.Path == "/healthz"
}
