package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// source is all that a Spec is read from.
type source struct {
	service *v1.Service
	config  cloudconfig.LoadBalancer
	id      Identity
	// literal reads the looseNames exactly as they are written, and starMeansNoPort is about ssl-ports.
	literal, starMeansNoPort bool
	// isDormant is nil if nothing is.
	isDormant func(Setting) bool
	// live is nil unless the load balancer exists and differs from the Service.
	live *Live
	// recorded is nil unless the Service's defaults are on record.
	recorded *record.Defaults
	// fixed is nil unless the kind and the target type are given, whatever the Service says.
	fixed *fixed
	// others is nil if other Services are not looked up.
	others Services
}

// parser holds a Spec in the making, and the values that go into it indirectly.
type parser struct {
	Spec
	source

	// unread are the keys of the annotations that are dormant, or that the profile ignores.
	unread sets.Set[string]

	scheme, proxyProtocol string
	certificates          []string
	targetGroupAttributes Attributes
	health                traffic.HealthCheck
	healthOnTrafficPort   bool
	manageNodeRules       *bool
	ipv6Only              bool
	proxyProtocolPorts    []int32
	// suffix is what follows the dot in the per-port key being read. The maps are by it, in upper case.
	suffix                             string
	listenerAttributes, portAttributes map[string]Attributes
	weights                            map[string]*Weights
}

// Parse reads a Service, with nothing dormant. It gathers every problem, and never fails.
func Parse(service *v1.Service, config cloudconfig.LoadBalancer, cluster awsapi.Cluster) *Spec {
	return source{service: service, config: config, id: IdentityOf(service, config, cluster)}.read()
}

func (s source) read() *Spec {
	clean := s.parse()
	clean.AsWritten = s.id.Class.defaults.asWritten(s)
	return clean
}

func tidy(value string) string { return strings.ToLower(strings.Join(items(value), ",")) }

func (s source) parse() *Spec {
	p := &parser{Spec: Spec{Identity: s.id, source: s}, source: s}
	p.listenerAttributes, p.portAttributes = map[string]Attributes{}, map[string]Attributes{}
	p.weights = map[string]*Weights{}
	p.service, p.LostClass = p.checkSize(s.service), LostClass(s.service, s.config.Classes)
	p.unread, p.Lifecycle.Overlap = sets.New[string](), defaultOverlap
	p.Defaults = s.currentDefaults()
	p.readProfile()
	handedOver := p.Class.defaults.readKind(p) && p.fixed == nil
	p.readServicePorts()
	p.readTargetType()
	p.readAnnotations()
	if p.describesOtherTargets {
		p.health, p.healthOnTrafficPort = traffic.HealthCheck{}, false
	}
	p.readProtection()
	p.readServiceFields()
	p.readFamilies()
	p.buildSources()
	p.buildListeners()
	p.buildAttributes()
	p.readClientIP()
	p.buildGroups()
	p.checkAddresses()
	p.checkTags()
	p.readUpkeep()
	p.buildWeights()
	if handedOver {
		// What was read serves only to keep a load balancer of ours following the nodes.
		p.Kind, p.Warnings, p.Dormant = External, nil, nil
	}
	return &p.Spec
}

func (p *parser) problem(format string, args ...any) {
	if problem := fmt.Sprintf(format, args...); !slices.Contains(p.Problems, problem) {
		p.Problems = append(p.Problems, problem)
	}
}

func (p *parser) warn(reason event.Reason, format string, args ...any) {
	warning := (event.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// creationProblem warns of a value, and stops a creation unless the profile is the incumbent's, which goes ahead
// regardless.
func (p *parser) creationProblem(reason event.Reason, message string) {
	p.warn(reason, "%s", message)
	if p.Profile != cloudconfig.ProfileCompatible && !slices.Contains(p.CreationProblems, message) {
		p.CreationProblems = append(p.CreationProblems, message)
	}
}

func (p *parser) written(name string) string { return p.service.Annotations[Prefix+name] }

// The types that name the AWS Load Balancer Controller.
const (
	typeExternal = "external"
	typeNLBIP    = "nlb-ip"
)

func (p *parser) readKind() (handedOver bool) {
	p.Kind = Classic
	switch value := p.loose(nameType); value {
	case "nlb":
		p.Kind = Network
	case typeExternal, typeNLBIP:
		p.Kind, handedOver = Network, true
	case "":
		if p.Defaults.NLB {
			p.Kind = Network
		}
	case "classic", "clb", "elb":
	default:
		if !p.literal {
			p.creationProblem(event.DoubtfulSetting,
				"annotation type: "+quote(value)+" is none of nlb, classic, external and nlb-ip")
		}
	}
	return handedOver
}

func (p *parser) readKindLikeLBC() (handedOver bool) {
	p.Kind = Network
	return false
}

func (p *parser) readProfile() {
	p.Profile = p.config.Profile
	if value := strings.TrimSpace(p.written(nameProfile)); value != "" {
		var err error
		if p.Profile, err = oneOf(cloudconfig.ProfileCompatible, cloudconfig.ProfileFull).parse(value); err != nil {
			p.problem("annotation profile: %s: %v", quote(value), err)
		}
		if p.Class.defaults.profile != cloudconfig.ProfileUnset && p.Profile == cloudconfig.ProfileCompatible {
			p.warn(event.IgnoredSetting, "annotation profile has no effect on a Service with a class")
		}
	}
	p.Profile = cmp.Or(p.Class.defaults.profile, p.Profile)
}

func (p *parser) readServiceFields() {
	service := p.service.Spec
	p.Nodes.Local = service.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal && !p.targetsPods()
	if p.targetsPods() && (p.Nodes.Selector != nil || p.Nodes.ControlPlane != "") {
		p.warn(event.IgnoredSetting, "annotations that choose nodes have no effect on pod targets")
	}
	if strings.TrimSpace(p.written(nameName)) != "" && p.Kind == Classic {
		p.creationProblem(event.Unsupported, "annotation name needs type: nlb")
	}
	if service.LoadBalancerIP != "" && p.Class.defaults.ignoresLoadBalancerIP {
		p.warn(event.IgnoredSetting, "spec.loadBalancerIP has no effect; use the annotation eip-allocations")
	} else if service.LoadBalancerIP != "" {
		p.problem("spec.loadBalancerIP is not supported; " +
			"on an NLB use the annotation eip-allocations or private-ipv4-addresses")
	}
	if service.SessionAffinity == v1.ServiceAffinityClientIP && p.Kind == Classic {
		p.problem("spec.sessionAffinity: ClientIP needs type: nlb")
	}
}
