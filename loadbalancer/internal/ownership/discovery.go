package ownership

import (
	"maps"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// Discovered is what AWS has of one Service.
type Discovered struct {
	LoadBalancers map[record.Ordinal]Listed
	// Leftovers are the load balancers that are gone, but have left a security group or a rule.
	Leftovers []record.Ordinal
	// Complete is false if IAM hides tags, so that one with another name than its default may be missing.
	Complete bool
}

// Listed is a load balancer that exists.
type Listed struct {
	Name, Hostname string
	Retained       bool
}

// Published returns the load balancer that the Service's status names, and whether there is one.
// If that is gone and the active one too, the latest other one takes its place: DNS may point there.
func (d Discovered) Published(old record.Record, hostname string) (record.Ordinal, bool) {
	latestFirst := slices.Sorted(maps.Keys(d.LoadBalancers))
	slices.Reverse(latestFirst)
	for _, ordinal := range latestFirst {
		if strings.EqualFold(d.LoadBalancers[ordinal].Hostname, hostname) {
			return ordinal, true
		}
	}
	if _, activeExists := d.LoadBalancers[old.Roles.Active()]; activeExists || !d.Complete {
		return 0, false
	}
	for _, ordinal := range latestFirst {
		if !d.LoadBalancers[ordinal].Retained && old.Roles[ordinal].Stage != record.Unwanted {
			return ordinal, true
		}
	}
	return 0, false
}

// Correct returns the record as AWS shows it to be. A load balancer that the record lacks gets a whole overlap.
func (d Discovered) Correct(old record.Record) record.Record {
	corrected, roles := old, old.Roles
	for _, ordinal := range old.Roles.In(record.Retiring) {
		if _, exists := d.LoadBalancers[ordinal]; !exists && d.Complete {
			roles = roles.With(ordinal, record.Role{Stage: record.Unwanted})
			// It has served, so AWS is not late in listing it.
			hints := old.Hints[ordinal]
			hints.Created = record.Created{}
			corrected = corrected.WithHints(ordinal, hints)
		}
	}
	for _, ordinal := range d.Leftovers {
		if !roles.Has(ordinal) {
			roles = roles.With(ordinal, record.Role{Stage: record.Unwanted})
		}
	}
	for ordinal, listed := range d.LoadBalancers {
		corrected.LastOrdinal = max(corrected.LastOrdinal, ordinal)
		switch {
		case listed.Retained && ordinal != roles.Active():
			roles = roles.Without(ordinal)
		case !roles.Has(ordinal):
			roles = roles.With(ordinal, record.Role{Stage: record.Retiring})
		}
		if hints := old.Hints[ordinal]; listed.Name != record.DefaultName(old.ServiceUID, ordinal) {
			hints.Name = listed.Name
			corrected = corrected.WithHints(ordinal, hints)
		}
	}
	return corrected.WithRoles(roles)
}
