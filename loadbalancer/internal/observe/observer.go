// Package observe reads AWS. It remembers what was read and written, and knows when a read can be trusted.
package observe

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// Observer holds the reads that Services share.
type Observer struct {
	aws       awsapi.Readers
	cluster   awsapi.Cluster
	clock     clock.Clock
	askByName bool
	started   time.Time
	// tookOverAt is until when another process may have been writing. It is zero for a command, which only looks.
	tookOverAt time.Time

	securityGroups    *cache[securitygroup.Groups]
	unseenGroupWrites unseenWrites
	subnets           *cache[subnets.Subnets]
	topology          *cache[subnets.Topology]
	classic           *cache[Listing[clb.Description]]
	network           *cache[Listing[nlb.Description]]
	targetGroups      *cache[[]nlb.GroupDescription]
	// interfaces holds security group IDs, by onInstance and ofPod.
	interfaces *utilcache.Expiring

	mu       sync.Mutex
	deniedAt map[string]time.Time
	// revocations is shared with its readers: replace it, never modify it.
	revocations []*revocation
}

// New returns an Observer that has read nothing yet.
func New(readers awsapi.Readers, cluster awsapi.Cluster, clock clock.Clock) *Observer {
	return &Observer{
		aws: readers, cluster: cluster, clock: clock, started: clock.Now(), deniedAt: map[string]time.Time{},
		securityGroups: newCache[securitygroup.Groups](clock),
		subnets:        newCache[subnets.Subnets](clock),
		topology:       newCache[subnets.Topology](clock),
		classic:        newCache[Listing[clb.Description]](clock),
		network:        newCache[Listing[nlb.Description]](clock),
		targetGroups:   newCache[[]nlb.GroupDescription](clock),
		interfaces:     utilcache.NewExpiringWithClock(clock),
	}
}

// TakeOver says that another process may have been writing until now.
func (o *Observer) TakeOver() {
	o.tookOverAt = o.clock.Now()
	o.unseenGroupWrites.note(o.tookOverAt)
}

// listingMaxAge returns how old a read that Services share at start-up may be.
func (o *Observer) listingMaxAge() time.Duration {
	if !shows(o.clock.Now(), o.tookOverAt) {
		return startupMaxAge
	}
	return min(startupMaxAge, o.clock.Since(o.tookOverAt.Add(ReadLag))+time.Nanosecond)
}

// AskByName is for looking at one Service, where that is cheaper than listing the account. It must come first.
func (o *Observer) AskByName() { o.askByName = true }

// Request says what one sync needs to know.
type Request struct {
	Scope  scope.Scope
	Memory *Memory
	// Asked is the Service with nothing dormant.
	Asked *spec.Spec
	Hints record.Hints
	Roles record.Roles
	// Hostname is the one in the Service's status, or "".
	Hostname string
	// IsNodeInstance reports whether an instance is a Node's, and has the cluster's tag.
	IsNodeInstance func(id string) (bool, error)
	// HasPodWith reports whether one of the cluster's pods has an address.
	HasPodWith func(netip.Addr) (bool, error)
	// NodeGroupIDs returns the security groups of the Nodes' instances.
	NodeGroupIDs func() []string
	// Unlocated are the pods whose interfaces Complete is to find.
	Unlocated []balancer.PodAddress
	// LBCStays says that Kubernetes shows work of the AWS Load Balancer Controller's besides Services.
	LBCStays bool
	// TakesFromLBC reports whether a Service, given as namespace/name, is ours to keep up.
	TakesFromLBC func(service string) bool
	// Settled says that the last sync left no target group without a listener.
	Settled       bool
	DriftInterval time.Duration
	// ReportOnly leaves what is remembered as it is, so that the targets lane repairs no drift.
	ReportOnly bool
}

// Observe returns what the scope needs at the least. Complete adds what deciding then asks for.
func (o *Observer) Observe(ctx context.Context, request Request) (balancer.Observed, error) {
	switch {
	case request.Scope == scope.Deletion:
		return o.readRemains(ctx, request)
	case request.Asked.HandedOver() && !request.Memory.id.MayExist(request.Hints, request.Hostname):
		return o.withLastVPC(balancer.Observed{}), nil
	case !request.Scope.TargetsOnly():
		return o.readConfiguration(ctx, request)
	}
	if observed, known := o.Recall(request.Memory); known {
		return observed, nil
	}
	observed, _, err := o.read(ctx, request, search{listed: request.mayUseListing()})
	return o.withLastVPC(observed), err
}

func (r Request) mayUseListing() bool { return r.Hostname != "" && !r.Memory.listingIsStale.Load() }

// Recall returns what is remembered, without any call, and whether the load balancer is.
func (o *Observer) Recall(memory *Memory) (balancer.Observed, bool) {
	lb, known := memory.Last()
	observed := balancer.Observed{LoadBalancer: lb, At: o.clock.Now()}
	overdue := lb.Provisional && observed.At.Sub(memory.inheritedAt) >= memory.provisionalLife()
	if overdue || memory.failures.rereadIsDue(observed.At) {
		observed.Stale = balancer.Description
	}
	return o.withLastVPC(observed), known
}

// Complete reads one more part. If that fails, the part is marked so and the rest stands.
func (o *Observer) Complete(
	ctx context.Context, request Request, observed balancer.Observed, part balancer.Parts,
) balancer.Observed {
	more := observed
	var err error
	switch part {
	case balancer.Description:
		var again balancer.Observed
		again, _, err = o.read(ctx, request, search{})
		more.LoadBalancer, more.Fresh = again.LoadBalancer, more.Fresh|again.Fresh
	case balancer.Health:
		more.TargetGroups, err = o.readHealth(ctx, request, observed.TargetGroups)
	case balancer.Interfaces:
		more.PodGroups, err = o.readPodGroups(ctx, request.Unlocated)
	}
	if part.Has(balancer.SecurityGroups) {
		more.SecurityGroups, err = o.readGroupsOf(ctx, request, observed.LoadBalancer,
			newerThan(observed.SecurityGroups != nil))
	}
	if part.Has(balancer.Subnets) && err == nil {
		more.Subnets, err = o.readSubnets(ctx, newerThan(observed.Subnets != nil))
	}
	if err != nil {
		if part.Has(balancer.VPC) {
			// One without the other is of no use.
			part = balancer.VPC
		}
		observed.Failed, observed.Err = observed.Failed|part, errors.Join(observed.Err, err)
		return observed
	}
	more.Fresh, more.Stale = more.Fresh|part, more.Stale&^part
	return more
}

// newerThan returns the age that replaces a value which will not do. With none yet, anyone's read will.
func newerThan(hasValue bool) time.Duration {
	if hasValue {
		return readNow
	}
	return anyAge
}

// RereadIn returns when a read can tell what came of writes that failed. Each wait is more than zero.
func (o *Observer) RereadIn(memory *Memory, usesSecurityGroups bool) (waits []time.Duration) {
	all := []*unseenWrites{&memory.failures}
	if usesSecurityGroups {
		all = append(all, &o.unseenGroupWrites)
	}
	if lb, _ := memory.description.last(); lb.Provisional {
		waits = append(waits, max(memory.provisionalLife()-o.clock.Since(memory.inheritedAt), time.Second))
	}
	for _, failures := range all {
		if wait, pending := failures.rereadIn(o.clock.Now()); pending {
			waits = append(waits, max(wait, time.Second))
		}
	}
	return waits
}

// awaitTrust waits, for ReadLag at most, until a read shows the writes.
func (o *Observer) awaitTrust(writes *unseenWrites) { o.clock.Sleep(writes.trustedIn(o.clock.Now())) }
