package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// Record keeps one Service's record in its status. Once it has been read, this copy leads.
type Record struct {
	cluster Cluster
	changed func()
	// written is the text as last written, at writtenAt. Only Store uses these.
	written           string
	writtenAt         time.Time
	annotationRemoved bool

	mu      sync.Mutex
	current record.Record
	synced  sets.Set[record.Ordinal]
}

// ReadRecord returns the Service's record. With an error, that is a new one.
// It calls changed after each edit.
func (c Cluster) ReadRecord(service *v1.Service, changed func()) (*Record, error) {
	current, err := record.Current(service)
	return &Record{
		cluster: c, changed: changed, written: record.Stored(service), current: current,
		synced: sets.New[record.Ordinal](),
	}, err
}

// Current returns the record as this process has it.
func (r *Record) Current() record.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// IsSynced reports whether this process has brought a load balancer's hints up to date once.
func (r *Record) IsSynced(ordinal record.Ordinal) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.synced.Has(ordinal)
}

// Edit changes the record in memory. The next Store writes that too.
func (r *Record) Edit(edit func(record.Record) record.Record) {
	defer r.changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = edit(r.current)
}

// StoreHints is Store for the hints of one load balancer.
func (r *Record) StoreHints(
	ctx context.Context, service *v1.Service, ordinal record.Ordinal, hints record.Hints,
) error {
	err := r.Store(ctx, service, func(old record.Record) record.Record { return old.WithHints(ordinal, hints) })
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.synced.Insert(ordinal)
	return nil
}

// Store changes the record, and writes it if the status has another. Its calls must not overlap.
func (r *Record) Store(ctx context.Context, service *v1.Service, edit func(record.Record) record.Record) error {
	if latest := r.cluster.Latest(service); latest != nil {
		err := r.write(ctx, latest, edit(r.Current()).Encode())
		if err != nil && !apierrors.IsNotFound(err) && r.cluster.Latest(service) != nil {
			return fmt.Errorf("writing the condition %s: %w", record.Condition, err)
		}
	}
	r.Edit(edit)
	return nil
}

func (r *Record) write(ctx context.Context, latest *v1.Service, text string) error {
	if _, err := record.Read(latest); errors.Is(err, record.ErrNewerVersion) {
		return nil
	}
	if text != r.written || (text != record.Stored(latest) && time.Since(r.writtenAt) >= cacheLag) {
		// A write that fails may still have been made.
		r.written = "unknown"
		if err := r.cluster.patchConditions(ctx, latest, recordPatch(latest, text)); err != nil {
			return err
		}
		r.written, r.writtenAt = text, time.Now()
	}
	r.removeAnnotation(ctx, latest)
	return nil
}

func recordPatch(service *v1.Service, text string) servicePatch {
	if text == "" {
		return servicePatch{Remove: []string{record.Condition}}
	}
	condition := metav1.Condition{
		Type: record.Condition, Status: metav1.ConditionTrue, Reason: "Recorded", Message: text,
		LastTransitionTime: metav1.Now(),
	}
	if old := meta.FindStatusCondition(service.Status.Conditions, record.Condition); old != nil {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	return servicePatch{Set: []metav1.Condition{condition}}
}

// removeAnnotation does so once, as a tool that puts it back would otherwise be fought for ever.
func (r *Record) removeAnnotation(ctx context.Context, latest *v1.Service) {
	if r.annotationRemoved || !metav1.HasAnnotation(latest.ObjectMeta, record.Annotation) {
		return
	}
	r.annotationRemoved = true
	err := r.cluster.patchMetadata(ctx, latest, fmt.Sprintf(`"annotations":{%q:null}`, record.Annotation))
	if err != nil && !apierrors.IsNotFound(err) {
		// The record in the status outweighs it, so nothing need wait.
		klog.ErrorS(err, "Cannot remove an annotation", "service", klog.KObj(latest), "key", record.Annotation)
	}
}
