package spec

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// What the AWS Load Balancer Controller ("LBC") and this controller put on a Service with a class.
const (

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
		class = cloudconfig.LBCClass
	}
	if len(classes) == 0 || (class != "" && !slices.Contains(classes, class)) {
		return false
	}
	// The status comes first, as anyone who may edit the Service can edit its finalizers.
	switch made := madeThrough(service); {
	case made == throughClass:
		return true
	case made == publishedByFramework:
		return false
	case class != "" && slices.Contains(service.Finalizers, LBCFinalizer):
		return true
	case made == begunByFramework:
		return false
	}
	isNew := class != "" && service.Spec.Type == v1.ServiceTypeLoadBalancer
	return isNew || slices.Contains(service.Finalizers, ClassFinalizer)
}

// WantsLoadBalancer reports whether the Service is there, and of a type and class that are ours.
func WantsLoadBalancer(service *v1.Service, config cloudconfig.LoadBalancer) bool {
	switch {
	case service == nil:
		return false
	case service.Spec.Type == v1.ServiceTypeLoadBalancer:
		return (service.Spec.LoadBalancerClass == nil && !config.OnlyClasses) || IsClassed(service, config.Classes)
	}
	return IsClassed(service, config.Classes) && wasServedByLBCAsItIs(service)
}

// wasServedByLBCAsItIs is for a Service of another type than LoadBalancer, which LBC serves by its annotations.
// What it has made for such a Service is kept up.
func wasServedByLBCAsItIs(service *v1.Service) bool {
	if !namesLBC(service) || !slices.Contains(service.Finalizers, LBCFinalizer) {
		return false
	}
	stored, _ := record.ReadStatus(service) // One that cannot be read is a new one.
	needsNodePorts := tidy(service.Annotations[Prefix+nameType]) == typeExternal &&
		tidy(service.Annotations[Prefix+nameTargetType]) == string(traffic.Instance)
	return !stored.WasTypeLoadBalancer && (service.Spec.Type == v1.ServiceTypeNodePort || !needsNodePorts)
}

// IsOnlyForLBC reports whether the Service asks for a load balancer in a way that only LBC heeds.
func IsOnlyForLBC(service *v1.Service, config cloudconfig.LoadBalancer) bool {
	return service != nil && service.Spec.Type != v1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil &&
		slices.Contains(config.Classes, cloudconfig.LBCClass) && namesLBC(service) &&
		!WantsLoadBalancer(service, config)
}

func namesLBC(service *v1.Service) bool {
	kind := tidy(service.Annotations[Prefix+nameType])
	targetType := traffic.TargetType(tidy(service.Annotations[Prefix+nameTargetType]))
	return kind == typeNLBIP || (kind == typeExternal && (targetType == traffic.IP || targetType == traffic.Instance))
}

// LostClass reports whether the Service has a load balancer from a class that has since left the cloud config.
func LostClass(service *v1.Service, classes []string) bool {
	if !slices.Contains(service.Finalizers, ClassFinalizer) || IsClassed(service, classes) {
		return false
	}
	made := madeThrough(service)
	return made != begunByFramework && made != publishedByFramework
}

// origin is how a Service has got its load balancer, as far as its status tells.
type origin int

const (
	unknownOrigin origin = iota
	throughClass
	// begunByFramework is for one that is being made or deleted.
	begunByFramework
	publishedByFramework
)

func madeThrough(service *v1.Service) origin {
	stored, _ := record.ReadStatus(service) // One that cannot be read is a new one.
	ordinal, isPublished := stored.Published(record.Hostname(service))
	if !isPublished {
		ordinal = stored.Roles.Active()
	}
	switch hints := stored.Hints[ordinal]; {
	case isPublished && hints.Name == "":
		// Only the framework's have their default name.
		return publishedByFramework
	case isPublished && hints.Classed:
		return throughClass
	case isPublished && hints.ClusterID != "":
		return publishedByFramework
	case (hints.ClusterID != "" && !hints.Classed) || record.MentionsFrameworksLoadBalancer(service):
		return begunByFramework
	}
	return unknownOrigin
}
