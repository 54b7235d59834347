package loadbalancer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	events "k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/resync"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// kube is the way to the cluster. Each part is nil until it is wired, and the pipeline works without.
type kube struct {
	client    kubernetes.Interface
	services  corelisters.ServiceLister
	endpoints func(types.NamespacedName) sets.Set[string]
	recorder  events.EventRecorder
	watcher   *resync.Watcher
}

// current returns the Service as it is now, or nil if it is gone or needs no load
// balancer. The framework's updates come with a copy that can be of any age.
func (k *kube) current(service *v1.Service) *v1.Service {
	if k.services == nil {
		return service
	}
	if now, err := k.services.Services(service.Namespace).Get(service.Name); err == nil && now.UID == service.UID && wantsLoadBalancer(now) {
		return now
	}
	return nil
}

func wantsLoadBalancer(service *v1.Service) bool {
	return service.Spec.Type == v1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

// servicesWithLoadBalancers returns those that the framework has begun to provide for.
func (k *kube) servicesWithLoadBalancers() []*v1.Service {
	if k.services == nil {
		return nil
	}
	all, _ := k.services.List(labels.Everything()) // A lister fails only for a bad selector.
	return slices.DeleteFunc(all, func(service *v1.Service) bool {
		return !wantsLoadBalancer(service) || (!servicehelpers.HasLBFinalizer(service) && !hasHostname(service))
	})
}

func (k *kube) endpointNodes(service types.NamespacedName) sets.Set[string] {
	if k.endpoints == nil {
		return nil
	}
	return k.endpoints(service)
}

func (k *kube) event(service *v1.Service, eventType, reason, message string) {
	if k.recorder != nil {
		k.recorder.Event(service, eventType, reason, message)
	}
}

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

func (k *kube) exists(service *v1.Service) bool {
	now, err := k.services.Services(service.Namespace).Get(service.Name)
	return err == nil && now.UID == service.UID
}

// setStatus does for our own syncs what the framework does after its.
func (k *kube) setStatus(service *v1.Service, status *v1.LoadBalancerStatus) error {
	if k.client == nil || servicehelpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer = *status
	_, err := servicehelpers.PatchService(k.client.CoreV1(), service, updated)
	return err
}
