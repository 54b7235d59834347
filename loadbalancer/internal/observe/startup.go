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
	maxAge := o.listingMaxAge()
	if kinds.HasAny(spec.Classic, spec.Network) {
		reads.Go(func() { _, _ = o.readSecurityGroups(ctx, maxAge) })
		reads.Go(func() { _, _ = o.readSubnets(ctx, maxAge) })
	}
	if kinds.Has(spec.Classic) {
		reads.Go(func() { _, _ = o.classic.get(ctx, maxAge, everyOne(o.ListClassic)) })
	}
	if kinds.Has(spec.Network) {
		reads.Go(func() { _, _ = o.network.get(ctx, maxAge, everyOne(o.ListNetwork)) })
		reads.Go(func() { _, _ = o.targetGroups.get(ctx, maxAge, o.ListTargetGroups) })
	}
}
