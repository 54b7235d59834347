package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryapply "k8s.io/client-go/applyconfigurations/discovery/v1"
	"k8s.io/client-go/util/retry"
)

// Namespace holds the lab's Services, unless an edit names another.
const Namespace = "default"

// ServiceEdit changes a Service.
type ServiceEdit func(*v1.Service)

const annotationPrefix = "service.beta.kubernetes.io/aws-load-balancer-"

// Annotate sets the annotation service.beta.kubernetes.io/aws-load-balancer-NAME.
func Annotate(name, value string) ServiceEdit {
	return func(service *v1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, annotationPrefix+name, value)
	}
}

// Unannotate removes what Annotate sets.
func Unannotate(name string) ServiceEdit {
	return func(service *v1.Service) { delete(service.Annotations, annotationPrefix+name) }
}

// AsNLB asks for a Network Load Balancer.
func AsNLB(service *v1.Service) { Annotate("type", "nlb")(service) }

// Local sets externalTrafficPolicy to Local.
func Local(service *v1.Service) {
	service.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal
}

// Ports replaces the Service's ports. A port that stays keeps its node port.
func Ports(protocol v1.Protocol, ports ...int32) ServiceEdit {
	return func(service *v1.Service) {
		service.Spec.Ports = nil
		for _, port := range ports {
			name := fmt.Sprintf("%s-%d", strings.ToLower(string(protocol)), port)
			service.Spec.Ports = append(service.Spec.Ports, v1.ServicePort{Name: name, Protocol: protocol, Port: port})
		}
	}
}

// SourceRanges sets loadBalancerSourceRanges.
func SourceRanges(cidrs ...string) ServiceEdit {
	return func(service *v1.Service) { service.Spec.LoadBalancerSourceRanges = cidrs }
}

func editService(service *v1.Service, edits []ServiceEdit) *v1.Service {
	for _, edit := range edits {
		edit(service)
	}
	return service
}

// CreateService creates a Service of type LoadBalancer: Classic on TCP port 80, unless edits say otherwise.
func (l *Lab) CreateService(name string, edits ...ServiceEdit) *v1.Service {
	l.t.Helper()
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer},
	}
	Ports(v1.ProtocolTCP, 80)(service)
	editService(service, edits)
	return try(l.Kube.CoreV1().Services(service.Namespace).Create(l.ctx, service, metav1.CreateOptions{})).or(l.t)
}

// CreateNamespace returns the edit that puts a new Service in it.
func (l *Lab) CreateNamespace(name string) ServiceEdit {
	l.t.Helper()
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	try(l.Kube.CoreV1().Namespaces().Create(l.ctx, namespace, metav1.CreateOptions{})).or(l.t)
	return func(service *v1.Service) { service.Namespace = name }
}

// Service reads a Service again.
func (l *Lab) Service(service *v1.Service) *v1.Service {
	l.t.Helper()
	return l.reread(service).or(l.t)
}

func (l *Lab) reread(service *v1.Service) outcome[*v1.Service] {
	return try(l.Kube.CoreV1().Services(service.Namespace).Get(l.ctx, service.Name, metav1.GetOptions{}))
}

// EditService changes a Service and returns the result.
func (l *Lab) EditService(service *v1.Service, edits ...ServiceEdit) (edited *v1.Service) {
	l.t.Helper()
	must(l.t, retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		edited, err = l.Kube.CoreV1().Services(service.Namespace).
			Update(l.ctx, editService(l.reread(service).or(l.t), edits), metav1.UpdateOptions{})
		return err
	}))
	return edited
}

// EditServiceStatus changes a Service through its status subresource.
func (l *Lab) EditServiceStatus(service *v1.Service, edits ...ServiceEdit) {
	l.t.Helper()
	must(l.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		return try(l.Kube.CoreV1().Services(service.Namespace).
			UpdateStatus(l.ctx, editService(l.Service(service), edits), metav1.UpdateOptions{})).err
	}))
}

// Hostname reads the hostname in the Service's status, or "".
func (l *Lab) Hostname(service *v1.Service) string {
	l.t.Helper()
	if ingress := l.Service(service).Status.LoadBalancer.Ingress; len(ingress) > 0 {
		return ingress[0].Hostname
	}
	return ""
}

// WaitForHostname waits until the Service's status has a load balancer, and returns its hostname.
func (l *Lab) WaitForHostname(service *v1.Service) (hostname string) {
	l.t.Helper()
	l.WaitUntil("the hostname of "+service.Name, func() error {
		ingress := l.reread(service).or(l.t).Status.LoadBalancer.Ingress
		if len(ingress) == 0 {
			return errors.New("its status is empty")
		}
		hostname = ingress[0].Hostname
		return nil
	})
	return hostname
}

// DeleteServices deletes Services and waits until their finalizers have let them go.
func (l *Lab) DeleteServices(services ...*v1.Service) {
	l.t.Helper()
	for _, service := range services {
		must(l.t, l.Kube.CoreV1().Services(service.Namespace).Delete(l.ctx, service.Name, metav1.DeleteOptions{}))
	}
	for _, service := range services {
		l.WaitUntil(service.Name+" to go", func() error {
			if current := l.reread(service); !apierrors.IsNotFound(current.err) {
				return fmt.Errorf("it has the finalizers %v", current.or(l.t).Finalizers)
			}
			return nil
		})
	}
}

// SetEndpoints gives the Service one serving endpoint on each of the named nodes, and no others.
func (l *Lab) SetEndpoints(service *v1.Service, nodes ...string) {
	l.t.Helper()
	slice := discoveryapply.EndpointSlice(service.Name, service.Namespace).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: service.Name}).
		WithAddressType(discoveryv1.AddressTypeIPv4)
	for i, node := range nodes {
		slice.WithEndpoints(discoveryapply.Endpoint().
			WithAddresses(fmt.Sprintf("10.244.%d.%d", i/250, i%250+1)).WithNodeName(node).
			WithConditions(discoveryapply.EndpointConditions().WithReady(true).WithServing(true)))
	}
	try(l.Kube.DiscoveryV1().EndpointSlices(service.Namespace).Apply(l.ctx, slice, metav1.ApplyOptions{
		FieldManager: "lab",
	})).or(l.t)
}

// SetAddresses gives a Service without a selector these Ready endpoints, on PodPort and on one node.
func (l *Lab) SetAddresses(service *v1.Service, node string, addresses ...string) {
	l.t.Helper()
	slice := discoveryapply.EndpointSlice(service.Name, service.Namespace).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: service.Name}).
		WithAddressType(discoveryv1.AddressTypeIPv4).
		WithPorts(discoveryapply.EndpointPort().WithName(service.Spec.Ports[0].Name).WithPort(PodPort))
	for _, address := range addresses {
		slice.WithEndpoints(discoveryapply.Endpoint().WithAddresses(address).WithNodeName(node))
	}
	try(l.Kube.DiscoveryV1().EndpointSlices(service.Namespace).Apply(l.ctx, slice, metav1.ApplyOptions{
		FieldManager: "lab",
	})).or(l.t)
}

// Events returns the Service's events of one type, Normal or Warning. A repeat raises Count and adds no event.
func (l *Lab) Events(service *v1.Service, eventType string) []v1.Event {
	l.t.Helper()
	selector := fmt.Sprintf("involvedObject.uid=%s,type=%s", service.UID, eventType)
	events := try(l.Kube.CoreV1().Events(service.Namespace).List(l.ctx, metav1.ListOptions{
		FieldSelector: selector,
	})).or(l.t).Items
	// A busy kube-apiserver warns of its own address and port allocations.
	return slices.DeleteFunc(events, func(event v1.Event) bool {
		return strings.HasSuffix(event.ReportingController, "allocator-repair-controller")
	})
}

// WaitForWarning waits for a Warning on the Service with the given reason.
func (l *Lab) WaitForWarning(service *v1.Service, reason string) v1.Event {
	l.t.Helper()
	return l.WaitForEvent(service, v1.EventTypeWarning, reason)
}

// WaitForEvent waits for an event on the Service with the given type and reason.
func (l *Lab) WaitForEvent(service *v1.Service, eventType, reason string) (found v1.Event) {
	l.t.Helper()
	l.WaitUntil(reason+" on "+service.Name, func() error {
		var reasons []string
		for _, found = range l.Events(service, eventType) {
			if found.Reason == reason {
				return nil
			}
			reasons = append(reasons, found.Reason)
		}
		return fmt.Errorf("its events are %v", reasons)
	})
	return found
}
