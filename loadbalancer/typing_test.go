package loadbalancer

import (
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func TestSlipInAPrivacyKeyCreatesNothing(t *testing.T) {
	for key, nearest := range map[string]string{
		"internl":  "aws-load-balancer-internal",
		"Internal": "aws-load-balancer-internal",
		"schema":   "aws-load-balancer-scheme",
		"service.kubernetes.io/aws-load-balancer-internal":     "service.beta.kubernetes.io/aws-load-balancer-internal",
		"service.beta.kubernetes.io/aws-loadbalancer-internal": "aws-load-balancer-internal",
		"source-ranges": "service.beta.kubernetes.io/load-balancer-source-ranges",
	} {
		t.Run(key, func(t *testing.T) {
			h := newHarness(t)
			h.addService("web", annotate(key, "true"))
			h.wantError(h.ensure("web"), key, nearest)
			equal(h, "writes", fake.Operations(h.aws.Writes()), nil)
		})
	}
}

func TestUnknownKeyOnALiveServiceOnlyWarns(t *testing.T) {
	h := newHarness(t)
	h.create("web")
	h.edit("web", annotate("internl", "true"), annotate("connection-idle-timeout", "90"),
		annotate("external-dns.alpha.kubernetes.io/aws-weight", "1"))
	h.wantOneEvent("Warning UnknownAnnotation")
	h.wantOneEvent("internl", "nearest is service.beta.kubernetes.io/aws-load-balancer-internal")
	equal(h, "idle timeout", h.classic("web").Attributes.IdleTimeout, 90)
}

func TestWaysToAskForInternal(t *testing.T) {
	for _, profile := range []cloudconfig.Profile{cloudconfig.ProfileCompatible, cloudconfig.ProfileFull} {
		h := newHarness(t, func(c *cloudconfig.Config) { c.LoadBalancer.Profile = profile })
		h.create("scheme", annotate("scheme", "internal"), asNLB)
		h.create("cidr", annotate("internal", "0.0.0.0/0"))
		h.create("false", annotate("internal", "False"))
		for _, name := range h.serviceNames() {
			equal(h, "scheme of "+name, h.scheme(name), "internal")
		}
		h.wantOneEvent("Warning DoubtfulSetting")
		h.wantOneEvent(`"False" means internal`)
	}
}

func namedPorts() serviceEdit {
	https := tcp(443, 30443)
	https.Name = "https"
	return ports(tcp(80, 30080), https, tcp(8443, 30843))
}

func TestLooseSpellingMeansTheCleanOneForANewService(t *testing.T) {
	h := newHarness(t)
	h.create("network", annotate("type", "NLB"), namedPorts(), annotate("ssl-cert", certA),
		annotate("ssl-ports", "https, 8443"))
	h.create("classic", annotate("backend-protocol", "HTTP"))
	h.restart()
	equal(h, "writes after a restart", h.writesOf(func() { h.converge("network"); h.converge("classic") }), nil)

	listeners := h.nlb("network").Listeners
	equal(h, "NLB protocols", show(listeners[0].Protocol, listeners[1].Protocol, listeners[2].Protocol), "TCP TLS TLS")
	equal(h, "Classic protocol", h.classic("classic").Listeners[0].Protocol, "HTTP")
	equal(h, "warnings", h.eventsWith("DoubtfulSetting"), nil)
}

func TestLooseSpellingChangesNoLiveLoadBalancer(t *testing.T) {
	// Each is made as the incumbent reads the loose spelling, and then given that spelling.
	for name, c := range map[string]struct {
		asRead []serviceEdit
		loose  string
	}{
		"type":             {nil, "NLB"},
		"backend-protocol": {nil, "HTTP"},
		"ssl-ports": {[]serviceEdit{namedPorts(), annotate("ssl-cert", certA), annotate("ssl-ports", "https")},
			"https, 8443"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.create("web", c.asRead...)
			h.restart()
			equal(h, "writes", h.writesOf(func() { h.edit("web", annotate(name, c.loose)) }), nil)
			h.wantOneEvent("Warning DoubtfulSetting", name, c.loose, "lower case")
		})
	}
}

func TestValuesThatMatchNothingAreNamed(t *testing.T) {
	h := newHarness(t)
	h.addNode("w1", label("pool", "edge"))
	h.create("web", annotate("ssl-cert", certA), annotate("ssl-ports", "80,https"),
		annotate("target-node-labels", "pool=egde"))
	h.wantOneEvent("Warning DoubtfulSetting", `ssl-ports: "https"`, "which has 80")
	h.wantOneEvent("Warning NoTargets", "pool=egde", "w1 has pool=edge")
}

func TestAWarningIsNotRepeatedForEachPort(t *testing.T) {
	h := newHarness(t, sharedProbes, compatible)
	h.create("web", asNLB, namedPorts(), annotate("healthcheck-port", "9000"))
	h.wantOneEvent("Warning IgnoredSetting", "healthcheck-port")
}
