package spec

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
)

// AWS's limits, checked here so that a Service fails before the first write and not halfway.
const (
	MaxClassicListeners = 100
	MaxNetworkListeners = 50
	maxSecurityGroups   = 5
	// maxCertificates is the default one and 25 more.
	maxCertificates = 26
	maxSubnets      = 50
)

// Limits of this controller's, far above real use. They bound the time and memory that one Service can take.
const (
	maxListEntries = 1000
	maxAttributes  = 50
	// maxAttributeLength is for a key and its value together.
	maxAttributeLength = 1280
	maxAnnotations     = 500
	// maxPorts lets TCP and UDP share every listener.
	maxPorts = 2 * MaxClassicListeners
)

var attributeList = syntax[Attributes]{pairs[Attributes]().describe, func(value string) (Attributes, error) {
	attributes, err := pairs[Attributes]().parse(value)
	if len(attributes) > maxAttributes {
		return nil, fmt.Errorf("%d attributes are over the limit of %d", len(attributes), maxAttributes)
	}
	for key, value := range attributes {
		if len(key)+len(value) > maxAttributeLength {
			return nil, fmt.Errorf("an attribute is over the limit of %d characters", maxAttributeLength)
		}
	}
	return attributes, err
}}

// checkSize returns the Service without what is too large to read. The choice of nodes is still read from the rest.
func (p *parser) checkSize(service *v1.Service) *v1.Service {
	if len(service.Spec.Ports) <= maxPorts && len(service.Annotations) <= maxAnnotations {
		return service
	}
	cut := &v1.Service{Spec: service.Spec}
	cut.Spec.Ports = service.Spec.Ports[:min(len(service.Spec.Ports), 1)]
	for _, row := range annotations {
		if value, isSet := service.Annotations[row.key()]; isSet {
			metav1.SetMetaDataAnnotation(&cut.ObjectMeta, row.key(), value)
		}
	}
	if count := len(service.Spec.Ports); count > maxPorts {
		p.problem("%d ports are over the limit of %d listeners for Classic, and %d for an NLB",
			count, MaxClassicListeners, MaxNetworkListeners)
	} else {
		p.problem("%d annotations are over the limit of %d", len(service.Annotations), maxAnnotations)
	}
	return cut
}

var (
	tagCharacters    = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)
	policyCharacters = regexp.MustCompile(`^[a-zA-Z0-9-]{1,100}$`)
)

var policyName = syntax[string]{"policy name", func(value string) (string, error) {
	if !policyCharacters.MatchString(value) {
		return "", errors.New("want a name of at most 100 letters, digits and hyphens, such as " + DefaultTLSPolicy)
	}
	return value, nil
}}

var emitInterval = syntax[int32]{"5 or 60", func(value string) (int32, error) {
	if minutes, err := number(5, 60).parse(value); err == nil && (minutes == 5 || minutes == 60) {
		return minutes, nil
	}
	return 0, errors.New("want 5 or 60")
}}

func (p *parser) checkListeners() {
	limit, certificates := MaxNetworkListeners, maxCertificates
	if p.Kind == Classic {
		limit, certificates = MaxClassicListeners, 1
	}
	if len(p.Listeners) > limit {
		p.problem("%d ports are over the limit of %d listeners for a load balancer of kind %s",
			len(p.Listeners), limit, p.Kind)
	}
	if len(p.Listeners) == 0 && len(p.Problems) == 0 {
		p.problem("no port has a node port; instance targets need spec.allocateLoadBalancerNodePorts")
	}
	if len(p.certificates) > certificates {
		p.problem("annotation ssl-cert: %d certificates are over the limit of %d for a load balancer of kind %s",
			len(p.certificates), certificates, p.Kind)
	}
}

func (p *parser) checkGroupCount() {
	count := sets.New(slices.Concat(p.SecurityGroups.Given, p.SecurityGroups.Extra)...).Len()
	for _, ours := range []bool{p.SecurityGroups.Own, p.SecurityGroups.Backend} {
		if ours {
			count++
		}
	}
	if count > maxSecurityGroups {
		p.problem("%d security groups, with those of this controller, are over the limit of %d per load balancer",
			count, maxSecurityGroups)
	}
}

func (p *parser) checkAddresses() {
	if _, present := p.service.Annotations[Prefix+nameSubnets]; present && len(p.Subnets) == 0 {
		p.problem("annotation subnets is empty; remove it to have subnets discovered")
	}
	if len(p.Subnets) > maxSubnets {
		p.problem("annotation subnets: %d are over the limit of %d; a load balancer takes one per zone",
			len(p.Subnets), maxSubnets)
	}
	if (len(p.IPv6Addresses)+len(p.SourceNATPrefixes) > 0 || p.SourceNAT) && p.AddressType != DualStack {
		p.problem("annotations for IPv6 addresses and source NAT need ip-address-type: dualstack")
	}
	if len(p.ElasticIPs) > 0 && p.Internal {
		p.CreationProblems = append(p.CreationProblems,
			"annotation eip-allocations is for public load balancers, and this one is internal")
	}
	if len(p.PrivateAddresses) > 0 && !p.Internal {
		p.CreationProblems = append(p.CreationProblems,
			"annotation private-ipv4-addresses is for internal load balancers, and this one is public")
	}
}

func (p *parser) checkTags() {
	owner := p.OwnerTags()
	for _, key := range p.Tags.Keys() {
		value := p.Tags[key]
		switch {
		case p.IsReservedTag(key):
			if value != owner[key] {
				p.warn(event.IgnoredSetting,
					"annotation additional-resource-tags: %s marks ownership and cannot be set", quote(key))
			}
			delete(p.Tags, key)
		case utf8.RuneCountInString(key) > awsapi.MaxTagKeyLength ||
			utf8.RuneCountInString(value) > awsapi.MaxTagValueLength:
			p.problem("tag %s is over the limit of %d characters for a key and %d for a value",
				quote(key), awsapi.MaxTagKeyLength, awsapi.MaxTagValueLength)
		case awsapi.IsAWSTag(key):
			p.problem("tag %s: AWS reserves keys that start with aws:", quote(key))
		case !tagCharacters.MatchString(key + value):
			p.problem("tag %s: ELB takes only letters, digits, spaces and _.:/=+-@", quote(key+"="+value))
		}
		if len(p.Problems) > awsapi.MaxTags {
			break
		}
	}
	maps.Copy(owner, p.ClassTags(""))
	if !p.Class.UsesDefaultName || p.Name != "" || p.Lifecycle.Adopt != "" {
		owner[DefaultNameTag] = ""
	}
	if len(p.WeightedBackends()) > 0 {
		owner[OtherServiceTag] = ""
	}
	if p.Lifecycle.Retain || p.Lifecycle.Adopt != "" {
		owner[RetainedTag] = ""
	}
	if len(p.Tags)+len(owner) > awsapi.MaxTags {
		p.problem("%d tags and %d ownership tags are over the limit of %d per resource",
			len(p.Tags), len(owner), awsapi.MaxTags)
	}
}
