package observe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// A VPC's listing lacks the security groups that another VPC shares with it. They are asked for by ID once
// something names them, and then with every listing.

// filterBatch leaves one for the VPC of the 200 values that EC2 takes over all of a call's filters.
const filterBatch = 199

func (s *SecurityGroups) readWith(
	ctx context.Context, ids []string, maxAge time.Duration,
) (securitygroup.Groups, error) {
	groups, err := s.readVPC(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	lacking := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return groups[id] != nil || !strings.HasPrefix(id, "sg-")
	})
	found, err := s.listByID(ctx, lacking)
	shared := slices.Collect(maps.Values(found.Where(isFromAnotherVPC)))
	if err != nil || len(shared) == 0 {
		return groups, err
	}
	s.cache.wrote(func(groups securitygroup.Groups) securitygroup.Groups { return groups.Adding(shared) })
	return s.Last(), nil
}

func isFromAnotherVPC(group *securitygroup.Group) bool { return group.FromAnotherVPC }

// listByID asks by filter, because a list of IDs fails whole for one unknown ID.
func (s *SecurityGroups) listByID(ctx context.Context, ids []string) (securitygroup.Groups, error) {
	all := securitygroup.Groups{}
	for batch := range slices.Chunk(slices.Sorted(slices.Values(ids)), filterBatch) {
		found, err := s.list(ctx, awsapi.Filter("group-id", batch...))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}
