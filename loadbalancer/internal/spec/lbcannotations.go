package spec

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
)

// Names of these annotations that are needed outside the table as well.
const (
	nameAttributes         = "attributes"
	nameDisableGroups      = "disable-nlb-sg"
	nameListenerAttributes = "listener-attributes.<protocol>-<port>"
	namePortAttributes     = nameTargetGroupAttributes + ".<port>"
)

// lbcAnnotations are the annotations whose names and meanings are the AWS Load Balancer
// Controller's. The incumbent ignores them all, and they are all for NLBs.
var lbcAnnotations = []annotation{
	{
		name: nameName, byDefault: "from the Service's UID",
		value:   into(loadBalancerName, func(p *parser) *string { return &p.Name }),
		meaning: "The NLB's name, which no other may have. Fixed at creation. It needs `DescribeTags`.",
	}, {
		name:    "ipv6-addresses",
		value:   into(listOf(ipv6Address), func(p *parser) *[]netip.Addr { return &p.IPv6Addresses }),
		meaning: "One address for each subnet of a dual-stack NLB. A subnet keeps the address that it has.",
	}, {
		name: "enable-prefix-for-ipv6-source-nat", byDefault: "`on` for UDP over IPv6",
		value:   into(onOff, func(p *parser) *bool { return &p.SourceNAT }),
		meaning: "IPv6 source NAT on a dual-stack NLB. Once on, it stays on.",
	}, {
		name: "source-nat-ipv6-prefixes", byDefault: "chosen by AWS",
		value:   reader{"list of /80 ranges or `auto_assigned`", (*parser).readSourceNATPrefixes},
		meaning: "The range for source NAT in each subnet. A subnet keeps the range that it has.",
	}, {
		name: "enable-icmp-for-path-mtu-discovery", byDefault: "`off` with a class; always on without",
		value:   into(onOff, func(p *parser) *bool { return &p.PathMTU }),
		meaning: "Let the sources send the NLB the ICMP messages of path MTU discovery.",
	}, {
		name: "ip-address-type", byDefault: "from `spec.ipFamilies`",
		value:   into(oneOf(IPv4, DualStack), func(p *parser) *AddressType { return &p.AddressType }),
		meaning: "`dualstack` adds `::/0` to the default sources. It cannot change while there are UDP listeners.",
	}, {
		name: "security-group-prefix-lists", restrictsAccess: true,
		value:   into(listOf(prefixed("pl-")), func(p *parser) *[]string { return &p.SecurityGroups.PrefixLists }),
		meaning: "Sources for the NLB's own group. With no source ranges beside them, nobody else may connect.",
	}, {
		name:      "manage-backend-security-group-rules",
		byDefault: "`true`; under `full`, `false` for an NLB created with `security-groups`",
		value:     into(optional(boolean), func(p *parser) **bool { return &p.manageNodeRules }),
		meaning:   "Whether the nodes' groups get rules for this NLB.",
	}, {
		name: nameDisableGroups, byDefault: "`false`",
		value: into(boolean, func(p *parser) *bool { return &p.SecurityGroups.Disabled }),
		meaning: "Create the NLB without security groups. Nodes then admit its clients by address. " +
			"`false` asks for groups on an NLB that has none, which takes a [replacement](replacing.md).",
	}, {
		name: "inbound-sg-rules-on-private-link-traffic", byDefault: "`on`",
		value:   into(oneOf("on", "off"), func(p *parser) *string { return &p.SecurityGroups.PrivateLink }),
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
			"also blocks the Service's deletion. AWS cannot lower `secondary_ips.auto_assigned.per_subnet`.",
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

var sharedGroupsAnnotation = annotation{
	name: "multi-cluster-target-group", kinds: networkOnly, byDefault: "`false`",
	value: reader{boolean.describe, func(p *parser, value string) (err error) {
		// A slip must not cost another cluster its targets.
		on, err := boolean.parse(value)
		p.SharesGroups = on || err != nil
		return err
	}},
	meaning: "[Share the target groups](target-group-bindings.md#shared-target-groups): remove only this cluster's " +
		"targets.",
}

var capacityAnnotation = annotation{
	name: "minimum-load-balancer-capacity", kinds: networkOnly, ignored: &onAnNLB, since: 2,
	value:   into(optional(capacityUnits), func(p *parser) **int32 { return &p.CapacityUnits }),
	meaning: "Reserve capacity, which AWS charges for. `CapacityUnits=0`, or removing the annotation, ends that.",
}

var capacityUnits = syntax[int32]{"`CapacityUnits=N`", func(value string) (int32, error) {
	key, units, _ := strings.Cut(value, "=")
	if !strings.EqualFold(strings.TrimSpace(key), "CapacityUnits") {
		return 0, errors.New("want CapacityUnits= and a number")
	}
	return number(0, math.MaxInt32).parse(strings.TrimSpace(units))
}}

func init() {
	for _, row := range lbcAnnotations {
		row.kinds, row.ignored = networkOnly, &onAnNLB
		annotations = append(annotations, row)
	}
	annotations = append(annotations, sharedGroupsAnnotation, weightsAnnotation, capacityAnnotation)
	annotations = append(annotations, lifecycleAnnotations...)
}

// Defaults of settings that AWS has no "unset" for.
const (
	NoALPN              = "None"
	DefaultSuccessCodes = "200-399"
)

var onOff = isWord("on", "off")

var (
	nameShape = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)
	// DefaultNameShape is that of the name which a load balancer gets from its Service's UID.
	DefaultNameShape = regexp.MustCompile(`^a[0-9a-f]{31}$`)
)

var awsName = syntax[string]{"up to 32 letters, digits and hyphens", func(value string) (string, error) {
	if !nameShape.MatchString(value) || strings.HasPrefix(value, "internal-") {
		return "", errors.New("want a load balancer's name: at most 32 letters, digits and hyphens, " +
			"with no hyphen at either end and no internal- at the start")
	}
	return value, nil
}}

var loadBalancerName = syntax[string]{awsName.describe, func(value string) (string, error) {
	if DefaultNameShape.MatchString(strings.ToLower(value)) {
		return "", errors.New("another Service could get this name by default")
	}
	return awsName.parse(value)
}}

var ipv6Address = syntax[netip.Addr]{"IPv6 addresses", func(value string) (netip.Addr, error) {
	if address, err := netip.ParseAddr(value); err == nil && address.Is6() && address.Zone() == "" {
		return address, nil
	}
	return netip.Addr{}, errors.New("want an IPv6 address")
}}

func (p *parser) readSourceNATPrefixes(value string) error {
	for _, item := range items(value) {
		if prefix, err := netip.ParsePrefix(item); err == nil && prefix.Bits() == 80 {
			p.SourceNATPrefixes = append(p.SourceNATPrefixes, prefix)
		} else if !strings.EqualFold(item, "auto_assigned") {
			return errors.New("want IPv6 ranges that end in /80, or auto_assigned")
		}
	}
	return nil
}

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
	Key string
	// Harmless is the value, if any, that asks for what happens anyway.
	Harmless string
	// Feature is what any other value asks for.
	Feature string
	// Unmanageable says that following the targets would break that feature on a load balancer that has it.
	Unmanageable bool
}

// ForeignAnnotations returns the annotations that are known, but not supported.
func ForeignAnnotations() []Foreign {
	return []Foreign{

		{Prefix + "quic-enabled-ports", "", "QUIC", true},

		{Prefix + "enable-tcp-udp-listener", "true", "separate TCP and UDP listeners on one port", false},
	}
}

// readForeign reports whether the key is one of the ForeignAnnotations.
func (p *parser) readForeign(key string) bool {
	for _, foreign := range ForeignAnnotations() {
		if key != foreign.Key {
			continue
		}
		value := tidy(p.service.Annotations[key])
		if value == "" || value == foreign.Harmless {
			return true
		}
		message := fmt.Sprintf("annotation %s asks for %s, which this controller does not support",
			strconv.Quote(key), foreign.Feature)
		p.creationProblem(event.Unsupported, message)
		if foreign.Unmanageable && p.Class.InheritsFromLBC {
			p.Unmanageable = message
		}
		return true
	}
	return false
}
