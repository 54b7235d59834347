package inspect

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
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

// Statuses returns those of a namespace's Services, or with "" of all, in order. It needs neither AWS nor the config.
func Statuses(
	ctx context.Context, client kubernetes.Interface, custom dynamic.Interface, namespace string,
) ([]ServiceStatus, error) {
	services, err := listAll[v1.Service](ctx, client.CoreV1().Services(namespace).List)
	statuses := []ServiceStatus{}
	for _, service := range services {
		isFrameworks := spec.WantsLoadBalancer(service, cloudconfig.LoadBalancer{}) &&
			!spec.Parse(service, cloudconfig.LoadBalancer{}, awsapi.Cluster{}).HandedOver()
		if isFrameworks || slices.Contains(service.Finalizers, spec.ClassFinalizer) {
			statuses = append(statuses, ServiceStatus{
				Namespace: service.Namespace, Name: service.Name, Hostname: kube.Hostname(service),
				Synced:  conditionOf(service.Status.Conditions, kube.SyncedCondition),
				Serving: conditionOf(service.Status.Conditions, kube.ServingCondition),
			})
		}
	}
	bindings, bindingsErr := listBindings(ctx, custom, namespace)
	err = cmp.Or(err, awsapi.Ignore(apierrors.IsForbidden, bindingsErr))
	for _, object := range bindings {
		if conditions := object.Status.Conditions; meta.FindStatusCondition(conditions, kube.SyncedCondition) != nil {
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
