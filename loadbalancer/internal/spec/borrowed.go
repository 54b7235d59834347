package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Names of borrowed annotations that are needed outside the table as well.
const (
	nameAttributes         = "attributes"
	nameListenerAttributes = "listener-attributes.<protocol>-<port>"
	namePortAttributes     = nameTargetGroupAttributes + ".<port>"
)

// borrowed are the annotations whose names and meanings are the AWS Load Balancer
// Controller's. The incumbent ignores them all, and they are all for NLBs.
var borrowed = []annotation{
	{
		name: "ip-address-type", byDefault: "from `spec.ipFamilies`",
		value:   into(oneOf(IPv4, DualStack), func(p *parser) *AddressType { return &p.AddressType }),
		meaning: "`dualstack` adds `::/0` to the default sources. It cannot change while there are UDP listeners.",
	}, {
		name: "security-group-prefix-lists", restrictsAccess: true,
		value:   into(listOf(prefixed("pl-")), func(p *parser) *[]string { return &p.Groups.PrefixLists }),
		meaning: "Sources for the NLB's own group. With no source ranges beside them, nobody else may connect.",
	}, {
		name:      "manage-backend-security-group-rules",
		byDefault: "`true`; under `full`, `false` for an NLB created with `security-groups`",
		value:     into(optional(boolean), func(p *parser) **bool { return &p.manageNodeRules }),
		meaning:   "Whether the nodes' groups get rules for this NLB.",
	}, {
		name: "disable-nlb-sg", byDefault: "`false`",
		value:   into(boolean, func(p *parser) *bool { return &p.Groups.Disabled }),
		meaning: "Create the NLB without security groups, for good. Nodes then admit its clients by address.",
	}, {
		name: "inbound-sg-rules-on-private-link-traffic", byDefault: "`on`",
		value:   into(oneOf("on", "off"), func(p *parser) *string { return &p.Groups.PrivateLink }),
		meaning: "Whether the NLB's groups apply to PrivateLink traffic.",
	}, {
		name: "alpn-policy", byDefault: "`" + NoALPN + "`",
		value: into(oneOf("HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred", NoALPN),
			func(p *parser) *string { return &p.ALPN }),
		meaning: "ALPN on TLS listeners.",
	}, {
		name:  nameAttributes,
		value: into(attributeList, func(p *parser) *Attributes { return &p.Attributes }),
		meaning: "Any load balancer attribute; single-purpose annotations win. `deletion_protection.enabled=true` " +
			"also holds the Service's deletion. AWS cannot lower `secondary_ips.auto_assigned.per_subnet`.",
	}, {
		name:    nameListenerAttributes,
		value:   perPort(func(p *parser) map[string]Attributes { return p.listenerAttributes }),
		meaning: "Any attribute of one listener, as in `listener-attributes.TCP-443: tcp.idle_timeout.seconds=600`.",
	}, {
		name: namePortAttributes, value: perPort(func(p *parser) map[string]Attributes { return p.portAttributes }),
		meaning: "Target group attributes for one Service port, over the general ones.",
	}, {
		name:    "proxy-protocol-per-target-group",
		value:   into(listOf(portNumber), func(p *parser) *[]int32 { return &p.proxyProtocolPorts }),
		meaning: "Proxy protocol v2 on these Service ports, and off on the rest. `proxy-protocol` wins.",
	}, {
		name: "healthcheck-success-codes", byDefault: "`" + DefaultSuccessCodes + "`",
		value:   into(successCodes, func(p *parser) *string { return &p.health.SuccessCodes }),
		meaning: "The statuses that pass an HTTP or HTTPS check.",
	},
}

func init() {
	for _, row := range borrowed {
		row.kinds, row.ignored = networkOnly, &onAnNLB
		annotations = append(annotations, row)
	}
}

// Defaults of settings that AWS has no "unset" for.
const (
	NoALPN              = "None"
	DefaultSuccessCodes = "200-399"
)

var portNumber = syntax[int32]{"port numbers", number(1, 65535).parse}

func optional[T any](form syntax[T]) syntax[*T] {
	return syntax[*T]{form.describe, func(value string) (*T, error) {
		parsed, err := form.parse(value)
		return &parsed, err
	}}
}

// perPort reads attributes into a map by the key's suffix.
func perPort(into func(*parser) map[string]Attributes) reader {
	form := attributeList
	return reader{form.describe, func(p *parser, value string) (err error) {
		into(p)[strings.ToUpper(p.suffix)], err = form.parse(value)
		return err
	}}
}

var successCodesShape = regexp.MustCompile(`^[2-5]\d\d((,[2-5]\d\d)*|-[2-5]\d\d)$`)

var successCodes = syntax[string]{"codes or a range", func(value string) (string, error) {
	if value = strings.Join(strings.Fields(value), ""); !successCodesShape.MatchString(value) {
		return "", errors.New("want codes from 200 to 599, as in 200,202 or 200-299")
	}
	return value, nil
}}

// Foreign is an annotation of the AWS Load Balancer Controller that has no counterpart here.
type Foreign struct {
	// Key is the whole key, or its start if it ends in a dot.
	Key string
	// Harmless is the value, if any, that asks for what happens anyway.
	Harmless string
	// Feature is what any other value asks for, and is empty if no value matters.
	Feature string
}

// ForeignAnnotations returns the annotations that are known, but not supported or not needed.
func ForeignAnnotations() []Foreign {
	return []Foreign{
		{Prefix + "nlb-target-type", "instance", "pod IP targets"},
		{Prefix + "name", "", "custom load balancer names"},
		{"service.beta.kubernetes.io/actions.", "", "weighted forwarding"},
		{Prefix + "quic-enabled-ports", "", "QUIC"},
		{Prefix + "ipv6-addresses", "", "fixed IPv6 addresses"},
		{Prefix + "source-nat-ipv6-prefixes", "", "fixed source NAT prefixes"},
		{Prefix + "minimum-load-balancer-capacity", "", "capacity reservations"},
		{Prefix + "multi-cluster-target-group", "false", "target groups shared between clusters"},
		{Prefix + "enable-tcp-udp-listener", "true", "separate TCP and UDP listeners on one port"},
		{Key: Prefix + "enable-icmp-for-path-mtu-discovery"},
		{Key: Prefix + "enable-prefix-for-ipv6-source-nat"},
	}
}

// readForeign reports whether the key is one of the ForeignAnnotations.
func (p *parser) readForeign(key string) bool {
	for _, foreign := range ForeignAnnotations() {
		if key != foreign.Key && (!strings.HasSuffix(foreign.Key, ".") || !strings.HasPrefix(key, foreign.Key)) {
			continue
		}
		value := tidy(p.service.Annotations[key])
		if foreign.Feature != "" && value != "" && value != foreign.Harmless {
			p.doubt(Unsupported, fmt.Sprintf("annotation %s asks for %s, which this controller does not support",
				strconv.Quote(key), foreign.Feature))
		}
		return true
	}
	return false
}
