package nlb

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

func (g *targetGroup) readTargets(ctx context.Context, reader awsapi.ELBV2Reader) error {
	out, err := reader.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &g.arn})
	if err != nil {
		return err
	}
	g.targets, g.strays = members.NewSet(), nil
	for _, described := range out.TargetHealthDescriptions {
		if described.Target == nil {
			continue
		}
		var state types.TargetHealthStateEnum
		if described.TargetHealth != nil {
			state = described.TargetHealth.State
		}
		switch target := *described.Target; {
		case state == types.TargetHealthStateEnumDraining:
			g.targets.Draining.Insert(aws.ToString(target.Id))
		case target.Port != nil && *target.Port != g.port:
			g.strays = append(g.strays, types.TargetDescription{Id: target.Id, Port: target.Port})
		default:
			g.targets.Registered[aws.ToString(target.Id)] = healthOf(state)
		}
	}
	return nil
}

func healthOf(state types.TargetHealthStateEnum) nodefilter.Health {
	switch state {
	case types.TargetHealthStateEnumHealthy:
		return nodefilter.Healthy
	case types.TargetHealthStateEnumInitial:
		return nodefilter.Starting
	case types.TargetHealthStateEnumUnhealthy, types.TargetHealthStateEnumUnhealthyDraining, types.TargetHealthStateEnumUnused:
		return nodefilter.Unhealthy
	}
	return nodefilter.HealthUnknown
}

// Members implements members.Registry.
func (g *targetGroup) Members() *members.Set { return &g.targets }

// Register implements members.Registry.
func (g *targetGroup) Register(ctx context.Context, w awsapi.Writers, batch members.Batch) error {
	_, err := w.ELBV2.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &g.arn, Targets: g.describe(batch)})
	return err
}

// Deregister implements members.Registry.
func (g *targetGroup) Deregister(ctx context.Context, w awsapi.Writers, batch members.Batch) error {
	_, err := w.ELBV2.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &g.arn, Targets: g.describe(batch)})
	if err == nil {
		g.targets.Draining.Insert(batch.IDs()...)
	}
	return err
}

func (g *targetGroup) describe(batch members.Batch) []types.TargetDescription {
	var targets []types.TargetDescription
	for _, id := range batch.IDs() {
		targets = append(targets, types.TargetDescription{Id: &id, Port: &g.port})
	}
	return targets
}

// removeStrays returns the steps that deregister targets on the wrong port, where no Service listens.
func (g *targetGroup) removeStrays() plan.Plan {
	var steps plan.Plan
	for batch := range slices.Chunk(g.strays, members.BatchSize) {
		step := plan.Step{Action: plan.Deregister, Resource: g.String(), Run: func(ctx context.Context, w awsapi.Writers) error {
			_, err := w.ELBV2.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &g.arn, Targets: batch})
			return err
		}}
		for _, target := range batch {
			step.Changes = append(step.Changes, plan.Removed("port of "+aws.ToString(target.Id), *target.Port)...)
		}
		steps = append(steps, step)
	}
	return steps
}
