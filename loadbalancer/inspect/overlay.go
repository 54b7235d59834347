package inspect

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// firstNodePort starts Kubernetes's default range.
const firstNodePort = 30000

// Applied returns the Services that applying the manifests would leave, as far as
// they are this controller's, and notes on those that are not or that needed a guess.
func (i *Inspector) Applied(manifests []*v1.Service) (services []*v1.Service, notes []string) {
	taken := sets.New[int32]()
	for _, service := range slices.Concat(i.services, manifests) {
		taken.Insert(service.Spec.HealthCheckNodePort)
		for _, port := range service.Spec.Ports {
			taken.Insert(port.NodePort)
		}
	}

	for _, manifest := range manifests {
		service, isNew := manifest.DeepCopy(), false
		if live, err := i.kube.Services.Services(service.Namespace).Get(service.Name); err == nil {
			inherit(service, live)
		} else {
			digest := sha256.Sum256([]byte(kube.KeyOf(service).String()))
			service.UID = types.UID(fmt.Sprintf("00000000%.12x", digest))
			service.Finalizers = nil
			service.Status = v1.ServiceStatus{}
			isNew = true
			delete(service.Annotations, record.Annotation)
		}
		if why := i.whyNotOurs(service); why != "" {
			// A weighted listener or a binding may name it.
			if service.Spec.Type == v1.ServiceTypeNodePort {
				allocateNodePorts(service, taken, isNew)
			}
			_ = i.serviceCache.Add(service) // It fails only for an object without metadata.
			if service.Spec.Type == v1.ServiceTypeLoadBalancer {
				notes = append(notes, fmt.Sprintf("%s is skipped: %s", kube.KeyOf(service), why))
			}
			continue
		}
		if allocateNodePorts(service, taken, isNew) || isNew {
			notes = append(notes, fmt.Sprintf(
				"%s: new names and node ports are stand-ins until Kubernetes assigns them", kube.KeyOf(service)))
		}
		services = append(services, service)
	}
	return services, notes
}

// inherit keeps of the live Service what the API server would.
func inherit(service, live *v1.Service) {
	service.UID = live.UID
	service.Finalizers = live.Finalizers
	service.DeletionTimestamp = live.DeletionTimestamp
	service.Status = live.Status
	// kubectl apply keeps the annotations that it did not set.
	// Where it was not used, the manifest is taken as the whole.
	var lastApplied metav1.PartialObjectMetadata
	usedApply := json.Unmarshal([]byte(live.Annotations[v1.LastAppliedConfigAnnotation]), &lastApplied) == nil
	delete(service.Annotations, record.Annotation)
	for key, value := range live.Annotations {
		if key == record.Annotation || (usedApply && !metav1.HasAnnotation(lastApplied.ObjectMeta, key) &&
			!metav1.HasAnnotation(service.ObjectMeta, key)) {
			metav1.SetMetaDataAnnotation(&service.ObjectMeta, key, value)
		}
	}
	for n := range service.Spec.Ports {
		port := &service.Spec.Ports[n]
		for _, old := range live.Spec.Ports {
			if old.Name == port.Name ||
				(old.Port == port.Port && old.Protocol == cmp.Or(port.Protocol, v1.ProtocolTCP)) {
				port.NodePort = cmp.Or(port.NodePort, old.NodePort)
			}
		}
	}
	if service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		service.Spec.HealthCheckNodePort = cmp.Or(service.Spec.HealthCheckNodePort, live.Spec.HealthCheckNodePort)
	}
}

// allocateNodePorts reports whether it had to allocate any.
func allocateNodePorts(service *v1.Service, taken sets.Set[int32], isNew bool) (allocated bool) {
	allocate := func(port *int32) {
		for candidate := int32(firstNodePort); *port == 0; candidate++ {
			if !taken.Has(candidate) {
				*port, allocated = candidate, true
				taken.Insert(candidate)
			}
		}
	}
	// The API server gives TCP and UDP on one port the same node port, but only when it creates the Service.
	byPort := map[int32]int32{}
	for n := range service.Spec.Ports {
		port := &service.Spec.Ports[n]
		if service.Spec.AllocateLoadBalancerNodePorts == nil || *service.Spec.AllocateLoadBalancerNodePorts {
			if isNew {
				port.NodePort = cmp.Or(port.NodePort, byPort[port.Port])
			}
			allocate(&port.NodePort)
			byPort[port.Port] = port.NodePort
		}
	}
	if service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		allocate(&service.Spec.HealthCheckNodePort)
	}
	return allocated
}
