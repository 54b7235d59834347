package awsapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Tags that say whose a resource is.
const (
	ClusterTagPrefix = "kubernetes.io/cluster/"
	LegacyClusterTag = "KubernetesCluster"
	ServiceNameTag   = "kubernetes.io/service-name"
	// LBCClusterTag is how the AWS Load Balancer Controller marks what it has made.
	LBCClusterTag = "elbv2.k8s.aws/cluster"

	owned = "owned"
)

// Tags are a resource's tag values by key.
type Tags map[string]string

// Keys returns the keys in order.
func (t Tags) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// EC2 returns the tags in EC2's form, ordered by key.
func (t Tags) EC2() []ec2types.Tag {
	tags := make([]ec2types.Tag, 0, len(t))
	for _, key := range t.Keys() {
		tags = append(tags, ec2types.Tag{Key: new(key), Value: new(t[key])})
	}
	return tags
}

// TagsFromEC2 is the reverse of Tags.EC2.
func TagsFromEC2(list []ec2types.Tag) Tags {
	tags := make(Tags, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// IsClusterTag reports whether the key assigns a resource to a cluster.
func IsClusterTag(key string) bool {
	return key == LegacyClusterTag || strings.HasPrefix(key, ClusterTagPrefix)
}

// Cluster is where this cluster lives in AWS, and how its resources are marked.
type Cluster struct {
	ID     string
	Region string
	VPCID  string
	// FallbackSubnetID is used when every subnet is tagged for another cluster. It may be empty.
	FallbackSubnetID string
	// LegacyTag makes new resources carry KubernetesCluster as well.
	LegacyTag bool
}

// TagKey is the key of this cluster's tag.
func (c Cluster) TagKey() string { return ClusterTagPrefix + c.ID }

// OwnerTags returns the tags of a resource that this cluster creates.
func (c Cluster) OwnerTags() Tags {
	tags := Tags{c.TagKey(): owned}
	if c.LegacyTag {
		tags[LegacyClusterTag] = c.ID
	}
	return tags
}

// Includes reports whether a resource is tagged for this cluster, owned or shared.
func (c Cluster) Includes(tags Tags) bool {
	_, tagged := tags[c.TagKey()]
	return tagged || tags[LegacyClusterTag] == c.ID
}

// IncludesAlone reports whether a resource is tagged for this cluster and for no other.
func (c Cluster) IncludesAlone(tags Tags) bool {
	isAnothers := func(key string) bool { return IsClusterTag(key) && !c.Includes(Tags{key: tags[key]}) }
	return c.Includes(tags) && !slices.ContainsFunc(tags.Keys(), isAnothers)
}

// Owns reports whether a resource is tagged as this cluster's alone.
func (c Cluster) Owns(tags Tags) bool {
	return tags[c.TagKey()] == owned || tags[LegacyClusterTag] == c.ID
}

// IsForeign reports whether a resource is tagged for other clusters only.
func (c Cluster) IsForeign(tags Tags) bool {
	return !c.Includes(tags) && slices.ContainsFunc(tags.Keys(), IsClusterTag)
}

var wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// Filter returns an EC2 filter that matches the values literally.
func Filter(name string, values ...string) ec2types.Filter {
	filter := ec2types.Filter{Name: &name}
	for _, value := range values {
		filter.Values = append(filter.Values, wildcardEscaper.Replace(value))
	}
	return filter
}

// AWS's limits on one resource's tags.
const (
	MaxTags           = 50
	MaxTagKeyLength   = 128
	MaxTagValueLength = 256
)

// IsAWSTag reports whether only AWS may set the key.
func IsAWSTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

// BindableTag lists each CLUSTER-ID/NAMESPACE that may use a target group.
const BindableTag = "cloud-provider-aws-elb/bindable-by"
