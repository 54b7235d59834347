// Package balancer holds what both kinds of load balancer have: what was observed of one, and what is wanted of it.
// It is pure.
package balancer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// LoadBalancer is what a node change needs to know of one. It is shared: never modify one.
type LoadBalancer struct {
	Kind      spec.Kind
	Name      string
	Exists    bool
	Hostname  string
	Internal  bool
	CreatedAt time.Time
	// ARN is an NLB's.
	ARN string
	// DrainingTurnedOn says that this process has turned a Classic load balancer's connection draining on.
	DrainingTurnedOn bool
	// Failure is why AWS could not set the load balancer up, if it could not.
	Failure string
	// Provisional says that it was read too soon to show the last leader's writes.
	Provisional bool

	SubnetIDs, GroupIDs []string
	// ElasticIPs are the allocation IDs by zone.
	ElasticIPs map[string]string
	// FixedAddresses are those, and its private and IPv6 addresses.
	FixedAddresses []string
	// Tags is nil if IAM does not allow reading them.
	Tags awsapi.Tags
	// ListenerARNs are those that forward to its target groups. They are read only to retain it.
	ListenerARNs []string
	// TargetGroups can outlive the load balancer.
	TargetGroups targets.TargetGroups
	// Weighted names those of them that have a weight above 0, for each port that splits its connections.
	Weighted map[int32][]string
}

// Taggable returns the load balancer as something with tags.
func (lb LoadBalancer) Taggable() tags.Resource {
	return tags.Resource{Kind: lb.Kind, ID: cmp.Or(lb.ARN, lb.Name), Name: "load balancer " + lb.Name, Have: lb.Tags}
}

// Inherited returns the Service as it applies if it takes this load balancer over.
func (lb LoadBalancer) Inherited(wanted *spec.Spec) *spec.Spec {
	return wanted.Like(spec.Live{Kind: lb.Kind, Internal: lb.Internal})
}

// IsBeingAdopted reports whether its listeners and security groups may still be an earlier Service's.
func (lb LoadBalancer) IsBeingAdopted() bool { return lb.Tags[spec.RetainedTag] != "" }

// Backends returns the targets' side of each of the groups.
func Backends(groups targets.TargetGroups) []spec.Listener {
	backends := make([]spec.Listener, len(groups))
	for i, group := range groups {
		backends[i] = spec.Listener{
			BackendPort: group.Port, Backend: group.Protocol, Health: group.Health, IPv6: group.IPv6,
			Port: group.ServicePort, TargetType: group.TargetType, OtherService: group.OtherService,
		}
	}
	return backends
}

// GroupFor returns a listener's target group, without a name.
func GroupFor(want spec.Listener) targets.TargetGroup {
	return targets.TargetGroup{
		Port: want.BackendPort, Protocol: want.Backend, IPv6: want.IPv6, Health: want.Health,
		TargetType: want.TargetType, ServicePort: want.Port, OtherService: want.OtherService,
	}
}

// Refusal returns why the Service cannot be applied to this load balancer, or nil.
func (lb LoadBalancer) Refusal(wanted *spec.Spec) error {
	switch {
	case wanted.Kind == spec.External:
		return cloudprovider.ImplementedElsewhere
	case lb.Exists && lb.Kind != wanted.Kind:
		return fmt.Errorf("the load balancer is of kind %s and AWS cannot turn it into %s; "+
			"it keeps following the nodes, but takes no other edit. %s", lb.Kind, wanted.Kind, spec.ReplacementHint)
	case lb.Failure != "":
		return fmt.Errorf("AWS could not set load balancer %s up (%s); delete it, and it will be made again",
			lb.Name, lb.Failure)
	}
	return wanted.Refusal(!lb.Exists)
}

// KeepsSubnets reports whether the load balancer stays in the subnets that it has, whatever the Service lists.
func (lb LoadBalancer) KeepsSubnets(wanted *spec.Spec) bool {
	hasAddresses := len(wanted.ElasticIPs)+len(wanted.PrivateAddresses) > 0
	return lb.Exists && wanted.Kind == spec.Network &&
		(!wanted.FollowsSubnets || (hasAddresses && len(wanted.Subnets) == 0))
}

// DiscoversSubnets reports whether the load balancer's subnets are chosen from the VPC's.
func (lb LoadBalancer) DiscoversSubnets(wanted *spec.Spec) bool {
	return len(wanted.Subnets) == 0 && !lb.KeepsSubnets(wanted)
}

// WithMembers returns some of its target groups with the members that they have here.
func (lb LoadBalancer) WithMembers(groups targets.TargetGroups) targets.TargetGroups {
	groups = slices.Clone(groups)
	for i := range groups {
		read, _ := lb.TargetGroups.Named(groups[i].Name)
		groups[i].Members = read.Members
	}
	return groups
}
