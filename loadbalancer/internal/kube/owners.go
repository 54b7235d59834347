package kube

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// Owners returns the objects that have begun to publish bindings.
func (c Cluster) Owners() []event.Object { return c.withBindings(c.Provided(), metav1.NamespaceAll) }

// OwnersIn returns those of a namespace that do or will, and are not being deleted.
func (c Cluster) OwnersIn(namespace string) []event.Object {
	services, _ := c.Services.Services(namespace).List(labels.Everything()) // A lister fails only for a bad selector.
	services = slices.DeleteFunc(services, func(service *v1.Service) bool { return !c.WantsLoadBalancer(service) })
	return slices.DeleteFunc(c.withBindings(services, namespace), func(owner event.Object) bool {
		return owner.GetDeletionTimestamp() != nil
	})
}

func (c Cluster) withBindings(services []*v1.Service, namespace string) (owners []event.Object) {
	for _, service := range services {
		owners = append(owners, service)
	}
	for _, object := range c.TargetGroupBindings(namespace) {
		if !object.IsForAService() {
			owners = append(owners, object)
		}
	}
	return owners
}

// MayHaveClients is false for an object that has never had a load balancer. Any namespace can make such a one.
func MayHaveClients(owner event.Object) bool {
	if service, isService := owner.(*v1.Service); isService {
		return HasHostname(service) || service.Spec.Type != v1.ServiceTypeLoadBalancer
	}
	return slices.Contains(owner.GetFinalizers(), targetgroupbinding.Finalizer)
}

// ServicesNamed returns those that exist.
func (c Cluster) ServicesNamed(namespace string, names []string) spec.Services {
	found := spec.Services{}
	for _, name := range names {
		if service, err := c.Services.Services(namespace).Get(name); err == nil {
			found[name] = service
		}
	}
	return found
}
