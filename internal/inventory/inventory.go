package inventory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Inventory remembers what EC2 has said of instances. A failed, partial or
// empty answer never erases anything. It is safe for concurrent use.
type Inventory struct {
	ec2     awsapi.EC2Reader
	cluster awsapi.Cluster
	clock   clock.WithTicker

	byID, byAddress merger
	calls           atomic.Uint64
	backoff         *flowcontrol.Backoff

	mu          sync.RWMutex
	records     map[string]record
	locations   map[string]location
	subscribers []func()
}

// New returns an empty inventory. It calls AWS only when asked to.
func New(ec2 awsapi.EC2Reader, cluster awsapi.Cluster, clock clock.WithTicker) *Inventory {
	inv := &Inventory{
		ec2: ec2, cluster: cluster, clock: clock, backoff: flowcontrol.NewBackOff(firstBackoff, maxBackoff),
		records: map[string]record{}, locations: map[string]location{},
	}
	inv.backoff.Clock = clock
	inv.byID = merger{clock: clock, read: inv.readIDs}
	inv.byAddress = merger{clock: clock, read: inv.readAddresses}
	return inv
}

// Lookup returns what is known of an instance, without calling AWS.
func (inv *Inventory) Lookup(id string) (*Instance, bool) {
	instance := inv.record(id).instance
	return instance, instance != nil
}

// Learn reads the instances that are not known to be running, each no more
// often than its backoff allows. Only a read that it waited for can fail it.
func (inv *Inventory) Learn(ctx context.Context, ids []string) error {
	return inv.readWhere(ctx, ids, func(r record, now time.Time) bool { return !r.running() && r.mayRetry(now) })
}

// Refresh reads the instances now, whatever is known of them.
func (inv *Inventory) Refresh(ctx context.Context, ids []string) error {
	return inv.readWhere(ctx, ids, func(record, time.Time) bool { return true })
}

// Subscribe has changed called whenever an instance is first seen, or its state,
// VPC, zone, tags or security groups change. changed must not wait for a read.
func (inv *Inventory) Subscribe(changed func()) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.subscribers = append(inv.subscribers, changed)
}

// Observation is EC2's recent answer about one instance.
type Observation struct {
	// Instance is nil when the answer left it out.
	Instance *Instance
	// MissingFor is how long EC2 has been answering without it.
	MissingFor time.Duration
}

// Observe returns an answer no older than maxAge. When that takes a read, the
// stale ones among peers are read too, so that serial callers share it.
func (inv *Inventory) Observe(
	ctx context.Context, id string, maxAge time.Duration, peers func() []string,
) (Observation, error) {
	stale := func(r record, now time.Time) bool {
		return r.olderThan(maxAge, now) || !r.confirmed() && r.mayRetry(now)
	}
	err := inv.byID.do(ctx, func() []string {
		if !stale(inv.record(id), inv.clock.Now()) {
			return nil
		}
		return append(inv.where(peers(), stale), id)
	})
	if err != nil {
		return Observation{}, err
	}
	r := inv.record(id)
	if r.err != nil || r.missing {
		return Observation{MissingFor: r.missingFor}, r.err
	}
	return Observation{Instance: r.instance}, nil
}

func (inv *Inventory) record(id string) record {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.records[id]
}

type condition func(r record, now time.Time) bool

func (inv *Inventory) where(ids []string, holds condition) []string {
	now := inv.clock.Now()
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var matching []string
	for _, id := range ids {
		if holds(inv.records[id], now) {
			matching = append(matching, id)
		}
	}
	return matching
}

// readWhere reads the instances that are due, and returns the first failure among them.
func (inv *Inventory) readWhere(ctx context.Context, ids []string, due condition) error {
	ids = inv.where(ids, due)
	if err := inv.byID.do(ctx, func() []string { return inv.where(ids, due) }); err != nil {
		return err
	}
	for _, id := range ids {
		if err := inv.record(id).err; err != nil {
			return err
		}
	}
	return nil
}

func (inv *Inventory) notify() {
	inv.mu.RLock()
	subscribers := slices.Clone(inv.subscribers)
	inv.mu.RUnlock()
	for _, changed := range subscribers {
		changed()
	}
}
