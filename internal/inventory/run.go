package inventory

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
)

// Run keeps the Nodes' instances current until ctx ends. It retries those that
// are unknown, not running or untagged, reads all of them every few minutes,
// and forgets instances that are no Node's.
func (inv *Inventory) Run(ctx context.Context, nodeInstanceIDs func() []string) {
	ticker := inv.clock.NewTicker(firstBackoff)
	defer ticker.Stop()
	refreshedAt := inv.clock.Now()
	for {
		ids := nodeInstanceIDs()
		refreshAll := inv.clock.Since(refreshedAt) >= refreshInterval
		if refreshAll {
			refreshedAt = inv.clock.Now()
			inv.forgetAllBut(ids)
			inv.backoff.GC()
		}
		err := inv.readWhere(ctx, ids, func(r record, now time.Time) bool {
			return refreshAll || !inv.settled(r) && r.mayRetry(now)
		})
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Keeping what is known of the instances until EC2 answers")
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
	}
}

func (inv *Inventory) forgetAllBut(ids []string) {
	claimed, now := sets.New(ids...), inv.clock.Now()
	inv.mu.Lock()
	defer inv.mu.Unlock()
	maps.DeleteFunc(inv.records, func(id string, r record) bool {
		return !claimed.Has(id) && r.olderThan(unclaimedLifetime, now)
	})
}
