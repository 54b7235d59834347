package report

import (
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// Serving measures the ports' health, and returns the condition. Its message has no counts, which change all the time.
func Serving(object event.Object, ports []balancer.Port, healthIsHidden bool) metav1.Condition {
	// Users match on the reasons: never change one.
	condition := metav1.Condition{
		Type: kube.ServingCondition, Status: metav1.ConditionTrue, Reason: "Serving",
		Message: "every port has a healthy target",
	}
	stopMeasuringHealth(object)
	if healthIsHidden {
		condition.Status, condition.Reason = metav1.ConditionUnknown, "HealthHidden"
		condition.Message = "IAM does not allow elasticloadbalancing:DescribeInstanceHealth"
		return condition
	}
	var dead []string
	for _, port := range ports {
		number := strconv.Itoa(int(port.Number))
		healthyTargets.WithLabelValues(object.GetNamespace(), event.NameOf(object), number).Set(float64(port.Healthy()))
		if port.Healthy() == 0 {
			dead = append(dead, fmt.Sprintf("port %d %s", port.Number, WhyDead(port)))
		}
	}
	isServing := serving.WithLabelValues(object.GetNamespace(), event.NameOf(object))
	isServing.Set(1)
	if len(dead) > 0 {
		isServing.Set(0)
		condition.Status, condition.Reason = metav1.ConditionFalse, "NoHealthyTarget"
		condition.Message = event.Some(dead)
	}
	return condition
}

// WhyDead says what AWS does of a port without a healthy target.
func WhyDead(port balancer.Port) string {
	switch {
	case port.Name == "":
		return "has no listener"
	case len(port.Members.Registered) == 0:
		return "has no target"
	case port.Members.Count(nodefilter.Starting) > 0:
		return "has no healthy target yet"
	}
	return strings.TrimSuffix("has no healthy target: "+strings.Join(port.Reasons(), " or "), ": ")
}
