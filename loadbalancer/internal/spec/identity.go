package spec

import (
	"maps"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Identity is what no edit of a Service can change.
type Identity struct {
	Cluster awsapi.Cluster
	Service types.NamespacedName
	UID     types.UID
}

// IdentityOf returns a Service's identity.
func IdentityOf(service *v1.Service, cluster awsapi.Cluster) Identity {
	return Identity{
		Cluster: cluster,
		Service: types.NamespacedName{Namespace: service.Namespace, Name: service.Name},
		UID:     service.UID,
	}
}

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
func (s *Spec) TagsWith(owner awsapi.Tags) awsapi.Tags {
	tags := awsapi.Tags{}
	maps.Copy(tags, s.Tags)
	maps.Copy(tags, owner)
	return tags
}

// IsReservedTag reports whether the key marks ownership.
func (id Identity) IsReservedTag(key string) bool {
	_, reserved := id.OwnerTags()[key]
	return reserved || key == awsapi.LegacyClusterTag
}
