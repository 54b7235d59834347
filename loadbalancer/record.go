package loadbalancer

import (
	"context"
	"encoding/json"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func (m *Manager) recordOf(e *entry, service *v1.Service) record.Record {
	if e.record == nil {
		var err error
		if e.record, err = record.Read(service); err != nil {
			m.kube.event(service, v1.EventTypeWarning, spec.DoubtfulSetting, fmt.Sprintf("%v; it is written anew, and settings dropped meanwhile are not reverted", err))
		}
		e.stored = service.Annotations[record.Annotation]
	}
	return e.record
}

// storeRecord writes the record to the Service, if it has changed or someone has changed the annotation.
func (m *Manager) storeRecord(ctx context.Context, e *entry, service *v1.Service, next record.Record) error {
	text, seen := next.Encode(), service.Annotations[record.Annotation]
	upToDate := text == e.stored && (text == seen || service == e.storedFrom)
	if !upToDate && m.kube.client != nil {
		value := &text
		if text == "" {
			value = nil
		}
		// The UID makes the patch fail on a new Service of the same name.
		type metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		}
		patch, err := json.Marshal(map[string]metadata{"metadata": {service.UID, map[string]*string{record.Annotation: value}}})
		if err == nil {
			_, err = m.kube.client.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) && m.kube.exists(service) {
			return fmt.Errorf("writing the annotation %s: %w", record.Annotation, err)
		}
	}
	e.record, e.stored, e.storedFrom, e.met = next, text, service, true
	return nil
}
