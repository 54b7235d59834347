package loadbalancer

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// apply runs a plan, and forgets what a failure has put in doubt. d is nil for a deletion.
func (m *Manager) apply(ctx context.Context, e *entry, service *v1.Service, steps plan.Plan, d *decision) plan.Outcome {
	outcome := steps.Apply(ctx, m.writers)
	for _, step := range outcome.Ran {
		klog.InfoS("Changed AWS", "service", klog.KObj(service), "step", step.String(), "changes", step.Changes)
	}
	for _, step := range steps {
		// A step that failed may have taken effect, so all of them count.
		e.noteWrite(step.Action, m.clock.Now())
	}
	if awsapi.IsTargetQuota(outcome.Err) {
		e.ceiling.until = m.clock.Now().Add(ceilingLife)
	}
	if d != nil {
		e.reject(d.sync.Rejected, m.clock.Now())
	}
	if outcome.Err != nil {
		e.forget()
	}
	return outcome
}

func deniedWarnings(denied []error) []spec.Warning {
	var warnings []spec.Warning
	for _, err := range denied {
		warning := spec.Warning{Reason: spec.PermissionMissing, Message: "an edit is not applied, as IAM does not allow " + awsapi.Action(err)}
		if !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
