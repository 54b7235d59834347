package observe

import (
	"context"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// readConfiguration reads all that a Service sets.
func (o *Observer) readConfiguration(ctx context.Context, request Request) (balancer.Observed, error) {
	look := search{listed: request.mayUseListing(), unusedGroups: !request.Settled}
	request.Memory.listingIsStale.Store(true)
	o.awaitTrust(&request.Memory.edits)
	if request.Asked.Name != "" {
		// The last leader may just have given that name to another Service's load balancer.
		o.AwaitTakeover()
	}
	observed, found, err := o.read(ctx, request, look)
	if err == nil && !observed.Exists && !look.unusedGroups {
		// It was deleted behind our back, and has left target groups.
		observed, found, err = o.read(ctx, request, search{unusedGroups: true})
	}
	if err != nil {
		return observed, err
	}
	observed.TagsHidden = o.HidesTags()
	readings := request.readings(observed)
	needsOne := !observed.Exists && request.isActive() && len(readings[0].Problems) == 0 && !readings[0].HandedOver()

	if needsOne {
		if observed.Earlier, err = o.readEarlier(ctx, request); err != nil {
			return observed, err
		}
		observed.TagsHidden = o.HidesTags()
	}
	// A replacement that has gone missing is made again: what was adopted before it has been deleted.
	if needsOne && request.Asked.Life.Adopt != "" && (request.Memory.id.Ordinal == 0 || request.Hostname == "") {
		return o.withCandidate(ctx, request, observed)
	}
	canBeApplied := func(reading *spec.Spec) bool { return observed.Refusal(reading) == nil }
	if !slices.ContainsFunc(readings, canBeApplied) && len(observed.Earlier) == 0 {
		return observed, nil
	}
	observed.MayLackRecent = look.listed
	if observed.Kind == spec.Classic {
		observed.Settings, err = o.readClassicSettings(ctx, found)
	} else {
		observed.Settings, err = o.readNetworkSettings(ctx, request, readings, found)
	}
	if err != nil {
		return observed, err
	}
	maxAge := readNow
	if look.listed {
		maxAge = o.listingMaxAge()
	} else if request.Scope == scope.DriftCheck {
		maxAge = min(driftMaxAge, request.DriftInterval/2)
	}
	observed, err = o.withVPC(ctx, request, observed, maxAge, slices.ContainsFunc(readings, observed.DiscoversSubnets))
	if err == nil {
		observed, err = o.withGroupsOfOthers(ctx, request, observed)
	}
	if err != nil || !o.mayLiveOnLBCRules(request, observed) {
		return observed, err
	}
	return o.withLBC(ctx, request, observed, startupMaxAge)
}

// readings returns the Service as it applies, and also whole if it is yet to be worked out what is dormant.
func (r Request) readings(observed balancer.Observed) []*spec.Spec {
	wanted := observed.Reading(r.Asked, r.Hints)
	if len(wanted.Dormant) == 0 || r.Hints.KnowsDormant {
		return []*spec.Spec{wanted}
	}
	return []*spec.Spec{wanted, observed.ReadingWith(r.Asked, func(spec.Setting) bool { return false })}
}

// readRemains finds what a Service has of both kinds, whatever its annotations and ports now say.
func (o *Observer) readRemains(ctx context.Context, request Request) (observed balancer.Observed, err error) {
	// Until then, "not there" proves nothing.
	o.awaitTrust(&request.Memory.edits)
	o.awaitTrust(&request.Memory.failures)
	request.Memory.listingIsStale.Store(true)
	observed.At = o.clock.Now()

	if observed.SecurityGroups, err = o.readGroupsOf(ctx, request, observed.LoadBalancer, readNow); err != nil {
		return observed, err
	}
	var all []described
	for _, kind := range request.kinds() {
		found, err := o.find(ctx, request, kind, search{unusedGroups: true})
		all = append(all, found)
		switch {
		case ownership.IsForeign(err):
			observed.Namesake = true
		case err != nil:
			return observed, err
		case found.Exists && request.Asked.Life.Retain:
			if err := o.readForRetention(ctx, &found); err != nil {
				return observed, err
			}
			fallthrough
		default:
			observed.Remains = append(observed.Remains, found.LoadBalancer)
		}
	}
	if !observed.Namesake {
		observed.Unlisted = request.stillUnlisted(all, observed.SecurityGroups).At(observed.At)
	}
	observed, err = o.withGroupsOfOthers(ctx, request, observed)
	if err != nil || !request.Memory.id.Classed {
		return observed, err
	}
	return o.withLBC(ctx, request, observed, readNow)
}

// kinds returns those that the Service's load balancer can be of.
func (r Request) kinds() []spec.Kind { return kindsOf(r.Memory.id.Identity) }

func kindsOf(service spec.Identity) []spec.Kind {
	if service.Classed {
		return []spec.Kind{spec.Network}
	}
	return []spec.Kind{spec.Classic, spec.Network}
}

func (r Request) kindsInOrder() (wanted, other spec.Kind) {
	if r.Asked.Kind == spec.Classic {
		return spec.Classic, spec.Network
	}
	return spec.Network, spec.Classic
}

func (r Request) isActive() bool { return r.Roles.Active() == r.Memory.id.Ordinal }
