package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// Adopts reports whether the goal is only to tag a load balancer as the Service's. The next sync then finds it.
func (g *Goal) Adopts() bool { return g.adopted.Exists }

// aimAtTakeover prefers what the annotation adopt names. Once its proof is used up, a restore finds what came of it.
func (g *Goal) aimAtTakeover() error {
	named := g.Observed.ToAdopt
	if named == nil {
		return g.aimAtRestore()
	}
	if g.ID.CheckAdoption(named.Name, named.Tags) != nil {
		if err := g.aimAtRestore(); err != nil || g.Adopts() {
			return err
		}
	}
	return g.aimAtAdoption(*named)
}

// aimAtAdoption is for the load balancer that the annotation adopt names.
func (g *Goal) aimAtAdoption(candidate balancer.LoadBalancer) error {
	name := g.Wanted.Lifecycle.Adopt
	if err := g.Wanted.Refusal(true); err != nil {
		return err
	}
	if !candidate.Exists {
		return fmt.Errorf("there is no load balancer %s of kind %s in %s to adopt; "+
			"without the annotation adopt, a new one is made", name, g.Wanted.Kind, g.ID.Cluster.VPCID)
	}
	if err := g.ID.CheckAdoption(name, candidate.Tags); err != nil {
		return err
	}
	if mismatches := candidate.Mismatches(candidate.Inherited(g.Wanted)); len(mismatches) > 0 {
		return fmt.Errorf("load balancer %s is not adopted, as it cannot have %s", name,
			strings.Join(mismatches, " or "))
	}
	g.adopt(candidate)
	return nil
}

func (g *Goal) adopt(candidate balancer.LoadBalancer) {
	g.adopted = candidate
	g.Claim = new(g.Observed.SecurityGroups.ClaimOf(g.ID.Cluster, candidate.GroupIDs))
	g.Update.Next.Name, g.Update.Next.Defaults = candidate.Name, candidate.Inherited(g.Wanted).Defaults
	g.Update.Next.Kinds.Add(string(candidate.Kind))
}

// planAdoption tags the load balancer last, so that an adoption that is cut off is made again whole.
func (d *Decision) planAdoption(groups securitygroup.Groups) {
	candidate := d.adopted
	ownGroupTags := d.ID.Cluster.OwnerTags()
	ownGroupTags[spec.DefaultNameTag] = d.ID.Name
	steps := plan.Plan{{
		Action: plan.Adopt, Resource: "load balancer " + candidate.Name,
		Operation: plan.Send(tags.Reserve(candidate.Name)),
	}}
	for _, id := range candidate.GroupIDs {
		if group := groups[id]; d.comesWithAdopted(group) {
			resource := tags.Resource{ID: id, Name: "security group " + group.Name, Have: group.Tags}
			steps = append(steps, d.handOver(resource, ownGroupTags)...)
		}
	}
	if d.ID.Cluster.Owns(candidate.Tags) {
		steps = append(steps, groups.Rename(d.ID.Cluster, d.FormerName(), d.ID.Name)...)
	}
	d.Plan = append(steps, d.handOver(candidate.Taggable(), d.ID.AdoptedTags(candidate.Tags))...).Chained()
	d.Warnings = d.earlierWarnings()
}

// comesWithAdopted is false for a load balancer that an operator made: its groups stay the operator's.
func (g *Goal) comesWithAdopted(group *securitygroup.Group) bool {
	wasAServices := g.adopted.Tags[spec.RetainedTag] != "" || g.ID.MayRestore(g.adopted.Tags)
	return g.Adopts() && wasAServices && group.WasMadeFor(g.FormerName(), g.adopted.Tags)
}

// FormerName is the default name that the adopted load balancer has had.
func (g *Goal) FormerName() string {
	return cmp.Or(g.adopted.Tags[spec.DefaultNameTag], g.adopted.Name)
}

// handOver also removes the marks of earlier owners, who would take the resource for an orphan of theirs.
func (d *Decision) handOver(resource tags.Resource, owner awsapi.Tags) plan.Plan {
	former := slices.DeleteFunc(resource.Have.Keys(), func(key string) bool {
		_, stays := owner[key]
		isThisClusters := d.ID.Cluster.Includes(awsapi.Tags{key: resource.Have[key]})
		return stays || isThisClusters || (!awsapi.IsClusterTag(key) && !spec.IsLBCTag(key))
	})
	return append(resource.Without(former), resource.Ensure(owner)...)
}

// checkAdoptedIsNoMoreOpen keeps a new Service from being published on what lets in clients whom it shuts out.
func (g *Goal) checkAdoptedIsNoMoreOpen(warnings []event.Warning) error {
	for _, warning := range warnings {
		if warning.LeavesOpen && g.Observed.IsBeingAdopted() {
			return fmt.Errorf("load balancer %s was an earlier Service's, and gets no target: %s",
				g.Observed.Name, warning.Message)
		}
	}
	return nil
}

// finishAdoption returns the steps that come before and after the edits which make a load balancer fit its new
// Service. Until the second has run, it gets no target.
func (d *Decision) finishAdoption(edits plan.Plan) (first, last plan.Plan) {
	if !d.Observed.IsBeingAdopted() {
		return nil, nil
	}
	resource := d.Observed.Taggable()
	// A Service may come back to what it has retained. While that is marked so, another Service could adopt it.
	first = resource.Ensure(awsapi.Tags{spec.RetainedTag: spec.BeingAdopted})
	essential := slices.DeleteFunc(slices.Clone(edits), func(step *plan.Step) bool {
		return step.Importance != plan.Essential || step.Action == plan.Deregister
	})
	return first, resource.Ensure(awsapi.Tags{spec.RetainedTag: ""}).Requiring(first, essential)
}
