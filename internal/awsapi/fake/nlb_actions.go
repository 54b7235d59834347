package fake

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"
)

func (l *Listener) forward(action v2types.Action) error {
	config := ptr.Deref(action.ForwardConfig, v2types.ForwardActionConfig{})
	l.TargetGroupARN, l.Weights = aws.ToString(action.TargetGroupArn), map[string]int32{}
	l.Sticky = config.TargetGroupStickinessConfig != nil && aws.ToBool(config.TargetGroupStickinessConfig.Enabled)
	isValid := action.Type == v2types.ActionTypeEnumForward &&
		(action.TargetGroupArn == nil || len(config.TargetGroups) < 2)
	for _, group := range config.TargetGroups {
		arn, weight := aws.ToString(group.TargetGroupArn), ptr.Deref(group.Weight, 1)
		isValid = isValid && !has(l.Weights, arn) && weight >= 0 && weight <= 999
		if l.Weights[arn] = weight; weight > 0 {
			l.TargetGroupARN = cmp.Or(l.TargetGroupARN, arn)
		}
	}
	if len(l.Weights) < 2 {
		l.Weights = nil
	}
	return cmp.Or(checkCount("target groups", len(config.TargetGroups), 0, 5),
		refuseIf(!isValid || l.TargetGroupARN == "", "InvalidLoadBalancerAction",
			"An action must forward to distinct target groups, with weights from 0 to 999"))
}

// groupARNs has TargetGroupARN first.
func (l Listener) groupARNs() []string {
	others := where(slices.Sorted(maps.Keys(l.Weights)), func(arn string) bool { return arn != l.TargetGroupARN })
	return append(nonEmpty(l.TargetGroupARN), others...)
}

// checkWeighted holds AWS's rules for the target groups of one action.
func (s *state) checkWeighted(lb NLB, l Listener) error {
	first, _ := s.targetGroup(l.TargetGroupARN)
	return firstError(slices.Sorted(maps.Keys(l.Weights)), func(arn string) error {
		group, err := s.targetGroup(arn)
		return cmp.Or(err,
			invalidIf(first.Protocol != group.Protocol || first.IPAddressType != group.IPAddressType,
				"The target groups of an action must have the same protocol and IP address type"),
			invalidIf(l.Sticky && l.Protocol == tls, "A TLS listener cannot have target group stickiness"),
			refuseIf(!oneOf(s.balancerOf(group.ARN).ARN, "", lb.ARN), "TargetGroupAssociationLimit",
				"'%s' serves another load balancer", group.Name))
	})
}

func (l Listener) action() v2types.Action {
	config := &v2types.ForwardActionConfig{}
	action := v2types.Action{Type: v2types.ActionTypeEnumForward, TargetGroupArn: &l.TargetGroupARN,
		ForwardConfig: config}
	for _, arn := range l.groupARNs() {
		group := v2types.TargetGroupTuple{TargetGroupArn: &arn}
		if len(l.Weights) > 0 {
			action.TargetGroupArn, group.Weight = nil, new(l.Weights[arn])
		}
		config.TargetGroups = append(config.TargetGroups, group)
	}
	if l.Sticky {
		config.TargetGroupStickinessConfig = &v2types.TargetGroupStickinessConfig{Enabled: new(true)}
	}
	return action
}
