package fake

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func classicTargets(instances []elbtypes.Instance) Targets {
	return mapped(instances, func(in elbtypes.Instance) Target { return Target{ID: aws.ToString(in.InstanceId)} })
}

func (lb Classic) instances() []elbtypes.Instance {
	return mapped(lb.Targets.IDs(), func(id string) elbtypes.Instance { return elbtypes.Instance{InstanceId: &id} })
}

func (c classicAPI) RegisterInstancesWithLoadBalancer(
	ctx context.Context, in *elb.RegisterInstancesWithLoadBalancerInput, _ ...func(*elb.Options),
) (*elb.RegisterInstancesWithLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.RegisterInstancesWithLoadBalancerOutput, error) {
		out := &elb.RegisterInstancesWithLoadBalancerOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			wanted, grew := classicTargets(in.Instances), false
			refused := where(wanted.IDs(), func(id string) bool { return !s.registrable(id, lb.VPCID) })
			lb.Targets, grew = s.register(lb.Targets, wanted)
			out.Instances = lb.instances()
			return cmp.Or(required("Instances", len(wanted)),
				refuseIf(len(refused) > 0, "InvalidInstance",
					"These instances are not valid: %s", strings.Join(refused, ", ")),
				// The API model names no error for this quota.
				invalidIf(grew && len(s.counted(lb.Targets)) > s.Quotas.InstancesPerClassic,
					"The quota of instances has been reached"))
		})
	})
}

func (c classicAPI) DeregisterInstancesFromLoadBalancer(
	ctx context.Context, in *elb.DeregisterInstancesFromLoadBalancerInput, _ ...func(*elb.Options),
) (*elb.DeregisterInstancesFromLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DeregisterInstancesFromLoadBalancerOutput, error) {
		out := &elb.DeregisterInstancesFromLoadBalancerOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			var delay time.Duration
			if lb.Attributes.Draining {
				delay = time.Duration(lb.Attributes.DrainingTimeout) * time.Second
			}
			lb.Targets = s.deregister(lb.Targets, classicTargets(in.Instances), delay)
			out.Instances = lb.instances()
			return required("Instances", len(in.Instances))
		})
	})
}

func (c classicAPI) DescribeInstanceHealth(
	ctx context.Context, in *elb.DescribeInstanceHealthInput, _ ...func(*elb.Options),
) (*elb.DescribeInstanceHealthOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DescribeInstanceHealthOutput, error) {
		lb, err := s.classic(aws.ToString(in.LoadBalancerName))
		zones := s.zonesOf(lb.SubnetIDs)
		listed, asked := s.listed(lb.Targets), classicTargets(in.Instances)
		if len(asked) == 0 {
			asked = listed
		}
		out := &elb.DescribeInstanceHealthOutput{}
		for _, target := range asked {
			health := elbtypes.InstanceState{
				State:       new("OutOfService"),
				ReasonCode:  new("ELB"),
				Description: new("Instance is not currently registered with the LoadBalancer."),
			}
			if at, found := slices.BinarySearchFunc(listed, target, compareTargets); found {
				health = classicHealth(s.health(listed[at], zones))
			} else if !has(s.Instances, target.ID) {
				err = cmp.Or(err, absent("InvalidInstance", target.ID))
			}
			health.InstanceId = &target.ID
			out.InstanceStates = append(out.InstanceStates, health)
		}
		return out, err
	})
}

func classicHealth(_ v2types.TargetHealthStateEnum, reason v2types.TargetHealthReasonEnum) elbtypes.InstanceState {
	health := "OutOfService"
	cause := "Instance"
	description := "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."
	switch reason {
	case "":
		health, cause, description = "InService", "N/A", "N/A"
	case v2types.TargetHealthReasonEnumDeregistrationInProgress:
		health, cause, description = "InService", "N/A", "Instance deregistration currently in progress."
	case v2types.TargetHealthReasonEnumRegistrationInProgress:
		cause, description = "ELB", "Instance registration is still in progress."
	case v2types.TargetHealthReasonEnumNotInUse:
		cause = "ELB"
		description = "Instance is in the EC2 Availability Zone for which LoadBalancer is not configured " +
			"to route traffic to."
	case v2types.TargetHealthReasonEnumInvalidState:
		description = "Instance is in stopped state."
	default:
	}
	return elbtypes.InstanceState{State: &health, ReasonCode: &cause, Description: &description}
}
