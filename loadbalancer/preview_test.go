package loadbalancer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// planned returns a line for each change in the Service's preview.
func (h *harness) planned(name string) string {
	h.t.Helper()
	inspector, err := inspect.New(h.ctx, h.view())
	h.must(err)
	previews, err := inspector.Preview(h.ctx, []*v1.Service{h.service(name)})
	h.must(err)
	equal(h, "error", previews[0].Error, "")
	var text strings.Builder
	for _, step := range previews[0].Steps {
		for _, change := range step.Changes {
			fmt.Fprintf(&text, "%s: %s: %q to %q\n", step.Resource, change.Field, change.Old, change.New)
		}
	}
	return text.String()
}

func (h *harness) explained(name string) inspect.Explanation {
	h.t.Helper()
	inspector, err := inspect.New(h.ctx, h.view())
	h.must(err)
	explanation := inspector.Explain(h.ctx, []*v1.Service{h.service(name)})[0]
	if explanation.Error != "" {
		h.t.Fatalf("%s", explanation.Error)
	}
	return explanation
}

func TestPreviewOfAManifestShowsAFirstTag(t *testing.T) {
	h := newHarness(t)
	h.create(svcName, asNLB)
	manifest := h.service(svcName).DeepCopy()
	annotate("additional-resource-tags", "team=a")(manifest)
	inspector, err := inspect.New(h.ctx, h.view())
	h.must(err)
	services, _ := inspector.Applied([]*v1.Service{manifest})
	previews, err := inspector.Preview(h.ctx, services)
	h.must(err)
	writes := h.writesOf(func() { h.edit(svcName, annotate("additional-resource-tags", "team=a")) })
	equal(h, "steps, and writes of the edit", show(len(previews[0].Steps), len(writes)), "4 4")
}

func TestExplainWarnsOfANamesake(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.create(svcName, kind)
		h.aws.Cluster.ID = "restored"
		equal(h, "warns",
			containsAll(strings.Join(h.explained(svcName).Warnings, ""), []string{"tagged for another cluster"}), true)
	})
}

func TestPreviewShowsEachNLBSetting(t *testing.T) {
	for name, c := range map[string]struct {
		with []serviceEdit
		edit serviceEdit
		want []string
	}{
		"TCP_UDP": {nil, ports(tcp(80, 30080), udp(80, 30080)), []string{
			`listener 80: protocol: "TCP" to "TCP_UDP"`,
		}},
		"dual-stack": {nil, dualStack, []string{`address type: "ipv4" to "dualstack"`, "::/0"}},
		"source NAT": {[]serviceEdit{dualStack}, ports(udp(53, 30053)), []string{
			`IPv6 source NAT: "off" to "on"`, `address type: "" to "ipv6"`,
		}},
		"prefix lists": {nil, annotate("security-group-prefix-lists", "pl-1"), []string{`pl-1"`, `0.0.0.0/0" to ""`}},
		"backend rules": {nil, annotate("manage-backend-security-group-rules", "false"),
			[]string{`security groups: "sg-`, "30000-32767"}},
		"PrivateLink": {nil, annotate("inbound-sg-rules-on-private-link-traffic", "off"),
			[]string{`PrivateLink traffic: "on" to "off"`}},
		"TLS": {nil, annotate("ssl-cert", certA), []string{
			`protocol: "TCP" to "TLS"`, `certificate: "" to "` + certA,
		}},
		"SNI": {[]serviceEdit{annotate("ssl-cert", certA+","+certB)}, annotate("ssl-cert", certA+","+certC),
			[]string{`SNI certificate: "" to "` + certC, certB + `" to ""`}},
		"ALPN": {withCert, annotate("alpn-policy", "HTTP2Only"), []string{`ALPN: "None" to "HTTP2Only"`}},
		"TLS policy": {withCert, annotate("ssl-negotiation-policy", tls12), []string{
			`TLS policy: "ELBSecurityPolicy-2016-08" to "` + tls12,
		}},
		"attributes": {nil, annotate("attributes", "deletion_protection.enabled=true"),
			[]string{`deletion_protection.enabled: "false" to "true"`}},
		"listener": {nil, annotate("listener-attributes.TCP-80", "tcp.idle_timeout.seconds=600"),
			[]string{`listener 80: tcp.idle_timeout.seconds: "350" to "600"`}},
		"target group": {nil, annotate("target-group-attributes.80", "deregistration_delay.timeout_seconds=5"),
			[]string{`timeout_seconds: "300" to "5"`}},
		"proxy protocol": {nil, annotate("proxy-protocol", "*"), []string{
			`proxy_protocol_v2.enabled: "false" to "true"`,
		}},
		"stickiness": {nil, sessionAffinity(v1.ServiceAffinityClientIP), []string{
			`stickiness.enabled: "false" to "true"`,
		}},
		"success codes": {withHTTP, annotate("healthcheck-success-codes", "200"),
			[]string{`success codes: "200-399" to "200"`}},
		"health timeout": {nil, annotate("healthcheck-timeout", "4"), []string{`health timeout: "10" to "4"`}},
		"tags": {[]serviceEdit{annotate("additional-resource-tags", "team=a")},
			annotate("additional-resource-tags", "team=b"), []string{`team: "a" to "b"`}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, full)
			h.addWorkers("w1")
			h.create(svcName, slices.Concat([]serviceEdit{asNLB, ports(tcp(80, 30080))}, c.with)...)
			equal(h, "plan before the edit", h.planned(svcName), "")
			h.editService(svcName, c.edit)
			if got := h.planned(svcName); !containsAll(got, c.want) {
				t.Errorf("the plan lacks one of %q:\n%s", c.want, got)
			}
			h.converge(svcName)
			equal(h, "plan after the sync", h.planned(svcName), "")
		})
	}
}

func TestPreviewOfUDPAddedToALivePortAgreesWithTheController(t *testing.T) {
	h := newHarness(t)
	h.create(svcName, asNLB, ports(tcp(53, 31053)))
	manifest, added := h.service(svcName).DeepCopy(), udp(53, 0)
	added.Name = "udp"
	ports(tcp(53, 0), added)(manifest)
	inspector, err := inspect.New(h.ctx, h.view())
	h.must(err)
	services, _ := inspector.Applied([]*v1.Service{manifest})
	previews, err := inspector.Preview(h.ctx, services)
	h.must(err)

	// In an update, the API server gives the new port a node port of its own.
	h.editService(svcName, ports(tcp(53, 31053), udp(53, 30000)))
	equal(h, "the verdict", previews[0].Error, fmt.Sprint(h.ensure(svcName)))
	equal(h, "it is refused", previews[0].IsRefused(), true)
}
