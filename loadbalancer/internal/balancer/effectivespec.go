package balancer

import (
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// EffectiveSpec returns the Service as it applies to the load balancer.
// Until the hints say what is dormant, all that can be is.
func (o Observed) EffectiveSpec(asked *spec.Spec, hints record.Hints) *spec.Spec {
	exists := o.Exists || o.AnyExists()
	wanted := o.EffectiveSpecWith(asked, func(setting spec.Setting) bool {
		if !hints.KnowsDormant || setting.Since > hints.SettingsVersion {
			return exists
		}
		return hints.Dormant.Has(setting.Key()) && (exists || setting.ConcernsPods())
	})
	if old := hints.Predecessor; old != nil && len(o.TargetGroups.InUse()) == 0 {
		return wanted.Like(spec.Live{Internal: old.Internal, TargetType: old.TargetType()})
	}
	return wanted
}

// EffectiveSpecWith returns the Service as it applies to the load balancer if the chosen settings are dormant.
func (o Observed) EffectiveSpecWith(asked *spec.Spec, isDormant func(spec.Setting) bool) *spec.Spec {
	wanted := asked.WithDormant(func(setting spec.Setting) bool {
		// A new Service must not be more open than it asks.
		return isDormant(setting) && (!setting.RestrictsAccess || !o.IsBeingAdopted())
	})
	if o.Exists {
		wanted = wanted.On(spec.Live{Kind: o.Kind, Internal: o.Internal, TargetType: o.TargetGroups.TargetType()})
	}
	return o.asWritten(wanted)
}

// asWritten returns loosely spelt values as the incumbent understood them, if the load balancer was made so.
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

// EffectiveSpecs returns the Service as it applies, and also whole if it is yet to be worked out what is dormant.
func (o Observed) EffectiveSpecs(asked *spec.Spec, hints record.Hints) []*spec.Spec {
	wanted := o.EffectiveSpec(asked, hints)
	if len(wanted.Dormant) == 0 || hints.KnowsDormant {
		return []*spec.Spec{wanted}
	}
	return []*spec.Spec{wanted, o.EffectiveSpecWith(asked, func(spec.Setting) bool { return false })}
}
