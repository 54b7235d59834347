package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Attributes are ELBv2 attribute values by key.
type Attributes map[string]string

// Attribute keys that other settings bear on.
const (
	CrossZoneKey          = "load_balancing.cross_zone.enabled"
	AccessLogKey          = "access_logs.s3.enabled"
	AccessLogBucketKey    = "access_logs.s3.bucket"
	AccessLogPrefixKey    = "access_logs.s3.prefix"
	DeletionProtectionKey = "deletion_protection.enabled"
	PreserveClientIPKey   = "preserve_client_ip.enabled"
	ProxyProtocolKey      = "proxy_protocol_v2.enabled"
	StickinessKey         = "stickiness.enabled"
	StickinessTypeKey     = "stickiness.type"
	CloseUnhealthyKey     = "target_health_state.unhealthy.connection_termination.enabled"
	UnhealthyDrainingKey  = "target_health_state.unhealthy.draining_interval_seconds"
)

func (p *parser) buildAttributes() {
	settings := &p.Classic
	// This is read for any kind, as a Classic load balancer goes on following the nodes when its type is edited.
	if on, err := boolean.parse(strings.TrimSpace(p.written(nameDraining))); err == nil {
		settings.Draining = &on
	} else if p.Profile == cloudconfig.ProfileCompatible {
		settings.Draining = new(false)
	}
	bucket := settings.AccessLog.Bucket
	if p.Kind == Classic {
		settings.ProxyProtocol = p.proxyProtocol != ""
		if p.written(nameTargetGroupAttributes) != "" {
			p.CreationProblems = append(p.CreationProblems, "annotation target-group-attributes needs type: nlb")
		}
	} else {
		p.buildNetworkAttributes()
		settings.AccessLog.Enabled, bucket = p.Attributes[AccessLogKey] == "true", p.Attributes[AccessLogBucketKey]
	}
	if settings.AccessLog.Enabled && bucket == "" {
		p.problem("annotation access-log-enabled needs access-log-s3-bucket-name")
	}
}

func (p *parser) buildNetworkAttributes() {
	attributes := Attributes{}
	maps.Copy(attributes, p.Class.defaults.attributes)
	maps.Copy(attributes, p.Attributes)
	p.tidySwitches(nameAttributes, attributes)
	override := func(name, key, value string) {
		if strings.TrimSpace(p.written(name)) != "" {
			attributes[key] = value
		}
	}
	log := p.Classic.AccessLog
	override(nameCrossZone, CrossZoneKey, strconv.FormatBool(p.Classic.CrossZone))
	override(nameAccessLog, AccessLogKey, strconv.FormatBool(log.Enabled))
	if attributes[AccessLogKey] == "true" {
		override(nameAccessLogBucket, AccessLogBucketKey, log.Bucket)
		// The prefix is written even if it is empty, so that removing it takes effect.
		attributes[AccessLogPrefixKey] = p.Attributes[AccessLogPrefixKey]
		override(nameAccessLogPrefix, AccessLogPrefixKey, log.Prefix)
	}
	p.Attributes = attributes
}

// readProtection does not depend on the rest of the Service, as a deletion must not.
func (p *parser) readProtection() {
	value := p.written(nameAttributes)
	attributes, err := pairs[Attributes]().parse(value)
	on, notBool := boolean.parse(attributes[DeletionProtectionKey])
	saysOff := err == nil && notBool == nil && !on
	switch {
	case saysOff && !p.unread.Has(Prefix+nameAttributes):
		p.Protection = ProtectionOff
	case !saysOff && strings.Contains(value, DeletionProtectionKey):
		p.Protection = ProtectionOn
	}
}

func (p *parser) buildPortAttributes() {
	for i := range p.Listeners {
		listener := &p.Listeners[i]
		listener.TargetGroupAttributes = p.targetGroupAttributesOf(*listener)
		listener.Attributes, listener.Weights = p.listenerAttributes[listener.name()], p.weights[listener.name()]
		delete(p.listenerAttributes, listener.name())
		delete(p.weights, listener.name())
		delete(p.portAttributes, strconv.Itoa(int(listener.Port)))
	}
	unmatched := slices.Concat(slices.Sorted(maps.Keys(p.listenerAttributes)),
		slices.Sorted(maps.Keys(p.portAttributes)), slices.Sorted(maps.Keys(p.weights)))
	var have []string
	for _, listener := range p.Listeners {
		have = append(have, listener.name())
	}
	for _, port := range p.proxyProtocolPorts {
		if !slices.ContainsFunc(p.Listeners, func(l Listener) bool { return l.Port == port }) {
			unmatched = append(unmatched, strconv.Itoa(int(port)))
		}
	}
	if len(unmatched) > 0 {
		p.warn(event.DoubtfulSetting, "a per-port annotation names %s, and the listeners are %s",
			quote(strings.Join(unmatched, ",")), strings.Join(have, ", "))
	}
}

func (p *parser) targetGroupAttributesOf(listener Listener) Attributes {
	attributes := Attributes{}
	if p.service.Spec.SessionAffinity == v1.ServiceAffinityClientIP && p.followsSessionAffinity(listener) {
		attributes[StickinessKey], attributes[StickinessTypeKey] = "true", "source_ip"
	}
	maps.Copy(attributes, p.targetGroupAttributes)
	maps.Copy(attributes, p.portAttributes[strconv.Itoa(int(listener.Port))])
	if p.proxyProtocol != "" || len(p.proxyProtocolPorts) > 0 {
		attributes[ProxyProtocolKey] = strconv.FormatBool(p.proxyProtocol != "" ||
			slices.Contains(p.proxyProtocolPorts, listener.Port))
	}
	if p.drainsUnhealthyNodes(listener, attributes) {
		attributes[CloseUnhealthyKey], attributes[UnhealthyDrainingKey] = "false", "300"
	}
	p.tidySwitches(nameTargetGroupAttributes, attributes)
	if attributes[PreserveClientIPKey] == "false" && listener.Backend.CarriesUDP() {
		p.problem("port %d: %s cannot be false for UDP", listener.Port, PreserveClientIPKey)
	}
	if attributes[CloseUnhealthyKey] == "true" && listener.Backend.CarriesUDP() {
		p.problem("port %d: %s cannot be true for UDP", listener.Port, CloseUnhealthyKey)
	}
	if attributes[StickinessKey] == "true" && listener.Protocol == traffic.TLS {
		p.problem("port %d: a TLS listener cannot have stickiness or sessionAffinity: ClientIP", listener.Port)
	}
	return attributes
}

// drainsUnhealthyNodes is for Local, where a node fails its health check as soon as its last pod begins to end.
// AWS would then reset the connections that the pod still serves.
func (p *parser) drainsUnhealthyNodes(listener Listener, given Attributes) bool {
	if !p.Nodes.Local || listener.Backend.CarriesUDP() || given[CloseUnhealthyKey]+given[UnhealthyDrainingKey] != "" {
		return false
	}
	return p.applies(Setting{
		Name: "unhealthy-draining", Description: "draining of a node whose last pod is ending",
		value: tidy(p.written(nameProfile)), implied: true, newToFull: true, Since: 2,
	})
}

// followsSessionAffinity is for a Service that asks for it. The AWS Load Balancer Controller never does.
func (p *parser) followsSessionAffinity(listener Listener) bool {
	switch {
	case !p.Class.InheritsFromLBC:
		return true
	case listener.Protocol == traffic.TLS:
		p.warn(event.IgnoredSetting, "port %d: a TLS listener cannot have sessionAffinity: ClientIP", listener.Port)
		return false
	}
	return p.applies(Setting{
		Name: "session-affinity", Description: "stickiness for sessionAffinity: ClientIP",
		value: tidy(p.written(nameProfile)), implied: true, newToFull: true, Since: 1,
	})
}

// tidySwitches spells on/off attributes as AWS reports them, or a plan would never be empty.
func (p *parser) tidySwitches(name string, attributes Attributes) {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		value := attributes[key]
		if !strings.HasSuffix(key, ".enabled") && key != "ipv6.deny_all_igw_traffic" {
			continue
		}
		if on, err := boolean.parse(value); err == nil {
			attributes[key] = strconv.FormatBool(on)
		} else if value != "use_load_balancer_configuration" {
			p.problem("annotation %s: %s: %v", name, quote(key+"="+value), err)
		}
	}
}
