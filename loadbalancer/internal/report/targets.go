package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// TargetsChanged publishes a choice that has left these groups: as metrics, and as one event if it changed
// the members. waitingSince is when the node change behind it was seen, or zero.
func (r *Reporter) TargetsChanged(
	service *v1.Service, choice targets.Choice, after targets.Groups, waitingSince time.Time,
) {
	excluded := map[nodefilter.Reason]int{}
	for i := range choice.Verdicts {
		if !choice.Verdicts[i].Target {
			excluded[choice.Verdicts[i].Reason]++
		}
	}
	measureTargets(service, choice.Len(), excluded)
	if len(choice.Joining)+len(choice.Leaving) == 0 {
		return
	}
	var parts []string
	describe := func(action plan.Action, ids sets.Set[string]) {
		if ids.Len() == 0 {
			return
		}
		parts = append(parts, fmt.Sprintf("%sed %s", action, Some(choice.Describe(sets.List(ids)))))
		if !waitingSince.IsZero() && choice.Pods == nil {
			changeSeconds.WithLabelValues(string(action)).Observe(time.Since(waitingSince).Seconds())
		}
	}
	registered := after.Registered()
	describe(plan.Register, sets.New(choice.Joining...).Intersection(registered))
	describe(plan.Deregister, sets.New(choice.Leaving...).Difference(registered))
	if len(parts) > 0 {
		total := fmt.Sprintf("targets: %d of %d nodes", choice.Len(), len(choice.Verdicts))
		if choice.Pods != nil {
			total = fmt.Sprintf("targets: %d", choice.Len())
		}
		parts = append(parts, total)
		message := strings.Join(append(parts, countsByReason(excluded)...), "; ")
		r.recorder.Event(service, v1.EventTypeNormal, string(spec.TargetsChanged), message)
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

// Nodes warns of what is odd about the targets, and reports whether one is newly in a zone without a subnet.
func (r *Reporter) Nodes(service *v1.Service, goal *decide.Goal) (newZone bool) {
	fresh := r.warn(service, aboutNodes, NodeWarnings(goal)...)
	return slices.ContainsFunc(fresh, func(w spec.Warning) bool { return w.Reason == spec.ZoneNotEnabled })
}

// TargetsFailure tells of a load balancer that cannot follow the nodes for a reason that will not pass by itself.
func (r *Reporter) TargetsFailure(service *v1.Service, err error) {
	if err == nil {
		r.warn(service, aboutFailure)
	} else if (awsapi.IsDenied(err) || awsapi.IsRuleQuota(err)) && kube.HasHostname(service) {
		r.warn(service, aboutFailure, spec.Warning{Reason: spec.TargetsNotUpdated, Message: awsapi.Brief(err).Error()})
	}
}
