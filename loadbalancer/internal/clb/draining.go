package clb

import (
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// wantsDraining leaves an inherited load balancer as it is until there is a connection to drain.
func (d differ) wantsDraining(isOn, deregisters bool) bool {
	asked := d.Classic.Draining
	managed := asked != nil || isOn || deregisters || !d.Current.Exists ||
		d.Update.Old.Settings.Has(record.ConnectionDraining)
	if managed && d.Profile != cloudconfig.ProfileCompatible {
		d.Update.Next.Settings.Add(record.ConnectionDraining)
	}
	return ptr.Deref(asked, managed)
}

// EnableDraining returns the step that comes before a deregistration, unless draining is seen to already.
func EnableDraining(lb balancer.LoadBalancer, wanted *spec.Spec, hints record.Hints) plan.Plan {
	seenTo := wanted.Classic.Draining != nil || lb.DrainingTurnedOn ||
		hints.Settings.Has(record.ConnectionDraining)
	if lb.Kind != spec.Classic || seenTo {
		return nil
	}
	draining := &elbtypes.ConnectionDraining{Enabled: true}
	if timeout := wanted.Classic.DrainingTimeout; timeout != 0 {
		draining.Timeout = &timeout
	}
	return plan.IfChanged("attributes", plan.Added("draining", true), elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerName:       &lb.Name,
		LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{ConnectionDraining: draining},
	}).As(plan.Cleanup)
}
