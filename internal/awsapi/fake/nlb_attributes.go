package fake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const (
	on, off = "true", "false"

	deletionProtectionKey = "deletion_protection.enabled"
	crossZoneKey          = "load_balancing.cross_zone.enabled"
	accessLogKey          = "access_logs.s3.enabled"
	accessLogBucketKey    = "access_logs.s3.bucket"
	denyGatewayKey        = "ipv6.deny_all_igw_traffic"
	secondaryAddressesKey = "secondary_ips.auto_assigned.per_subnet"
	delayKey              = "deregistration_delay.timeout_seconds"
	closeDeregisteredKey  = "deregistration_delay.connection_termination.enabled"
	closeUnhealthyKey     = "target_health_state.unhealthy.connection_termination.enabled"
	unhealthyDrainKey     = "target_health_state.unhealthy.draining_interval_seconds"
	clientIPKey           = "preserve_client_ip.enabled"

	inheritCrossZone = "use_load_balancer_configuration"

	dnsFailoverPrefix      = "target_group_health.dns_failover.minimum_healthy_targets."
	unhealthyRoutingPrefix = "target_group_health.unhealthy_state_routing.minimum_healthy_targets."
)

type attribute struct {
	initial string
	valid   func(string) bool
}

type attributeSchema map[string]attribute

func choice(initial string, others ...string) attribute {
	return attribute{initial, func(value string) bool { return value == initial || slices.Contains(others, value) }}
}

func between(low, high int) func(string) bool {
	return func(value string) bool {
		number, err := strconv.Atoi(value)
		return err == nil && low <= number && number <= high
	}
}

func offOr(valid func(string) bool) func(string) bool {
	return func(value string) bool { return value == "off" || valid(value) }
}

var (
	nlbAttributes = attributeSchema{
		deletionProtectionKey: choice(off, on),
		crossZoneKey:          choice(off, on),
		accessLogKey:          choice(off, on),
		accessLogBucketKey:    {"", func(bucket string) bool { return bucket != "" && len(bucket) <= 63 }},
		"access_logs.s3.prefix": {"", func(prefix string) bool {
			return !strings.Contains(prefix, "AWSLogs")
		}},
		denyGatewayKey:               choice(off, on),
		"zonal_shift.config.enabled": choice(off, on),
		"dns_record.client_routing_policy": choice("any_availability_zone", "availability_zone_affinity",
			"partial_availability_zone_affinity"),
		secondaryAddressesKey: {"0", between(0, 7)},
	}
	listenerAttributes = attributeSchema{"tcp.idle_timeout.seconds": {"350", between(60, 6000)}}
	groupAttributes    = attributeSchema{
		delayKey:                    {"300", between(0, 3600)},
		closeDeregisteredKey:        choice(off, on),
		closeUnhealthyKey:           choice(on, off),
		unhealthyDrainKey:           {"0", between(0, 360000)},
		clientIPKey:                 choice(on, off),
		crossZoneKey:                choice(inheritCrossZone, on, off),
		"proxy_protocol_v2.enabled": choice(off, on),
		"stickiness.enabled":        choice(off, on),
		"stickiness.type":           choice("source_ip"),

		dnsFailoverPrefix + "count":           {"1", offOr(between(1, 1000))},
		dnsFailoverPrefix + "percentage":      {"off", offOr(between(1, 100))},
		unhealthyRoutingPrefix + "count":      {"1", between(1, 1000)},
		unhealthyRoutingPrefix + "percentage": {"off", offOr(between(1, 100))},
	}
)

func (schema attributeSchema) defaults() map[string]string {
	values := make(map[string]string, len(schema))
	for key, attribute := range schema {
		values[key] = attribute.initial
	}
	return values
}

// keyValue is the shape that the SDK's three attribute types share.
type keyValue interface {
	v2types.LoadBalancerAttribute | v2types.ListenerAttribute | v2types.TargetGroupAttribute
}

func setAttributes[T keyValue](schema attributeSchema, values map[string]string, given []T) error {
	return cmp.Or(required("Attributes", len(given)), firstError(given, func(item T) error {
		pair := v2types.ListenerAttribute(item)
		key, value := aws.ToString(pair.Key), aws.ToString(pair.Value)
		values[key] = value
		return invalidIf(!has(schema, key) || !schema[key].valid(value), "Invalid attribute '%s' = '%s'", key, value)
	}))
}

func describeAttributes[T keyValue](values map[string]string) []T {
	return mapped(slices.Sorted(maps.Keys(values)), func(key string) T {
		return T(v2types.ListenerAttribute{Key: &key, Value: new(values[key])})
	})
}

func (c nlbAPI) DescribeLoadBalancerAttributes(
	ctx context.Context, in *elbv2.DescribeLoadBalancerAttributesInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeLoadBalancerAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeLoadBalancerAttributesOutput, error) {
		lb, err := s.nlb(aws.ToString(in.LoadBalancerArn))
		return &elbv2.DescribeLoadBalancerAttributesOutput{
			Attributes: describeAttributes[v2types.LoadBalancerAttribute](lb.Attributes),
		}, err
	})
}

func (c nlbAPI) ModifyLoadBalancerAttributes(
	ctx context.Context, in *elbv2.ModifyLoadBalancerAttributesInput, _ ...func(*elbv2.Options),
) (*elbv2.ModifyLoadBalancerAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.ModifyLoadBalancerAttributesOutput, error) {
		out := &elbv2.ModifyLoadBalancerAttributesOutput{}
		return out, s.editNLB(in.LoadBalancerArn, func(lb *NLB) error {
			secondary := lb.Attributes[secondaryAddressesKey]
			err := setAttributes(nlbAttributes, lb.Attributes, in.Attributes)
			out.Attributes = describeAttributes[v2types.LoadBalancerAttribute](lb.Attributes)
			return cmp.Or(err,
				conflictIf(lb.Attributes[secondaryAddressesKey] < secondary,
					"The number of secondary addresses cannot decrease"),
				invalidIf(lb.Attributes[accessLogKey] == on && lb.Attributes[accessLogBucketKey] == "",
					"An access log needs a bucket"))
		})
	})
}

// hasIdleTimeout is false where AWS fixes the timeout.
func (l Listener) hasIdleTimeout() bool { return oneOf(l.Protocol, tcp, tcpUDP) }

func (c nlbAPI) DescribeListenerAttributes(
	ctx context.Context, in *elbv2.DescribeListenerAttributesInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeListenerAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeListenerAttributesOutput, error) {
		_, l, err := s.listener(aws.ToString(in.ListenerArn))
		if !l.hasIdleTimeout() {
			l.Attributes = nil
		}
		return &elbv2.DescribeListenerAttributesOutput{
			Attributes: describeAttributes[v2types.ListenerAttribute](l.Attributes),
		}, err
	})
}

func (c nlbAPI) ModifyListenerAttributes(
	ctx context.Context, in *elbv2.ModifyListenerAttributesInput, _ ...func(*elbv2.Options),
) (*elbv2.ModifyListenerAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.ModifyListenerAttributesOutput, error) {
		out := &elbv2.ModifyListenerAttributesOutput{}
		return out, s.editListener(in.ListenerArn, func(_ *NLB, l *Listener) error {
			err := setAttributes(listenerAttributes, l.Attributes, in.Attributes)
			out.Attributes = describeAttributes[v2types.ListenerAttribute](l.Attributes)
			return cmp.Or(err,
				conflictIf(!l.hasIdleTimeout(), "The idle timeout of a %s listener is fixed", l.Protocol))
		})
	})
}

func (c nlbAPI) DescribeTargetGroupAttributes(
	ctx context.Context, in *elbv2.DescribeTargetGroupAttributesInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeTargetGroupAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeTargetGroupAttributesOutput, error) {
		group, err := s.targetGroup(aws.ToString(in.TargetGroupArn))
		return &elbv2.DescribeTargetGroupAttributesOutput{
			Attributes: describeAttributes[v2types.TargetGroupAttribute](group.Attributes),
		}, err
	})
}

func (c nlbAPI) ModifyTargetGroupAttributes(
	ctx context.Context, in *elbv2.ModifyTargetGroupAttributesInput, _ ...func(*elbv2.Options),
) (*elbv2.ModifyTargetGroupAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.ModifyTargetGroupAttributesOutput, error) {
		out := &elbv2.ModifyTargetGroupAttributesOutput{}
		return out, s.editTargetGroup(in.TargetGroupArn, func(group *TargetGroup) error {
			values := group.Attributes
			err := setAttributes(groupAttributes, values, in.Attributes)
			out.Attributes = describeAttributes[v2types.TargetGroupAttribute](values)
			return cmp.Or(err,
				conflictIf(carriesUDP(group.Protocol) && values[clientIPKey] == off,
					"A %s target group always preserves client addresses", group.Protocol),
				conflictIf(carriesUDP(group.Protocol) && values[closeUnhealthyKey] == on,
					"A %s target group cannot close unhealthy connections", group.Protocol),
				conflictIf(values[closeUnhealthyKey] == on && values[unhealthyDrainKey] != "0",
					"An unhealthy draining interval needs connection termination off"))
		})
	})
}
