// Package ownership names a load balancer and its resources. The names are stored in AWS: never change one.
package ownership

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// LoadBalancer identifies one load balancer of a Service. Its resources are found from this alone.
type LoadBalancer struct {
	spec.Identity
	// Name is the default one, the same for both kinds. Claims, rules and the record know it by this in any case.
	Name    string
	Ordinal record.Ordinal
	// otherName is its name in AWS, where that is known to differ.
	otherName string
}

// KnownAs returns the same load balancer, with its name in AWS.
func (lb LoadBalancer) KnownAs(name string) LoadBalancer {
	lb.otherName = name
	return lb
}

// AWSName returns its name in AWS, as far as that is known.
func (lb LoadBalancer) AWSName() string { return cmp.Or(lb.otherName, lb.Name) }

// NameFor returns the name that it gets if it is made now.
func (lb LoadBalancer) NameFor(wanted *spec.Spec) string {
	return cmp.Or(wanted.Name, lb.Class.Names.LoadBalancer(lb.Identity, wanted.Scheme(), lb.Salt()), lb.Name)
}

// Salt sets the names of a later load balancer's resources apart from the first's.
func (lb LoadBalancer) Salt() string {
	if lb.Ordinal == 0 {
		return ""
	}
	return lb.Name
}

// NameTags returns the tags by which it is found, if not by its name.
func (lb LoadBalancer) NameTags() awsapi.Tags {
	if lb.AWSName() == lb.Name {
		return nil
	}
	return awsapi.Tags{spec.DefaultNameTag: lb.Name}
}

// Owns reports whether the load balancer with this name and these tags is this one. tags is nil if IAM hides them.
// No Service can choose a default name, or set one of these tags.
func (lb LoadBalancer) Owns(name string, tags awsapi.Tags) bool {
	switch owner := tags[spec.DefaultNameTag]; {
	case owner != "":
		return owner == lb.Name && lb.Cluster.Includes(tags)
	case lb.Class.InheritsFromLBC:
		return lb.Ordinal == 0 && lb.isTaggedByLBC(tags)
	}
	return name == lb.Name && !lb.Cluster.IsForeign(tags)
}

func (lb LoadBalancer) isTaggedByLBC(tags awsapi.Tags) bool {
	return tags[awsapi.LBCClusterTag] == lb.Cluster.ID && tags[spec.LBCStackTag] == lb.Service.String()
}

// isTaggedForService holds for a resource of any Service that has had this namespace and name in this cluster.
func (lb LoadBalancer) isTaggedForService(tags awsapi.Tags) bool {
	return lb.Cluster.Owns(tags) && tags[awsapi.ServiceNameTag] == lb.Service.String()
}

// CheckOwner returns a ForeignError for a load balancer that was found by its name, and is someone else's.
func (lb LoadBalancer) CheckOwner(name, vpcID string, tags awsapi.Tags) error {
	switch owner := tags[spec.DefaultNameTag]; {
	case vpcID != lb.Cluster.VPCID:
		return ForeignError{Name: name, Why: "is in " + vpcID}
	case lb.Owns(name, tags):
		return nil
	case owner != "" && owner != lb.Name:
		return ForeignError{Name: name, Why: "has been adopted by " + tags[awsapi.ServiceNameTag]}
	}
	return ForeignError{Name: name, Why: "is tagged for another cluster"}
}

func (lb LoadBalancer) String() string { return "load balancer " + lb.AWSName() }

// HasARN reports whether an ARN is that of an NLB with this name. It ends in loadbalancer/TYPE/NAME/ID.
func (lb LoadBalancer) HasARN(arn string) bool { return path.Base(path.Dir(arn)) == lb.AWSName() }

// MayExist reports whether the load balancer was ever made, as far as its hints and the hostname tell.
func (lb LoadBalancer) MayExist(hints record.Hints, hostname string) bool {
	// What was made through a class is not the framework's, even once the class is given back.
	return (!hints.IsEmpty() && !hints.Classed) || strings.Contains(hostname, lb.Name)
}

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

// UnmanageableError says why a load balancer of the Service's is left as it is, targets and all.
type UnmanageableError string

func (e UnmanageableError) Error() string { return string(e) + ", so the load balancer is left alone" }
