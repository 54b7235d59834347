package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// Record keeps one Service's record in its annotation. Once it has been read, this copy leads.
type Record struct {
	cluster Cluster
	// annotation is as last read or written, and writtenOn the copy of the Service that predates that.
	annotation string
	writtenOn  *v1.Service

	mu     sync.Mutex
	keys   record.Record
	synced bool
}

// ReadRecord returns the Service's record. With an error, that is empty.
func (c Cluster) ReadRecord(service *v1.Service) (*Record, error) {
	keys, err := record.Read(service)
	return &Record{cluster: c, keys: keys, annotation: service.Annotations[record.Annotation]}, err
}

// Keys returns the record, and whether this process has brought it up to date once.
func (r *Record) Keys() (keys record.Record, synced bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys, r.synced
}

func (r *Record) remember(keys record.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys, r.synced = keys, true
}

// Store writes the record to the Service, if it has changed or someone has changed the annotation.
// Only the configuration lane may call it.
func (r *Record) Store(ctx context.Context, service *v1.Service, keys record.Record) error {
	text, seen := keys.Encode(), service.Annotations[record.Annotation]
	upToDate := text == r.annotation && (text == seen || service == r.writtenOn)
	if !upToDate && !hasNewerRecord(service) {
		err := r.patch(ctx, service, text)
		if err != nil && !apierrors.IsNotFound(err) && r.cluster.Latest(service) != nil {
			return fmt.Errorf("writing the annotation %s: %w", record.Annotation, err)
		}
	}
	r.annotation, r.writtenOn = text, service
	r.remember(keys)
	return nil
}

// hasNewerRecord reports whether the annotation must be left for the release that wrote it.
func hasNewerRecord(service *v1.Service) bool {
	_, err := record.Read(service)
	return errors.Is(err, record.ErrNewerVersion)
}

func (r *Record) patch(ctx context.Context, service *v1.Service, text string) error {
	var patch struct {
		Metadata struct {
			// The UID makes the patch fail on a new Service of the same name.
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = service.UID, map[string]*string{record.Annotation: &text}
	if text == "" {
		patch.Metadata.Annotations[record.Annotation] = nil
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	services := r.cluster.Client.CoreV1().Services(service.Namespace)
	_, err = services.Patch(ctx, service.Name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}
