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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// Record keeps one Service's record in its annotation. Once it has been read, this copy leads.
type Record struct {
	cluster Cluster
	// annotation is as last read or written, and writtenOn the copy of the Service that predates that.
	annotation string
	writtenOn  *v1.Service

	mu      sync.Mutex
	keys    record.Record
	lineage record.Lineage
	synced  sets.Set[record.Generation]
}

// ReadRecord returns the Service's record. With an error, that is empty.
func (c Cluster) ReadRecord(service *v1.Service) (*Record, error) {
	keys, err := record.Read(service)
	lineage := ownership.LineageOf(service)
	return &Record{
		cluster: c, annotation: service.Annotations[record.Annotation],
		keys: keys.WithLineage(lineage), lineage: lineage, synced: sets.New[record.Generation](),
	}, err
}

// Keys returns the record of one load balancer, and whether this process has brought that up to date once.
func (r *Record) Keys(generation record.Generation) (keys record.Record, synced bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys.Of(generation), r.synced.Has(generation)
}

// Lineage returns the Service's load balancers.
func (r *Record) Lineage() record.Lineage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lineage
}

// Prepare gives a new load balancer its first keys. They are stored with the lineage that has it.
func (r *Record) Prepare(generation record.Generation, keys record.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = r.keys.With(generation, keys)
}

// Store replaces the keys of one load balancer. Only the configuration lane may call it.
func (r *Record) Store(
	ctx context.Context, service *v1.Service, generation record.Generation, keys record.Record,
) error {
	r.mu.Lock()
	all := r.keys.With(generation, keys)
	r.mu.Unlock()
	if err := r.write(ctx, service, all); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = all
	r.synced.Insert(generation)
	return nil
}

// StoreLineage is Store for the lineage.
func (r *Record) StoreLineage(ctx context.Context, service *v1.Service, lineage record.Lineage) error {
	r.mu.Lock()
	all := r.keys.WithLineage(lineage)
	r.mu.Unlock()
	if hasNewerRecord(service) && len(lineage) > 1 {
		return fmt.Errorf("a replacement needs the annotation %s: %w", record.Annotation, record.ErrNewerVersion)
	}
	if err := r.write(ctx, service, all); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys, r.lineage = all, lineage
	return nil
}

// write patches the Service if the record has changed, or someone has changed the annotation.
func (r *Record) write(ctx context.Context, service *v1.Service, keys record.Record) error {
	text, seen := keys.Encode(), service.Annotations[record.Annotation]
	isOlder := service == r.writtenOn || (r.writtenOn != nil && service.ResourceVersion != "" &&
		service.ResourceVersion == r.writtenOn.ResourceVersion)
	if upToDate := text == r.annotation && (text == seen || isOlder); !upToDate && !hasNewerRecord(service) {
		err := r.patch(ctx, service, text)
		if err != nil && !apierrors.IsNotFound(err) && r.cluster.Latest(service) != nil {
			return fmt.Errorf("writing the annotation %s: %w", record.Annotation, err)
		}
	}
	r.annotation, r.writtenOn = text, service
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
