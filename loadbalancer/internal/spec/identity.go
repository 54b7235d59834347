package spec

import (
	"maps"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// Identity is what no edit of a Service can change.
type Identity struct {
	Cluster awsapi.Cluster
	Service types.NamespacedName
	UID     types.UID
	Class   *Class
}

// IdentityOf returns a Service's identity.
func IdentityOf(service *v1.Service, config cloudconfig.LoadBalancer, cluster awsapi.Cluster) Identity {
	id := Identity{
		Cluster: cluster,
		Service: types.NamespacedName{Namespace: service.Namespace, Name: service.Name},
		UID:     service.UID,
		Class:   Unclassed,
	}
	if IsClassed(service, config.Classes) {
		id.Class = LikeLBC
	}
	return id
}

// Tags that say whose a resource is, besides the cluster's. These strings are stored in AWS: never change one.
const (
	// LBCStackTag names the Service, and lbcResourceTag the part of its load balancer.
	LBCStackTag    = "service.k8s.aws/stack"
	lbcResourceTag = "service.k8s.aws/resource"
	// LBCSharedResourceTag marks the group that the AWS Load Balancer Controller's load balancers share.
	LBCSharedResourceTag = "elbv2.k8s.aws/resource"
	ownTagPrefix         = "cloud-provider-aws-elb/"
	// DefaultNameTag is on a load balancer that has some other name.
	DefaultNameTag = ownTagPrefix + "load-balancer"
	// RetainedTag holds the cluster and namespace that a load balancer was retained from.
	// AdoptableTag, which only an AWS user can set, holds the one Service that may adopt it.
	RetainedTag  = ownTagPrefix + "retained-from"
	AdoptableTag = ownTagPrefix + "adoptable-by"

	// OtherServiceTag holds the name and port of the Service behind a weighted listener's target group.
	OtherServiceTag = ownTagPrefix + "backend"
)

// BeingAdopted is the value of RetainedTag from an adoption until the listeners and groups are the new Service's.
const BeingAdopted = "being-adopted"

// LBCLoadBalancer is the AWS Load Balancer Controller's word for that resource.
const LBCLoadBalancer = "LoadBalancer"

// IsLBCTag reports whether that controller finds its resources by the key.
func IsLBCTag(key string) bool {
	return key == awsapi.LBCClusterTag || key == LBCStackTag || key == lbcResourceTag
}

// ClassTags returns those that the class puts on a resource, or nil.
func (id Identity) ClassTags(resource string) awsapi.Tags { return id.Class.Names.Tags(id, resource) }

// OwnerTags returns the tags that mark an ELB resource as this Service's.
func (id Identity) OwnerTags() awsapi.Tags {
	tags := id.Cluster.OwnerTags()
	tags[awsapi.ServiceNameTag] = id.Service.String()
	return tags
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// NamePrefix starts the names of the Service's target groups and NLB security group.
// Other Services may have the same one.
func (id Identity) NamePrefix() string {
	short := func(name string) string {
		name = notAlphanumeric.ReplaceAllString(name, "")
		return name[:min(len(name), 8)]
	}
	return strings.Join([]string{"k8s", short(id.Service.Namespace), short(id.Service.Name), ""}, "-")
}

// TagsWith returns the user's tags together with the given ownership tags.
func (s *Spec) TagsWith(owners ...awsapi.Tags) awsapi.Tags {
	tags := awsapi.Tags{}
	maps.Copy(tags, s.Tags)
	for _, owner := range owners {
		maps.Copy(tags, owner)
	}
	return tags
}

// IsReservedTag reports whether the key marks ownership.
func (id Identity) IsReservedTag(key string) bool {
	_, reserved := id.OwnerTags()[key]
	return reserved || strings.HasPrefix(key, ownTagPrefix) || key == awsapi.LegacyClusterTag ||
		IsLBCTag(key) || key == LBCSharedResourceTag
}
