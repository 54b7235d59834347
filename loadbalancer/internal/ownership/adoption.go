package ownership

import (
	"fmt"
	"maps"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// RetainedTags returns those that mark the load balancer as outliving its Service.
func (lb LoadBalancer) RetainedTags() awsapi.Tags {
	return awsapi.Tags{spec.RetainedTag: lb.Cluster.ID + "/" + lb.Service.Namespace}
}

// CheckAdoption returns why the Service may not adopt a load balancer with these tags, or nil.
// No Service can set either tag, so whoever may only edit Services cannot forge the proof.
func (lb LoadBalancer) CheckAdoption(name string, tags awsapi.Tags) error {
	invitation := lb.Cluster.ID + "/" + lb.Service.String()
	if tags[spec.RetainedTag] == lb.RetainedTags()[spec.RetainedTag] || tags[spec.AdoptableTag] == invitation {
		return nil
	}
	return fmt.Errorf("load balancer %s cannot be adopted: it was not retained from this namespace, "+
		"and lacks the tag %s=%s", name, spec.AdoptableTag, invitation)
}

// AdoptedTags returns those to set on a load balancer with the given ones. The proof is used up.
func (lb LoadBalancer) AdoptedTags(have awsapi.Tags) awsapi.Tags {
	tags := lb.OwnerTags()
	maps.Copy(tags, lb.ClassTags(spec.LBCLoadBalancer))
	tags[spec.DefaultNameTag] = lb.Name
	tags[spec.RetainedTag] = spec.BeingAdopted
	if have[spec.AdoptableTag] != "" {
		tags[spec.AdoptableTag] = ""
	}
	return tags
}

// MayRestore reports whether this cluster, and no other, made a load balancer for an earlier Service of the same
// namespace and name. That Service is gone, as this one has its name.
func (lb LoadBalancer) MayRestore(tags awsapi.Tags) bool {
	return lb.isTaggedForService(tags) && lb.Cluster.IncludesAlone(tags)
}

// IsRetained reports whether a load balancer with these tags has outlived its Service on purpose.
func IsRetained(tags awsapi.Tags) bool {
	return tags[spec.RetainedTag] != "" && tags[spec.RetainedTag] != spec.BeingAdopted
}
