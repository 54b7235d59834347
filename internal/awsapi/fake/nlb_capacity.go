package fake

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"
)

func (c nlbAPI) DescribeCapacityReservation(
	ctx context.Context, in *elbv2.DescribeCapacityReservationInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeCapacityReservationOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeCapacityReservationOutput, error) {
		lb, err := s.nlb(aws.ToString(in.LoadBalancerArn))
		return &elbv2.DescribeCapacityReservationOutput{
			MinimumLoadBalancerCapacity: &v2types.MinimumLoadBalancerCapacity{CapacityUnits: &lb.CapacityUnits},
		}, err
	})
}

func (c nlbAPI) ModifyCapacityReservation(
	ctx context.Context, in *elbv2.ModifyCapacityReservationInput, _ ...func(*elbv2.Options),
) (*elbv2.ModifyCapacityReservationOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.ModifyCapacityReservationOutput, error) {
		return &elbv2.ModifyCapacityReservationOutput{}, s.editNLB(in.LoadBalancerArn, func(lb *NLB) error {
			asked := ptr.Deref(in.MinimumLoadBalancerCapacity, v2types.MinimumLoadBalancerCapacity{})
			lb.CapacityUnits = aws.ToInt32(asked.CapacityUnits)
			return invalidIf(aws.ToBool(in.ResetCapacityReservation) == (lb.CapacityUnits > 0),
				"Either reset the reservation, or give its capacity units")
		})
	})
}
