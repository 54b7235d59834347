package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// TargetsChanged tells in one event how a choice has changed these groups.
// waitingSince is when the change behind it was seen, or zero.
func (r *Reporter) TargetsChanged(e *binding.Evaluation, after targets.TargetGroups, waitingSince time.Time) {
	choice := e.Targets
	if len(choice.Joining)+len(choice.Leaving) == 0 {
		return
	}
	var parts []string
	describe := func(action plan.Action, ids sets.Set[string]) {
		if ids.Len() == 0 {
			return
		}
		parts = append(parts, fmt.Sprintf("%sed %s", action, event.Some(choice.Describe(sets.List(ids)))))
		if !waitingSince.IsZero() && e.TargetType == traffic.Instance {
			changeSeconds.WithLabelValues(string(action)).Observe(time.Since(waitingSince).Seconds())
		}
	}
	registered := after.Registered()
	describe(plan.Register, sets.New(choice.Joining...).Intersection(registered))
	describe(plan.Deregister, sets.New(choice.Leaving...).Difference(registered))
	if len(parts) > 0 {
		parts = slices.Concat(parts, []string{choice.Summary()}, countsByReason(choice.Excluded()))
		r.recorder.Event(e.Object, v1.EventTypeNormal, string(event.TargetsChanged), strings.Join(parts, "; "))
	}
}

func countsByReason(excluded map[nodefilter.Reason]int) []string {
	var counts []string
	for _, reason := range nodefilter.Reasons() {
		if excluded[reason] > 0 {
			counts = append(counts, fmt.Sprintf("%s %d", reason, excluded[reason]))
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return []string{"excluded: " + strings.Join(counts, ", ")}
}

// Targets warns of what is odd about the targets, and reports whether one is newly in a zone without a subnet.
func (r *Reporter) Targets(e *binding.Evaluation) (newZone bool) {
	fresh := r.warn(e.Object, aboutTargets, e.TargetWarnings(e.Subnets().Zones())...)
	return slices.ContainsFunc(fresh, func(w event.Warning) bool { return w.Reason == event.ZoneNotEnabled })
}

// passingFailures take about a quarter of a minute.
const passingFailures = 6

// Lasting returns an error, after so many earlier ones, if it seems not to pass by itself.
func Lasting(err error, earlier int) error {
	if awsapi.IsDenied(err) || awsapi.IsRuleQuota(err) || earlier >= passingFailures {
		return awsapi.Brief(err)
	}
	return nil
}

// TargetsFailure tells of a load balancer that cannot follow its nodes or pods.
func (r *Reporter) TargetsFailure(object event.Object, lasting error) {
	if lasting == nil {
		r.warn(object, aboutFailure)
	} else if kube.MayHaveClients(object) {
		r.warn(object, aboutFailure, event.Warning{Reason: event.TargetsNotUpdated, Message: lasting.Error()})
	}
}
