package observe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// checkOwnerWithoutTags is for when IAM hides a load balancer's tags. Its name comes from the Service's UID, which
// a cluster that was restored from this one's backup has too. It returns a ForeignError if AWS shows that the load
// balancer is that cluster's. What takes no call comes first, and EC2 last.
func (o *Observer) checkOwnerWithoutTags(ctx context.Context, request Request, found described) error {
	id := request.Memory.id
	if request.Memory.proved.Load() || slices.ContainsFunc(found.TargetGroups.InUse(), id.HasNamed) {
		return nil
	}
	ours, theirs, err := o.readMarks(ctx, request, found)
	switch {
	case ours:
	case err != nil:
		// What could not be read may be the proof.
		return err
	case theirs || cmp.Or(request.Hints.ClusterID, id.Cluster.ID) != id.Cluster.ID:
		return ownership.ForeignError{
			Name: id.Name, Why: "none of its instances and security groups is tagged for this cluster",
			Advice: "allow " + describeTags + " so that its own tags decide, or ",
		}
	}
	request.Memory.proved.Store(true)
	return nil
}

// readMarks reports whether any of the load balancer's instances and security groups is this cluster's, and whether
// any is another's. It does not count a group that clusters share.
func (o *Observer) readMarks(ctx context.Context, request Request, found described) (ours, theirs bool, err error) {
	instanceIDs, err := o.readInstanceIDs(ctx, found)
	for _, id := range instanceIDs {
		if isNode, _ := request.IsNodeInstance(id); isNode { // EC2 is asked below about those that are not known.
			return true, false, nil
		}
	}
	groups, groupsErr := o.readGroupsWith(ctx, found.GroupIDs, readNow)
	isAttached := func(group *securitygroup.Group) bool { return slices.Contains(found.GroupIDs, group.ID) }
	for _, group := range groups.Where(isAttached) {
		ours = ours || o.cluster.IncludesAlone(group.Tags)
		theirs = theirs || (group.IsALoadBalancersOwn() && o.cluster.IsForeign(group.Tags))
	}
	if ours {
		return true, theirs, nil
	}
	instances, instancesErr := o.listRunning(ctx, instanceIDs)
	for _, instance := range instances {
		ours = ours || o.cluster.Includes(instance.Tags)
		theirs = theirs || o.cluster.IsForeign(instance.Tags)
	}
	return ours, theirs, errors.Join(err, groupsErr, instancesErr)
}

func (o *Observer) readInstanceIDs(ctx context.Context, found described) (ids []string, err error) {
	for _, group := range found.TargetGroups.InUse() {
		members := clb.DescribedMembers(found.classic, targets.Members{}, o.clock.Now())
		if group.Kind == spec.Network {
			if members, err = o.readTargetHealth(ctx, group); err != nil {
				return ids, err
			}
		}
		if !group.Pods {
			ids = append(ids, targets.IDs(slices.Collect(maps.Keys(members.Registered)))...)
		}
	}
	return ids, nil
}
