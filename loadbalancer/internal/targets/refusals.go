package targets

import (
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

const (
	// quotaTTL is how long a quota that ELB has enforced is believed. It may be raised.
	quotaTTL = time.Hour
	// An instance that ELB refused is tried again after a wait that doubles between these.
	FirstRejectionDelay = 10 * time.Second
	LastRejectionDelay  = 10 * time.Minute
)

// Refusals is what ELB has lately refused to register. The zero value is nothing.
type Refusals struct {
	rejections map[string]rejection
	// placesFitted is how many targets ELB took over all ports, or 0 if that is not known.
	placesFitted int
	// fullAt also counts the targets that were draining then.
	fullAt     int
	quotaUntil time.Time
}

type rejection struct {
	message string
	until   time.Time
}

// After returns the refusals once a plan has run, and has left these groups.
// delayOf returns how long an instance that it has rejected is to wait.
func (r Refusals) After(
	outcome plan.Outcome, groups TargetGroups, now time.Time, delayOf func(id string) time.Duration,
) Refusals {
	rejections := map[string]rejection{}
	for id, old := range r.rejections {
		if now.Before(old.until) {
			rejections[id] = old
		}
	}
	for id, message := range outcome.Rejected {
		rejections[id] = rejection{message, now.Add(delayOf(id))}
	}
	r.rejections = rejections
	if outcome.Full {
		r.placesFitted, r.fullAt = groups.Places(), groups.placesWithDraining()
	}
	if outcome.Full || awsapi.IsTargetQuota(outcome.Err()) {
		r.quotaUntil = now.Add(quotaTTL)
	}
	return r
}

// messages returns ELB's message for each instance that is not to be tried again yet.
func (r Refusals) messages(now time.Time) map[string]string {
	messages := map[string]string{}
	for id, rejected := range r.rejections {
		if now.Before(rejected.until) {
			messages[id] = rejected.message
		}
	}
	return messages
}

// leaveNoRoom reports whether the groups are as full as when ELB has lately refused a target.
func (r Refusals) leaveNoRoom(groups TargetGroups, now time.Time) bool {
	return now.Before(r.quotaUntil) && groups.placesWithDraining() >= r.fullAt
}

// Expiries returns how long each refusal still holds. One that has run out gives zero or less.
func (r Refusals) Expiries(now time.Time) []time.Duration {
	waits := []time.Duration{r.quotaUntil.Sub(now)}
	for _, rejected := range r.rejections {
		waits = append(waits, rejected.until.Sub(now))
	}
	return waits
}
