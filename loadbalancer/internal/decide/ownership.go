package decide

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// proveOwnership is the check that every write for a Service passes. It goes only by what AWS has said of each
// resource, in its name and its tags, and so by nothing that an edit of a Service can choose.
func (d *Decision) proveOwnership(groups securitygroup.Groups) error {
	created := sets.New[string]()
	for _, step := range d.Plan {
		written := subjectOf(step.Operation)
		if step.Action == plan.Create && d.mayCreate(written) {
			created.Insert(written.id)
		}
		if !created.Has(written.id) && !d.owns(written, groups) {
			return fmt.Errorf("nothing is written, as AWS does not show that this Service may %s", step)
		}
		if step.Action == plan.Create && written.kind == aLoadBalancer {
			// A listener is made on its load balancer, and the steps after it know it by its name.
			created.Insert(step.Resource)
		}
	}
	return nil
}

// mayCreate reports whether a name is the load balancer's to give. ELB would answer with another's of that name.
func (d *Decision) mayCreate(written subject) bool {
	switch written.kind {
	case aLoadBalancer:
		return !d.Observed.Exists && written.id == d.ID.AWSName() && !d.Observed.OtherNames.Has(written.id)
	case aTargetGroup:
		return d.ID.MayHaveNamed(written.id)
	}
	return written.kind == aSecurityGroup
}

func (d *Decision) owns(written subject, groups securitygroup.Groups) bool {
	group := groups[groups.Ref(written.id)]
	switch written.kind {
	case aLoadBalancer, aListener, aTargetGroup:
		return slices.ContainsFunc(d.ownLoadBalancers(), func(lb balancer.LoadBalancer) bool {
			return d.isPartOf(lb, written)
		})
	case aSecurityGroup:
		return d.ownsGroup(group, groups)
	case newRules:
		return d.NodeRules.Groups.Uses(written.id) || d.ownsGroup(group, groups)
	case oldRules:
		isAnothers := func(rule securitygroup.Rule) bool { return !d.ownsRule(group, rule, groups) }
		return d.ownsGroup(group, groups) || (group != nil && !slices.ContainsFunc(written.rules.Sorted(), isAnothers))
	}
	return false
}

// ownLoadBalancers includes those that are gone, as their target groups may not be.
func (d *Decision) ownLoadBalancers() []balancer.LoadBalancer {
	if d.Adopts() && (d.ID.MayRestore(d.adopted.Tags) || d.ID.CheckAdoption(d.adopted.Name, d.adopted.Tags) == nil) {
		return []balancer.LoadBalancer{d.adopted}
	}
	all := append(slices.Clone(d.Observed.OfEachKind), d.Observed.LoadBalancer)
	return slices.DeleteFunc(all, func(lb balancer.LoadBalancer) bool {
		return lb.Exists && !d.ID.Owns(lb.Name, lb.Tags)
	})
}

func (d *Decision) isPartOf(lb balancer.LoadBalancer, written subject) bool {
	switch written.kind {
	case aLoadBalancer:
		return lb.Exists && (written.id == lb.Name || written.id == lb.ARN)
	case aListener:
		return lb.ARN != "" && strings.HasPrefix(written.id, strings.Replace(lb.ARN, ":loadbalancer/", ":listener/", 1))
	}
	return slices.ContainsFunc(lb.TargetGroups, func(group targets.TargetGroup) bool {
		return (written.id == group.Name || written.id == group.ARN) && d.ID.OwnsGroup(group, d.Wanted, d.Hints)
	})
}

// ownsGroup counts the groups that the cluster's load balancers share. The claims say when those may go.
func (d *Decision) ownsGroup(group *securitygroup.Group, groups securitygroup.Groups) bool {
	if group == nil {
		return false
	}
	cluster := d.ID.Cluster
	return group.IsAdoptedBy(d.ID) || d.comesWithAdopted(group) ||
		group == d.ownGroup(spec.Classic).Find(groups, cluster) ||
		group == d.ownGroup(spec.Network).Find(groups, cluster) ||
		group == securitygroup.BackendGroup(cluster).Find(groups, cluster) ||
		group == groups.LBCBackend(cluster)
}

func (d *Decision) ownsRule(on *securitygroup.Group, rule securitygroup.Rule, groups securitygroup.Groups) bool {
	return d.NodeRules.MayEdit(on, rule) || d.ownsGroup(groups[rule.Source], groups) ||
		(d.Adopts() && securitygroup.NamedOwner(on.Rules[rule]) == d.FormerName())
}
