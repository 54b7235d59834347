package trigger

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
)

// scheduleDriftChecks gives every Service one check per interval, evenly spaced.
func (w *Watcher) scheduleDriftChecks(ctx context.Context, interval time.Duration) {
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) {
		services := w.cluster.Provided()
		slices.SortFunc(services, func(a, b *v1.Service) int { return cmp.Compare(a.UID, b.UID) })
		for i, service := range services {
			w.AddAfter(kube.KeyOf(service), scope.DriftCheck,
				interval*time.Duration(2*i+1)/time.Duration(2*len(services)))
		}
	}, interval)
}
