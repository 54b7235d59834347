package spec

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// What the AWS Load Balancer Controller ("LBC") and this controller put on a Service with a class.
const (
	LBCClass = "service.k8s.aws/nlb"
	// LBCFinalizer stays on a Service that is taken over: it tells LBC that its backend group is in use.
	LBCFinalizer   = "service.k8s.aws/resources"
	ClassFinalizer = "cloud-provider-aws-elb/load-balancer"
)

// IsClassed reports whether the Service is served through one of the classes, and so as LBC would serve it.
// No edit moves a live load balancer between a class and the framework.
func IsClassed(service *v1.Service, classes []string) bool {
	class := ""
	if service.Spec.LoadBalancerClass != nil {
		class = *service.Spec.LoadBalancerClass
	} else if namesLBC(service) {
		class = LBCClass
	}
	switch {
	case len(classes) == 0, class != "" && !slices.Contains(classes, class):
		return false
	case slices.Contains(service.Finalizers, ClassFinalizer):
		return true
	case class == "":
		return false
	}
	isNew := service.Spec.Type == v1.ServiceTypeLoadBalancer && !hasFrameworksLoadBalancer(service)
	return isNew || slices.Contains(service.Finalizers, LBCFinalizer)
}

// WantsLoadBalancer reports whether the Service is there, and of a type and class that are ours.
func WantsLoadBalancer(service *v1.Service, classes []string) bool {
	switch {
	case service == nil:
		return false
	case service.Spec.Type == v1.ServiceTypeLoadBalancer:
		return service.Spec.LoadBalancerClass == nil || IsClassed(service, classes)
	}
	// LBC also serves other types by their annotations. What it has made for those is kept up.
	return IsClassed(service, classes) && namesLBC(service) && slices.Contains(service.Finalizers, LBCFinalizer)
}

func namesLBC(service *v1.Service) bool {
	kind, targetType := tidy(service.Annotations[Prefix+nameType]), tidy(service.Annotations[Prefix+nameTargetType])
	return kind == typeNLBIP || (kind == typeExternal && (targetType == ipTargets || targetType == instanceTargets))
}

func hasFrameworksLoadBalancer(service *v1.Service) bool {
	if keys, _ := record.Read(service); keys.Lineage() != nil {
		return !keys.Of(keys.Lineage().Active()).Has(record.Setting, record.Class)
	} else if keys.Has(record.Setting, record.Class) {
		return false
	}
	name := cloudprovider.DefaultLoadBalancerName(service)
	hasName := func(ingress v1.LoadBalancerIngress) bool { return strings.Contains(ingress.Hostname, name) }
	return strings.Contains(service.Annotations[record.Annotation], name) ||
		slices.ContainsFunc(service.Status.LoadBalancer.Ingress, hasName)
}
