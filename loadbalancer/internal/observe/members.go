package observe

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// read finds the load balancer and its members, and remembers them.
func (o *Observer) read(ctx context.Context, request Request, look search) (balancer.Observed, described, error) {
	memory, began := request.Memory, o.clock.Now()
	found, err := o.locate(ctx, request, look)
	if err != nil {
		return balancer.Observed{}, found, err
	}
	found.Provisional = !shows(began, memory.inheritedAt)
	observed := balancer.Observed{
		LoadBalancer: memory.description.corrected(began, found.LoadBalancer),
		Fresh:        balancer.Description | balancer.Health, Drifted: sets.New[string](), At: began,
		OtherNames: found.otherNames,
	}
	observed.TargetGroups = slices.Clone(observed.TargetGroups)
	_, inDoubt := memory.failures.rereadIn(began)
	for i := range observed.TargetGroups {
		group := &observed.TargetGroups[i]
		remembered, known := memory.membersOf(*group).last()
		if known && look.listed && shows(remembered.ReadAt, memory.inheritedAt) {
			// The targets lane has just read them, and knows them better than the listing.
			group.Members, observed.Fresh = remembered, balancer.Description
			continue
		}
		asOf := began
		if group.Kind == spec.Classic {
			// Its instances come with the description, which may be a shared one, and their health does not.
			asOf = began.Add(-o.maxAge(look))
			group.Members, observed.Fresh = clb.DescribedMembers(found.classic, remembered, began), balancer.Description
		} else if group.Members, err = o.readTargetHealth(ctx, *group); err != nil {
			return balancer.Observed{}, found, err
		}
		remembered = memory.Members(*group)
		group.Members = request.keepMembers(asOf, *group, group.Members)
		if known && !inDoubt {
			difference := sets.KeySet(remembered.Registered).SymmetricDifference(sets.KeySet(group.Members.Registered))
			observed.Drifted.Insert(targets.IDs(difference.UnsortedList())...)
		}
	}
	if !request.ReportOnly {
		memory.keepDescription(began, found.LoadBalancer)
	}
	return observed, found, nil
}

// keepMembers returns a group's members as just read, corrected for this process's writes.
func (r Request) keepMembers(began time.Time, group targets.Group, read targets.Members) targets.Members {
	if r.ReportOnly {
		return r.Memory.membersOf(group).corrected(began, read)
	}
	return r.Memory.membersOf(group).keep(began, read)
}

// readHealth returns the groups with each target's health, and with those that are draining.
func (o *Observer) readHealth(ctx context.Context, request Request, groups targets.Groups) (targets.Groups, error) {
	groups = slices.Clone(groups)
	for i := range groups {
		group, began := &groups[i], o.clock.Now()
		read := o.readTargetHealth
		if group.Kind == spec.Classic {
			read = o.readInstanceHealth
		}
		members, err := read(ctx, *group)
		if awsapi.IsNotFound(err) && !request.ReportOnly {
			request.Memory.NoteFailure()
		}
		if err != nil {
			return nil, err
		}
		group.Members = request.keepMembers(began, *group, members)
	}
	return groups, nil
}
