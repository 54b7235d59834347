package nlb

import (
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// diffCapacity ends a reservation that the Service has dropped, as AWS would go on charging for it.
func (d *differ) diffCapacity() plan.Plan {
	want := record.Resolve(d.Update, record.Capacity, d.CapacityUnits, new(int32(0)))
	have, state := d.have.CapacityUnits, d.have.Description.State
	switch {
	case want == nil || (have == nil && !d.Current.Exists && *want == 0):
		return nil
	case have == nil && d.Current.Exists:
		d.noteDenied(DescribeCapacityReservation, 1)
		return nil
	case have != nil && *have == *want:
		return nil
	case !d.Current.Exists || (state != nil && state.Code == elbv2types.LoadBalancerStateEnumProvisioning):
		d.Waits = append(d.Waits, balancer.Wait{
			Reason: "ReservingCapacity", Message: "capacity is reserved once AWS has set the load balancer up",
		})
		return nil
	}
	input := elbv2.ModifyCapacityReservationInput{LoadBalancerArn: d.arn}
	if *want == 0 {
		input.ResetCapacityReservation = new(true)
	} else {
		input.MinimumLoadBalancerCapacity = &elbv2types.MinimumLoadBalancerCapacity{CapacityUnits: want}
	}
	var changes plan.Changes
	plan.Compare(&changes, "capacity units", *have, *want)
	return plan.IfChanged(d.ID.String(), changes, input).As(plan.Optional)
}
