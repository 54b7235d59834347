package spec

import (
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Names that are needed outside the table as well.
const (
	nameType                  = "type"
	nameTargetType            = "nlb-target-type"
	nameName                  = "name"
	nameProfile               = "profile"
	nameInternal              = "internal"
	nameScheme                = "scheme"
	nameSubnets               = "subnets"
	nameTags                  = "additional-resource-tags"
	nameDraining              = "connection-draining-enabled"
	nameCrossZone             = "cross-zone-load-balancing-enabled"
	nameAccessLog             = "access-log-enabled"
	nameAccessLogBucket       = "access-log-s3-bucket-name"
	nameAccessLogPrefix       = "access-log-s3-bucket-prefix"
	nameCertificate           = "ssl-cert"
	nameSSLPorts              = "ssl-ports"
	nameBackendProtocol       = "backend-protocol"
	nameTargetGroupAttributes = "target-group-attributes"
)

// annotations, with lbcAnnotations added, declares every annotation once. docs/annotations.md is made from it.
var annotations = []annotation{
	{
		name: nameType, kinds: both, value: early("`nlb`, `classic`, `external`, `nlb-ip`"),
		byDefault: "the cluster's `DefaultType`",
		meaning: "The kind of load balancer; fixed at creation. " +
			"`external` and `nlb-ip` hand the Service to another controller, or to [a class](pod-targets.md#classes).",
	}, {
		name: nameTargetType, kinds: both, value: early("`instance`, `ip`"), byDefault: "`instance`",
		meaning: "`ip` makes [pods the targets](pod-targets.md) of an NLB. " +
			"An edit [switches a live NLB](pod-targets.md#changing-the-target-type).",
	}, {
		name: nameProfile, kinds: both, value: early("`compatible`, `full`"), byDefault: "the cluster's `Profile`",
		meaning: "`full` applies every dormant value. `compatible` does as kubernetes/cloud-provider-aws does.",
	}, {
		name: nameInternal, kinds: both, value: early("`true` or `false`"), byDefault: "the cluster's `DefaultScheme`",
		meaning: "Anything but an empty value or exactly `false` makes it internal. Fixed at creation.",
	}, {
		name: nameScheme, kinds: both, byDefault: "from `internal`",
		value: into(oneOf("internal", "internet-facing"), func(p *parser) *string { return &p.scheme }),
		meaning: "Another way to say `internal`. If the two disagree, " +
			"the load balancer is internal, but under `full`, `scheme` decides.",
	}, {
		name: nameSubnets, kinds: both, byDefault: "discovered",
		value:   into(listOf(named("subnet IDs or `Name` tags")), func(p *parser) *[]string { return &p.Subnets }),
		meaning: "One subnet per zone. Under `compatible` an NLB does not follow edits.",
	}, {
		name: "eip-allocations", kinds: networkOnly,
		value: into(listOf(elasticIP), func(p *parser) *[]string { return &p.ElasticIPs }),
		meaning: "One Elastic IP per subnet, in the order of `subnets`, else of zone names. " +
			"A zone keeps its address, even if its subnet changes.",
	}, {
		name: "private-ipv4-addresses", kinds: networkOnly,
		value:   into(listOf(ipv4Address), func(p *parser) *[]string { return &p.PrivateAddresses }),
		meaning: "One address per subnet of an internal NLB, ordered as for `eip-allocations`.",
	}, {
		name: "security-groups", kinds: both, byDefault: "a group made for the Service",
		ignored: &withoutManagedGroups, restrictsAccess: true,
		value: reader{"list of `sg-…`; on an NLB, `Name` tags too", (*parser).readGivenGroups},
		meaning: "Your own groups. Their rules are never edited, and alone decide who may connect, " +
			"so a new Service that also has source ranges is refused.",
	}, {
		name: "extra-security-groups", kinds: both,
		value:   into(listOf(prefixed("sg-")), func(p *parser) *[]string { return &p.SecurityGroups.Extra }),
		meaning: "Groups attached as well, and never edited or deleted.",
	}, {
		name:      v1.AnnotationLoadBalancerSourceRangesKey,
		kinds:     both,
		byDefault: "`0.0.0.0/0`",
		value:     reader{listOf(cidr).describe, (*parser).readSourceRanges},
		meaning:   "Who may connect. `spec.loadBalancerSourceRanges` wins.",
	}, {
		name: "target-node-labels", kinds: both, byDefault: "all nodes", selectsNodes: true,
		value:   reader{"list of `key=value` or `key`", (*parser).readNodeLabels},
		meaning: "Labels that a target must all have.",
	}, {
		name: "target-node-selector", kinds: both, byDefault: "all nodes", selectsNodes: true,
		value:   reader{"label selector", (*parser).readNodeSelector},
		meaning: "As `kubectl get nodes -l`, with `!=`, `in`, `notin` and `!key`.",
	}, {
		name: "control-plane-nodes", kinds: both, byDefault: "the cluster's `ControlPlaneNodes`", selectsNodes: true,
		value: into(oneOf(cloudconfig.ControlPlaneAuto, cloudconfig.ControlPlaneNever, cloudconfig.ControlPlaneAlways),
			func(p *parser) *cloudconfig.ControlPlaneMode { return &p.Nodes.ControlPlane }),
		meaning: "When control-plane nodes may be targets. It cannot loosen a cluster's `never`.",
	}, {
		name: nameTags, kinds: both,
		value: into(pairs[awsapi.Tags](), func(p *parser) *awsapi.Tags { return &p.Tags }),
		meaning: "Tags for all of the Service's resources. Tags that others set are kept, " +
			"and ownership tags cannot be overwritten.",
	}, {
		name: nameCertificate, kinds: both,
		value: into(listOf(prefixed("arn:")), func(p *parser) *[]string { return &p.certificates }),
		meaning: "The ACM or IAM certificate with which the load balancer ends TLS. An NLB takes several: " +
			"the first is the default, and clients choose the others by SNI.",
	}, {
		name:      nameSSLPorts,
		kinds:     both,
		value:     early("list of port numbers or names, or `*`"),
		byDefault: "all TCP ports",
		meaning:   "The Service ports that get the certificate.",
	}, {
		name: "ssl-negotiation-policy", kinds: both, byDefault: "`" + DefaultTLSPolicy + "`",
		value:   into(policyName, func(p *parser) *string { return &p.TLSPolicy }),
		meaning: "A predefined ELB security policy.",
	}, {
		name: nameBackendProtocol, kinds: both, value: early("`tcp`, `ssl`, `http`, `https`"), byDefault: "`tcp`",
		meaning: "What the pods speak. A Classic port with a certificate is HTTPS for `http` and `https`; " +
			"one without is HTTP for `http`, else TCP. An NLB heeds only `ssl`, on TLS ports.",
	}, {
		name: "proxy-protocol", kinds: both, ignored: &onAnNLB, byDefault: "off",
		value: into(oneOf("*"), func(p *parser) *string { return &p.proxyProtocol }),
		meaning: "Proxy protocol on all ports: version 1 on Classic, 2 on an NLB. " +
			"The pods must switch at the same moment.",
	}, {
		name: nameTargetGroupAttributes, kinds: networkOnly,
		value: into(attributeList, func(p *parser) *Attributes { return &p.targetGroupAttributes }),
		meaning: "Any target group attribute, " +
			"such as `preserve_client_ip.enabled` or `deregistration_delay.timeout_seconds`.",
	}, {
		name: nameCrossZone, kinds: both, byDefault: "`false`",
		value:   into(boolean, func(p *parser) *bool { return &p.Classic.CrossZone }),
		meaning: "Send traffic to targets in every zone.",
	}, {
		name: nameAccessLog, kinds: both, byDefault: "`false`",
		value:   into(boolean, func(p *parser) *bool { return &p.Classic.AccessLog.Enabled }),
		meaning: "Write access logs to S3.",
	}, {
		name: nameAccessLogBucket, kinds: both,
		value:   into(text, func(p *parser) *string { return &p.Classic.AccessLog.Bucket }),
		meaning: "The bucket for access logs.",
	}, {
		name: nameAccessLogPrefix, kinds: both,
		value:   into(text, func(p *parser) *string { return &p.Classic.AccessLog.Prefix }),
		meaning: "The key prefix for access logs.",
	}, {
		name: "access-log-emit-interval", kinds: classicOnly, byDefault: "60",
		value:   into(emitInterval, func(p *parser) *int32 { return &p.Classic.AccessLog.Interval }),
		meaning: "Minutes between access log files.",
	}, {
		name: nameDraining, kinds: classicOnly, byDefault: "`true`; `false` under `compatible`",
		value: into(optional(boolean), func(p *parser) **bool { return &p.Classic.Draining }),
		meaning: "Let connections to a deregistered node finish. " +
			"An inherited load balancer gets the default just before its first deregistration.",
	}, {
		name: "connection-draining-timeout", kinds: classicOnly, byDefault: "300",
		value:   into(number(1, 3600), func(p *parser) *int32 { return &p.Classic.DrainingTimeout }),
		meaning: "Seconds that draining may take.",
	}, {
		name: "connection-idle-timeout", kinds: classicOnly, byDefault: "60",
		value:   into(number(1, 4000), func(p *parser) *int32 { return &p.Classic.IdleTimeout }),
		meaning: "Seconds after which an idle connection is closed.",
	}, {
		name: "healthcheck-protocol", kinds: both, ignored: &withSharedProbes, byDefault: "see below",
		value: into(oneOf(traffic.TCP, traffic.HTTP, traffic.HTTPS, traffic.SSL), func(p *parser) *traffic.Protocol {
			return &p.health.Protocol
		}),
		meaning: "The health check's protocol. `SSL` is for Classic only.",
	}, {
		name: nameHealthPort, kinds: both, ignored: &withSharedProbes, byDefault: "see below",
		value:   reader{"port number, Service port name or `traffic-port`", (*parser).readHealthPort},
		meaning: "The port that is checked. A name stands for that port's node port, or with pods its `targetPort`.",
	}, {
		name: "healthcheck-path", kinds: both, ignored: &withSharedProbes, byDefault: "see below",
		value:   into(urlPath, func(p *parser) *string { return &p.health.Path }),
		meaning: "The path of an HTTP or HTTPS check.",
	}, {
		name: "healthcheck-interval", kinds: both, byDefault: "see below",
		value: into(number(minHealthInterval, MaxHealthInterval), func(p *parser) *int32 {
			return &p.health.Interval
		}),
		meaning: "Seconds between checks.",
	}, {
		name: "healthcheck-timeout", kinds: both, ignored: &onAnNLB, byDefault: "see below",
		value: into(number(2, 120), func(p *parser) *int32 { return &p.health.Timeout }),
		meaning: "Seconds to wait for an answer: below the interval and at most 60 on Classic, " +
			"at most the interval on an NLB.",
	}, {
		name: "healthcheck-healthy-threshold", kinds: both, byDefault: "see below",
		value:   into(number(2, 10), func(p *parser) *int32 { return &p.health.Healthy }),
		meaning: "Passes in a row that make a node healthy.",
	}, {
		name: "healthcheck-unhealthy-threshold", kinds: both, byDefault: "see below",
		value:   into(number(2, 10), func(p *parser) *int32 { return &p.health.Unhealthy }),
		meaning: "Failures in a row that make a node unhealthy.",
	},
}
