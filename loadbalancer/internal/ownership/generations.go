package ownership

import (
	"regexp"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Of returns one of the Service's load balancers.
// Each generation adds one to the last digits of the name, so a hostname tells its generation.
func Of(service *v1.Service, id spec.Identity, generation record.Generation) LoadBalancer {
	name := cloudprovider.DefaultLoadBalancerName(service)
	if generation != 0 {
		stem, first := record.SplitName(name)
		name = record.JoinName(stem, first+generation)
	}
	return LoadBalancer{Identity: id, Name: name, Generation: generation}
}

// LineageOf returns the one on the Service's record. If that is lost, the hostname may tell which is active.
func LineageOf(service *v1.Service) record.Lineage {
	keys, _ := record.Read(service) // One that cannot be read is empty.
	if lineage := keys.Lineage(); lineage != nil {
		return lineage
	}
	active := record.Generation(0)
	stem, first := record.SplitName(cloudprovider.DefaultLoadBalancerName(service))
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if otherStem, number := record.SplitName(nameInHostname.FindString(ingress.Hostname)); otherStem == stem {
			active = number - first
		}
	}
	return record.Lineage{active: {Stage: record.Active}}
}

var nameInHostname = regexp.MustCompile(`a[0-9a-f]{31}`)

// Active returns the load balancer whose hostname the Service publishes.
func Active(service *v1.Service, id spec.Identity) LoadBalancer {
	return Of(service, id, LineageOf(service).Active())
}

// All returns every load balancer that the Service has.
func All(service *v1.Service, id spec.Identity) []LoadBalancer {
	var all []LoadBalancer
	for _, generation := range LineageOf(service).All() {
		all = append(all, Of(service, id, generation))
	}
	return all
}
