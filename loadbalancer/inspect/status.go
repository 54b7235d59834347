package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// ServiceStatus is what the controller has last said of a Service. Its JSON is a stable format.
type ServiceStatus struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Hostname  string    `json:"hostname"`
	Synced    Condition `json:"synced"`
	Serving   Condition `json:"serving"`
}

// Condition has the status Unknown, and no reason, until the controller has set it.
type Condition struct {
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// IsHealthy is false unless it is known to serve. An edit that is under way does not count against it.
func (s ServiceStatus) IsHealthy() bool {
	return s.Serving.Status == metav1.ConditionTrue && !report.IsFailure(s.Synced.Reason)
}

// Unattended returns the status with both conditions unknown, for when no controller leads.
func (s ServiceStatus) Unattended(leader Condition) ServiceStatus {
	unknown := Condition{metav1.ConditionUnknown, leader.Reason, "no controller leads"}
	s.Synced, s.Serving = unknown, unknown
	return s
}

// statusOf reports whether the Service is listed. config is nil if it is not known.
func statusOf(service *v1.Service, config *cloudconfig.LoadBalancer) (ServiceStatus, bool) {
	status := ServiceStatus{
		Namespace: service.Namespace, Name: service.Name, Hostname: kube.Hostname(service),
		Synced:  conditionOf(service.Status.Conditions, kube.SyncedCondition),
		Serving: conditionOf(service.Status.Conditions, kube.ServingCondition),
	}
	settings := ptr.Deref(config, cloudconfig.LoadBalancer{})
	hasClassFinalizer := slices.Contains(service.Finalizers, spec.ClassFinalizer)
	why := whyNotServed(service, settings)
	switch {
	case why == "" || (hasClassFinalizer && config == nil):
		return status, true
	case spec.LostClass(service, settings.Classes) && !slices.Contains(service.Finalizers, spec.LBCFinalizer):
		why = "its class has left [LoadBalancer] Classes, so its load balancer follows no node or pod"
	case service.Spec.Type != v1.ServiceTypeLoadBalancer ||
		(len(service.Status.LoadBalancer.Ingress) > 0 && !hasClassFinalizer):
		return status, false
	case config == nil:
		why = "no controller has given it an address; see that its class or its annotation type is spelt right"
	case !hasClassFinalizer:
		why += ", and no other controller has given it an address"
	}
	status.Synced = Condition{metav1.ConditionFalse, "NotServed", "not served: " + why}
	status.Serving = Condition{Status: metav1.ConditionUnknown}
	return status, true
}

// whyNotServed returns "" for a Service that a controller with this config gives a load balancer.
func whyNotServed(service *v1.Service, config cloudconfig.LoadBalancer) string {
	switch class := service.Spec.LoadBalancerClass; {
	case spec.WantsLoadBalancer(service, config) && spec.Parse(service, config, awsapi.Cluster{}).HandedOver():
		return "its annotation type hands it to another controller"
	case spec.WantsLoadBalancer(service, config):
		return ""
	case service.Spec.Type != v1.ServiceTypeLoadBalancer:
		return "its type is " + string(cmp.Or(service.Spec.Type, v1.ServiceTypeClusterIP))
	case class != nil:
		return fmt.Sprintf("its loadBalancerClass %q is not in [LoadBalancer] Classes, which has %s", *class,
			cmp.Or(strings.Join(config.Classes, ", "), "none"))
	}
	return "it has no loadBalancerClass, and [LoadBalancer] OnlyClasses is on"
}

// Statuses returns those of a namespace's Services and bindings, or with "" of all, in order. It needs no AWS.
// config is nil if it is not known.
func Statuses(
	ctx context.Context, client kubernetes.Interface, custom dynamic.Interface, config *cloudconfig.LoadBalancer,
	namespace string,
) ([]ServiceStatus, error) {
	services, err := listAll[v1.Service](ctx, client.CoreV1().Services(namespace).List)
	statuses := []ServiceStatus{}
	for _, service := range services {
		if status, isListed := statusOf(service, config); isListed {
			statuses = append(statuses, status)
		}
	}
	bindings, bindingsErr := listBindings(ctx, custom, namespace)
	err = cmp.Or(err, awsapi.Ignore(apierrors.IsForbidden, bindingsErr))
	for _, object := range bindings {
		conditions := object.Status.Conditions
		if meta.FindStatusCondition(conditions, kube.SyncedCondition) != nil &&
			(config == nil || config.Bindings.Enabled) {
			statuses = append(statuses, ServiceStatus{
				Namespace: object.Namespace, Name: event.NameOf(object),
				Synced: conditionOf(conditions, kube.SyncedCondition), Serving: conditionOf(conditions,
					kube.ServingCondition),
			})
		}
	}
	slices.SortFunc(statuses, func(a, b ServiceStatus) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return statuses, err
}

func conditionOf(conditions []metav1.Condition, kind string) Condition {
	if found := meta.FindStatusCondition(conditions, kind); found != nil {
		return Condition{found.Status, found.Reason, found.Message}
	}
	return Condition{Status: metav1.ConditionUnknown}
}
