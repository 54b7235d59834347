package observe

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// ReadAhead makes side by side the reads that the first syncs share, and would make one after another.
// It drops errors: a sync that lacks a read makes it again.
func (o *Observer) ReadAhead(ctx context.Context, kinds sets.Set[spec.Kind]) {
	var reads sync.WaitGroup
	defer reads.Wait()
	maxAge := o.Takeover.listingMaxAge()
	if kinds.HasAny(spec.Classic, spec.Network) {
		reads.Go(func() { _, _ = o.SecurityGroups.readVPC(ctx, maxAge) })
		reads.Go(func() { _, _ = o.Subnets.read(ctx, maxAge) })
	}
	if kinds.Has(spec.Classic) {
		reads.Go(func() { _, _ = o.Classic.listing.get(ctx, maxAge, everyOne(o.Classic.List)) })
	}
	if kinds.Has(spec.Network) {
		reads.Go(func() { _, _ = o.Network.listing.get(ctx, maxAge, everyOne(o.Network.List)) })
		reads.Go(func() { _, _ = o.Network.targetGroups.get(ctx, maxAge, o.Network.ListTargetGroups) })
	}
}
