package securitygroup

import (
	"cmp"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Leftovers returns the Service's load balancers that have one of these groups as their own, or a rule on one.
// last is the latest that it is known to have had. The name of an NLB's group does not tell, so the recent are tried.
func (g Groups) Leftovers(service spec.Identity, clusterName string, last record.Ordinal) []record.Ordinal {
	var found record.Set[record.Ordinal]
	add := func(name string) {
		if ordinal, isOurs := record.OrdinalOf(service.UID, name); isOurs {
			found.Add(ordinal)
		}
	}
	for _, group := range g {
		if service.Cluster.IsForeign(group.Tags) {
			continue
		}
		if group.IsALoadBalancersOwn() {
			add(cmp.Or(group.Tags[spec.DefaultNameTag], strings.TrimPrefix(group.Name, classicNamePrefix)))
		}
		for _, description := range group.Rules {
			if owner := NamedOwner(description); owner != "" {
				add(owner)
			}
		}
	}
	const span = 2 * record.MaxLoadBalancers
	for offset := range record.Ordinal(2 * span) {
		id := ownership.Of(service, last-span+offset)
		if OwnGroup(spec.Network, id, clusterName).Find(g, service.Cluster) != nil {
			found.Add(id.Ordinal)
		}
	}
	return found
}

// UnownedRules returns those that name no load balancer, and that none needs. isUsed tells that of a source group.
func (g *Group) UnownedRules(cluster awsapi.Cluster, isUsed func(id string) bool) Rules {
	return g.Rules.StrayMTURules().Union(g.Rules.Where(func(rule Rule, description string) bool {
		return description == sharedDescription(cluster.ID) && rule.fromGroup() && !isUsed(rule.Source)
	}))
}

// Revoke returns the step that revokes rules which no load balancer can need.
func (g *Group) Revoke(rules Rules) plan.Plan {
	return plan.Plan{revocation{rules: rules}.step(nodeGroupName(g.ID), plan.Send(Revoke{g.ID, rules}))}
}
