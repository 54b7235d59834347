// Package targets turns the node and pod filters' verdicts into the targets of each target group. It is pure, and the
// only source of the operations that register and deregister.
package targets

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Target is an instance ID or an address, with a port. Behind a Classic load balancer the port is 0.
type Target struct {
	ID   string
	Port int32
}

func compare(a, b Target) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port)) }

// TargetGroup is a target group. A Classic load balancer counts as having one, which bears its name.
type TargetGroup struct {
	IsClassic bool
	// ARN is empty until the group is created.
	Name, ARN string
	Port      int32
	Protocol  traffic.Protocol
	IPv6      bool
	// InOtherVPC says that none of the cluster's addresses is in its VPC.
	InOtherVPC bool
	// OtherService names the one behind it, if a weighted listener has it for another Service than its own.
	OtherService string
	// TargetType is IP if its targets are addresses, each with its own port.
	TargetType traffic.TargetType
	// ServicePort is the one that it serves. It may be 0 where Port says what the targets' is.
	ServicePort int32
	Health      traffic.HealthCheck
	// DeregistrationDelay is how long ELB is expected to list a target as draining.
	DeregistrationDelay time.Duration
	// InUse says that a listener forwards to it.
	InUse bool
	// Tags and WasInUse tell whose a group is while none does. WasInUse says that AWS has shown one that did.
	Tags     awsapi.Tags
	WasInUse bool
	Members  Members
}

func (g TargetGroup) String() string {
	if g.IsClassic {
		return "load balancer " + g.Name
	}
	return "target group " + g.Name
}

// TargetGroups is the target groups of one load balancer.
type TargetGroups []TargetGroup

// Named returns the group with this name, and whether there is one.
func (g TargetGroups) Named(name string) (TargetGroup, bool) {
	if i := slices.IndexFunc(g, func(group TargetGroup) bool { return group.Name == name }); i >= 0 {
		return g[i], true
	}
	return TargetGroup{}, false
}

// InUse returns the groups that a listener forwards to.
func (g TargetGroups) InUse() TargetGroups {
	return slices.DeleteFunc(slices.Clone(g), func(group TargetGroup) bool { return !group.InUse })
}

// HaveHealthSince reports whether AWS has said since then how every target is.
func (g TargetGroups) HaveHealthSince(since time.Time) bool {
	return !slices.ContainsFunc(g, func(group TargetGroup) bool {
		return group.Members.ReadAt.Before(since) || group.Members.Count(nodefilter.HealthUnknown) > 0
	})
}

// For returns the groups of another Service, or with "" those of the load balancer's own.
func (g TargetGroups) For(otherService string) TargetGroups {
	return slices.DeleteFunc(slices.Clone(g), func(group TargetGroup) bool {
		return group.OtherService != otherService
	})
}

// OtherServices returns those that some group is for, in order.
func (g TargetGroups) OtherServices() []string {
	names := sets.New[string]()
	for _, group := range g {
		names.Insert(group.OtherService)
	}
	return sets.List(names.Delete(""))
}

// Names returns the groups'.
func (g TargetGroups) Names() (names []string) {
	for _, group := range g {
		names = append(names, group.Name)
	}
	return names
}

// OfType returns the groups with this target type.
func (g TargetGroups) OfType(targetType traffic.TargetType) TargetGroups {
	return slices.DeleteFunc(slices.Clone(g), func(group TargetGroup) bool { return group.TargetType != targetType })
}

// TargetTypes returns those that the groups have, in order.
func (g TargetGroups) TargetTypes() []traffic.TargetType {
	types := sets.New[traffic.TargetType]()
	for _, group := range g {
		types.Insert(group.TargetType)
	}
	return sets.List(types)
}

// TargetType returns that of its own groups in use, or "" unless they have just one.
func (g TargetGroups) TargetType() traffic.TargetType {
	if types := g.For("").InUse().TargetTypes(); len(types) == 1 {
		return types[0]
	}
	return ""
}

// Registered returns the instances or addresses that any group has, on whatever port.
func (g TargetGroups) Registered() sets.Set[string] {
	ids := make(sets.Set[string], g.Places()/max(len(g), 1))
	for _, group := range g {
		for target := range group.Members.Registered {
			ids.Insert(target.ID)
		}
	}
	return ids
}

// Places counts the targets over all groups, as ELB's quotas do.
func (g TargetGroups) Places() (places int) {
	for _, group := range g {
		places += len(group.Members.Registered)
	}
	return places
}

// placesWithDraining is what the quotas may count instead: AWS does not say.
func (g TargetGroups) placesWithDraining() int {
	places := g.Places()
	for _, group := range g {
		places += group.Members.Draining.Len()
	}
	return places
}

// health returns the instances' health in each group. It is never nil.
func (g TargetGroups) health() []map[string]nodefilter.Health {
	all := make([]map[string]nodefilter.Health, len(g))
	for i, group := range g {
		all[i] = make(map[string]nodefilter.Health, len(group.Members.Registered))
		for target, health := range group.Members.Registered {
			if target.Port == group.Port {
				all[i][target.ID] = health
			}
		}
	}
	return all
}

// WithoutMembers returns only what describes the groups.
func (g TargetGroups) WithoutMembers() TargetGroups {
	bare := slices.Clone(g)
	for i := range bare {
		bare[i].Members = Members{}
	}
	return bare
}
