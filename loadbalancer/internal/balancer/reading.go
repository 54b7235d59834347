package balancer

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Reading returns the Service as it applies to the load balancer, whose name is given.
// Until the record says what is dormant, all that can be is.
func (o Observed) Reading(asked *spec.Spec, name string, old record.Record) *spec.Spec {
	recorded := old.Has(record.DormantFor, name)
	exists := o.Exists || o.HasRemains()
	wanted := o.ReadingWith(asked, func(setting spec.Setting) bool {
		if !recorded {
			return exists
		}
		return old.Has(record.Dormant, setting.Key()) && (exists || setting.ConcernsPods())
	})
	if predecessor := old.Keys(record.Predecessor); len(predecessor) > 0 && len(o.TargetGroups.InUse()) == 0 {
		return wanted.Like(spec.Live{
			Internal:   slices.Contains(predecessor, spec.Scheme(true)),
			TargetType: spec.TargetType(slices.Contains(predecessor, spec.TargetType(true))),
		})
	}
	return wanted
}

// ReadingWith returns the Service as it applies to the load balancer if the chosen settings are dormant.
func (o Observed) ReadingWith(asked *spec.Spec, isDormant func(spec.Setting) bool) *spec.Spec {
	wanted := asked.WithDormant(isDormant)
	if o.Exists && o.Kind == spec.Network {
		wanted = wanted.On(spec.Live{Internal: o.Internal, TargetType: o.TargetGroups.TargetType()})
	} else if o.Exists {
		wanted = wanted.On(spec.Live{Internal: o.Internal, TargetType: spec.TargetType(false)})
	}
	return o.asWritten(wanted)
}

// asWritten returns the incumbent's reading of loosely spelt values, if the load balancer was made from that.
func (o Observed) asWritten(wanted *spec.Spec) *spec.Spec {
	literal := wanted.AsWritten
	switch {
	case literal == nil || !o.Exists:
		return wanted
	case o.Kind != wanted.Kind && o.Kind == literal.Kind:
		return literal
	case o.Settings == nil || literal.Kind != wanted.Kind || len(literal.Problems) > 0:
		return wanted
	}
	for i, listener := range literal.Listeners {
		if i < len(wanted.Listeners) && o.Settings.Serves(listener) && !o.Settings.Serves(wanted.Listeners[i]) {
			return literal
		}
	}
	return wanted
}
