package simulation

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
)

const (
	namespace        = "default"
	annotationPrefix = "service.beta.kubernetes.io/aws-load-balancer-"
)

type serviceEdit func(*v1.Service)

// annotate sets an annotation, given without the usual prefix.
func annotate(name, value string) serviceEdit {
	return func(s *v1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotationPrefix+name, value) }
}

func unannotate(name string) serviceEdit {
	return func(s *v1.Service) { delete(s.Annotations, annotationPrefix+name) }
}

func ports(list ...v1.ServicePort) serviceEdit { return func(s *v1.Service) { s.Spec.Ports = list } }

func tcp(port, nodePort int32) v1.ServicePort {
	return v1.ServicePort{Name: fmt.Sprint("tcp-", port), Protocol: v1.ProtocolTCP, Port: port, NodePort: nodePort}
}

func udp(port, nodePort int32) v1.ServicePort {
	return v1.ServicePort{Name: fmt.Sprint("udp-", port), Protocol: v1.ProtocolUDP, Port: port, NodePort: nodePort}
}

func sources(cidrs ...string) serviceEdit {
	return func(s *v1.Service) { s.Spec.LoadBalancerSourceRanges = cidrs }
}

func subnets(ids ...string) serviceEdit { return annotate("subnets", strings.Join(ids, ",")) }

func families(list ...v1.IPFamily) serviceEdit {
	return func(s *v1.Service) { s.Spec.IPFamilies = list }
}

func sessionAffinity(affinity v1.ServiceAffinity) serviceEdit {
	return func(s *v1.Service) { s.Spec.SessionAffinity = affinity }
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

func together(edits ...serviceEdit) serviceEdit {
	return func(s *v1.Service) {
		for _, edit := range edits {
			edit(s)
		}
	}
}

var (
	asClassic         = unannotate("type")
	asNLB             = annotate("type", "nlb")
	fullProfile       = annotate("profile", "full")
	asNLBWithoutGroup = together(asNLB, fullProfile, annotate("disable-nlb-sg", "true"))
	crossZone         = annotate("cross-zone-load-balancing-enabled", "true")
	twoPorts          = ports(tcp(80, 31080), tcp(443, 31443))
)

// addService stores a Service with port 80, and returns the name of its load balancer.
func (r *rig) addService(name string, edits ...serviceEdit) string {
	r.serial++
	uid := types.UID(fmt.Sprintf("%08x-5b7d-4c90-a1e2-6d4f8b0c9e17", r.serial))
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uid},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer},
	}
	service.Spec.Ports = []v1.ServicePort{tcp(80, 30000+int32(r.serial))}
	together(edits...)(service)
	balancer := cloudprovider.DefaultLoadBalancerName(service)
	r.say("create", name, balancer)
	r.must(r.api.create(servicesResource, service))
	return balancer
}

// provide adds a Service and waits until it is served.
func (r *rig) provide(name string, edits ...serviceEdit) {
	r.addService(name, edits...)
	r.quiet()
	r.want(r.hasHostname(name))
}

// service returns nil for one that is gone.
func (r *rig) service(name string) *v1.Service {
	stored, _ := r.api.Get(servicesResource, namespace, name) // It fails only for an absent one.
	service, _ := stored.(*v1.Service)
	return service
}

func (r *rig) editService(name string, edits ...serviceEdit) {
	r.say("edit", name)
	r.must(r.api.edit(servicesResource, namespace, name, func(o object) { together(edits...)(o.(*v1.Service)) }))
}

func (r *rig) deleteService(name string) {
	r.say("delete", name)
	r.must(r.api.remove(servicesResource, namespace, name))
}

// placeEndpoint puts the Service's only pod on a node.
func (r *rig) placeEndpoint(name, node string) {
	endpoints := []discoveryv1.Endpoint{{NodeName: &node}}
	err := r.api.edit(slicesResource, namespace, name, func(o object) {
		o.(*discoveryv1.EndpointSlice).Endpoints = endpoints
	})
	if apierrors.IsNotFound(err) {
		labels := map[string]string{discoveryv1.LabelServiceName: name}
		err = r.api.create(slicesResource, &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}, Endpoints: endpoints,
		})
	}
	r.must(err)
}
