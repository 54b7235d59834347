package securitygroup

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// WasMadeFor reports whether the group is the own one of a load balancer with this name and these tags.
func (g *Group) WasMadeFor(name string, tags awsapi.Tags) bool {
	if !g.IsALoadBalancersOwn() {
		return false
	}
	namespace, service, _ := strings.Cut(cmp.Or(tags[awsapi.ServiceNameTag], tags[spec.LBCStackTag]), "/")
	owner := spec.Identity{Service: types.NamespacedName{Namespace: namespace, Name: service}}
	cameWithIt := g.Tags[spec.DefaultNameTag] != ""
	return cameWithIt || g.Name == classicNamePrefix+name || strings.HasPrefix(g.Name, owner.NamePrefix())
}

// Adopted returns the groups that came with the load balancer when it was adopted, in order.
func (g Groups) Adopted(id ownership.LoadBalancer) (adopted []*Group) {
	for _, groupID := range slices.Sorted(maps.Keys(g)) {
		if group := g[groupID]; group.IsAdoptedBy(id) {
			adopted = append(adopted, group)
		}
	}
	return adopted
}

// IsAdoptedBy reports whether an adoption has tagged the group for the load balancer.
func (g *Group) IsAdoptedBy(id ownership.LoadBalancer) bool {
	return g.Tags[spec.DefaultNameTag] == id.Name && id.Cluster.Owns(g.Tags)
}

// Rename returns the steps that put a load balancer's new default name on the node rules that bear its former one.
func (g Groups) Rename(cluster awsapi.Cluster, former, name string) (steps plan.Plan) {
	for _, id := range slices.Sorted(maps.Keys(g)) {
		renamed := Rules{}
		for rule, description := range g[id].Rules {
			if NamedOwner(description) == former && former != name && !cluster.IsForeign(g[id].Tags) {
				renamed[rule] = strings.TrimSuffix(description, former) + name
			}
		}
		changes := plan.Added("own rule", renamed.Sorted()...)
		steps = append(steps, plan.IfChanged(nodeGroupName(id), changes, Redescribe{id, renamed})...)
	}
	return steps
}

// RevokeRulesFromAdopted returns the steps that revoke the node rules which an earlier owner wrote for its group.
func (g Groups) RevokeRulesFromAdopted(id string) plan.Plan {
	return g.revokeRulesFrom(id, func(rule Rule, description string) bool {
		return description == lbcDescription || (description == "" && rule == allTraffic(id))
	})
}

// ClaimOf returns the shared rules that a load balancer with these groups may live on, wherever they are.
func (g Groups) ClaimOf(cluster awsapi.Cluster, groupIDs []string) Claim {
	claim := Claim{Groups: NodeGroups{Incomplete: true}, Backend: slices.Contains(groupIDs, g.BackendRef(cluster))}
	for _, id := range groupIDs {
		claim.Rules = claim.Rules.Union(g.RulesFrom(id))
	}
	return claim
}

// IsAdoptedByAnother reports whether the group has gone to another Service with its load balancer.
func (g *Group) IsAdoptedByAnother(id ownership.LoadBalancer) bool {
	return cmp.Or(g.Tags[spec.DefaultNameTag], id.Name) != id.Name
}
