package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// checkOwner returns a ForeignError for a load balancer with our name that is elsewhere, or another cluster's.
func checkOwner(id ownership.LoadBalancer, vpcID *string, tags awsapi.Tags) error {
	switch {
	case aws.ToString(vpcID) != id.Cluster.VPCID:
		return ownership.ForeignError{Name: id.Name, Why: "is in " + aws.ToString(vpcID)}
	case tags[spec.DefaultNameTag] != "" && tags[spec.DefaultNameTag] != id.Name:
		return ownership.ForeignError{Name: id.Name, Why: "has been adopted by " + tags[awsapi.ServiceNameTag]}
	case id.Cluster.IsForeign(tags):
		return ownership.ForeignError{Name: id.Name, Why: "is tagged for another cluster"}
	}
	return nil
}

// checkOwnerWithoutTags is for when IAM hides a load balancer's tags. It returns a ForeignError unless something
// else shows that the load balancer is this cluster's. What takes no call comes first, and EC2 last.
func (o *Observer) checkOwnerWithoutTags(ctx context.Context, request Request, found described) error {
	id := request.Memory.id
	if request.Record.Has(record.Owned, id.QualifiedName()) || request.Memory.proved.Load() {
		return nil
	}
	ours := slices.ContainsFunc(found.TargetGroups.InUse(), id.HasNamed)
	var err error
	if !ours {
		ours, err = o.targetsANode(ctx, request, found)
	}
	if !ours {
		var groupsErr error
		ours, groupsErr = o.carriesAGroupOfOurs(ctx, found)
		err = errors.Join(err, groupsErr)
	}
	switch {
	case ours:
		request.Memory.proved.Store(true)
		return nil
	case err != nil:
		// What could not be read may be the proof.
		return err
	}
	return ownership.ForeignError{
		Name: id.Name, Why: "none of its instances and security groups is tagged for this cluster",
		Advice: "allow " + describeTags + " so that its own tags decide, or ",
	}
}

func (o *Observer) targetsANode(ctx context.Context, request Request, found described) (_ bool, unknown error) {
	for _, group := range found.TargetGroups.InUse() {
		members := clb.DescribedMembers(found.classic, targets.Members{}, o.clock.Now())
		if group.Kind == spec.Network {
			var err error
			if members, err = o.readTargetHealth(ctx, group); err != nil {
				return false, err
			}
		}
		for target := range members.Registered {
			isOurs, err := request.IsNodeInstance(target.ID)
			if isOurs {
				return true, nil
			}
			unknown = cmp.Or(unknown, err)
		}
	}
	return false, unknown
}

// carriesAGroupOfOurs does not count a group that clusters share.
func (o *Observer) carriesAGroupOfOurs(ctx context.Context, found described) (bool, error) {
	groups, err := o.readGroupsWith(ctx, found.GroupIDs, readNow)
	return slices.ContainsFunc(found.GroupIDs, func(id string) bool {
		return groups[id] != nil && o.cluster.IncludesAlone(groups[id].Tags)
	}), err
}
