// Package kube is the way to the cluster's Services, Nodes and endpoints.
package kube

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	events "k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// Cluster is what syncs read from Kubernetes, and write to it.
type Cluster struct {
	Client   kubernetes.Interface
	Recorder events.EventRecorder
	Services corelisters.ServiceLister
	Nodes    *Nodes
	// EndpointNodes returns the nodes that hold a serving endpoint of a Service, or nil if that cannot be read.
	EndpointNodes func(types.NamespacedName) sets.Set[string]
}

// Latest returns the Service as it is now, or nil if it is gone. The framework's copies can be of any age.
func (c Cluster) Latest(service *v1.Service) *v1.Service {
	if now, err := c.Services.Services(service.Namespace).Get(service.Name); err == nil && now.UID == service.UID {
		return now
	}
	return nil
}

// Provided returns the Services that the framework has begun to provide a load balancer for.
func (c Cluster) Provided() []*v1.Service {
	all, _ := c.Services.List(labels.Everything()) // A lister fails only for a bad selector.
	return slices.DeleteFunc(all, func(service *v1.Service) bool {
		return !WantsLoadBalancer(service) || (!servicehelpers.HasLBFinalizer(service) && !HasHostname(service))
	})
}

// SetStatus does for our own syncs what the framework does after its.
func (c Cluster) SetStatus(service *v1.Service, status *v1.LoadBalancerStatus) error {
	if servicehelpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer = *status
	_, err := servicehelpers.PatchService(c.Client.CoreV1(), service, updated)
	return err
}

// KeyOf returns a Service's namespace and name.
func KeyOf(service *v1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
}

// WantsLoadBalancer reports whether the Service is there, and of the type and class that are ours.
func WantsLoadBalancer(service *v1.Service) bool {
	return service != nil && service.Spec.Type == v1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

// HasHostname reports whether the Service's status names a load balancer.
func HasHostname(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

// Hostname returns the first in the Service's status, or "".
func Hostname(service *v1.Service) string {
	if !HasHostname(service) {
		return ""
	}
	return service.Status.LoadBalancer.Ingress[0].Hostname
}

// AskTheSame reports whether two copies of a Service ask for the same load balancer.
func AskTheSame(a, b *v1.Service) bool {
	users := func(service *v1.Service) map[string]string {
		annotations := maps.Clone(service.Annotations)
		delete(annotations, record.Annotation)
		return annotations
	}
	return maps.Equal(users(a), users(b)) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}
