package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// setAttributes sets all that AWS will take of attributes that it accepts or refuses whole, and notes the rest.
func (w *writer) setAttributes(values spec.Attributes, set func(spec.Attributes) error) error {
	err := set(values)
	if !awsapi.IsRefusedValue(err) {
		return err
	}
	refused := map[string]error{}
	for key := range values {
		refused[key] = err
	}
	// Some are valid only once others are set, so the refused are tried again while any gets through.
	for progress := len(values) > 1; progress; {
		progress = false
		for _, key := range slices.Sorted(maps.Keys(refused)) {
			switch refused[key] = set(spec.Attributes{key: values[key]}); {
			case refused[key] == nil:
				delete(refused, key)
				progress = true
			case !awsapi.IsRefusedValue(refused[key]):
				return refused[key]
			}
		}
	}
	for key, err := range refused {
		w.noteRefusedValue("attribute "+strconv.Quote(key), err)
	}
	// Listeners and node rules wait for these.
	return cmp.Or(refused[spec.ProxyProtocolKey], refused[spec.PreserveClientIPKey])
}

func (w *writer) noteRefusedValue(what string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusedValues[what] == nil {
		w.refusedValues[what] = awsapi.Brief(err)
	}
}

func (w *writer) modifyNetworkAttributes(ctx context.Context, input elbv2.ModifyLoadBalancerAttributesInput) error {
	return w.setAttributes(nlb.AttributesFrom(input.Attributes), func(values spec.Attributes) error {
		return send(ctx, w.AWS.ELBV2.ModifyLoadBalancerAttributes, elbv2.ModifyLoadBalancerAttributesInput{
			LoadBalancerArn: w.arn(input.LoadBalancerArn),
			Attributes:      nlb.PairsOf[elbv2types.LoadBalancerAttribute](values),
		})
	})
}

func (w *writer) modifyTargetGroupAttributes(ctx context.Context, input elbv2.ModifyTargetGroupAttributesInput) error {
	return w.setAttributes(nlb.AttributesFrom(input.Attributes), func(values spec.Attributes) error {
		return send(ctx, w.AWS.ELBV2.ModifyTargetGroupAttributes, elbv2.ModifyTargetGroupAttributesInput{
			TargetGroupArn: w.arn(input.TargetGroupArn),
			Attributes:     nlb.PairsOf[elbv2types.TargetGroupAttribute](values),
		})
	})
}

func (w *writer) modifyListenerAttributes(ctx context.Context, input elbv2.ModifyListenerAttributesInput) error {
	return w.setAttributes(nlb.AttributesFrom(input.Attributes), func(values spec.Attributes) error {
		return send(ctx, w.AWS.ELBV2.ModifyListenerAttributes, elbv2.ModifyListenerAttributesInput{
			ListenerArn: w.arn(input.ListenerArn), Attributes: nlb.PairsOf[elbv2types.ListenerAttribute](values),
		})
	})
}

// modifyClassicAttributes goes on without the access log if AWS refuses it. The others' ranges have been checked.
func (w *writer) modifyClassicAttributes(ctx context.Context, input elb.ModifyLoadBalancerAttributesInput) error {
	attributes := *input.LoadBalancerAttributes
	input.LoadBalancerAttributes = &attributes
	err := send(ctx, w.AWS.ELB.ModifyLoadBalancerAttributes, input)
	if awsapi.IsRefusedValue(err) && attributes.AccessLog != nil && attributes.AccessLog.Enabled {
		w.noteRefusedValue("the access log", err)
		attributes.AccessLog = nil
		err = send(ctx, w.AWS.ELB.ModifyLoadBalancerAttributes, input)
	}
	return w.changed(err, func(lb *balancer.LoadBalancer) {
		if attributes.ConnectionDraining != nil {
			lb.DrainingTurnedOn = attributes.ConnectionDraining.Enabled
		}
	})
}
