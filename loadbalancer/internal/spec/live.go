package spec

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Live is what a load balancer has.
type Live struct {
	Kind     Kind
	Internal bool
	// TargetType is empty while it has no target group, or groups of both types.
	TargetType traffic.TargetType
}

// On returns the Service as it applies to a load balancer that exists.
func (s *Spec) On(live Live) *Spec {
	source := s.source
	source.live = &live
	sameScheme := s.Internal == live.Internal || !s.schemeUnsaid
	sameTargets := live.TargetType == "" || live.TargetType == s.TargetType
	if sameScheme && sameTargets && source.currentDefaults() == s.Defaults {
		return s
	}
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
func (s *Spec) MayTargetPods() bool { return s.targetsPods() || s.targetTypeUnsaid }

func (s *Spec) targetsPods() bool { return s.TargetType == traffic.IP }

// fixed is the kind and target type of target groups that the Service does not describe.
type fixed struct {
	kind       Kind
	targetType traffic.TargetType
}

// As returns the Service as it applies to the target groups of a load balancer that is being replaced, or of one
// that is changing its target type. Only the way to the targets is to be taken from it.
func (s *Spec) As(kind Kind, targetType traffic.TargetType) *Spec {
	if s.Kind == kind && s.TargetType == targetType && !s.AsksOtherTargetType {
		return s
	}
	source := s.source
	source.fixed = &fixed{kind, targetType}
	return source.read()
}

// KeepsHealthCheckOn reports whether the Service's health check is for another target type, and this port still
// answers.
func (s *Spec) KeepsHealthCheckOn(port int32) bool {
	service := s.source.service.Spec
	isNodePort := slices.ContainsFunc(service.Ports, func(p v1.ServicePort) bool { return p.NodePort == port })
	answers := isNodePort || port == service.HealthCheckNodePort || port == s.source.config.SharedProbePort
	return s.describesOtherTargets && (answers || s.targetsPods())
}

// TargetTypeSwitch names the setting that lets a live NLB change its target type.
const TargetTypeSwitch = "target-type-switch"

// readTargetType comes before the table, in which the meaning of other values depends on it.
func (p *parser) readTargetType() {
	asked := traffic.TargetType(tidy(p.written(nameTargetType)))
	if p.Class.InheritsFromLBC && p.loose(nameType) == typeNLBIP {
		asked = traffic.IP
	}
	p.TargetType, p.targetTypeUnsaid = traffic.Instance, cmp.Or(asked, p.Class.defaults.targetType) == ""
	switch {
	case asked == "" || asked == traffic.Instance:
	case asked != traffic.IP:
		p.creationProblem(event.DoubtfulSetting,
			"annotation nlb-target-type: "+quote(string(asked))+" is neither instance nor ip")
	case p.Kind == Classic:
		p.creationProblem(event.Unsupported, "annotation nlb-target-type: ip needs type: nlb")
	case p.applies(Setting{Name: nameTargetType, Description: "annotation " + nameTargetType, value: string(asked)}):
		p.TargetType = traffic.IP
	}

	switch {
	case p.fixed != nil:
		p.describesOtherTargets = p.TargetType != p.fixed.targetType && !p.targetTypeUnsaid
		p.Kind, p.TargetType = p.fixed.kind, p.fixed.targetType
	case p.live == nil || p.live.TargetType == "" || p.live.TargetType == p.TargetType:
	case p.targetTypeUnsaid:
		p.TargetType = p.live.TargetType
	case len(p.CreationProblems) > 0 || !p.switchesTargetType():
		p.TargetType, p.AsksOtherTargetType = p.live.TargetType, true
	}
}

func (p *parser) switchesTargetType() bool {
	return p.applies(Setting{
		Name: TargetTypeSwitch, Description: "the target type " + string(p.TargetType),
		value: string(p.TargetType) + tidy(p.written(nameProfile)), newToFull: true, Since: 1,
	})
}

// namedPodPort is the port of a target group whose pods each say their own.
const namedPodPort = 1

// backendPort returns the port of a Service port's target group, or 0 if it can have none.
func (p *parser) backendPort(port v1.ServicePort) int32 {
	switch {
	case !p.targetsPods():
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
