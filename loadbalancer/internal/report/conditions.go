package report

import (
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/replacement"
)

// Replacement tells of each stage once. It is a Warning while a public load balancer serves an internal Service.
func (r *Reporter) Replacement(service *v1.Service, progress replacement.Move, blocked error) {
	var news []event.Warning
	if progress.Successor != "" {
		news = append(news, event.Warning{
			Reason: event.Replacing, Message: progress.Waiting(), LeavesOpen: progress.LeavesOpen,
		})
	}
	for _, old := range progress.Retiring {
		news = append(news, event.Warning{Reason: event.Replaced, Message: old.String(), LeavesOpen: old.LeavesOpen})
	}
	if blocked != nil {
		news = append(news, event.Warning{Reason: event.CleanupBlocked, Message: blocked.Error(), LeavesOpen: true})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range news {
		eventType := v1.EventTypeNormal
		if item.LeavesOpen {
			eventType = v1.EventTypeWarning
		}
		if !slices.Contains(r.warned[aboutReplacement], item) {
			r.recorder.Event(service, eventType, string(item.Reason), item.Message)
		}
	}
	r.warned[aboutReplacement] = news
}

// Progress is how far AWS has got with what a Service asks for.
type Progress struct {
	// Err is why the last sync failed.
	Err error
	// Targets is why the targets cannot follow the nodes or pods.
	Targets error
	// Unapplied is what the Service asks for and AWS will not have.
	Unapplied   []string
	Waits       []balancer.Wait
	Replacement replacement.Move
	// Blocked is why a replaced load balancer cannot be deleted, or kept in service.
	Blocked error
}

// The reasons of LoadBalancerSynced that no wait will mend. Users match on all reasons: never change one.
const (
	reasonRefused = "Refused"
	reasonFailed  = "Failed"
	reasonBlocked = "CleanupBlocked"
)

// IsFailure tells those from the reasons of an edit that is under way.
func IsFailure(reason string) bool {
	return slices.Contains([]string{reasonRefused, reasonFailed, reasonBlocked, string(event.TargetsNotUpdated)},
		reason)
}

// Retained says that a deleted Service has left its load balancer.
func (r *Reporter) Retained(service *v1.Service, name string) {
	r.recorder.Event(service, v1.EventTypeNormal, string(event.Retained),
		"load balancer "+name+" is retained, without its targets; AWS goes on charging for it")
}

// Synced measures how a sync has ended, and returns the condition.
func Synced(object event.Object, progress Progress) metav1.Condition {
	condition := metav1.Condition{Type: kube.SyncedCondition, Status: metav1.ConditionFalse}
	var parts []string
	switch _, refused := errors.AsType[decide.Refusal](progress.Err); {
	case refused:
		condition.Reason, parts = reasonRefused, []string{progress.Err.Error()}
	case progress.Err != nil:
		condition.Reason, parts = reasonFailed, []string{awsapi.Brief(progress.Err).Error()}
	case progress.Targets != nil:
		condition.Reason, parts = string(event.TargetsNotUpdated), []string{progress.Targets.Error()}
	case progress.Replacement.Waiting() != "":
		condition.Reason, parts = "Replacing", []string{progress.Replacement.Waiting()}
	case len(progress.Unapplied) > 0:
		condition.Reason, parts = reasonRefused, slices.Clone(progress.Unapplied)
	case len(progress.Waits) > 0:
		condition.Reason = progress.Waits[0].Reason
		for _, wait := range progress.Waits {
			parts = append(parts, wait.Message)
		}
	case progress.Blocked != nil:
		condition.Reason = reasonBlocked
	default:
		condition.Status, condition.Reason, parts = metav1.ConditionTrue, "Synced", []string{"AWS matches the Service"}
	}
	if progress.Blocked != nil {
		parts = append(parts, progress.Blocked.Error())
	}
	for _, old := range progress.Replacement.Retiring {
		parts = append(parts, old.String())
	}
	condition.Message = strings.Join(parts, "; ")
	if gauge := syncFailing.WithLabelValues(object.GetNamespace(), event.NameOf(object)); IsFailure(condition.Reason) {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
	return condition
}

// Unapplied returns the messages of those warnings that say an edit is not made.
func Unapplied(warnings []event.Warning) (messages []string) {
	for _, warning := range warnings {
		if warning.Reason == event.EditRefused || warning.Reason == event.PermissionMissing {
			messages = append(messages, warning.Message)
		}
	}
	return messages
}
