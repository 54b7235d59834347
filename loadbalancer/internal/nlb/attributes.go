package nlb

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// pair is the shape of every ELBv2 attribute and tag.
type pair interface {
	types.LoadBalancerAttribute | types.TargetGroupAttribute | types.ListenerAttribute | types.Tag
}

func attributesFrom[P pair](pairs []P) spec.Attributes {
	attributes := spec.Attributes{}
	for _, p := range pairs {
		tag := types.Tag(p)
		attributes[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return attributes
}

func pairsOf[P pair, M ~map[string]string](values M) []P {
	var pairs []P
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, P(types.Tag{Key: &key, Value: new(values[key])}))
	}
	return pairs
}

const secondaryAddressesKey = "secondary_ips.auto_assigned.per_subnet"

// loadBalancerDefaults are AWS's, to which a dropped key returns.
func loadBalancerDefaults(internal bool) spec.Attributes {
	return spec.Attributes{
		spec.CrossZoneKey: "false", spec.AccessLogKey: "false", spec.AccessLogBucketKey: "", spec.AccessLogPrefixKey: "", spec.DeletionProtectionKey: "false",
		"ipv6.deny_all_igw_traffic": strconv.FormatBool(internal), "dns_record.client_routing_policy": "any_availability_zone",
		"zonal_shift.config.enabled": "false", secondaryAddressesKey: "0",
	}
}

// listenerDefaults are AWS's. Only listeners that carry plain TCP have an idle timeout to set.
func listenerDefaults(protocol spec.Protocol) spec.Attributes {
	if protocol == spec.TCP || protocol == spec.TCPUDP {
		return spec.Attributes{"tcp.idle_timeout.seconds": "350"}
	}
	return spec.Attributes{}
}

// targetGroupDefaults are AWS's, for instance targets.
func targetGroupDefaults(protocol spec.Protocol) spec.Attributes {
	defaults := spec.Attributes{
		spec.PreserveClientIPKey: "true", spec.ProxyProtocolKey: "false", spec.CrossZoneKey: "use_load_balancer_configuration",
		spec.StickinessKey: "false", spec.StickinessTypeKey: "source_ip",
		"deregistration_delay.timeout_seconds":                                           "300",
		"deregistration_delay.connection_termination.enabled":                            "false",
		spec.CloseUnhealthyKey:                                                           "true",
		"target_health_state.unhealthy.draining_interval_seconds":                        "0",
		"target_group_health.dns_failover.minimum_healthy_targets.count":                 "1",
		"target_group_health.dns_failover.minimum_healthy_targets.percentage":            "off",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.count":      "1",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
	}
	if protocol.CarriesUDP() {
		defaults["deregistration_delay.connection_termination.enabled"], defaults[spec.CloseUnhealthyKey] = "true", "false"
	}
	return defaults
}

func (b *Balancer) diffAttributes(goal *balancer.Goal) plan.Plan {
	have, defaults := b.attributes, loadBalancerDefaults(b.facts.Internal)
	if !b.facts.Exists {
		have = loadBalancerDefaults(goal.Internal)
	}
	// Those with annotations of their own are always enforced, and need no record.
	recorded := maps.Clone(goal.Attributes)
	for _, key := range []string{spec.CrossZoneKey, spec.AccessLogKey, spec.AccessLogBucketKey, spec.AccessLogPrefixKey} {
		delete(recorded, key)
	}
	want := record.ResolveMap(goal.Ledger, record.Attribute, recorded, defaults)
	maps.Copy(want, goal.Attributes)
	if isLess(want[secondaryAddressesKey], have[secondaryAddressesKey]) {
		goal.Warn(spec.EditRefused, "attribute %s stays at %s, as AWS cannot lower it; for fewer, create a new Service and move clients to it",
			secondaryAddressesKey, have[secondaryAddressesKey])
		delete(want, secondaryAddressesKey)
	}
	differing, changes := plan.CompareMaps(have, want)
	return plan.IfChanged("attributes", changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.ModifyLoadBalancerAttributes(ctx, &elbv2.ModifyLoadBalancerAttributesInput{LoadBalancerArn: b.ARN(), Attributes: pairsOf[types.LoadBalancerAttribute](differing)})
		return err
	})
}

// isLess is false unless both are numbers.
func isLess(a, b string) bool {
	first, errA := strconv.Atoi(a)
	second, errB := strconv.Atoi(b)
	return errA == nil && errB == nil && first < second
}

func (g *targetGroup) diffAttributes(goal *balancer.Goal, want spec.Listener, serving bool) plan.Plan {
	resolved := record.ResolveMap(goal.Ledger, record.TargetGroupAttribute(want.Port), want.TargetGroupAttributes, targetGroupDefaults(g.protocol))
	if g.attributes == nil {
		if serving {
			return nil
		}
		g.attributes = targetGroupDefaults(g.protocol)
	}
	differing, changes := plan.CompareMaps(g.attributes, resolved)
	_, switchesProxy := differing[spec.ProxyProtocolKey]
	steps := plan.IfChanged("attributes of "+g.String(), changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.ModifyTargetGroupAttributes(ctx, &elbv2.ModifyTargetGroupAttributesInput{TargetGroupArn: &g.arn, Attributes: pairsOf[types.TargetGroupAttribute](differing)})
		return err
	})
	if switchesProxy && !serving {
		// Pods that expect the proxy header could read nothing that came through the group without it.
		return steps
	}
	return steps.Optionally().Interrupting(switchesProxy)
}

func (l *listener) diffAttributes(goal *balancer.Goal, want spec.Listener) plan.Plan {
	defaults := listenerDefaults(want.Protocol)
	resolved := record.ResolveMap(goal.Ledger, record.ListenerAttribute(want.Port), want.Attributes, defaults)
	if l.unreadable {
		return nil
	}
	maps.Copy(defaults, l.attributes)
	differing, changes := plan.CompareMaps(defaults, resolved)
	return plan.IfChanged("attributes of "+listenerName(want.Port), changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.ModifyListenerAttributes(ctx, &elbv2.ModifyListenerAttributesInput{ListenerArn: &l.arn, Attributes: pairsOf[types.ListenerAttribute](differing)})
		return err
	}).Optionally()
}
