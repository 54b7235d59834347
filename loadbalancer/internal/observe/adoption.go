package observe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// withCandidate adds the load balancer that the Service asks to adopt. Whether it may is for deciding to say.
func (o *Observer) withCandidate(
	ctx context.Context, request Request, observed balancer.Observed,
) (_ balancer.Observed, err error) {
	candidate, err := o.readCandidate(ctx, request.Asked.Kind, request.Asked.Life.Adopt)
	if err != nil {
		return observed, err
	}
	if candidate.Exists && candidate.Tags == nil {
		return observed, ErrTagsHidden
	}
	observed.ToAdopt = &candidate
	observed.SecurityGroups, err = o.readGroupsOf(ctx, request, candidate, readNow)
	return observed, err
}

func (o *Observer) readCandidate(ctx context.Context, kind spec.Kind, name string) (lb balancer.LoadBalancer, _ error) {
	if kind == spec.Classic {
		listing, err := o.ListClassic(ctx, name)
		if len(listing.All) == 1 && aws.ToString(listing.All[0].VPCId) == o.cluster.VPCID {
			lb = clb.Describe(listing.All[0])
			lb.Tags = listing.Tags[lb.Name]
		}
		return lb, err
	}
	listing, err := o.ListNetwork(ctx, name)
	if len(listing.All) == 1 && aws.ToString(listing.All[0].VpcId) == o.cluster.VPCID &&
		!nlb.IsOtherType(listing.All[0]) {
		lb = nlb.Describe(listing.All[0])
		lb.Tags = listing.Tags[lb.Name]
	}
	return lb, err
}

// readForRetention adds what ties a load balancer to the nodes.
func (o *Observer) readForRetention(ctx context.Context, found *described) error {
	if found.Kind == spec.Classic {
		found.TargetGroups[0].Members = clb.DescribedMembers(found.classic, targets.Members{}, o.clock.Now())
		return nil
	}
	listeners, err := o.listListeners(ctx, found.ARN)
	for _, listener := range nlb.DescribeListeners(listeners, found.TargetGroups) {
		if listener.Group.Name != "" {
			found.ListenerARNs = append(found.ListenerARNs, listener.ARN)
		}
	}
	return err
}
