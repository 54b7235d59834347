package nlb

import (
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// pair is the shape of every ELBv2 attribute and tag.
type pair interface {
	elbv2types.LoadBalancerAttribute | elbv2types.TargetGroupAttribute |
		elbv2types.ListenerAttribute | elbv2types.Tag
}

// AttributesFrom is the reverse of PairsOf.
func AttributesFrom[P pair](pairs []P) spec.Attributes {
	attributes := spec.Attributes{}
	for _, p := range pairs {
		tag := elbv2types.Tag(p)
		attributes[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return attributes
}

// PairsOf returns attributes or tags in the SDK's form, in order of key.
func PairsOf[P pair, M ~map[string]string](values M) []P {
	var pairs []P
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, P(elbv2types.Tag{Key: &key, Value: new(values[key])}))
	}
	return pairs
}

const secondaryAddressesKey = "secondary_ips.auto_assigned.per_subnet"

// loadBalancerDefaults are AWS's, to which a dropped key returns.
func loadBalancerDefaults(internal bool) spec.Attributes {
	return spec.Attributes{
		spec.CrossZoneKey: "false", spec.AccessLogKey: "false", spec.DeletionProtectionKey: "false",
		spec.AccessLogBucketKey: "", spec.AccessLogPrefixKey: "",
		"ipv6.deny_all_igw_traffic":        strconv.FormatBool(internal),
		"dns_record.client_routing_policy": "any_availability_zone",
		"zonal_shift.config.enabled":       "false", secondaryAddressesKey: "0",
	}
}

// listenerDefaults are AWS's. Only listeners that carry plain TCP have an idle timeout to set.
func listenerDefaults(protocol traffic.Protocol) spec.Attributes {
	if protocol == traffic.TCP || protocol == traffic.TCPUDP {
		return spec.Attributes{"tcp.idle_timeout.seconds": "350"}
	}
	return spec.Attributes{}
}

// targetGroupDefaults are AWS's.
func targetGroupDefaults(group targets.TargetGroup) spec.Attributes {
	defaults := spec.Attributes{
		spec.PreserveClientIPKey: "true", spec.ProxyProtocolKey: "false",
		spec.CrossZoneKey:  "use_load_balancer_configuration",
		spec.StickinessKey: "false", spec.StickinessTypeKey: "source_ip",
		spec.DeregistrationDelayKey:                                                      "300",
		"deregistration_delay.connection_termination.enabled":                            "false",
		spec.CloseUnhealthyKey:                                                           "true",
		spec.UnhealthyDrainingKey:                                                        "0",
		"target_group_health.dns_failover.minimum_healthy_targets.count":                 "1",
		"target_group_health.dns_failover.minimum_healthy_targets.percentage":            "off",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.count":      "1",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
	}
	if group.TargetType.DropsClientIPByDefault(group.Protocol) {
		defaults[spec.PreserveClientIPKey] = "false"
	}
	if group.Protocol.CarriesUDP() {
		defaults["deregistration_delay.connection_termination.enabled"] = "true"
		defaults[spec.CloseUnhealthyKey] = "false"
	}
	return defaults
}

func (d *differ) diffAttributes() plan.Plan {
	have := d.have.Attributes
	if !d.Current.Exists {
		have = loadBalancerDefaults(d.Internal)
	}
	// Those that are always enforced need no record.
	recorded := maps.Clone(d.Attributes)
	for _, key := range d.Class.EnforcedAttributes {
		delete(recorded, key)
	}
	want, keys := record.ResolveMap(d.Update.Old.Attributes, recorded, loadBalancerDefaults(d.Current.Internal))
	d.Update.Next.Attributes = keys
	maps.Copy(want, d.Attributes)
	if want[spec.AccessLogBucketKey] == "" {
		// AWS refuses an empty bucket, even while logs are off.
		delete(want, spec.AccessLogBucketKey)
		delete(want, spec.AccessLogPrefixKey)
	}
	if isLess(want[secondaryAddressesKey], have[secondaryAddressesKey]) {
		d.Warn(event.EditRefused, "attribute %s stays at %s, as AWS cannot lower it; for fewer, "+
			"create a new Service and move clients to it", secondaryAddressesKey, have[secondaryAddressesKey])
		delete(want, secondaryAddressesKey)
	}
	differing, changes := compareAttributes(have, want, d.Attributes)
	return plan.IfChanged("attributes", changes, elbv2.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: d.arn, Attributes: PairsOf[elbv2types.LoadBalancerAttribute](differing),
	}).As(plan.Optional)
}

// compareAttributes resets no key that AWS does not report: it has refused that one, and would again.
func compareAttributes(have, resolved, asked spec.Attributes) (spec.Attributes, plan.Changes) {
	maps.DeleteFunc(resolved, func(key, _ string) bool {
		_, isAsked := asked[key]
		_, isReported := have[key]
		return !isAsked && !isReported
	})
	return plan.CompareMaps(have, resolved)
}

// isLess is false unless both are numbers.
func isLess(a, b string) bool {
	first, errA := strconv.Atoi(a)
	second, errB := strconv.Atoi(b)
	return errA == nil && errB == nil && first < second
}

// diffGroupAttributes also reports whether the pods or the node rules would not take the group's traffic without them.
func (d *differ) diffGroupAttributes(
	group targets.TargetGroup, want spec.Listener,
) (steps plan.Plan, shapeTraffic bool) {
	defaults := targetGroupDefaults(group)
	old := d.Update.Old.TargetGroupAttributes.Of(want.Port)
	resolved, keys := record.ResolveMap(old, want.TargetGroupAttributes, defaults)
	d.Update.Next.TargetGroupAttributes.Add(want.Port, keys...)
	rulesFollowClientIP := d.ByAddress && d.RulesFollowClientIP && resolved[spec.PreserveClientIPKey] != ""
	have, read := d.have.GroupAttributes[group.Name]
	if have[spec.ProxyProtocolKey] == "true" && resolved[spec.ProxyProtocolKey] == "" {
		d.unasked++
	}
	if !read && group.ARN != "" && len(resolved) > 0 {
		d.noteDenied(DescribeTargetGroupAttributes, len(resolved))
	}
	switch {
	case !read && !group.InUse:
		have = defaults
	case !read && rulesFollowClientIP:
		d.path.ClientIP = append(d.path.ClientIP, plan.Unknown()...)
		return nil, false
	case !read:
		return nil, false
	}
	differing, changes := compareAttributes(have, resolved, want.TargetGroupAttributes)
	steps = plan.IfChanged("attributes of "+group.String(), changes, elbv2.ModifyTargetGroupAttributesInput{
		TargetGroupArn: arnOrName(group), Attributes: PairsOf[elbv2types.TargetGroupAttribute](differing),
	})
	switchesProxy := differing[spec.ProxyProtocolKey] != ""
	switchesClientIP := rulesFollowClientIP && differing[spec.PreserveClientIPKey] != ""
	if switchesClientIP {
		d.path.ClientIP = append(d.path.ClientIP, steps.Requiring(d.ingress.NodeRules)...)
	}
	steps = steps.As(plan.Optional).Interrupting(switchesProxy && group.InUse)
	return steps, !group.InUse && (switchesProxy || switchesClientIP)
}

func (d *differ) diffListenerAttributes(have Listener, want spec.Listener) plan.Plan {
	current := listenerDefaults(want.Protocol)
	resolved, keys := record.ResolveMap(d.Update.Old.ListenerAttributes.Of(want.Port), want.Attributes, current)
	d.Update.Next.ListenerAttributes.Add(want.Port, keys...)
	if have.AttributesDenied && len(resolved) > 0 {
		d.noteDenied(DescribeListenerAttributes, len(resolved))
		return nil
	}
	maps.Copy(current, have.Attributes)
	differing, changes := plan.CompareMaps(current, resolved)
	input := elbv2.ModifyListenerAttributesInput{
		ListenerArn: &have.ARN, Attributes: PairsOf[elbv2types.ListenerAttribute](differing),
	}
	return plan.IfChanged("attributes of "+balancer.ListenerName(want.Port), changes, input).As(plan.Optional)
}
