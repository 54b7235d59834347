package observe

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// region is the load balancers of some kinds, without their target groups.
type region struct {
	// loadBalancers are those in the cluster's VPC.
	loadBalancers []listed
	hidesTags     bool
}

type listed struct {
	balancer.LoadBalancer
	// isOtherType is for an Application or Gateway Load Balancer.
	isOtherType bool
}

// readRegion shares its listings with every other Service that asks meanwhile.
func (o *Observer) readRegion(ctx context.Context, maxAge time.Duration, kinds ...spec.Kind) (all region, err error) {
	for _, kind := range kinds {
		read := o.addNetwork
		if kind == spec.Classic {
			read = o.addClassic
		}
		if err := read(ctx, maxAge, &all); err != nil {
			return all, err
		}
	}
	return all, nil
}

func (o *Observer) addClassic(ctx context.Context, maxAge time.Duration, all *region) error {
	listing, err := o.Classic.listing.get(ctx, maxAge, everyOne(o.Classic.List))
	for _, found := range listing.All {
		if lb := clb.Describe(found); aws.ToString(found.VPCId) == o.cluster.VPCID {
			lb.TargetGroups[0].Members = clb.DescribedMembers(found, targets.Members{}, o.clock.Now())
			all.add(listed{LoadBalancer: lb}, listing.Tags)
		}
	}
	return err
}

func (o *Observer) addNetwork(ctx context.Context, maxAge time.Duration, all *region) error {
	listing, err := o.Network.listing.get(ctx, maxAge, everyOne(o.Network.List))
	for _, found := range listing.All {
		if aws.ToString(found.VpcId) == o.cluster.VPCID {
			all.add(listed{nlb.Describe(found), nlb.IsOtherType(found)}, listing.Tags)
		}
	}
	return err
}

func (r *region) add(lb listed, tags map[string]awsapi.Tags) {
	lb.Tags, r.hidesTags = tags[lb.Name], r.hidesTags || tags == nil
	r.loadBalancers = append(r.loadBalancers, lb)
}

// groupsOfAllBut returns the security groups of the load balancers with other names.
func (r region) groupsOfAllBut(names ...string) sets.Set[string] {
	ids := sets.New[string]()
	for _, lb := range r.loadBalancers {
		if !slices.Contains(names, lb.Name) {
			ids.Insert(lb.GroupIDs...)
		}
	}
	return ids
}

// withGroupsOfOthers reads who else carries a group that the load balancer may have left behind.
func (r Reader) withGroupsOfOthers(
	ctx context.Context, observed balancer.Observed, mayHaveCarriedBackend bool,
) (balancer.Observed, error) {
	var names, carried []string
	for _, lb := range append(slices.Clip(observed.OfEachKind), observed.LoadBalancer) {
		names, carried = append(names, lb.Name), append(carried, lb.GroupIDs...)
	}
	isLeft := func(group *securitygroup.Group) bool { return !slices.Contains(carried, group.ID) }
	backend := securitygroup.BackendGroup(r.cluster).Find(observed.SecurityGroups, r.cluster)

	hasLeftBackend := backend != nil && isLeft(backend) && mayHaveCarriedBackend
	if !hasLeftBackend && !slices.ContainsFunc(observed.SecurityGroups.Adopted(r.Memory.id), isLeft) {
		return observed, nil
	}
	r.Takeover.Await()
	all, err := r.readRegion(ctx, readNow, spec.Classic, spec.Network)
	observed.CarriedByOthers = all.groupsOfAllBut(names...)
	return observed, err
}
