package nlb

import (
	"context"
	"maps"
	"slices"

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

// loadBalancerDefaults are AWS's, to which a dropped key returns.
func loadBalancerDefaults() spec.Attributes {
	return spec.Attributes{spec.CrossZoneKey: "false", spec.AccessLogKey: "false", spec.AccessLogBucketKey: "", spec.AccessLogPrefixKey: ""}
}

// targetGroupDefaults are AWS's, for instance targets.
func targetGroupDefaults(protocol spec.Protocol) spec.Attributes {
	defaults := spec.Attributes{
		spec.PreserveClientIPKey: "true", spec.ProxyProtocolKey: "false", spec.CrossZoneKey: "use_load_balancer_configuration",
		"stickiness.enabled": "false", "stickiness.type": "source_ip",
		"deregistration_delay.timeout_seconds":                                           "300",
		"deregistration_delay.connection_termination.enabled":                            "false",
		"target_health_state.unhealthy.connection_termination.enabled":                   "true",
		"target_health_state.unhealthy.draining_interval_seconds":                        "0",
		"target_group_health.dns_failover.minimum_healthy_targets.count":                 "1",
		"target_group_health.dns_failover.minimum_healthy_targets.percentage":            "off",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.count":      "1",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
	}
	if protocol != spec.TCP && protocol != spec.TLS {
		defaults["deregistration_delay.connection_termination.enabled"] = "true"
	}
	return defaults
}

func (b *Balancer) diffAttributes(goal *balancer.Goal) plan.Plan {
	have := b.attributes
	if !b.facts.Exists {
		have = loadBalancerDefaults()
	}
	differing, changes := plan.CompareMaps(have, goal.Attributes)
	return plan.IfChanged("attributes", changes, func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.ModifyLoadBalancerAttributes(ctx, &elbv2.ModifyLoadBalancerAttributesInput{LoadBalancerArn: b.ARN(), Attributes: pairsOf[types.LoadBalancerAttribute](differing)})
		return err
	})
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
