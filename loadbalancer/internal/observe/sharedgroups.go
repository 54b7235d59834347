package observe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// A VPC's listing lacks the security groups that another VPC shares with it. They are asked for by ID once
// something names them, and then with every listing.

// filterBatch is the most values that EC2 takes in a filter.
const filterBatch = 200

// readGroupsOf returns the VPC's groups, and any others that the load balancer, its Service or a node has.
func (o *Observer) readGroupsOf(
	ctx context.Context, request Request, lb balancer.LoadBalancer, maxAge time.Duration,
) (securitygroup.Groups, error) {
	asked := request.Asked.Groups
	return o.readGroupsWith(ctx, slices.Concat(request.NodeGroupIDs(), lb.GroupIDs, asked.Given, asked.Extra), maxAge)
}

func (o *Observer) readGroupsWith(
	ctx context.Context, ids []string, maxAge time.Duration,
) (securitygroup.Groups, error) {
	groups, err := o.readSecurityGroups(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	lacking := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return groups[id] != nil || !strings.HasPrefix(id, "sg-")
	})
	found, err := o.listGroupsByID(ctx, lacking)
	shared := slices.Collect(maps.Values(found.Where(isFromAnotherVPC)))
	if err != nil || len(shared) == 0 {
		return groups, err
	}
	o.securityGroups.wrote(func(groups securitygroup.Groups) securitygroup.Groups { return groups.Adding(shared) })
	return o.SecurityGroups(), nil
}

func isFromAnotherVPC(group *securitygroup.Group) bool { return group.FromAnotherVPC }

// listGroupsByID asks by filter, because a list of IDs fails whole for one unknown ID.
func (o *Observer) listGroupsByID(ctx context.Context, ids []string) (securitygroup.Groups, error) {
	all := securitygroup.Groups{}
	for batch := range slices.Chunk(slices.Sorted(slices.Values(ids)), filterBatch) {
		found, err := o.listSecurityGroups(ctx, awsapi.Filter("group-id", batch...))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	return all, nil
}
