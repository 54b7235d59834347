package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Services are those of one namespace, by name.
type Services map[string]*v1.Service

// OtherServicesOf returns the names of those that a Service's weighted listeners forward to.
func OtherServicesOf(service *v1.Service) []string {
	if len(service.Annotations) > maxAnnotations {
		return nil
	}
	names := sets.New[string]()
	for key, value := range service.Annotations {
		if !strings.HasPrefix(key, weightsPrefix) {
			continue
		}
		if weights, err := parseWeights(value); err == nil {
			for _, other := range weights.Others {
				names.Insert(other.ServiceName)
			}
		}
	}
	return sets.List(names.Delete(""))
}

// Among returns the Spec with the other Services looked up. Those that are not given count as missing.
func (s *Spec) Among(others Services) *Spec {
	if !s.MentionsWeights() {
		return s
	}
	source := s.source
	source.others = others
	return source.read()
}

// For returns the Spec as it applies to another Service's targets: these annotations, with that Service's ports.
func (s *Spec) For(other *v1.Service) *Spec {
	return s.source.withPortsOf(other, other.Spec.Ports).parse()
}

func (s source) withPortsOf(other *v1.Service, ports []v1.ServicePort) source {
	merged := &v1.Service{ObjectMeta: s.service.ObjectMeta, Spec: s.service.Spec}
	merged.Annotations = maps.Clone(merged.Annotations)
	maps.DeleteFunc(merged.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, weightsPrefix) || key == Prefix+nameCertificate || key == Prefix+nameSSLPorts
	})
	merged.Spec.Ports, merged.Spec.SessionAffinity = ports, other.Spec.SessionAffinity
	merged.Spec.ExternalTrafficPolicy = other.Spec.ExternalTrafficPolicy
	merged.Spec.HealthCheckNodePort = other.Spec.HealthCheckNodePort
	s.service = merged
	return s
}

// findBackend fills in the other Service's side of a weighted listener.
func (p *parser) findBackend(own Listener, backend *WeightedBackend) error {
	protocol, service := own.Protocol, p.others[backend.ServiceName]
	if protocol == traffic.TLS && backend.Decrypt {
		protocol = traffic.TCP
	}
	switch {
	case backend.ServiceName == "":
		return nil
	case backend.ServiceName == p.Service.Name:
		return errors.New("the Service's own weight is baseServiceWeight")
	case protocol != own.Backend:
		return fmt.Errorf(`the Service's own target group is %s, so %s needs "decrypt": %t`,
			own.Backend, quote(backend.ServiceName), own.Backend == traffic.TCP)
	case p.others == nil:
		return nil
	case service == nil:
		return errors.New("there is no Service " + quote(backend.ServiceName))
	}
	port, err := FindPort(service, backend.ServicePort, protocol)
	if err != nil {
		return err
	}
	if p.backendPort(port) == 0 {
		return fmt.Errorf("the targets are instances, and port %d of Service %s has no node port", port.Port,
			service.Name)
	}
	theirs := p.withPortsOf(service, p.portsNeededFor(service, port.Port, protocol)).parse()
	at := slices.IndexFunc(theirs.Listeners, func(l Listener) bool { return l.Port == port.Port })
	if at < 0 || len(theirs.Problems) > 0 {
		return fmt.Errorf("for Service %s, %s", service.Name, strings.Join(theirs.Problems, "; "))
	}
	backend.Listener = &theirs.Listeners[at]
	backend.Listener.Backend, backend.Listener.OtherService = protocol, service.Name
	return nil
}

// portsNeededFor leaves out those that have no say in this one's target group, whatever is wrong with them.
func (p *parser) portsNeededFor(service *v1.Service, number int32, protocol traffic.Protocol) []v1.ServicePort {
	checked := strings.TrimSpace(p.written(nameHealthPort))
	return slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(port v1.ServicePort) bool {
		isChecked := checked != "" && strings.EqualFold(port.Name, checked)
		return !isChecked && (port.Port != number || !carries(protocol, port))
	})
}

func carries(protocol traffic.Protocol, port v1.ServicePort) bool {
	if port.Protocol == v1.ProtocolUDP {
		return protocol.CarriesUDP()
	}
	return protocol != traffic.UDP && port.Protocol != v1.ProtocolSCTP
}

// FindPort returns the port with this number or name that a target group of the protocol can reach.
func FindPort(service *v1.Service, wanted intstr.IntOrString, protocol traffic.Protocol) (v1.ServicePort, error) {
	var have []string
	for _, port := range service.Spec.Ports {
		number := strconv.Itoa(int(port.Port))
		if (wanted.String() == number || wanted.String() == port.Name) && carries(protocol, port) {
			return port, nil
		}
		have = append(have,
			strings.TrimSpace(fmt.Sprintf("%s %s/%s", port.Name, number, cmp.Or(port.Protocol, v1.ProtocolTCP))))
	}
	return v1.ServicePort{}, fmt.Errorf("the port %s of Service %s is not there for %s; it has %s",
		quote(wanted.String()), service.Name, protocol, cmp.Or(event.Some(have), "none"))
}

// OtherListeners returns the other Services' ports that weighted listeners forward to.
func (s *Spec) OtherListeners() (all []Listener) {
	for _, backend := range s.WeightedBackends() {
		if backend.Listener != nil {
			all = append(all, *backend.Listener)
		}
	}
	return all
}

// OtherServiceIn returns the Service and port that the tags of one of this Service's target groups name, if that is
// another Service.
func (id Identity) OtherServiceIn(tags awsapi.Tags) (name string, port int32) {
	backend := cmp.Or(tags[OtherServiceTag], strings.TrimPrefix(tags[lbcResourceTag], id.Service.Namespace+"/"))
	name, number, _ := strings.Cut(backend, ":")
	if port, err := portNumber.parse(number); err == nil && name != id.Service.Name {
		return name, port
	}
	return "", 0
}
