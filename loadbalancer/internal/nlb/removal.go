package nlb

import (
	"context"
	"fmt"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Removal implements balancer.State.
func (b *Balancer) Removal(s *spec.Spec, ledger *record.Ledger) plan.Plan {
	var steps plan.Plan
	if b.facts.Exists {
		steps = plan.Plan{Delete(b.id.Name, *b.ARN())}
		// The framework syncs no Service that is being deleted, so an edit that lifts the protection is applied here.
		if (s.Protection == spec.ProtectionOff && s.Full) || (s.Protection != spec.ProtectionOn && ledger.Old.Has(record.Attribute, spec.DeletionProtectionKey)) {
			steps[0].Run = b.liftingProtection(steps[0].Run)
		}
	}
	for _, group := range slices.Concat(b.serving, b.loose) {
		steps = append(steps, group.retire(b.id, ledger))
	}
	return steps
}

// Delete returns the step that deletes a load balancer, and with it its listeners.
func Delete(name, arn string) plan.Step {
	return plan.Step{Action: plan.Delete, Resource: "network load balancer " + name, Interrupts: true, Run: func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &arn})
		if awsapi.IsDeletionProtected(err) {
			return fmt.Errorf("deletion protection is on, so the load balancer and the Service stay; to go on, turn deletion_protection.enabled off where it was set, in the annotation attributes or in AWS: %w", err)
		}
		return awsapi.Ignore(awsapi.IsNotFound, err)
	}}
}

func (b *Balancer) liftingProtection(remove func(context.Context, awsapi.Writers) error) func(context.Context, awsapi.Writers) error {
	return func(ctx context.Context, w awsapi.Writers) error {
		if err := remove(ctx, w); !awsapi.IsDeletionProtected(err) {
			return err
		}
		off := pairsOf[types.LoadBalancerAttribute](spec.Attributes{spec.DeletionProtectionKey: "false"})
		if _, err := w.ELBV2.ModifyLoadBalancerAttributes(ctx, &elbv2.ModifyLoadBalancerAttributesInput{LoadBalancerArn: b.ARN(), Attributes: off}); err != nil {
			return err
		}
		return remove(ctx, w)
	}
}
