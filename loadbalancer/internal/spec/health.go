package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// The range of a health check's interval, in seconds.
const (
	minHealthInterval = 5
	MaxHealthInterval = 300
)

// TrafficPort is ELB's word for checking the port that traffic goes to.
const TrafficPort = "traffic-port"

const (
	maxClassicHealthTimeout = 60
	maxPathLength           = 1000
)

var urlPath = syntax[string]{"path", func(value string) (string, error) {
	if len(value) > maxPathLength ||
		strings.ContainsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
		return "", errors.New("want a URL path of at most 1000 characters, without spaces")
	}
	return "/" + strings.TrimPrefix(value, "/"), nil
}}

func (p *parser) readHealthPort(value string) (err error) {
	if strings.EqualFold(value, TrafficPort) {
		p.healthOnTrafficPort = true
		return nil
	}
	for _, port := range p.service.Spec.Ports {
		if !strings.EqualFold(port.Name, value) || p.backendPort(port) == 0 {
			continue
		}
		if p.targetsPods() && port.TargetPort.Type == intstr.String {
			return errors.New("that port's targetPort is a name, and ELB checks one number on all pods")
		}
		p.health.Port = p.backendPort(port)
		return nil
	}
	if p.health.Port, err = portNumber.parse(value); err != nil {
		return errors.New("want a port from 1 to 65535, the name of a Service port, or " + TrafficPort)
	}
	return nil
}

// healthCheck lays the annotations over the defaults.
func (p *parser) healthCheck(listener Listener) traffic.HealthCheck {
	check, asked := p.Class.defaults.healthCheck(p, listener), p.health
	if p.targetsPods() {
		check = p.lbcHealthCheck(listener)
	}
	if p.healthOnTrafficPort {
		check.Port = 0
	}
	check = traffic.HealthCheck{
		Protocol:     cmp.Or(asked.Protocol, check.Protocol),
		Port:         cmp.Or(asked.Port, check.Port),
		Path:         cmp.Or(asked.Path, check.Path, "/"),
		Interval:     cmp.Or(asked.Interval, check.Interval),
		Healthy:      cmp.Or(asked.Healthy, check.Healthy),
		Unhealthy:    cmp.Or(asked.Unhealthy, check.Unhealthy),
		SuccessCodes: asked.SuccessCodes,
		Timeout:      cmp.Or(asked.Timeout, min(check.Timeout, cmp.Or(asked.Interval, check.Interval)-1)),
	}
	if p.sendsProxyHeaderToKubeProxy(listener, check) {
		check = p.checkDespiteProxyHeader(listener, check)
	}
	if !check.Protocol.IsHTTP() {
		check.Path, check.SuccessCodes = "", ""
		if asked.Path != "" || asked.SuccessCodes != "" {
			p.warn(event.IgnoredSetting,
				"annotation healthcheck-path or -success-codes has no effect on a %s health check; "+
					"set healthcheck-protocol", check.Protocol)
		}
	}
	if listener.Backend == traffic.UDP && check.Port == 0 {
		p.warn(event.DoubtfulSetting,
			"port %d is checked with %s on its UDP port number; set healthcheck-port if nothing answers that",
			listener.Port, check.Protocol)
	}
	p.checkHealthCheck(check)
	return check
}

// lbcHealthCheck is the AWS Load Balancer Controller's default. Its timeout is left to AWS, so a live one stands.
func (p *parser) lbcHealthCheck(listener Listener) traffic.HealthCheck {
	if port := p.service.Spec.HealthCheckNodePort; p.Nodes.Local && port != 0 {
		return traffic.HealthCheck{Protocol: traffic.HTTP, Port: port, Path: "/healthz", Interval: 10, Healthy: 2,
			Unhealthy: 2}
	}
	check := traffic.HealthCheck{Protocol: traffic.TCP, Interval: 10, Healthy: 3, Unhealthy: 3}
	if !p.targetsPods() && p.checksKubeProxy(listener, 1) {
		check.Protocol, check.Port, check.Path = traffic.HTTP, p.config.SharedProbePort, p.config.SharedProbePath
	}
	return check
}

func (p *parser) incumbentHealthCheck(listener Listener) traffic.HealthCheck {
	check := traffic.HealthCheck{Protocol: traffic.TCP, Interval: 30, Healthy: 3, Unhealthy: 3}
	if p.Kind == Classic {
		check = traffic.HealthCheck{Protocol: traffic.TCP, Interval: 10, Timeout: 5, Healthy: 2, Unhealthy: 6}
	}
	switch port := p.service.Spec.HealthCheckNodePort; {
	case p.Nodes.Local && port != 0:
		check.Protocol, check.Port, check.Path = traffic.HTTP, port, "/healthz"
		if p.Kind == Network {
			check.Interval, check.Healthy, check.Unhealthy = 10, 2, 2
		}
	case p.config.SharedProbe || p.checksKubeProxy(listener, 0):
		check.Protocol, check.Port, check.Path = traffic.HTTP, p.config.SharedProbePort, p.config.SharedProbePath
	case p.Kind == Classic && p.checksWithSSL():
		check.Protocol = traffic.SSL
	}
	return check
}

// checksWithSSL reports whether the port that a Classic load balancer checks, which is its first, speaks TLS.
func (p *parser) checksWithSSL() bool {
	first := p.Listeners[0]
	if backend, _ := p.backendProtocol(); backend != traffic.HTTPS && backend != traffic.SSL {
		return false
	}
	// Without any certificate, the pods end TLS themselves.
	isLeftPlain := len(p.certificates) > 0 && len(first.Certificates) == 0
	if !isLeftPlain || p.health.Protocol != "" || p.health.Port != 0 {
		return true
	}
	if p.applies(Setting{
		Name: "plain-health-check", Description: fmt.Sprintf("the TCP health check of port %d", first.Port),
		value: fmt.Sprint(first.Port, tidy(p.written(nameProfile))), implied: true, newToFull: true, Since: 1,
	}) {
		return false
	}
	p.warn(event.DoubtfulSetting, "port %d is not in ssl-ports, but is checked with SSL; "+
		"set healthcheck-protocol: tcp unless its pods speak TLS", first.Port)
	return true
}

func (p *parser) usesSharedProbe() bool {
	return p.config.SharedProbe && !p.targetsPods() &&
		p.service.Spec.ExternalTrafficPolicy != v1.ServiceExternalTrafficPolicyLocal
}

// checksKubeProxy reports whether a listener needs kube-proxy's health port: a check cannot use UDP,
// and nothing answers TCP on its node port.
func (p *parser) checksKubeProxy(listener Listener, since int) bool {
	return listener.Backend == traffic.UDP && p.health.Port == 0 && !p.healthOnTrafficPort && p.applies(Setting{
		Name:        fmt.Sprintf("udp-health-check.%d", listener.Port),
		Description: fmt.Sprintf("the health check of UDP port %d on kube-proxy", listener.Port),
		value:       tidy(p.written(nameProfile)), implied: true, newToFull: true, Since: since,
	})
}

func (p *parser) checkHealthCheck(check traffic.HealthCheck) {
	longest := check.Interval
	if p.Kind == Classic {
		longest = min(check.Interval-1, maxClassicHealthTimeout)
	} else if check.Protocol == traffic.SSL {
		p.problem("annotation healthcheck-protocol: an NLB takes TCP, HTTP or HTTPS")
	}
	if check.Timeout > longest {
		p.problem("annotation healthcheck-timeout: with an interval of %d seconds the limit is %d",
			check.Interval, longest)
	}
}

const nameHealthPort = "healthcheck-port"
