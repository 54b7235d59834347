package simulation

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	servicecontroller "k8s.io/cloud-provider/controllers/service"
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

// takeEventsOf replaces the recorder that a running controller has made for itself, for want of an option. That one
// drops a Service's events past the 25th, and works out a patch for every repeat.
func (rec recorder) takeEventsOf(controller *servicecontroller.Controller) {
	private := reflect.ValueOf(controller).Elem().FieldByName("eventRecorder")
	reflect.NewAt(private.Type(), private.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(rec))
}
