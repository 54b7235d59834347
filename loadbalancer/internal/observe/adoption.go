package observe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// withCandidate adds the load balancer that the Service asks to adopt. Whether it may is for deciding to say.
func (r Reader) withCandidate(
	ctx context.Context, observed balancer.Observed,
) (_ balancer.Observed, err error) {
	candidate, err := r.readCandidate(ctx, r.Asked.Kind, r.Asked.Lifecycle.Adopt)
	if err != nil {
		return observed, err
	}
	if candidate.Exists && candidate.Tags == nil {
		return observed, ErrTagsHidden
	}
	observed.ToAdopt = &candidate
	observed.SecurityGroups, err = r.readGroupsOf(ctx, candidate, readNow)
	return observed, err
}

func (o *Observer) readCandidate(ctx context.Context, kind spec.Kind, name string) (lb balancer.LoadBalancer, _ error) {
	if kind == spec.Classic {
		listing, err := o.Classic.List(ctx, name)
		if len(listing.All) == 1 && aws.ToString(listing.All[0].VPCId) == o.cluster.VPCID {
			lb = clb.Describe(listing.All[0])
			lb.Tags = listing.Tags[lb.Name]
		}
		return lb, err
	}
	listing, err := o.Network.List(ctx, name)
	if len(listing.All) == 1 && aws.ToString(listing.All[0].VpcId) == o.cluster.VPCID &&
		!nlb.IsOtherType(listing.All[0]) {
		lb = nlb.Describe(listing.All[0])
		lb.Tags = listing.Tags[lb.Name]
	}
	return lb, err
}
