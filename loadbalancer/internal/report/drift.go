package report

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Drift is what a check has found, in words.
type Drift []string

// FindDrift describes the steps that only a change made behind our back can explain.
// wasDenied says that IAM or ELB refused some optional steps of the last sync.
func FindDrift(decision *decide.Decision, wasDenied bool) Drift {
	if !decision.Observed.Exists {
		return Drift{decision.ID.String() + " was missing"}
	}
	drifted := decision.Observed.Drifted
	nodesJoin := !drifted.HasAll(decision.Targets.Joining...)
	var found Drift
	for _, step := range decision.Plan {
		change, changesTargets := targets.ChangeOf(step)
		switch {
		case step.Importance == plan.Cleanup, step.Importance == plan.Optional && wasDenied:
		case step.Action == plan.Authorize && nodesJoin:
		case changesTargets && !drifted.HasAny(targets.IDs(slices.Concat(change.Missing(), change.Surplus()))...):
		default:
			found = append(found, finding(step))
		}
	}
	return found
}

func finding(step *plan.Step) string {
	switch step.Action {
	case plan.Create:
		return step.Resource + " was missing"
	case plan.Delete:
		return step.Resource + " had been added"
	}
	differences := make([]string, len(step.Changes))
	for i, change := range step.Changes {
		switch {
		case change.Old == "":
			differences[i] = fmt.Sprintf("lacked %s %s", change.Field, change.New)
		case change.New == "":
			differences[i] = fmt.Sprintf("had the extra %s %s", change.Field, change.Old)
		default:
			differences[i] = fmt.Sprintf("had %s %s for %s", change.Field, change.Old, change.New)
		}
	}
	return step.Resource + " " + event.Some(differences)
}

// DriftLeft ends a check whose findings DriftPolicy leaves as they are.
func (r *Reporter) DriftLeft(service *v1.Service, found Drift) {
	measureDrift(service, "reported", true)
	message := event.Some(found) + "; DriftPolicy is report, so this is left as it is"
	r.warn(service, aboutDrift, event.Warning{Reason: event.DriftDetected, Message: message})
}

// DriftCheckFailed ends a check that could not read, or could not repair what it found.
func (r *Reporter) DriftCheckFailed(service *v1.Service, found Drift, err error) {
	if len(found) > 0 {
		measureDrift(service, "failed", true)
	} else {
		driftChecks.WithLabelValues("failed").Inc()
	}
	r.warn(service, aboutDrift, event.Warning{Reason: event.DriftCheckFailed, Message: awsapi.Brief(err).Error()})
}

// DriftGone ends a check after which AWS matches the Service, and the load balancer has this status.
func (r *Reporter) DriftGone(service *v1.Service, found Drift, status *v1.LoadBalancerStatus) {
	r.warn(service, aboutDrift)
	if len(found) == 0 {
		measureDrift(service, "clean", false)
		return
	}
	measureDrift(service, "repaired", false)
	message, hostname := event.Some(found)+"; this is put right", status.Ingress[0].Hostname
	if !kube.HasHostname(service) || service.Status.LoadBalancer.Ingress[0].Hostname != hostname {
		message += ", and the hostname is now " + hostname
	}
	r.recorder.Event(service, v1.EventTypeWarning, string(event.DriftRepaired), message)
}
