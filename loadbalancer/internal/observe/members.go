package observe

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// read finds the load balancer and its members, and remembers them.
func (r Reader) read(ctx context.Context, look search) (balancer.Observed, described, error) {
	memory, began := r.Memory, r.clock.Now()
	found, err := r.locate(ctx, look)
	if err != nil {
		return balancer.Observed{}, found, err
	}
	found.Provisional = !shows(began, memory.inheritedAt)
	observed := balancer.Observed{
		LoadBalancer: memory.description.corrected(began, found.LoadBalancer),
		Reads:        binding.Reads{Fresh: binding.Health, At: began},
		Drifted:      sets.New[string](),
		OtherNames:   found.otherNames,
	}
	observed.TargetGroups = slices.Clone(observed.TargetGroups)
	_, hasFailedWrite := memory.failures.rereadIn(began)
	for i := range observed.TargetGroups {
		group := &observed.TargetGroups[i]
		remembered, known := memory.membersOf(*group).last()
		if known && look.listed && shows(remembered.ReadAt, memory.inheritedAt) {
			// They have just been read, and are better known than from the listing.
			group.Members, observed.Fresh = remembered, 0
			continue
		}
		asOf := began
		if group.IsClassic {
			// Its instances come with the description, which may be a shared one, and their health does not.
			asOf = began.Add(-r.maxAge(look))
			group.Members, observed.Fresh = clb.DescribedMembers(found.classic, remembered, began), 0
		} else if group.Members, err = r.Network.readHealth(ctx, *group); err != nil {
			return balancer.Observed{}, found, err
		}
		remembered = memory.Members(*group)
		group.Members = memory.keepMembers(r.ReportOnly, asOf, *group, group.Members)
		if known && !hasFailedWrite {
			difference := sets.KeySet(remembered.Registered).SymmetricDifference(sets.KeySet(group.Members.Registered))
			observed.Drifted.Insert(targets.IDs(difference.UnsortedList())...)
		}
	}
	if !r.ReportOnly {
		memory.keepDescription(began, found.LoadBalancer)
	}
	return observed, found, nil
}

// keepMembers returns a group's members as just read, corrected for this process's writes.
func (m *Memory) keepMembers(
	reportOnly bool, began time.Time, group targets.TargetGroup, read targets.Members,
) targets.Members {
	read = read.After(m.Members(group))
	if reportOnly {
		return m.membersOf(group).corrected(began, read)
	}
	return m.membersOf(group).keep(began, read)
}
