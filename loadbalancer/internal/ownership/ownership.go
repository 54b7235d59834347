// Package ownership names a load balancer and its resources. The names are stored in AWS: never change one.
package ownership

import (
	"errors"
	"fmt"
	"regexp"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// LoadBalancer identifies one load balancer of a Service. Its resources are found from this alone.
type LoadBalancer struct {
	spec.Identity
	// Name is the same for both kinds.
	Name string
}

// Active returns the load balancer whose hostname the Service publishes.
func Active(service *v1.Service, cluster awsapi.Cluster) LoadBalancer {
	return LoadBalancer{spec.IdentityOf(service, cluster), cloudprovider.DefaultLoadBalancerName(service)}
}

func (lb LoadBalancer) String() string { return "load balancer " + lb.Name }

var nameFromUID = regexp.MustCompile(`^a[0-9a-f]{31}$`)

// MayBeAServices reports whether a load balancer is named as a Service's would be.
func MayBeAServices(name string) bool { return nameFromUID.MatchString(name) }

// ForeignError says that a load balancer has the Service's name, but is someone else's.
type ForeignError struct{ Name, Why string }

func (e ForeignError) Error() string {
	return fmt.Sprintf("load balancer %s has this Service's name but %s, so it is left alone; "+
		"recreate the Service to get a new name", e.Name, e.Why)
}

// IsForeign reports whether err is a ForeignError.
func IsForeign(err error) bool {
	_, foreign := errors.AsType[ForeignError](err)
	return foreign
}
