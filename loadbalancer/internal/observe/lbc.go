package observe

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// withLBC adds who else uses what the AWS Load Balancer Controller shares between its load balancers.
func (r Reader) withLBC(
	ctx context.Context, observed balancer.Observed, maxAge time.Duration,
) (balancer.Observed, error) {
	listing, err := r.Network.listing.get(ctx, maxAge, everyOne(r.Network.List))
	if err == nil && listing.Tags == nil {
		err = ErrTagsHidden
	}
	backend := observed.SecurityGroups.LBCBackend(r.cluster)
	observed.LBCStays = r.LBCStays
	for _, lb := range listing.All {
		tags := listing.Tags[aws.ToString(lb.LoadBalancerName)]
		if tags[awsapi.LBCClusterTag] == r.cluster.ID && !r.TakesFromLBC(tags[spec.LBCStackTag]) {
			observed.LBCStays = true
		}
		if backend != nil && slices.Contains(lb.SecurityGroups, backend.ID) {
			observed.LBCBackendInUse = true
		}
	}
	return observed, err
}

// mayLiveOnLBCRules reports whether it matters to the load balancer what becomes of LBC.
func (r Reader) mayLiveOnLBCRules(observed balancer.Observed) bool {
	backend := observed.SecurityGroups.LBCBackend(r.cluster)
	carriesBackend := backend != nil && slices.Contains(observed.GroupIDs, backend.ID)
	return r.Memory.id.Class.InheritsFromLBC && observed.Exists && (carriesBackend || len(observed.GroupIDs) == 0)
}
