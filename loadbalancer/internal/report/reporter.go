// Package report turns decisions and outcomes into events, log lines, metrics and the Service's status.
package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	events "k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Reporter speaks of one Service, and says a lasting thing once. It is safe for concurrent use.
type Reporter struct {
	recorder events.EventRecorder

	mu     sync.Mutex
	warned map[topic][]event.Warning
}

// topic is a set of warnings that one kind of sync works out whole.
type topic int

const (
	aboutSettings topic = iota
	aboutRecord
	aboutTargets
	aboutRepointing
	aboutDrift
	aboutFailure
	aboutCleanup
	aboutReplacement
)

// New returns a Reporter that has said nothing yet.
func New(recorder events.EventRecorder) *Reporter {
	return &Reporter{recorder: recorder, warned: map[topic][]event.Warning{}}
}

// warn tells the Service's owner what is new since the topic's last warnings, and returns that.
func (r *Reporter) warn(object event.Object, about topic, warnings ...event.Warning) (fresh []event.Warning) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, warning := range warnings {
		if !slices.Contains(r.warned[about], warning) {
			fresh = append(fresh, warning)
			klog.InfoS("Warning", "service", event.FullNameOf(object), "reason", warning.Reason, "message",
				warning.Message)
			r.recorder.Event(object, v1.EventTypeWarning, string(warning.Reason), warning.Message)
		}
	}
	r.warned[about] = warnings
	return fresh
}

// Writes logs the steps that have run.
func Writes(object event.Object, done plan.Plan) {
	for _, step := range done {
		klog.InfoS("Changed AWS", "service", event.FullNameOf(object), "step", step.String(), "changes", step.Changes)
	}
}

// UnreadableRecord warns of a record that is lost, or is a later release's.
func (r *Reporter) UnreadableRecord(service *v1.Service, err error) {
	fate := "the record is begun anew"
	if errors.Is(err, record.ErrNewerVersion) {
		fate = "it is left as it is"
	}
	message := fmt.Sprintf("%v; %s, and settings that were dropped before now are not reverted", err, fate)
	r.warn(service, aboutRecord, event.Warning{Reason: event.DoubtfulSetting, Message: message})
}

// Settings warns of what a Service asks for and does not get, and returns those warnings.
func (r *Reporter) Settings(service *v1.Service, decision *decide.Decision, outcome plan.Outcome) []event.Warning {
	warnings := slices.Concat(decision.Warnings, decision.Wanted.DormantWarnings())
	for _, err := range outcome.Denied() {
		message := "an edit is not applied, as IAM does not allow " + awsapi.DeniedAction(err)
		warning := event.Warning{Reason: event.PermissionMissing, Message: message}
		if !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outcome.RefusedValues)) {
		message := fmt.Sprintf("%s is not applied: %v", name, outcome.RefusedValues[name])
		warnings = append(warnings, event.Warning{Reason: event.EditRefused, Message: message})
	}
	r.warn(service, aboutSettings, warnings...)
	return warnings
}

// Repointing warns of what keeps a replaced load balancer from serving.
func (r *Reporter) Repointing(service *v1.Service, decision *decide.Decision) {
	r.warn(service, aboutRepointing, decision.Warnings...)
}

// QuietCleanupTries is how often cleanup may fail unremarked: AWS holds a resource for a while after its last use.
const QuietCleanupTries = 5

// Cleanup warns of cleanup that keeps failing, after so many earlier tries.
func (r *Reporter) Cleanup(service *v1.Service, leftover error, tries int) {
	if leftover == nil {
		r.warn(service, aboutCleanup)
	} else if tries >= QuietCleanupTries || awsapi.IsDenied(leftover) {
		r.warn(service, aboutCleanup, event.Warning{Reason: event.CleanupBlocked, Message: leftover.Error()})
	}
}

// Deleted ends the Service's warnings and metrics.
func (r *Reporter) Deleted(object event.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.warned)
	stopMeasuring(object)
}

// Status returns what the Service's status should say.
func Status(hostname string, wanted *spec.Spec) *v1.LoadBalancerStatus {
	ingress := v1.LoadBalancerIngress{Hostname: hostname}
	for _, listener := range wanted.Listeners {
		for _, protocol := range securitygroup.IPProtocols(listener.Protocol) {
			if wanted.Profile != cloudconfig.ProfileCompatible {
				port := v1.PortStatus{Port: listener.Port, Protocol: v1.Protocol(strings.ToUpper(protocol))}
				ingress.Ports = append(ingress.Ports, port)
			}
		}
	}
	return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{ingress}}
}
