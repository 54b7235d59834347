package ownership

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Of returns one of the Service's load balancers.
func Of(service spec.Identity, ordinal record.Ordinal) LoadBalancer {
	return LoadBalancer{Identity: service, Name: record.DefaultName(service.UID, ordinal), Ordinal: ordinal}
}

// RolesOf returns the Service's load balancers, as far as its status tells.
func RolesOf(service *v1.Service) record.Roles {
	current, _ := record.Current(service) // One that cannot be read is a new one.
	return current.Roles
}

// Active returns the load balancer whose hostname the Service publishes.
func Active(service *v1.Service, id spec.Identity) LoadBalancer {
	id.UID = service.UID
	return Of(id, RolesOf(service).Active())
}

// All returns every load balancer that the Service's status tells of.
func All(service *v1.Service, id spec.Identity) []LoadBalancer {
	id.UID = service.UID
	var all []LoadBalancer
	for _, ordinal := range RolesOf(service).All() {
		all = append(all, Of(id, ordinal))
	}
	return all
}

// Identify returns which of the Service's load balancers has this name and these tags, and whether any does.
func Identify(id spec.Identity, name string, tags awsapi.Tags) (LoadBalancer, bool) {
	ordinal, isDerived := record.OrdinalOf(id.UID, cmp.Or(tags[spec.DefaultNameTag], name))
	if !isDerived {
		ordinal = 0
	}
	lb := Of(id, ordinal)
	return lb, lb.Owns(name, tags)
}
