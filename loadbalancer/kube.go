package loadbalancer

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	events "k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/resync"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// kube is the way to the cluster. Each part is nil until it is wired, and the pipeline works without.
type kube struct {
	client    kubernetes.Interface
	services  corelisters.ServiceLister
	endpoints func(types.NamespacedName) sets.Set[string]
	recorder  events.EventRecorder
	watcher   *resync.Watcher
}

// current returns the Service as it is now, or nil if it is gone or needs no load
// balancer. The framework's updates come with a copy that can be of any age.
func (k *kube) current(service *v1.Service) *v1.Service {
	if k.services == nil {
		return service
	}
	if now, err := k.services.Services(service.Namespace).Get(service.Name); err == nil && now.UID == service.UID && wantsLoadBalancer(now) {
		return now
	}
	return nil
}

func wantsLoadBalancer(service *v1.Service) bool {
	return service.Spec.Type == v1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

// servicesWithLoadBalancers returns those that the framework has begun to provide for.
func (k *kube) servicesWithLoadBalancers() []*v1.Service {
	if k.services == nil {
		return nil
	}
	all, _ := k.services.List(labels.Everything()) // A lister fails only for a bad selector.
	return slices.DeleteFunc(all, func(service *v1.Service) bool {
		return !wantsLoadBalancer(service) || (!servicehelpers.HasLBFinalizer(service) && !hasHostname(service))
	})
}

func (k *kube) endpointNodes(service types.NamespacedName) sets.Set[string] {
	if k.endpoints == nil {
		return nil
	}
	return k.endpoints(service)
}

func (k *kube) event(service *v1.Service, eventType string, reason spec.Reason, message string) {
	if k.recorder != nil {
		k.recorder.Event(service, eventType, string(reason), message)
	}
}

func (k *kube) exists(service *v1.Service) bool {
	now, err := k.services.Services(service.Namespace).Get(service.Name)
	return err == nil && now.UID == service.UID
}
