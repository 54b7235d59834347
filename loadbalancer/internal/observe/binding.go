package observe

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Completion says what a further read is for.
type Completion struct {
	Memory *Memory
	// SecurityGroupIDs are looked for beyond the VPC, if that lacks them.
	SecurityGroupIDs []string
	// Unlocated are the pods whose network interfaces are to be found.
	Unlocated []binding.PodAddress
	// ReportOnly is as in a Request.
	ReportOnly bool
}

// Recall returns what is remembered of some target groups, without any call. It leaves out those that are gone.
func (o *Observer) Recall(memory *Memory, groups targets.TargetGroups) binding.Observed {
	observed := binding.Observed{Reads: o.withLastVPC(binding.Reads{At: o.clock.Now()})}
	for _, group := range groups {
		if members, known := memory.membersOf(group).last(); known {
			group.Members = members
			observed.Groups = append(observed.Groups, group)
		}
	}
	return observed
}

// withLastVPC adds what is remembered of the VPC.
func (o *Observer) withLastVPC(reads binding.Reads) binding.Reads {
	reads.SecurityGroups = o.SecurityGroups.Last()
	reads.Subnets, _ = o.Subnets.cache.last()
	if reads.SecurityGroups == nil || o.SecurityGroups.unseenWrites.rereadIsDue(o.clock.Now()) {
		reads.Stale |= binding.SecurityGroups
	}
	if reads.Subnets == nil {
		reads.Stale |= binding.Subnets
	}
	return reads
}

// Complete reads one more part. If that fails, the part is marked so and the rest stands.
func (o *Observer) Complete(
	ctx context.Context, ask Completion, observed binding.Observed, part binding.Parts,
) binding.Observed {
	more := observed
	var err error
	switch part {
	case binding.Health:
		more.Groups, err = o.readHealth(ctx, ask, observed.Groups)
	case binding.Interfaces:
		more.PodGroups, err = o.interfaces.readPodGroups(ctx, ask.Unlocated)
	}
	if part.Has(binding.SecurityGroups) {
		maxAge := newerThan(observed.SecurityGroups != nil)
		more.SecurityGroups, err = o.SecurityGroups.readWith(ctx, ask.SecurityGroupIDs, maxAge)
	}
	if part.Has(binding.Subnets) && err == nil {
		more.Subnets, err = o.Subnets.read(ctx, newerThan(observed.Subnets != nil))
	}

	if err != nil {
		if part.Has(binding.VPC) {
			// One without the other is of no use.
			part = binding.VPC
		}
		observed.Failed, observed.Err = observed.Failed|part, errors.Join(observed.Err, err)
		return observed
	}
	more.Fresh, more.Stale = more.Fresh|part, more.Stale&^part
	return more
}

// newerThan returns the age that replaces a value which will not do. With none yet, anyone's read will.
func newerThan(hasValue bool) time.Duration {
	if hasValue {
		return readNow
	}
	return anyAge
}

// readHealth returns the groups with each target's health, and with those that are draining.
func (o *Observer) readHealth(
	ctx context.Context, ask Completion, groups targets.TargetGroups,
) (targets.TargetGroups, error) {
	groups = slices.Clone(groups)
	for i := range groups {
		group, began := &groups[i], o.clock.Now()
		read := o.Network.readHealth
		if group.IsClassic {
			read = o.Classic.readHealth
		}
		members, err := read(ctx, *group)
		if awsapi.IsNotFound(err) && !ask.ReportOnly {
			ask.Memory.NoteFailure()
		}
		if err != nil {
			return nil, err
		}
		group.Members = ask.Memory.keepMembers(ask.ReportOnly, began, *group, members)
	}
	return groups, nil
}
