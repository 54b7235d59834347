package observe

import (
	"context"
	"net/netip"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// readEarlier finds the load balancers that a Service without one may get back, or that its status names.
func (r Reader) readEarlier(ctx context.Context) ([]balancer.Earlier, error) {
	if r.Hostname == "" && r.Permissions.HidesTags() {
		return nil, nil
	}
	candidates, err := r.listCandidates(ctx)
	if err != nil {
		return nil, err
	}
	id := r.Memory.id
	if len(candidates) == 0 && (!id.Class.UsesDefaultName || r.Asked.Name != "") {
		r.Classic.probeTags(ctx, id.Name)
	}
	var all []balancer.Earlier
	for _, lb := range candidates {
		earlier := balancer.Earlier{
			LoadBalancer: lb.LoadBalancer, IsPublished: strings.EqualFold(lb.Hostname, r.Hostname),
		}
		other, isOwn := ownership.Identify(id.Identity, lb.Name, lb.Tags)
		switch {
		case lb.isOtherType || (isOwn && other.Ordinal != id.Ordinal && r.Roles.Has(other.Ordinal)):
		case id.MayRestore(lb.Tags):
			if earlier.ForeignTarget, err = r.findForeignTarget(ctx, lb.LoadBalancer); err != nil {
				return nil, err
			}
			all = append(all, earlier)
		case earlier.IsPublished:
			all = append(all, earlier)
		}
	}
	return all, nil
}

// listCandidates lets an outage of the other kind's API hold up no creation, unless the status has a hostname.
func (r Reader) listCandidates(ctx context.Context) ([]listed, error) {
	wanted, other := r.kindsInOrder()
	if r.Hostname != "" {
		all, err := r.readRegion(ctx, readNow, wanted, other)
		return all.loadBalancers, err
	}
	all, err := r.readRegion(ctx, readNow, wanted)
	if err != nil || !r.Memory.id.Class.Has(other) {
		return all.loadBalancers, err
	}
	brief, cancel := context.WithTimeout(ctx, otherKindPatience)
	defer cancel()
	others, _ := r.readRegion(brief, readNow, other)
	return append(all.loadBalancers, others.loadBalancers...), ctx.Err()
}

// findForeignTarget returns a healthy target that is no node or pod of this cluster, or "".
// Two clusters may share an ID by mistake.
func (r Reader) findForeignTarget(ctx context.Context, lb balancer.LoadBalancer) (string, error) {
	groups, err := r.readEveryGroupOf(ctx, lb)
	if err != nil {
		return "", err
	}
	var instanceIDs []string
	for _, group := range groups {
		for _, target := range targets.IDs(group.Members.MayBeHealthy()) {
			address, notAnAddress := netip.ParseAddr(target)
			if notAnAddress != nil {
				instanceIDs = append(instanceIDs, target)
			} else if isOurs, err := r.HasPodWith(address); err != nil || !isOurs {
				return target, err
			}
		}
	}
	// ELB calls an instance healthy for a while after it has ended.
	running, err := r.Instances.listRunning(ctx, instanceIDs)
	for _, instance := range running {
		if isOurs, err := r.IsNodeInstance(instance.ID); err != nil || !isOurs {
			return instance.ID, err
		}
	}
	return "", err
}

// readEveryGroupOf returns a load balancer's target groups with their health, whoever has named them.
func (o *Observer) readEveryGroupOf(
	ctx context.Context, lb balancer.LoadBalancer,
) (groups targets.TargetGroups, err error) {
	if lb.Kind == spec.Classic {
		group := lb.TargetGroups[0]
		group.Members, err = o.Classic.readHealth(ctx, group)
		return targets.TargetGroups{group}, err
	}
	listing, err := o.Network.listTargetGroupsOf(ctx, &lb.ARN)
	for _, found := range listing {
		group := nlb.DescribeGroup(found)
		if group.Members, err = o.Network.readHealth(ctx, group); err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, err
}
