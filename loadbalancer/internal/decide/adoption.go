package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// Adopts reports whether the goal is only to tag a load balancer as the Service's. The next sync then finds it.
func (g *Goal) Adopts() bool {
	isFirst := g.ID.Generation == 0
	return !g.Scope.TargetsOnly() && g.Scope != scope.Deletion && g.Wanted.Life.Adopt != "" &&
		!g.Observed.Exists && isFirst
}

func (g *Goal) aimAtAdoption() error {
	name, candidate := g.Wanted.Life.Adopt, g.Observed.ToAdopt
	if !candidate.Exists {
		return fmt.Errorf("there is no load balancer %s of kind %s in %s to adopt; "+
			"without the annotation adopt, a new one is made", name, g.Wanted.Kind, g.ID.Cluster.VPCID)
	}
	if err := g.ID.CheckAdoption(name, candidate.Tags); err != nil {
		return err
	}
	wanted := g.Wanted.Like(spec.Live{Internal: candidate.Internal})
	if mismatches := candidate.Mismatches(wanted); len(mismatches) > 0 {
		return fmt.Errorf("load balancer %s is not adopted, as it cannot have %s", name,
			strings.Join(mismatches, " or "))
	}
	g.Ledger.Next.Replace(record.Name, name)
	return nil
}

// planAdoption tags the load balancer last, so that an adoption that is cut off is made again whole.
func (d *Decision) planAdoption(groups securitygroup.Groups) {
	candidate := d.Observed.ToAdopt
	ownGroupTags := d.ID.Cluster.OwnerTags()
	ownGroupTags[spec.DefaultNameTag] = d.ID.Name
	for _, id := range candidate.GroupIDs {
		if group := groups[id]; candidate.Tags[spec.RetainedTag] != "" && group.IsALoadBalancersOwn() {
			resource := tags.Resource{ID: id, Name: "security group " + group.Name, Have: group.Tags}
			d.Plan = append(d.Plan, handOver(resource, ownGroupTags)...)
		}
	}
	d.Plan = append(d.Plan, handOver(candidate.Taggable(), d.ID.AdoptedTags(candidate.Tags))...)
	reserve := &plan.Step{
		Action: plan.Adopt, Resource: "load balancer " + candidate.Name,
		Operation: plan.Send(tags.Reserve(candidate.Name)),
	}
	d.Plan = append(plan.Plan{reserve}, d.Plan...).Chained()
}

// handOver also removes the marks of earlier owners, who would take the resource for an orphan of theirs.
func handOver(resource tags.Resource, owner awsapi.Tags) plan.Plan {
	former := slices.DeleteFunc(resource.Have.Keys(), func(key string) bool {
		_, stays := owner[key]
		return stays || (!awsapi.IsClusterTag(key) && !spec.IsLBCTag(key))
	})
	return append(resource.Without(former), resource.Ensure(owner)...)
}

// endRetention is for a Service that has come back to the load balancer which it had retained.
func (d *Decision) endRetention() plan.Plan {
	if d.Observed.Tags[spec.RetainedTag] == "" {
		return nil
	}
	return d.Observed.Taggable().Ensure(awsapi.Tags{spec.RetainedTag: ""})
}
