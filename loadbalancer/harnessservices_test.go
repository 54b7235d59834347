package loadbalancer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

type serviceEdit func(*v1.Service)

// annotate sets an annotation, given without the usual prefix.
func annotate(name, value string) serviceEdit {
	return func(s *v1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotationKey(name), value) }
}

func unannotate(name string) serviceEdit {
	return func(s *v1.Service) { delete(s.Annotations, annotationKey(name)) }
}

func annotationKey(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return spec.Prefix + name
}

func ports(list ...v1.ServicePort) serviceEdit {
	return func(s *v1.Service) { s.Spec.Ports = list }
}

func tcp(port, nodePort int32) v1.ServicePort {
	return v1.ServicePort{Protocol: v1.ProtocolTCP, Port: port, NodePort: nodePort}
}

func udp(port, nodePort int32) v1.ServicePort {
	return v1.ServicePort{Protocol: v1.ProtocolUDP, Port: port, NodePort: nodePort}
}

func sources(cidrs ...string) serviceEdit {
	return func(s *v1.Service) { s.Spec.LoadBalancerSourceRanges = cidrs }
}

// local sets externalTrafficPolicy: Local, or with port 0 Cluster.
func local(healthPort int32) serviceEdit {
	return func(s *v1.Service) {
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, healthPort
		if healthPort == 0 {
			s.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyCluster
		}
	}
}

var (
	asClassic = unannotate("type")
	asNLB     = annotate("type", "nlb")
)

func asNLBWithoutGroup(s *v1.Service) {
	asNLB(s)
	annotate("disable-nlb-sg", "true")(s)
}

// forBothKinds runs a test on a Classic load balancer and on an NLB.
func forBothKinds(t *testing.T, test func(t *testing.T, kind serviceEdit)) {
	t.Run("Classic", func(t *testing.T) { test(t, asClassic) })
	t.Run("NLB", func(t *testing.T) { test(t, asNLB) })
}

// addService stores a Service with port 80, and does not sync it.
func (h *harness) addService(name string, edits ...serviceEdit) {
	h.serial++
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(fmt.Sprintf("%08x-5b7d-4c90-a1e2-6d4f8b0c9e17", h.serial)),
			Finalizers: []string{servicehelpers.LoadBalancerCleanupFinalizer},
		},
		Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{tcp(80, 30000+int32(h.serial))}},
	}
	for _, edit := range edits {
		edit(service)
	}
	h.must(h.client.Tracker().Add(service))
	h.must(h.services.Add(service))
}

func (h *harness) service(name string) *v1.Service {
	h.t.Helper()
	service, err := corelisters.NewServiceLister(h.services).Services("default").Get(name)
	h.must(err)
	return service
}

func (h *harness) serviceNames() []string {
	all, err := corelisters.NewServiceLister(h.services).List(labels.Everything())
	h.must(err)
	var names []string
	for _, service := range all {
		names = append(names, service.Name)
	}
	slices.Sort(names)
	return names
}

var servicesResource = v1.SchemeGroupVersion.WithResource("services")

// editService stores an edit, and does not sync it.
func (h *harness) editService(name string, edits ...serviceEdit) {
	service := h.service(name).DeepCopy()
	for _, edit := range edits {
		edit(service)
	}
	h.must(h.client.Tracker().Update(servicesResource, service, service.Namespace))
	h.must(h.services.Update(service))
	if !h.watching {
		h.manager.reconciler.ServiceChanged(service)
	}
}

// ensure calls EnsureLoadBalancer and writes the status, as the framework does.
func (h *harness) ensure(name string) error {
	status, err := h.manager.EnsureLoadBalancer(h.ctx, "kubernetes", h.service(name), nil)
	if err == nil {
		h.editService(name, func(s *v1.Service) { s.Status.LoadBalancer = *status })
	}
	return err
}

// create adds a Service and syncs it.
func (h *harness) create(name string, edits ...serviceEdit) {
	h.t.Helper()
	h.addService(name, edits...)
	h.converge(name)
}

// edit changes a Service and syncs it.
func (h *harness) edit(name string, edits ...serviceEdit) {
	h.t.Helper()
	h.editService(name, edits...)
	h.converge(name)
}

// converge syncs a Service, and checks that syncing it again writes nothing.
func (h *harness) converge(name string) {
	h.t.Helper()
	h.must(h.ensure(name))
	h.clock.Step(observe.ReadLag)
	equal(h, "writes of a second sync", h.writesOf(func() { h.must(h.ensure(name)) }), nil)
}

func (h *harness) update(name string) error {
	return h.manager.UpdateLoadBalancer(h.ctx, "kubernetes", h.service(name), nil)
}

// sync runs a sync that the watch would start.
func (h *harness) sync(name string, task reconcile.Task) error {
	h.manager.kube.Nodes.LearnInstances(h.ctx)
	_, err := h.manager.reconciler.Sync(h.ctx, h.service(name), task)
	return err
}

// followNodes tells every Service of a node change.
func (h *harness) followNodes() {
	h.t.Helper()
	for _, name := range h.serviceNames() {
		h.must(h.update(name))
	}
}

// tryDelete makes one attempt at a Service's cleanup, as the framework does, and removes the Service if it succeeds.
func (h *harness) tryDelete(name string) error {
	h.editService(name, func(s *v1.Service) { s.DeletionTimestamp = &metav1.Time{Time: h.clock.Now()} })
	service := h.service(name)
	_, exists, err := h.manager.GetLoadBalancer(h.ctx, "kubernetes", service)
	if err == nil && exists {
		err = h.manager.EnsureLoadBalancerDeleted(h.ctx, "kubernetes", service)
	}
	if err == nil {
		h.must(h.client.Tracker().Delete(servicesResource, service.Namespace, name))
		h.must(h.services.Delete(service))
		h.manager.reconciler.Forget(service)
	}
	return err
}

func (h *harness) delete(name string) {
	h.t.Helper()
	h.clock.Step(observe.ReadLag)
	h.must(h.tryDelete(name))
}

func withoutRecord(s *v1.Service) { meta.RemoveStatusCondition(&s.Status.Conditions, record.Condition) }

// withRecord puts a text in the record's place in the status.
func withRecord(text string) serviceEdit {
	return func(s *v1.Service) {
		meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{Type: record.Condition, Message: text})
	}
}

// withOldRecord leaves the Service only the annotation that earlier releases wrote, and that anyone can write.
func withOldRecord(keys ...string) serviceEdit {
	text, _ := json.Marshal(map[string]any{"version": 1, "keys": keys})
	return func(s *v1.Service) {
		withoutRecord(s)
		annotate(record.Annotation, string(text))(s)
	}
}
