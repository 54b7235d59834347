package observe

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

func (r Reader) findNetwork(ctx context.Context, look search) (found described, err error) {
	if found, err = r.describeNetwork(ctx, look); err != nil {
		return found, err
	}
	id := r.idOf(found)
	var groups []nlb.GroupDescription
	switch {
	case look.listed && !found.Exists:
	case look.listed || look.unusedGroups:
		groups, err = r.Network.targetGroups.get(ctx, r.maxAge(look), r.Network.ListTargetGroups)
		found.listedGroups, found.groupsAreListed = groups, true
	case found.Exists:
		groups, err = r.Network.listTargetGroupsOf(ctx, &found.ARN)
	}
	named := id.MayHaveNamed
	if r.mayHaveWeights() {
		named = id.MayHaveNamedForOther
	}
	found.TargetGroups = nlb.GroupsInUse(id, found.ARN, groups, named)
	if r.mayHaveWeights() && found.Exists && err == nil {
		err = r.readWeighted(ctx, &found)
	}
	r.Memory.noteInUse(found.TargetGroups)
	if look.unusedGroups && err == nil {
		var unused targets.TargetGroups
		unused, err = r.keepOwned(ctx, nlb.UnusedGroups(id, found.ARN, groups, named))
		found.TargetGroups = append(found.TargetGroups, unused...)
	}
	if err != nil {
		return found, err
	}
	return found, r.readServicePorts(ctx, found)
}

// idOf returns the load balancer's identity with the name that it has, or last had.
func (r Request) idOf(found described) ownership.LoadBalancer {
	// A name on record may be someone else's by now, or may never have been ours.
	if found.Exists || found.otherNames.Has(r.Hints.Name) {
		return r.Memory.id.KnownAs(found.Name)
	}
	return r.Memory.id.KnownAs(r.Hints.Name)
}

// keepOwned returns those of some target groups without a listener that are the load balancer's.
func (r Reader) keepOwned(ctx context.Context, unused targets.TargetGroups) (targets.TargetGroups, error) {
	err := r.readGroupTags(ctx, unused)
	for i, group := range unused {
		unused[i].WasInUse = r.Memory.wasInUse(group)
	}
	return slices.DeleteFunc(unused, func(group targets.TargetGroup) bool {
		return !r.Memory.id.OwnsGroup(group, r.Asked, r.Hints)
	}), err
}

// readGroupTags also fills in which other Service each group is for.
func (r Reader) readGroupTags(ctx context.Context, groups targets.TargetGroups) error {
	var arns []string
	for _, group := range groups {
		arns = append(arns, group.ARN)
	}
	tags, err := r.Network.Tags(ctx, arns)
	for i := range groups {
		group := &groups[i]
		group.Tags = tags[group.ARN]
		group.OtherService, group.ServicePort = r.Memory.id.OtherServiceIn(group.Tags)
	}
	return err
}

func (r Reader) describeNetwork(ctx context.Context, look search) (described, error) {
	nameOf := func(d nlb.Description) string { return aws.ToString(d.LoadBalancerName) }
	match, err := catalog[nlb.Description]{r.Network.listing, r.Network.List, nameOf}.find(ctx, r, look)
	if match.description == nil {
		return described{LoadBalancer: balancer.LoadBalancer{Kind: spec.Network}, otherNames: match.otherNames}, err
	}
	found := described{LoadBalancer: nlb.Describe(*match.description), network: *match.description}
	found.Tags = match.listing.Tags[found.Name]
	if kind := found.network.Type; kind != elbv2types.LoadBalancerTypeEnumNetwork {
		return found, ownership.ForeignError{Name: found.Name, Why: "is of type " + string(kind)}
	}
	return found, r.Memory.id.CheckOwner(found.Name, aws.ToString(found.network.VpcId), found.Tags)
}
