package spec

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The values of nlb-target-type.
const (
	instanceTargets = "instance"
	ipTargets       = "ip"
)

// TargetType is ELB's word for pods or nodes.
func TargetType(pods bool) string {
	if pods {
		return ipTargets
	}
	return instanceTargets
}

// Live is what a load balancer was made with, and no edit changes.
type Live struct {
	Internal bool
	// TargetType is empty while it has no target group.
	TargetType string
}

// On returns the reading of the Service for a load balancer that exists.
func (s *Spec) On(live Live) *Spec {
	sameScheme := s.Internal == live.Internal || !s.schemeUnsaid
	if sameScheme && (live.TargetType == "" || live.TargetType == TargetType(s.Pods)) {
		return s
	}
	source := s.source
	source.live = &live
	return source.read()
}

// Like is On for a new load balancer, which takes after another in what the Service leaves unsaid.
func (s *Spec) Like(other Live) *Spec {
	if !s.targetTypeUnsaid {
		other.TargetType = ""
	}
	return s.On(other)
}

// MayTargetPods reports whether the Service's load balancer can have pods as its targets, as far as the Service tells.
func (s *Spec) MayTargetPods() bool { return s.Pods || s.targetTypeUnsaid }

// readTargetType comes before the table, in which the meaning of other values depends on it.
func (p *parser) readTargetType() {
	value := tidy(p.written(nameTargetType))
	if p.Classed && p.loose(nameType) == typeNLBIP {
		value = ipTargets
	}
	switch {
	case value != "" && value != instanceTargets && value != ipTargets:
		p.doubt(DoubtfulSetting, "annotation nlb-target-type: "+quote(value)+" is neither instance nor ip")
	case value == ipTargets && p.Kind == Classic:
		p.doubt(Unsupported, "annotation nlb-target-type: ip needs type: nlb")
	case value == ipTargets:
		p.Pods = p.applies(Setting{Name: nameTargetType, Description: "annotation " + nameTargetType, value: value})
	}
	// LBC's flags can change its default.
	p.targetTypeUnsaid = p.Classed && value == ""
	if p.live != nil && p.live.TargetType != "" && p.live.TargetType != TargetType(p.Pods) {
		p.Pods, p.AsksOtherTargetType = !p.Pods, !p.targetTypeUnsaid
	}
}

// namedPodPort is the port of a target group whose pods each say their own.
const namedPodPort = 1

// backendPort returns the port of a Service port's target group, or 0 if it can have none.
func (p *parser) backendPort(port v1.ServicePort) int32 {
	switch {
	case !p.Pods:
		return port.NodePort
	case port.TargetPort.Type == intstr.String:
		return namedPodPort
	case port.TargetPort.IntVal == 0:
		return port.Port
	}
	return port.TargetPort.IntVal
}

// readServicePorts keeps what following the targets needs, whatever else is wrong with the Service.
func (p *parser) readServicePorts() {
	p.ServicePorts = map[int32]v1.ServicePort{}
	for _, port := range p.service.Spec.Ports {
		if _, listed := p.ServicePorts[port.Port]; !listed {
			p.ServicePorts[port.Port] = port
		}
	}
}

// readClassScheme follows LBC: scheme beats internal, and with neither a new load balancer is internal.
func (p *parser) readClassScheme() {
	internal := strings.TrimSpace(p.written(nameInternal))
	switch {
	case p.scheme != "":
		p.Internal = p.scheme == Scheme(true)
	case internal != "":
		var err error
		if p.Internal, err = boolean.parse(internal); err != nil {
			p.problem("annotation internal: %s: %v", quote(internal), err)
		}
	default:
		p.schemeUnsaid, p.Internal = true, p.live == nil || p.live.Internal
	}
}
