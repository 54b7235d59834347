package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

func (o *orphanScan) findGroupsAndRules() {
	// Rules sort before the groups that they may refer to.
	defer o.sortFrom(len(o.found))
	// gone holds, by load balancer name, what tells that load balancer's rules.
	gone := map[string]securitygroup.NodeRules{}
	// madeFor names the load balancer of an orphaned group, where the group tells.
	madeFor := map[string]string{}
	for _, group := range o.groups {
		for _, description := range group.Rules {
			owner := securitygroup.NamedOwner(description)
			mayBeHidden := o.bindingsAreHidden && strings.HasPrefix(owner, targetgroupbinding.OwnerPrefix)
			if owner != "" && !mayBeHidden && !o.living.Has(owner) && !o.isForALivingService(owner) &&
				gone[owner].Owner == "" {
				gone[owner] = securitygroup.NodeRules{Owner: owner}
			}
		}
		if service := o.madeForAClass(group); service != "" && !o.attached.Has(group.ID) {
			o.found = append(o.found, Orphan{
				Kind: OrphanSecurityGroup, Name: group.Name, MadeFor: service, steps: group.Remove(),
			})
		}
		if owner, made := group.MadeFor(o.view.Cluster); made && !o.living.Has(owner) && !o.attached.Has(group.ID) &&
			!o.isWanted(group) {
			o.found = append(o.found, Orphan{
				Kind: OrphanSecurityGroup, Name: group.Name, MadeFor: owner, steps: group.Remove(),
			})
			gone[group.Name], madeFor[group.Name] = securitygroup.NodeRules{Owner: group.Name,
				OwnGroup: group.ID}, owner
		}
	}
	nodeList, _ := o.kube.Nodes.List() // checkSameCluster has seen it work.
	for _, owner := range slices.Sorted(maps.Keys(gone)) {
		nodeRules := gone[owner]
		nodeRules.Cluster = o.view.Cluster
		// A rule's description names no cluster, so only this cluster's nodes' groups count.
		mentioning := o.groups.Mentioning(nodeRules)
		maps.DeleteFunc(mentioning, func(id string, group *securitygroup.Group) bool {
			return nodeRules.OwnGroup == "" && !o.view.Cluster.Includes(group.Tags) && !nodeList.HasGroup(id)
		})
		for _, step := range nodeRules.CloseUnused(o.groups, o.claims.Current()) {
			release := step.Operation.(plan.Call[securitygroup.Release]).Input
			orphan := Orphan{
				Kind:    OrphanNodeRules,
				Name:    release.GroupID,
				MadeFor: cmp.Or(madeFor[owner], owner),
				steps:   plan.Plan{step},
			}
			for _, change := range step.Changes {
				orphan.Rules = append(orphan.Rules, change.Old)
			}
			if mentioning[release.GroupID] != nil {
				o.found = append(o.found, orphan)
			}
		}
	}
}

// isForALivingService is for a rule that a replaced load balancer has left to its successor.
func (o *orphanScan) isForALivingService(loadBalancer string) bool {
	return slices.ContainsFunc(o.services, func(service *v1.Service) bool {
		_, isOwn := record.OrdinalOf(service.UID, loadBalancer)
		return isOwn
	})
}

// madeForAClass returns the Service with a class that a group was made for, if that is gone.
func (o *orphanScan) madeForAClass(group *securitygroup.Group) string {
	service := group.Tags[spec.LBCStackTag]
	if o.living.Has(service) || (!o.view.Cluster.Owns(group.Tags) && o.madeFor(group.Tags) == "") {
		return ""
	}
	return service
}

// isWanted reports whether a Service lists the group, or may be about to attach it.
func (o *orphanScan) isWanted(group *securitygroup.Group) bool {
	isOwnGroupOf := func(id ownership.LoadBalancer) bool {
		return group.Name == securitygroup.OwnGroup(spec.Network, id, o.view.ClusterName).Name
	}
	return slices.ContainsFunc(o.services, func(service *v1.Service) bool {
		s := o.parse(service)
		// With the wrong --cluster-name only the prefix would match.
		return slices.Contains(slices.Concat(s.SecurityGroups.Given, s.SecurityGroups.Extra), group.ID) ||
			(s.SecurityGroups.Backend && group.Name == securitygroup.BackendGroup(o.view.Cluster).Name) ||
			slices.ContainsFunc(o.loadBalancersOf(service), isOwnGroupOf) ||
			(!kube.HasHostname(service) && strings.HasPrefix(group.Name, s.NamePrefix()))
	})
}

// findUnownedRules finds what load balancers share, once the last of them has gone without its cleanup.
func (o *orphanScan) findUnownedRules() {
	isUsed := func(id string) bool {
		source := o.groups[id]
		if source == nil {
			return true
		}
		// Rules from a group of ours are listed with it.
		_, ours := source.MadeFor(o.view.Cluster)
		return ours || o.attached.Has(id) || o.isWanted(source)
	}
	for _, id := range slices.Sorted(maps.Keys(o.groups)) {
		group := o.groups[id]
		rules := group.UnownedRules(o.view.Cluster, isUsed)
		if len(rules) == 0 || o.view.Cluster.IsForeign(group.Tags) {
			continue
		}
		orphan := Orphan{Kind: OrphanNodeRules, Name: id, steps: group.Revoke(rules)}
		for _, rule := range rules.Sorted() {
			orphan.Rules = append(orphan.Rules, rule.String())
		}
		o.found = append(o.found, orphan)
	}
}

// findUnprovenRules looks on the cluster's groups for what the incumbent would have written for a Classic load
// balancer with an operator's group, where no load balancer or node has that group.
func (o *orphanScan) findUnprovenRules() {
	nodeList, _ := o.kube.Nodes.List() // checkSameCluster has seen it work.
	isUnused := func(rule securitygroup.Rule, _ string) bool {
		source := o.groups[rule.Source]
		if source == nil || o.attached.Has(source.ID) || nodeList.HasGroup(source.ID) || o.isWanted(source) {
			return false
		}
		_, ours := source.MadeFor(o.view.Cluster)
		return !ours
	}
	for _, id := range slices.Sorted(maps.Keys(o.groups)) {
		if !nodeList.HasGroup(id) && !o.view.Cluster.Includes(o.groups[id].Tags) {
			continue
		}
		orphan := Orphan{Kind: OrphanUnprovenRules, Name: id}
		for _, rule := range o.groups[id].Rules.UnprovenRules().Where(isUnused).Sorted() {
			if rule.Source != id {
				orphan.Rules = append(orphan.Rules, rule.String())
			}
		}
		if len(orphan.Rules) > 0 {
			o.found = append(o.found, orphan)
		}
	}
}

// revokeFromFormerNodeGroups returns the steps for a load balancer's rules on groups that have no cluster tag and no
// node. Once the load balancer is gone, nothing shows which cluster those rules were for.
func (o *orphanScan) revokeFromFormerNodeGroups(owner string) plan.Plan {
	nodeList, _ := o.kube.Nodes.List() // checkSameCluster has seen it work.
	cluster := o.view.Cluster
	nodeRules := securitygroup.NodeRules{Cluster: cluster, Owner: owner}
	former := o.groups.Mentioning(nodeRules).Where(func(group *securitygroup.Group) bool {
		return !cluster.Includes(group.Tags) && !cluster.IsForeign(group.Tags) && !nodeList.HasGroup(group.ID)
	})
	return nodeRules.CloseUnused(former, o.claims.Current())
}
