// Package tags works out the edits that follow a Service's additional tags.
package tags

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Edit is the tags to set and to remove, on every resource of one Service.
type Edit struct {
	set    awsapi.Tags
	remove []string
	// changed says that the annotation is not what was last applied.
	changed bool
	// Enforce also puts back tags that differ although the annotation does not.
	Enforce bool
}

// NewEdit compares the Service's tags with those on record, and records them.
func NewEdit(s *spec.Spec, update *record.Update) Edit {
	var digests []string
	if len(s.Tags) > 0 {
		digests = []string{fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", s.Tags)))}
	}
	// The hints are not believed about ownership tags.
	isDropped := func(key string) bool {
		_, kept := s.Tags[key]
		return !kept && !s.IsReservedTag(key)
	}
	edit := Edit{
		set: s.Tags, Enforce: s.EnforcesTags,
		remove:  update.Old.Tags.Where(isDropped),
		changed: !update.Inherited && !slices.Equal(update.Old.TagDigests, digests),
	}
	update.Next.Tags.Add(s.Tags.Keys()...)
	update.Next.TagDigests.Add(digests...)
	if edit.changed {
		update.Meanwhile.TagDigests.Add("pending")
	}
	return edit
}

// Resource is something that can be tagged.
type Resource struct {
	// Kind is the kind of load balancer that it belongs to, and is empty for a security group.
	Kind spec.Kind
	// ID is what its API knows it by, and Name what a plan calls it.
	ID, Name string
	// Have is nil when IAM does not allow reading the tags.
	Have awsapi.Tags
}

// Set is the operation that adds or overwrites tags.
type Set struct {
	Resource Resource
	Tags     awsapi.Tags
}

// Remove is the operation that removes tags.
type Remove struct {
	Resource Resource
	Keys     []string
}

// Steps returns the steps that edit one resource's tags.
func (e Edit) Steps(resource Resource) plan.Plan {
	gone := slices.DeleteFunc(slices.Clone(e.remove), func(key string) bool {
		_, has := resource.Have[key]
		return !has && resource.Have != nil
	})
	// Removals go first, so that swapping a tag works at the limit.
	steps := resource.Without(gone)
	if e.changed || (e.Enforce && resource.Have != nil) {
		steps = append(steps, resource.Ensure(e.set)...)
	}
	return steps.As(plan.Optional)
}

// Settled reports whether the plan has removed all the tags that it was to, and set all.
// Where IAM hides tags, nothing else would stop those steps from being made again.
func Settled(steps plan.Plan, outcome plan.Outcome) (removed, set bool) {
	removed, set = true, true
	for _, step := range outcome.Undone(steps) {
		switch step.Operation.(type) {
		case plan.Call[Remove]:
			removed = false
		case plan.Call[Set]:
			set = false
		}
	}
	return removed, set
}

// Reserve is the operation that keeps two Services from taking one load balancer at the same moment.
type Reserve string

// Without returns the step that removes tags, if there are any to remove.
func (r Resource) Without(keys []string) plan.Plan {
	return plan.IfChanged("tags of "+r.Name, plan.Removed("tag", keys...), Remove{r, keys})
}

// Ensure returns the step that sets those of the tags that differ.
func (r Resource) Ensure(wanted awsapi.Tags) plan.Plan {
	differing, changes := plan.CompareMaps(r.Have, wanted)
	return plan.IfChanged("tags of "+r.Name, changes, Set{r, differing})
}
