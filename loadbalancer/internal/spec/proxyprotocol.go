package spec

import (
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// An NLB sends the proxy protocol header with its health checks too. kube-proxy takes that for a bad HTTP request.

func (p *parser) sendsProxyHeaderToKubeProxy(listener Listener, check traffic.HealthCheck) bool {
	isKubeProxys := check.Port == p.config.SharedProbePort ||
		(check.Port != 0 && check.Port == p.service.Spec.HealthCheckNodePort)
	return listener.TargetGroupAttributes[ProxyProtocolKey] == "true" && !p.targetsPods() &&
		check.Protocol.IsHTTP() && isKubeProxys
}

// checkDespiteProxyHeader returns a default check that passes with the header, and refuses any other.
func (p *parser) checkDespiteProxyHeader(listener Listener, check traffic.HealthCheck) traffic.HealthCheck {
	message := fmt.Sprintf("port %d: kube-proxy cannot answer an %s check on port %d, which has the proxy protocol "+
		"header; check a port of the pods, or remove healthcheck-protocol and healthcheck-port",
		listener.Port, check.Protocol, check.Port)
	switch {
	case p.Profile == cloudconfig.ProfileCompatible:
		p.warn(event.DoubtfulSetting, "port %d fails its health check, as kube-proxy cannot read the proxy protocol "+
			"header; set healthcheck-protocol: tcp and healthcheck-port: %s", listener.Port, TrafficPort)
	case p.health.Protocol != "" || p.health.Port != 0:
		p.problem("%s", message)
	case listener.Backend == traffic.UDP:
		// kube-proxy accepts the connection on every node, whether or not that has a pod.
		check.Protocol, p.Nodes.OnlyWithPods = traffic.TCP, p.Nodes.Local
	default:
		check.Protocol, check.Port = traffic.TCP, 0
	}
	return check
}
