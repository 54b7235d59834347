package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/suggest"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// DefaultTLSPolicy is what ELB gives a secure listener that names none.
const DefaultTLSPolicy = "ELBSecurityPolicy-2016-08"

func (p *parser) buildListeners() {
	if len(p.service.Spec.Ports) == 0 {
		p.problem("the Service has no ports")
	}
	secure := p.securePorts()
	for _, port := range p.service.Spec.Ports {
		listener := Listener{
			Port: port.Port, BackendPort: p.backendPort(port), Protocol: traffic.Protocol(port.Protocol),
			TargetType: p.TargetType,
		}
		if listener.Protocol == "" {
			listener.Protocol = traffic.TCP
		}
		if listener.Protocol != traffic.TCP && (listener.Protocol != traffic.UDP || p.Kind == Classic) {
			p.problem("port %d: a load balancer of kind %s cannot carry %s", port.Port, p.Kind, listener.Protocol)
			continue
		}
		if listener.BackendPort == 0 {
			p.warn(event.IgnoredSetting, "port %d has no node port, so it gets no listener", port.Port)
			continue
		}
		if listener.Protocol == traffic.TCP && secure(port) {
			listener.Certificates = p.certificates
		}
		if p.Kind == Classic {
			p.setClassicProtocols(&listener)
		} else {
			p.setNetworkProtocols(&listener)
		}
		p.addListener(listener)
	}
	if p.Kind == Network {
		p.buildPortAttributes()
	}
	for i, listener := range p.Listeners {
		p.Listeners[i].Health, p.Listeners[i].IPv6 = p.healthCheck(listener), p.targetsIPv6(listener)
	}
	p.checkListeners()
}

// addListener merges TCP and UDP on one port, as a port can have only one listener.
func (p *parser) addListener(listener Listener) {
	i := slices.IndexFunc(p.Listeners, func(other Listener) bool { return other.Port == listener.Port })
	if i < 0 {
		p.Listeners = append(p.Listeners, listener)
		return
	}
	switch other := &p.Listeners[i]; {
	case other.Protocol == traffic.TLS || listener.Protocol == traffic.TLS:
		p.problem("port %d cannot carry both TLS and UDP; leave it out of ssl-ports", listener.Port)
	case other.Protocol.CarriesUDP() == listener.Protocol.CarriesUDP() || other.Protocol == traffic.TCPUDP:
		p.problem("port %d is listed twice", listener.Port)
	case other.BackendPort != listener.BackendPort && p.targetsPods():
		p.problem("port %d has TCP and UDP, which share one listener; give both the same targetPort", listener.Port)
	case other.BackendPort != listener.BackendPort:
		p.problem("port %d has the node ports %d and %d for TCP and UDP, which share one listener; "+
			"give both the same nodePort", listener.Port, other.BackendPort, listener.BackendPort)
	default:
		other.Protocol, other.Backend = traffic.TCPUDP, traffic.TCPUDP
	}
}

// securePorts returns the test for whether a port gets the certificate.
func (p *parser) securePorts() func(v1.ServicePort) bool {
	value := p.loose(nameSSLPorts)
	if value == "" || value == "*" {
		return func(v1.ServicePort) bool { return !p.starMeansNoPort }
	}
	names := func(port v1.ServicePort) []string {
		return slices.DeleteFunc([]string{strconv.Itoa(int(port.Port)), port.Name}, func(name string) bool {
			return name == ""
		})
	}
	var available []string
	for _, port := range p.service.Spec.Ports {
		available = append(available, names(port)...)
	}
	listed := strings.Split(value, ",")
	for i, item := range listed {
		if number, err := strconv.Atoi(item); err == nil {
			listed[i] = strconv.Itoa(number)
		}
	}
	unmatched := slices.DeleteFunc(slices.Clone(listed), func(item string) bool {
		return slices.Contains(available, item)
	})
	isListed := func(port v1.ServicePort) bool {
		return slices.ContainsFunc(names(port), func(name string) bool { return slices.Contains(listed, name) })
	}
	mayBeMeant := func(port v1.ServicePort) bool {
		return !isListed(port) && (len(unmatched) == len(listed) || isSlipForAny(unmatched, names(port)))
	}
	message := fmt.Sprintf("annotation ssl-ports: %s is no port of the Service, which has %s",
		quote(strings.Join(unmatched, ",")), strings.Join(available, ", "))
	switch {
	case len(unmatched) == 0 || p.literal:
	case len(p.certificates) > 0 && slices.ContainsFunc(p.service.Spec.Ports, mayBeMeant):
		p.tlsProblem(message)
	default:
		p.warn(event.DoubtfulSetting, "%s", message)
	}
	if len(p.certificates) == 0 {
		p.warn(event.IgnoredSetting, "annotation ssl-ports has no effect without ssl-cert")
	}
	return isListed
}

// isSlipForAny allows one wrong character, and two in a longer word.
func isSlipForAny(typed, names []string) bool {
	return slices.ContainsFunc(typed, func(word string) bool {
		_, edits := suggest.Nearest(word, names)
		return edits == 1 || (edits == 2 && len(word) > 4)
	})
}

// tlsProblem is for a slip that leaves traffic plain which was meant to be encrypted.
func (p *parser) tlsProblem(message string) {
	if p.creationProblem(event.DoubtfulSetting, message); p.Profile != cloudconfig.ProfileCompatible {
		p.TLSProblem = message
	}
}

var backendProtocols = map[string]traffic.Protocol{"": traffic.TCP, "tcp": traffic.TCP, "ssl": traffic.SSL,
	"http": traffic.HTTP, "https": traffic.HTTPS}

func (p *parser) backendProtocol() (protocol traffic.Protocol, known bool) {
	value := p.loose(nameBackendProtocol)
	if protocol, known = backendProtocols[value]; !known && !p.literal {
		p.warn(event.DoubtfulSetting, "%s", p.unknownBackendProtocol())
	}
	return protocol, known
}

func (p *parser) unknownBackendProtocol() string {
	value := quote(p.loose(nameBackendProtocol))
	return "annotation backend-protocol: " + value + " is none of tcp, ssl, http and https"
}

func (p *parser) setClassicProtocols(listener *Listener) {
	backend, known := p.backendProtocol()
	switch {
	case len(listener.Certificates) == 0 && backend == traffic.HTTP:
		listener.Protocol, listener.Backend = traffic.HTTP, traffic.HTTP
	case len(listener.Certificates) == 0:
		listener.Backend = traffic.TCP
	case !known:
		p.problem("annotation backend-protocol: %s: want one of tcp, ssl, http, https",
			quote(p.written(nameBackendProtocol)))
	case backend.IsHTTP():
		listener.Protocol, listener.Backend = traffic.HTTPS, backend
	default:
		listener.Protocol, listener.Backend = traffic.SSL, backend
	}
}

func (p *parser) setNetworkProtocols(listener *Listener) {
	backend, known := p.backendProtocol()
	listener.Backend = listener.Protocol
	if len(listener.Certificates) > 0 {
		if !known && !p.literal {
			p.tlsProblem(p.unknownBackendProtocol())
		}
		listener.Protocol = traffic.TLS
		if backend == traffic.SSL {
			listener.Backend = traffic.TLS
		}
	}
}
