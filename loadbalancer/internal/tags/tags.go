// Package tags works out the edits that follow a Service's additional tags.
package tags

import (
	"context"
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
func NewEdit(s *spec.Spec, ledger *record.Ledger) Edit {
	var digests []string
	if len(s.Tags) > 0 {
		digests = []string{fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", s.Tags)))}
	}
	// Someone may have edited the record, so it is not believed about ownership tags.
	edit := Edit{
		set: s.Tags, Enforce: s.Full,
		remove:  slices.DeleteFunc(ledger.Old.Keys(record.Tag), func(key string) bool { _, kept := s.Tags[key]; return kept || s.IsReservedTag(key) }),
		changed: !ledger.Inherited && !slices.Equal(ledger.Old.Keys(record.TagDigest), digests),
	}
	ledger.Next.Add(record.Tag, s.Tags.Keys()...)
	ledger.Next.Add(record.TagDigest, digests...)
	if edit.changed {
		ledger.Meanwhile.Add(record.TagDigest, "pending")
	}
	return edit
}

// Resource is something that can be tagged.
type Resource struct {
	Name string
	// Have is nil when IAM does not allow reading the tags.
	Have   awsapi.Tags
	Add    func(context.Context, awsapi.Writers, awsapi.Tags) error
	Remove func(context.Context, awsapi.Writers, []string) error
}

// Steps returns the steps that edit one resource's tags.
func (e Edit) Steps(resource Resource) plan.Plan {
	if !e.changed && (!e.Enforce || resource.Have == nil) {
		return nil
	}
	var steps plan.Plan
	// Removals go first, so that swapping a tag works at the limit.
	gone := slices.DeleteFunc(slices.Clone(e.remove), func(key string) bool { _, has := resource.Have[key]; return !has && resource.Have != nil })
	if len(gone) > 0 {
		steps = append(steps, plan.Step{
			Action: plan.Update, Resource: "tags of " + resource.Name, Changes: plan.Removed("tag", gone...), Optional: true,
			Run: func(ctx context.Context, w awsapi.Writers) error { return resource.Remove(ctx, w, gone) },
		})
	}
	if differing, changes := plan.CompareMaps(resource.Have, e.set); len(changes) > 0 {
		steps = append(steps, plan.Step{
			Action: plan.Update, Resource: "tags of " + resource.Name, Changes: changes, Optional: true,
			Run: func(ctx context.Context, w awsapi.Writers) error { return resource.Add(ctx, w, differing) },
		})
	}
	return steps
}
