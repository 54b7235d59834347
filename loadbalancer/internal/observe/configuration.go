package observe

import (
	"context"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Configuration reads all that a Service sets.
func (r Reader) Configuration(ctx context.Context) (balancer.Observed, error) {
	look := search{listed: r.mayUseListing(), unusedGroups: !r.Settled}
	r.Memory.listingIsStale.Store(true)
	r.Memory.edits.await(r.clock)
	if r.Asked.Name != "" {
		// The last leader may just have given that name to another Service's load balancer.
		r.Takeover.Await()
	}
	observed, found, err := r.read(ctx, look)
	if err == nil && !observed.Exists && !look.unusedGroups {
		// It was deleted behind our back, and has left target groups.
		observed, found, err = r.read(ctx, search{unusedGroups: true})
	}
	if err != nil {
		return observed, err
	}
	candidates := observed.EffectiveSpecs(r.Asked, r.Hints)
	needsOne := !observed.Exists && r.isActive() && len(candidates[0].Problems) == 0 && !candidates[0].HandedOver()

	if needsOne {
		if observed.Earlier, err = r.readEarlier(ctx); err != nil {
			return observed, err
		}
	}
	// A replacement that has gone missing is made again: what was adopted before it has been deleted.
	if needsOne && r.Asked.Lifecycle.Adopt != "" && (r.Memory.id.Ordinal == 0 || r.Hostname == "") {
		return r.withCandidate(ctx, observed)
	}
	canBeApplied := func(wanted *spec.Spec) bool { return observed.Refusal(wanted) == nil }
	if !slices.ContainsFunc(candidates, canBeApplied) && len(observed.Earlier) == 0 {
		return observed, nil
	}
	observed.MayLackRecent = look.listed
	if observed.Kind == spec.Classic {
		observed.Settings, err = r.Classic.readSettings(ctx, found)
	} else {
		observed.Settings, err = r.readNetworkSettings(ctx, candidates, found)
	}
	if err != nil {
		return observed, err
	}
	if observed, err = r.withNamed(ctx, observed, candidates[len(candidates)-1]); err != nil {
		return observed, err
	}
	maxAge := r.VPCMaxAge
	if look.listed {
		maxAge = r.Takeover.listingMaxAge()
	}
	observed, err = r.withVPC(ctx, observed, maxAge, slices.ContainsFunc(candidates, observed.DiscoversSubnets))
	if err == nil {
		observed, err = r.withGroupsOfOthers(ctx, observed, r.Hints.MayHaveCarriedBackend(false))
	}
	if err != nil || !r.mayLiveOnLBCRules(observed) {
		return observed, err
	}
	return r.withLBC(ctx, observed, startupMaxAge)
}

func (r Request) kindsInOrder() (wanted, other spec.Kind) {
	if r.Asked.Kind == spec.Classic {
		return spec.Classic, spec.Network
	}
	return spec.Network, spec.Classic
}

func (r Request) isActive() bool { return r.Roles.Active() == r.Memory.id.Ordinal }

func (r Reader) withVPC(
	ctx context.Context, observed balancer.Observed, maxAge time.Duration, topology bool,
) (_ balancer.Observed, err error) {
	if observed.SecurityGroups, err = r.readGroupsOf(ctx, observed.LoadBalancer, maxAge); err != nil {
		return observed, err
	}
	if observed.Subnets, err = r.Subnets.read(ctx, maxAge); err != nil || !topology {
		return observed, err
	}
	observed.Topology, err = r.Subnets.topology.get(ctx, maxAge, r.Subnets.listTopology)
	return observed, err
}

// readGroupsOf returns the VPC's groups, and any others that the load balancer, its Service or a node has.
func (r Reader) readGroupsOf(
	ctx context.Context, lb balancer.LoadBalancer, maxAge time.Duration,
) (securitygroup.Groups, error) {
	asked := r.Asked.SecurityGroups
	return r.SecurityGroups.readWith(ctx, slices.Concat(r.NodeGroupIDs(), lb.GroupIDs, asked.Given, asked.Extra),
		maxAge)
}
