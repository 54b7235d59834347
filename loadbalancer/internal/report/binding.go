package report

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
)

// BindingSynced returns a TargetGroupBinding's condition, and warns once of what is wrong with it.
func (r *Reporter) BindingSynced(object event.Object, progress Progress) metav1.Condition {
	condition := Synced(object, progress)
	var warnings []event.Warning
	if progress.Err != nil {
		warnings = append(warnings, event.Warning{Reason: event.BindingRefused, Message: condition.Message})
	}
	if r.warn(object, aboutSettings, warnings...); condition.Status == metav1.ConditionTrue {
		condition.Message = "the target group matches the binding"
	}
	return condition
}

// Unbound returns the condition LoadBalancerServing of a binding that may not read its target group.
func Unbound(object event.Object) metav1.Condition {
	stopMeasuringHealth(object)
	return metav1.Condition{
		Type: kube.ServingCondition, Status: metav1.ConditionUnknown, Reason: "NotBound",
		Message: "the binding has no target group",
	}
}

// BindingDrift takes the targets that someone else has added or removed.
func (r *Reporter) BindingDrift(object event.Object, ids []string) {
	var warnings event.Warnings
	warnings.Add(event.DriftDetected, ids, "someone else has registered or deregistered %s")
	r.warn(object, aboutDrift, warnings...)
}
