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
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// checkOwnerWithoutTags is for when IAM hides a load balancer's tags. Its name comes from the Service's UID, which
// a cluster that was restored from this one's backup has too. It returns a ForeignError if AWS shows that the load
// balancer is that cluster's. What takes no call comes first, and EC2 last.
func (r Reader) checkOwnerWithoutTags(ctx context.Context, found described) error {
	id := r.Memory.id
	if r.Memory.proved.Load() || slices.ContainsFunc(found.TargetGroups.InUse(), id.HasNamed) {
		return nil
	}
	ours, theirs, err := r.readMarks(ctx, found)
	switch {
	case ours:
	case err != nil:
		// What could not be read may be the proof.
		return err
	case theirs || cmp.Or(r.Hints.ClusterID, id.Cluster.ID) != id.Cluster.ID:
		return ownership.ForeignError{
			Name: id.Name, Why: "none of its instances and security groups is tagged for this cluster",
			Advice: "allow " + describeTags + " so that its own tags decide, or ",
		}
	}
	r.Memory.proved.Store(true)
	return nil
}

// readMarks reports whether any of the load balancer's instances and security groups is this cluster's, and whether
// any is another's. It does not count a group that clusters share.
func (r Reader) readMarks(ctx context.Context, found described) (ours, theirs bool, err error) {
	instanceIDs, err := r.readInstanceIDs(ctx, found)
	for _, id := range instanceIDs {
		if isNode, _ := r.IsNodeInstance(id); isNode { // EC2 is asked below about those that are not known.
			return true, false, nil
		}
	}
	groups, groupsErr := r.SecurityGroups.readWith(ctx, found.GroupIDs, readNow)
	isAttached := func(group *securitygroup.Group) bool { return slices.Contains(found.GroupIDs, group.ID) }
	for _, group := range groups.Where(isAttached) {
		ours = ours || r.cluster.IncludesAlone(group.Tags)
		theirs = theirs || (group.IsALoadBalancersOwn() && r.cluster.IsForeign(group.Tags))
	}
	if ours {
		return true, theirs, nil
	}
	instances, instancesErr := r.Instances.listRunning(ctx, instanceIDs)
	for _, instance := range instances {
		ours = ours || r.cluster.Includes(instance.Tags)
		theirs = theirs || r.cluster.IsForeign(instance.Tags)
	}
	return ours, theirs, errors.Join(err, groupsErr, instancesErr)
}

func (o *Observer) readInstanceIDs(ctx context.Context, found described) (ids []string, err error) {
	for _, group := range found.TargetGroups.InUse() {
		members := clb.DescribedMembers(found.classic, targets.Members{}, o.clock.Now())
		if !group.IsClassic {
			if members, err = o.Network.readHealth(ctx, group); err != nil {
				return ids, err
			}
		}
		if group.TargetType == traffic.Instance {
			ids = append(ids, targets.IDs(slices.Collect(maps.Keys(members.Registered)))...)
		}
	}
	return ids, nil
}
