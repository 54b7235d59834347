// Package ownership names a load balancer and its resources. The names are stored in AWS: never change one.
package ownership

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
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

// QualifiedName tells the load balancer from a namesake, as in a cluster that was restored from this one's backup.
func (lb LoadBalancer) QualifiedName() string { return lb.Cluster.ID + "/" + lb.Name }

// HasARN reports whether an ARN is that of an NLB with this name.
func (lb LoadBalancer) HasARN(arn string) bool {
	return strings.Contains(arn, ":loadbalancer/") && strings.Contains(arn, "/"+lb.Name+"/")
}

// MayExist reports whether the load balancer was ever made, as far as its Service's record and hostname tell.
func (lb LoadBalancer) MayExist(old record.Record, hostname string) bool {
	return len(old) > 0 || strings.Contains(hostname, lb.Name)
}

var nameFromUID = regexp.MustCompile(`^a[0-9a-f]{31}$`)

// MayBeAServices reports whether a load balancer is named as a Service's would be.
func MayBeAServices(name string) bool { return nameFromUID.MatchString(name) }

// ForeignError says that a load balancer has the Service's name, but is someone else's.
type ForeignError struct {
	Name, Why string
	// Advice is what to do besides recreating the Service, or "".
	Advice string
}

func (e ForeignError) Error() string {
	return fmt.Sprintf("load balancer %s has this Service's name but %s, so it is left alone; "+
		"%srecreate the Service to get a new name", e.Name, e.Why, e.Advice)
}

// IsForeign reports whether err is a ForeignError.
func IsForeign(err error) bool {
	_, foreign := errors.AsType[ForeignError](err)
	return foreign
}
