package resync

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// scheduleDriftChecks gives every Service one check per interval, evenly spaced.
func (w *Watcher) scheduleDriftChecks(ctx context.Context) {
	interval := w.pipeline.DriftInterval
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) {
		services := w.pipeline.Services()
		slices.SortFunc(services, func(a, b *v1.Service) int { return cmp.Compare(a.UID, b.UID) })
		for i, service := range services {
			w.checks.AddAfter(keyOf(service), interval*time.Duration(2*i+1)/time.Duration(2*len(services)))
		}
	}, interval)
}

func keyOf(service *v1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
}
