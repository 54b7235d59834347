package decide

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// startUpdate notes what the load balancer is, and what is dormant.
// A value that has woken stays awake even if the sync is cut off.
func (g *Goal) startUpdate() {
	old := g.Hints
	old.Dormant, old.KnowsDormant, old.SettingsVersion = nil, false, 0
	g.Update = &record.Update{Old: old, Inherited: g.FirstSight && g.Hints.IsEmpty() && g.Observed.Exists}
	next := &g.Update.Next
	next.ClusterID, next.Classed = g.ID.Cluster.ID, g.ID.Class != spec.Unclassed
	if name := g.ID.AWSName(); name != g.ID.Name {
		next.Name = name
	}
	next.Kinds.Add(string(g.Observed.Kind))
	next.KnowsDormant = g.Wanted.Profile != cloudconfig.ProfileCompatible
	if next.KnowsDormant {
		next.SettingsVersion = spec.SettingsVersion
	}
	next.Defaults = g.Wanted.Defaults
	for _, setting := range g.Wanted.Dormant {
		next.Dormant.Add(setting.Key())
	}
}

// HintsAhead returns those to store before the plan runs. AWS has listed all that the plan deletes.
func (d *Decision) HintsAhead() record.Hints {
	ahead := d.Update.Ahead()
	ahead.Created = d.created(nil, d.Observed.At)
	return ahead
}

// HintsAfter returns those to store once the plan has run. whole says that nothing is left to do.
func (d *Decision) HintsAfter(outcome plan.Outcome, whole bool, now time.Time) record.Hints {
	hints := d.Update.Next
	if !whole {
		hints = d.Update.Ahead()
		hints.UneditableGroups.Add(nlb.Uneditable(outcome)...)
		removed, set := tags.Settled(d.Plan, outcome)
		if removed {
			hints.Tags = d.Update.Next.Tags
		}
		if set {
			hints.TagDigests = d.Update.Next.TagDigests
		}
	}
	hints.Created = d.created(outcome.Done, now)
	return hints
}

// created returns the resources that AWS may not list yet, once these steps have run.
func (d *Decision) created(done plan.Plan, now time.Time) record.Created {
	if d.deletes {
		return d.Observed.Unlisted
	}
	created := d.Hints.Created.At(now)
	deleted := d.deletedNames()
	stays := func(name string) bool { return !deleted.Has(name) }
	created.TargetGroups = created.TargetGroups.Where(stays)
	created.SecurityGroups = created.SecurityGroups.Where(stays)
	for _, step := range done {
		if step.Action != plan.Create {
			continue
		}
		switch made := subjectOf(step.Operation); {
		case made.kind == aTargetGroup:
			created.TargetGroups.Add(made.id)
		case made.kind == aSecurityGroup:
			created.SecurityGroups.Add(made.id)
		case !d.Observed.Exists:
			created.LoadBalancers.Add(made.id)
		default:
			continue
		}
		created.Until = now.Add(record.ListingDelay).UTC().Truncate(time.Second)
	}
	return created.At(now)
}

func (d *Decision) deletedNames() sets.Set[string] {
	names := sets.New[string]()
	for _, step := range d.Plan {
		switch written := subjectOf(step.Operation); {
		case step.Action != plan.Delete:
		case written.kind == aTargetGroup:
			names.Insert(nlb.GroupName(written.id))
		case d.Observed.SecurityGroups[written.id] != nil:
			names.Insert(d.Observed.SecurityGroups[written.id].Name)
		}
	}
	return names
}
