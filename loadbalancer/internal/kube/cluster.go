// Package kube is the way to the cluster's Services, Nodes and endpoints.
package kube

import (
	"context"
	"fmt"
	"maps"
	"runtime/pprof"
	"slices"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"
	events "k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// Cluster is what syncs read from Kubernetes, and write to it.
type Cluster struct {
	Client kubernetes.Interface
	// Metadata and Dynamic reach resources that Client has no type for.
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	Recorder events.EventRecorder
	Services corelisters.ServiceLister
	Nodes    *Nodes
	Config   cloudconfig.LoadBalancer
	Watched
}

// Watched is what the cluster may have and RBAC may hide.
type Watched interface {
	// EndpointSlices returns a Service's, and whether they can be read.
	EndpointSlices(types.NamespacedName) ([]*discoveryv1.EndpointSlice, bool)
	// Pod returns nil for one that is gone or hidden. PodsAreKnown is false while it is too early to say.
	Pod(types.NamespacedName) *Pod
	PodsAreKnown() bool
	// PodsAreHidden says that RBAC forbids listing them.
	PodsAreHidden() bool
	// Pods returns every one that can be read.
	Pods() []*Pod
	// LBC returns nil until it has been looked for.
	LBC() *LBC
	// TargetGroupBindings returns those of a namespace, or with "" of all. It has none unless they are enabled.
	TargetGroupBindings(namespace string) []*targetgroupbinding.Object
}

// WantsLoadBalancer reports whether the Service is there, and of a type and class that are ours.
func (c Cluster) WantsLoadBalancer(service *v1.Service) bool {
	return spec.WantsLoadBalancer(service, c.Config)
}

// IsClassed reports whether the Service is served through a class, and not through the framework.
func (c Cluster) IsClassed(service *v1.Service) bool {
	return spec.IsClassed(service, c.Config.Classes)
}

// HasFinalizer reports whether the Service cannot go before its load balancer has.
func (c Cluster) HasFinalizer(service *v1.Service) bool {
	if c.IsClassed(service) {
		return sets.New(service.Finalizers...).HasAny(spec.ClassFinalizer, spec.LBCFinalizer)
	}
	return !c.Config.OnlyClasses && servicehelpers.HasLBFinalizer(service)
}

// AddFinalizer is for a Service with a class.
func (c Cluster) AddFinalizer(ctx context.Context, service *v1.Service) error {
	return c.patchMetadata(ctx, service, fmt.Sprintf(`"finalizers":[%q]`, spec.ClassFinalizer))
}

// RemoveFinalizers removes that one, and the AWS Load Balancer Controller's.
func (c Cluster) RemoveFinalizers(ctx context.Context, service *v1.Service) error {
	removal := fmt.Sprintf(`"$deleteFromPrimitiveList/finalizers":[%q,%q]`, spec.ClassFinalizer, spec.LBCFinalizer)
	return awsapi.Ignore(apierrors.IsNotFound, c.patchMetadata(ctx, service, removal))
}

// patchMetadata fails on a new Service of the same name.
func (c Cluster) patchMetadata(ctx context.Context, service *v1.Service, fields string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,%s}}`, service.UID, fields)
	_, err := c.Client.CoreV1().Services(service.Namespace).
		Patch(ctx, service.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Latest returns the Service as it is now, or nil if it is gone. The framework's copies can be of any age.
func (c Cluster) Latest(service *v1.Service) *v1.Service { return c.Find(KeyOf(service), service.UID) }

// Find returns the Service with this name and UID, or nil.
func (c Cluster) Find(key types.NamespacedName, uid types.UID) *v1.Service {
	if now, err := c.Services.Services(key.Namespace).Get(key.Name); err == nil && now.UID == uid {
		return now
	}
	return nil
}

// Provided returns the Services that have begun to get a load balancer.
func (c Cluster) Provided() []*v1.Service {
	all, _ := c.Services.List(labels.Everything()) // A lister fails only for a bad selector.
	return slices.DeleteFunc(all, func(service *v1.Service) bool {
		return !c.WantsLoadBalancer(service) || (!c.HasFinalizer(service) && !HasHostname(service))
	})
}

// WithLoadBalancers is Provided, and the Services whose class is served no more. Their load balancers live on.
func (c Cluster) WithLoadBalancers() []*v1.Service {
	all, _ := c.Services.List(labels.Everything()) // A lister fails only for a bad selector.
	return append(c.Provided(),
		slices.DeleteFunc(all, func(service *v1.Service) bool { return !c.LostClass(service) })...)
}

// LostClass reports whether the Service has a load balancer from a class that has since left the cloud config.
func (c Cluster) LostClass(service *v1.Service) bool {
	return spec.LostClass(service, c.Config.Classes)
}

// SetStatus does for our own syncs what the framework does after its.
func (c Cluster) SetStatus(service *v1.Service, status *v1.LoadBalancerStatus) error {
	canHaveOne := service.Spec.Type == v1.ServiceTypeLoadBalancer
	if !canHaveOne || servicehelpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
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

// HasHostname reports whether the Service's status names a load balancer.
func HasHostname(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

// Hostname returns the first in the Service's status, or "".
func Hostname(service *v1.Service) string { return record.Hostname(service) }

// AskTheSame reports whether two copies of a Service ask for the same load balancer.
func AskTheSame(a, b *v1.Service) bool {
	users := func(service *v1.Service) map[string]string {
		annotations := maps.Clone(service.Annotations)
		delete(annotations, record.Annotation)
		return annotations
	}
	return maps.Equal(users(a), users(b)) && equality.Semantic.DeepEqual(parsedSpec(a), parsedSpec(b))
}

// parsedSpec has the fields that the parser reads. The framework calls for an edit of these, but not of a selector.
func parsedSpec(service *v1.Service) v1.ServiceSpec {
	return v1.ServiceSpec{
		Type:                     service.Spec.Type,
		LoadBalancerClass:        service.Spec.LoadBalancerClass,
		Ports:                    service.Spec.Ports,
		IPFamilies:               service.Spec.IPFamilies,
		SessionAffinity:          service.Spec.SessionAffinity,
		LoadBalancerIP:           service.Spec.LoadBalancerIP,
		LoadBalancerSourceRanges: service.Spec.LoadBalancerSourceRanges,
		ExternalTrafficPolicy:    service.Spec.ExternalTrafficPolicy,
		HealthCheckNodePort:      service.Spec.HealthCheckNodePort,
	}
}

// ProfileAs labels the goroutine with the object, so that a profile can tell whose work is whose.
func ProfileAs(ctx context.Context, object event.Object) context.Context {
	ctx = pprof.WithLabels(ctx, pprof.Labels("namespace", object.GetNamespace(), "service", event.NameOf(object)))
	pprof.SetGoroutineLabels(ctx)
	return ctx
}
