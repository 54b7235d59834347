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

// drainingSetting is on record once connection draining is this controller's to keep on, unless the Service says no.
const drainingSetting = "connection-draining"

// wantsDraining leaves an inherited load balancer as it is until there is a connection to drain.
func (d differ) wantsDraining(isOn, deregisters bool) bool {
	asked := d.Classic.Draining
	managed := asked != nil || isOn || deregisters || !d.Current.Exists ||
		d.Ledger.Old.Has(record.Setting, drainingSetting)
	if managed && d.Profile != cloudconfig.ProfileCompatible {
		d.Ledger.Next.Add(record.Setting, drainingSetting)
	}
	return ptr.Deref(asked, managed)
}

// EnableDraining returns the step that comes before a deregistration, unless draining is seen to already.
func EnableDraining(lb balancer.LoadBalancer, wanted *spec.Spec, old record.Record) plan.Plan {
	seenTo := wanted.Classic.Draining != nil || lb.DrainingTurnedOn || old.Has(record.Setting, drainingSetting)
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
