package trigger

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
)

// scheduleDriftChecks gives every Service one check per interval, evenly spaced.
func (w *Watcher) scheduleDriftChecks(ctx context.Context) {
	for {
		services := w.cluster.Provided()
		interval := driftInterval(w.config.LoadBalancer, services)
		slices.SortFunc(services, func(a, b *v1.Service) int { return cmp.Compare(a.UID, b.UID) })
		for i, service := range services {
			w.AddAfter(kube.KeyOf(service), reconcile.CheckDrift,
				interval*time.Duration(2*i+1)/time.Duration(2*len(services)))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func driftInterval(config cloudconfig.LoadBalancer, services []*v1.Service) time.Duration {
	ports := 0
	for _, service := range services {
		ports += len(service.Spec.Ports)
	}
	return max(config.DriftInterval, config.DriftIntervalPerPort*time.Duration(ports))
}
