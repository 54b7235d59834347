package decide

import (
	"slices"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// NewResources returns the record of what AWS may not list yet, once the plan has run.
func (d *Decision) NewResources(after balancer.LoadBalancer, groups securitygroup.Groups, now time.Time) record.Record {
	if !d.Plan.Has(plan.Create) {
		return d.Record.StillNew(now)
	}
	made := record.Record{}
	switch {
	case !after.Exists:
	case after.Kind == spec.Classic:
		made.AddNew(record.NewClassic, after.Name, after.Name, now)
	default:
		made.AddNew(record.NewNLB, after.Name, after.ARN, now)
	}
	for _, group := range after.TargetGroups {
		if group.ARN != "" {
			made.AddNew(record.NewTargetGroup, group.Name, group.ARN, now)
		}
	}
	carried := groups.IDs(d.balancer.GroupRefs)
	for _, own := range []securitygroup.Own{d.ownGroup(d.Wanted.Kind), securitygroup.BackendGroup(d.ID.Cluster)} {
		if group := own.Find(groups, d.ID.Cluster); group != nil && slices.Contains(carried, group.ID) {
			made.AddNew(record.NewSecurityGroup, group.Name, group.ID, now)
		}
	}
	if d.Record.HasEveryNew(made) {
		// Each write to the record makes the framework call again, so a sync that keeps failing must not renew it.
		return d.Record.StillNew(now)
	}
	return made
}

// RecordOfRemains returns the record to keep once a deletion has removed the load balancer itself.
// IAM conditions on tags deny a call for a resource that is gone, so none is deleted twice.
func (d *Decision) RecordOfRemains(outcome plan.Outcome) record.Record {
	rest := d.Ledger.Ahead().Without(record.NewClassic, record.NewNLB)
	for _, step := range outcome.Done {
		switch call := step.Operation.(type) {
		case plan.Call[elbv2.DeleteTargetGroupInput]:
			rest.DropNew(record.NewTargetGroup, *call.Input.TargetGroupArn)
		case plan.Call[securitygroup.Delete]:
			rest.DropNew(record.NewSecurityGroup, call.Input.ID)
		}
	}
	return rest
}
