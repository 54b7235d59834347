package observe

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// readEarlier finds the load balancers that a Service without one may get back, or that its status names.
func (o *Observer) readEarlier(ctx context.Context, request Request) ([]balancer.Earlier, error) {
	if request.Hostname == "" && o.HidesTags() {
		return nil, nil
	}
	candidates, err := o.listCandidates(ctx, request)
	if err != nil {
		return nil, err
	}
	id := request.Memory.id
	if len(candidates) == 0 && (id.Classed || request.Asked.Name != "") {
		o.probeTags(ctx, id.Name)
	}
	var all []balancer.Earlier
	for _, lb := range candidates {
		earlier := balancer.Earlier{
			LoadBalancer: lb.LoadBalancer, IsPublished: strings.EqualFold(lb.Hostname, request.Hostname),
		}
		other, isOwn := ownership.Identify(id.Identity, lb.Name, lb.Tags)
		switch {
		case lb.isOtherType || (isOwn && other.Ordinal != id.Ordinal && request.Roles.Has(other.Ordinal)):
		case id.MayRestore(lb.Tags):
			if earlier.ForeignTarget, err = o.findForeignTarget(ctx, request, lb.LoadBalancer); err != nil {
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
func (o *Observer) listCandidates(ctx context.Context, request Request) ([]listed, error) {
	wanted, other := request.kindsInOrder()
	if request.Hostname != "" {
		all, err := o.readRegion(ctx, readNow, wanted, other)
		return all.loadBalancers, err
	}
	all, err := o.readRegion(ctx, readNow, wanted)
	if err != nil || request.Memory.id.Classed {
		return all.loadBalancers, err
	}
	brief, cancel := context.WithTimeout(ctx, otherKindPatience)
	defer cancel()
	others, _ := o.readRegion(brief, readNow, other)
	return append(all.loadBalancers, others.loadBalancers...), ctx.Err()
}

// findForeignTarget returns a healthy target that is no node or pod of this cluster, or "".
// Two clusters may share an ID by mistake.
func (o *Observer) findForeignTarget(ctx context.Context, request Request, lb balancer.LoadBalancer) (string, error) {
	groups, err := o.readEveryGroupOf(ctx, lb)
	if err != nil {
		return "", err
	}
	var instanceIDs []string
	for _, group := range groups {
		for _, target := range targets.IDs(group.Members.MayBeHealthy()) {
			address, notAnAddress := netip.ParseAddr(target)
			if notAnAddress != nil {
				instanceIDs = append(instanceIDs, target)
			} else if isOurs, err := request.HasPodWith(address); err != nil || !isOurs {
				return target, err
			}
		}
	}
	// ELB calls an instance healthy for a while after it has ended.
	running, err := o.listRunning(ctx, instanceIDs)
	for _, instance := range running {
		if isOurs, err := request.IsNodeInstance(instance.ID); err != nil || !isOurs {
			return instance.ID, err
		}
	}
	return "", err
}

// readEveryGroupOf returns a load balancer's target groups with their health, whoever has named them.
func (o *Observer) readEveryGroupOf(ctx context.Context, lb balancer.LoadBalancer) (groups targets.Groups, err error) {
	if lb.Kind == spec.Classic {
		group := lb.TargetGroups[0]
		group.Members, err = o.readInstanceHealth(ctx, group)
		return targets.Groups{group}, err
	}
	listing, err := o.listTargetGroupsOf(ctx, &lb.ARN)
	for _, found := range listing {
		group := nlb.DescribeGroup(found)
		if group.Members, err = o.readTargetHealth(ctx, group); err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, err
}

func (o *Observer) listRunning(ctx context.Context, ids []string) (running []*inventory.Instance, err error) {
	for batch := range slices.Chunk(sets.List(sets.New(ids...)), filterBatch) {
		found, err := inventory.Describe(ctx, o.aws.EC2, awsapi.Filter("instance-id", batch...))
		if err != nil {
			return nil, err
		}
		running = append(running, slices.DeleteFunc(found, func(instance *inventory.Instance) bool {
			return instance.State != ec2types.InstanceStateNameRunning
		})...)
	}
	return running, nil
}
