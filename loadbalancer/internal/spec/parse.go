package spec

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// source is all that a Spec is read from.
type source struct {
	service *v1.Service
	config  cloudconfig.LoadBalancer
	cluster awsapi.Cluster
	// isDormant is nil if nothing is.
	isDormant func(Setting) bool
	// live is nil unless the load balancer exists and differs from the Service.
	live *Live
}

// parser holds a Spec in the making, and the values that go into it indirectly.
type parser struct {
	Spec
	source
	// literal reads the looseNames exactly as they are written.
	literal bool

	// unread are the keys of the annotations that are dormant, or that the profile ignores.
	unread sets.Set[string]

	scheme, proxyProtocol string
	certificates          []string
	targetGroupAttributes Attributes
	health                HealthCheck
	healthOnTrafficPort   bool
	manageNodeRules       *bool
	ipv6Only              bool
	proxyProtocolPorts    []int32
	// suffix is what follows the dot in the per-port key being read. The two maps are by it, in upper case.
	suffix                             string
	listenerAttributes, portAttributes map[string]Attributes
}

// looseNames are the annotations in which the incumbent takes a slip of case or
// spacing for some other value.
var looseNames = []string{nameType, nameBackendProtocol, nameSSLPorts}

// Parse reads a Service, with nothing dormant. It gathers every problem, and never fails.
func Parse(service *v1.Service, config cloudconfig.LoadBalancer, cluster awsapi.Cluster) *Spec {
	return source{service: service, config: config, cluster: cluster}.read()
}

func (s source) read() *Spec {
	clean := s.parse(false)
	var loose []string
	for _, name := range looseNames {
		if value := s.service.Annotations[Prefix+name]; value != tidy(value) && !clean.Classed {
			loose = append(loose, fmt.Sprintf("%s: %s", name, quote(value)))
		}
	}
	if clean.Classed && s.service.Annotations[Prefix+nameSSLPorts] == "*" {
		clean.AsWritten = s.parse(true)
		clean.AsWritten.Warnings = append(clean.AsWritten.Warnings, Warning{Reason: DoubtfulSetting, Message: "" +
			"the AWS Load Balancer Controller took ssl-ports: * for no port; " +
			"to have TLS on all, remove the annotation"})
	}
	if len(loose) > 0 {
		literal := s.parse(true)
		literal.Warnings = append(literal.Warnings, Warning{Reason: DoubtfulSetting, Message: fmt.Sprintf(
			"the load balancer stays as it was made from %s, read to the letter; to change it, "+
				"write that in lower case without spaces", strings.Join(loose, ", "))})
		clean.AsWritten = literal
	}
	return clean
}

func tidy(value string) string { return strings.ToLower(strings.Join(items(value), ",")) }

func (s source) parse(literal bool) *Spec {
	p := &parser{
		Spec: Spec{Identity: IdentityOf(s.service, s.config, s.cluster), source: s}, source: s, literal: literal,
	}
	p.listenerAttributes, p.portAttributes = map[string]Attributes{}, map[string]Attributes{}
	p.service, p.LostClass = p.checkSize(s.service), LostClass(s.service, s.config.Classes)
	p.unread, p.Life.Overlap = sets.New[string](), defaultOverlap
	p.readProfile()
	handedOver := p.readKind()
	p.readServicePorts()
	p.readTargetType()
	p.readInternal()
	p.readAnnotations()
	p.readProtection()
	p.readScheme()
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

func (p *parser) warn(reason Reason, format string, args ...any) {
	warning := (Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// doubt warns of a value, and stops a creation unless the profile is the incumbent's, which goes ahead regardless.
func (p *parser) doubt(reason Reason, message string) {
	p.warn(reason, "%s", message)
	if p.Profile != cloudconfig.ProfileCompatible {
		p.Doubts = append(p.Doubts, message)
	}
}

func (p *parser) written(name string) string { return p.service.Annotations[Prefix+name] }

// loose returns the value of one of the looseNames.
func (p *parser) loose(name string) string {
	if p.literal {
		return p.written(name)
	}
	return tidy(p.written(name))
}

// The types that name the AWS Load Balancer Controller.
const (
	typeExternal = "external"
	typeNLBIP    = "nlb-ip"
)

func (p *parser) readKind() (handedOver bool) {
	if p.Classed {
		p.Kind = Network
		return false
	}
	p.Kind = Classic
	switch value := p.loose(nameType); value {
	case "nlb":
		p.Kind = Network
	case typeExternal, typeNLBIP:
		p.Kind, handedOver = Network, true
	case "", "classic", "clb", "elb":
	default:
		if !p.literal {
			p.doubt(DoubtfulSetting, "annotation type: "+quote(value)+" is none of nlb, classic, external and nlb-ip")
		}
	}
	return handedOver
}

func (p *parser) readProfile() {
	p.Profile = p.config.Profile
	if value := strings.TrimSpace(p.written(nameProfile)); value != "" {
		var err error
		if p.Profile, err = oneOf(cloudconfig.ProfileCompatible, cloudconfig.ProfileFull).parse(value); err != nil {
			p.problem("annotation profile: %s: %v", quote(value), err)
		}
		if p.Classed && p.Profile == cloudconfig.ProfileCompatible {
			p.warn(IgnoredSetting, "annotation profile has no effect on a Service with a class")
		}
	}
	if p.Classed {
		p.Profile = cloudconfig.ProfileFull
	}
}

func (p *parser) readInternal() {
	if p.Classed {
		return
	}
	value := p.written(nameInternal)
	p.Internal = value != "" && value != "false"
	if p.Internal && slices.Contains([]string{"false", "f", "0", "no", "off", ""}, tidy(value)) {
		p.warn(DoubtfulSetting,
			`annotation internal: %s means internal; only "false", in lower case, means public`, quote(value))
	}
}

func (p *parser) readScheme() {
	if p.Classed {
		p.readClassScheme()
		return
	}
	if p.scheme == "" || p.scheme == p.Scheme() {
		return
	}
	conflict := p.written(nameInternal) != ""
	p.Internal = p.scheme == Scheme(true) || p.Profile != cloudconfig.ProfileFull
	if conflict {
		p.warn(DoubtfulSetting, "annotations scheme and internal disagree, and are read as %s; remove one", p.Scheme())
	}
}

func (p *parser) readServiceFields() {
	service := p.service.Spec
	p.Nodes.Local = service.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal && !p.Pods
	if p.Pods && (p.Nodes.Selector != nil || p.Nodes.ControlPlane != "") {
		p.warn(IgnoredSetting, "annotations that choose nodes have no effect on pod targets")
	}
	if strings.TrimSpace(p.written(nameName)) != "" && p.Kind == Classic {
		p.doubt(Unsupported, "annotation name needs type: nlb")
	}
	if service.LoadBalancerIP != "" && p.Classed {
		p.warn(IgnoredSetting, "spec.loadBalancerIP has no effect; use the annotation eip-allocations")
	} else if service.LoadBalancerIP != "" {
		p.problem("spec.loadBalancerIP is not supported; " +
			"on an NLB use the annotation eip-allocations or private-ipv4-addresses")
	}
	if service.SessionAffinity == v1.ServiceAffinityClientIP && p.Kind == Classic {
		p.problem("spec.sessionAffinity: ClientIP needs type: nlb")
	}
}

func (p *parser) readNodeLabels(value string) error {
	wanted, err := pairs[labels.Set]().parse(value)
	if err != nil {
		return err
	}
	for _, key := range awsapi.Tags(wanted).Keys() {
		operator, values := selection.Equals, []string{wanted[key]}
		if wanted[key] == "" {
			operator, values = selection.Exists, nil
		}
		requirement, err := labels.NewRequirement(key, operator, values)
		if err != nil {
			return fmt.Errorf("%s is no label; for != and sets use target-node-selector", quote(key+"="+wanted[key]))
		}
		p.requireOfNodes(*requirement)
	}
	return nil
}

// maxSelectorLength keeps one Service from making every filter run slow.
const maxSelectorLength = 4096

func (p *parser) readNodeSelector(value string) error {
	if len(value) > maxSelectorLength {
		return fmt.Errorf("longer than the limit of %d characters", maxSelectorLength)
	}
	requirements, err := labels.ParseToRequirements(value)
	if err != nil {
		return fmt.Errorf("not a label selector: %s", quote(err.Error()))
	}
	p.requireOfNodes(requirements...)
	return nil
}

func (p *parser) requireOfNodes(requirements ...labels.Requirement) {
	if p.Nodes.Selector == nil {
		p.Nodes.Selector = labels.NewSelector()
	}
	p.Nodes.Selector = p.Nodes.Selector.Add(requirements...)
}
