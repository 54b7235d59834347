package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Replacement is how far a Service has got with replacing its load balancer. The zero value is no replacement.
type Replacement struct {
	Needs *balancer.NeedsSuccessor
	// Successor is empty until that one is built.
	Successor      string
	UnhealthyPorts []int32
	Retiring       []Retiring
}

// Retiring is a load balancer that has been replaced.
type Retiring struct {
	Name string
	// Until is zero if it is kept.
	Until time.Time
	// AskedFor says that it stays past its overlap, as it fits the Service and the active one does not.
	AskedFor bool
	// LeavesOpen says that it is public, and the active one is not.
	LeavesOpen bool
}

// Waiting says what the switch waits for, or "".
func (r Replacement) Waiting() string {
	if r.Needs == nil {
		return ""
	}
	message := r.Needs.Error()
	if len(r.UnhealthyPorts) > 0 {
		message += fmt.Sprintf("; %s is published once it has a healthy target on %s",
			r.Successor, Ports(r.UnhealthyPorts))
	}
	if r.Needs.LeavesOpen {
		message += "; the public one serves until then, and for the overlap"
	}
	return message
}

// Ports words a list of them.
func Ports(ports []int32) string {
	words := strings.Fields(strings.Trim(fmt.Sprint(ports), "[]"))
	if len(ports) == 1 {
		return "port " + words[0]
	}
	return "ports " + Some(words)
}

func (r Retiring) String() string {
	if r.AskedFor {
		return fmt.Sprintf("the replaced load balancer %s stays, as the Service asks for it again", r.Name)
	}
	until := "replacement-overlap is changed from keep"
	if !r.Until.IsZero() {
		until = r.Until.UTC().Format(time.RFC3339)
	}
	if r.LeavesOpen {
		return fmt.Sprintf("the replaced load balancer %s is public, and serves until %s", r.Name, until)
	}
	return fmt.Sprintf("the replaced load balancer %s serves until %s", r.Name, until)
}

// Replacement tells of each stage once. It is a Warning while a public load balancer serves an internal Service.
func (r *Reporter) Replacement(service *v1.Service, progress Replacement, leftover error) {
	var news []spec.Warning
	if progress.Successor != "" {
		news = append(news, spec.Warning{
			Reason: spec.Replacing, Message: progress.Waiting(), LeavesOpen: progress.Needs.LeavesOpen,
		})
	}
	for _, old := range progress.Retiring {
		news = append(news, spec.Warning{Reason: spec.Replaced, Message: old.String(), LeavesOpen: old.LeavesOpen})
	}
	if awsapi.IsDenied(leftover) || awsapi.IsDeletionProtected(leftover) {
		news = append(news, spec.Warning{Reason: spec.CleanupBlocked, Message: leftover.Error(), LeavesOpen: true})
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

// Synced returns the condition after a sync. unapplied is what the Service asks for and AWS will not have.
func Synced(err error, unapplied []string, progress Replacement) metav1.Condition {
	// Users match on the reasons: never change one.
	condition := metav1.Condition{Type: kube.SyncedCondition, Status: metav1.ConditionFalse}
	var parts []string
	switch _, refused := errors.AsType[decide.Refusal](err); {
	case refused:
		condition.Reason, parts = "Refused", []string{err.Error()}
	case err != nil:
		condition.Reason, parts = "Failed", []string{awsapi.Brief(err).Error()}
	case progress.Needs != nil:
		condition.Reason, parts = "Replacing", []string{progress.Waiting()}
	case len(unapplied) > 0:
		condition.Reason, parts = "Refused", slices.Clone(unapplied)
	default:
		condition.Status, condition.Reason, parts = metav1.ConditionTrue, "Synced", []string{"AWS matches the Service"}
	}
	for _, old := range progress.Retiring {
		parts = append(parts, old.String())
	}
	condition.Message = strings.Join(parts, "; ")
	return condition
}

// Unapplied returns the messages of those warnings that say an edit is not made.
func Unapplied(warnings []spec.Warning) (messages []string) {
	for _, warning := range warnings {
		if warning.Reason == spec.EditRefused || warning.Reason == spec.PermissionMissing {
			messages = append(messages, warning.Message)
		}
	}
	return messages
}
