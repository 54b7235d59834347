package simulation

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubefake "k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// event is a Warning. Normal events are dropped.
type event struct{ object, reason, message string }

// recorder takes one process's events, and stores no Event objects.
type recorder struct {
	rig   *rig
	alive context.Context
}

func (rec recorder) note(eventType string, e event) {
	if eventType != v1.EventTypeWarning || rec.alive.Err() != nil {
		return
	}
	r := rec.rig
	r.say("  warning", e.object, e.reason, e.message)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

func (rec recorder) Event(object runtime.Object, eventType, reason, message string) {
	e := event{reason: reason, message: message}
	if named, ok := object.(interface{ GetName() string }); ok {
		e.object = named.GetName()
	}
	rec.note(eventType, e)
}

func (rec recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	rec.Event(object, eventType, reason, fmt.Sprintf(format, args...))
}

func (rec recorder) AnnotatedEventf(
	object runtime.Object, _ map[string]string, eventType, reason, format string, args ...any,
) {
	rec.Eventf(object, eventType, reason, format, args...)
}

func (r *rig) warnings(reason string) []event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e event) bool { return e.reason != reason })
}

// clientWithEvents hands the framework's events to the recorder.
type clientWithEvents struct {
	*kubefake.Clientset
	recorder recorder
}

func (c clientWithEvents) CoreV1() corev1client.CoreV1Interface {
	return coreWithEvents{c.Clientset.CoreV1(), c.recorder}
}

type coreWithEvents struct {
	corev1client.CoreV1Interface
	recorder recorder
}

func (c coreWithEvents) Events(string) corev1client.EventInterface {
	return eventSink{recorder: c.recorder}
}

type eventSink struct {
	corev1client.EventInterface
	recorder recorder
}

func (s eventSink) CreateWithEventNamespace(e *v1.Event) (*v1.Event, error) {
	s.recorder.note(e.Type, event{e.InvolvedObject.Name, e.Reason, e.Message})
	return e, nil
}

func (s eventSink) PatchWithEventNamespace(e *v1.Event, _ []byte) (*v1.Event, error) {
	return s.CreateWithEventNamespace(e)
}
