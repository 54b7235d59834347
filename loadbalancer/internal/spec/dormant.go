package spec

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
)

// SettingsVersion goes up with a release that adds a Setting, which is then dormant on what earlier ones have made.
const SettingsVersion = 2

// Setting is something that an inherited load balancer may have gone without: a value that the incumbent
// ignores, or a default that is better than the incumbent's.
type Setting struct {
	// Name is stored: never change one.
	Name string
	// Description is for people.
	Description string
	// RestrictsAccess says that without it, clients get in whom the Service shuts out.
	RestrictsAccess bool
	// Since is the first SettingsVersion that has it.
	Since int

	// value is what must be edited to wake it.
	value string
	// implied says that nobody is warned of going without it, as no annotation asks for it outright.
	implied bool
	// newToFull says that earlier releases lacked it under the full profile too.
	newToFull bool
}

// Key identifies the setting together with its value.
func (s Setting) Key() string { return fmt.Sprintf("%s=%.4x", s.Name, sha256.Sum256([]byte(s.value))) }

// ConcernsPods reports whether pods may rely on its absence, even behind a load balancer that is made again.
func (s Setting) ConcernsPods() bool { return !s.implied && !s.RestrictsAccess }

// Settings returns those that are dormant in this Spec, and those that could be.
func (s *Spec) Settings() []Setting { return slices.Concat(s.Dormant, s.awake) }

// WithDormant returns the Spec in which the chosen settings have no effect.
func (s *Spec) WithDormant(isDormant func(Setting) bool) *Spec {
	same := *s
	same.source.isDormant = isDormant
	if !slices.ContainsFunc(s.awake, isDormant) && s.AsWritten == nil {
		// Parsing it again for a live load balancer may meet other settings.
		return &same
	}
	return same.source.read()
}

// applies reports whether a setting takes effect under the Service's profile.
func (p *parser) applies(setting Setting) bool {
	switch {
	case p.Profile == cloudconfig.ProfileCompatible:
		p.ignore(setting)
		return false
	case p.Profile == cloudconfig.ProfileFull && !setting.newToFull:
		return true
	case p.isDormant != nil && p.isDormant(setting):
		p.Dormant = appendOnce(p.Dormant, setting)
		return false
	}
	p.awake = appendOnce(p.awake, setting)
	return true
}

// appendOnce is for a setting that each port asks about.
func appendOnce(settings []Setting, setting Setting) []Setting {
	if slices.Contains(settings, setting) {
		return settings
	}
	return append(settings, setting)
}

func (p *parser) ignore(setting Setting) {
	if setting.implied {
		return
	}
	warning := p.NotApplied(setting)
	p.Warnings = append(p.Warnings, warning)
	if setting.RestrictsAccess {
		p.CreationProblems = append(p.CreationProblems, warning.Message)
	}
}

// NotApplied returns the warning for a setting that is dormant, or that the profile ignores.
func (s *Spec) NotApplied(setting Setting) event.Warning {
	message := setting.Description + " is dormant, as this load balancer has never had it; to turn it on, edit it or "
	if s.Profile == cloudconfig.ProfileCompatible {
		message = setting.Description + " has no effect under the compatible profile; to turn it on, "
	}
	message += "set " + Prefix + "profile: full"
	if setting.RestrictsAccess {
		message += ". Until then it keeps nobody out"
	}
	return event.Warning{Reason: event.IgnoredSetting, Message: message, LeavesOpen: setting.RestrictsAccess}
}

// DormantWarnings returns a warning for each dormant value that the Service spells out.
func (s *Spec) DormantWarnings() []event.Warning {
	var warnings []event.Warning
	for _, setting := range s.Dormant {
		if !setting.implied {
			warnings = append(warnings, s.NotApplied(setting))
		}
	}
	return warnings
}

// readUpkeep says which of an NLB's settings are kept up after its creation, which the incumbent does not do.
func (p *parser) readUpkeep() {
	p.FollowsSubnets = p.Kind == Classic || p.applies(Setting{
		Name: nameSubnets, Description: "the move to the listed or discovered subnets",
		value: strings.Join(p.Subnets, ","), implied: true,
	})
	if !p.Class.defaults.followsDiscoveredSubnets {
		p.FollowsSubnets = len(p.Subnets) > 0
	}
	p.EnforcesTags = len(p.Tags) > 0 && p.applies(Setting{
		Name: nameTags, Description: "annotation " + nameTags, value: fmt.Sprintf("%q", p.Tags), implied: true,
	})
}
