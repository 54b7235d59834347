package loadbalancer

import (
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// inherit makes a load balancer as the incumbent would, and has a controller with no Profile take it over.
func (h *harness) inherit(name string, edits ...serviceEdit) {
	h.t.Helper()
	h.config.LoadBalancer.Profile = cloudconfig.ProfileCompatible
	h.restart()
	// The incumbent makes a load balancer whatever it has to ignore.
	h.addService(name, edits...)
	asked := h.service(name).DeepCopy()
	h.editService(name, sources(), unannotate("security-group-prefix-lists"))
	h.converge(name)
	h.edit(name, func(s *v1.Service) {
		s.Spec = asked.Spec
		for key, value := range asked.Annotations {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, value)
		}
	})
	h.config.LoadBalancer.Profile = cloudconfig.ProfileUnset
	h.loseRecord(name)
}

// loseRecord restarts the controller without a Service's record, which must change nothing in AWS.
func (h *harness) loseRecord(name string) {
	h.t.Helper()
	h.editService(name, withoutRecord)
	h.restart()
	h.events = nil
	equal(h, "writes at first sight", h.writesOf(func() { h.followNodes(); h.converge(name) }), nil)
}

func (h *harness) dormant(name string) []string {
	var names []string
	for _, value := range h.explained(name).Dormant {
		names = append(names, value.Name)
	}
	slices.Sort(names)
	return names
}

// ignoredValues holds two values for each annotation that the incumbent ignores on an NLB, and that need no group.
var ignoredValues = map[string][2]string{
	"proxy-protocol-per-target-group": {"80", "80,443"},
	"healthcheck-timeout":             {"3", "4"},
	"healthcheck-success-codes":       {"200", "204"},
	"alpn-policy":                     {"HTTP2Only", "HTTP1Only"},
	"ip-address-type":                 {"dualstack", "DualStack"},
	"attributes":                      {"zonal_shift.config.enabled=true", "zonal_shift.config.enabled=True"},
	"listener-attributes.TCP-80":      {"tcp.idle_timeout.seconds=100", "tcp.idle_timeout.seconds=200"},
	"target-group-attributes.80": {
		"deregistration_delay.timeout_seconds=10", "deregistration_delay.timeout_seconds=20",
	},
}

func withIgnoredValues(s *v1.Service) {
	for _, edit := range []serviceEdit{
		asNLB, ports(tcp(80, 30080), tcp(443, 30443)), annotate("healthcheck-protocol", "http"),
		annotate("ssl-cert", "arn:aws:acm:us-east-1:123456789012:certificate/a"), annotate("ssl-ports", "443"),
	} {
		edit(s)
	}
	for name, values := range ignoredValues {
		annotate(name, values[0])(s)
	}
}

func TestEditingADormantValueWakesItAndNoOther(t *testing.T) {
	all := slices.Sorted(maps.Keys(ignoredValues))
	for name, values := range ignoredValues {
		for how, restarts := range map[string]bool{"watched": false, "while the controller is down": true} {
			t.Run(name+"/"+how, func(t *testing.T) {
				h := newHarness(t)
				h.addWorkers("w1")
				h.inherit("web", withIgnoredValues)
				equal(h, "dormant", h.dormant("web"), all)
				equal(h, "warnings", len(h.eventsWith("Warning IgnoredSetting", "is dormant")), len(all))

				// What the edit should do is what it does for a Service that has no other such value.
				alone := newHarness(t)
				alone.addWorkers("w1")
				alone.inherit("web", withIgnoredValues, func(s *v1.Service) {
					for _, other := range all {
						unannotate(other)(s)
					}
				})
				want := alone.writesOf(func() { alone.edit("web", annotate(name, values[1])) })
				equal(h, "the value has an effect", len(want) > 0, true)

				h.editService("web", annotate(name, values[1]))
				if restarts {
					h.restart()
				}
				equal(h, "writes", h.writesOf(func() { h.converge("web") }), want)
				equal(h, "dormant afterwards", h.dormant("web"),
					slices.DeleteFunc(slices.Clone(all), func(other string) bool { return other == name }))
			})
		}
	}
}

func TestOtherEditsWakeNothing(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.inherit("web", asNLB, proxyProtocol)
	h.edit("web", ports(tcp(80, 31080)), annotate("proxy-protocol", " * "), annotate("healthcheck-timeout", "3"))
	equal(h, "proxy protocol and timeout",
		show(h.proxyProtocol("web"), h.nlb("web").TargetGroups[0].HealthCheck.Timeout), "false 3")

	balancer := h.balancerName("web")
	h.aws.Edit(func(s *fake.Snapshot) { delete(s.NLBs, balancer) })
	h.must(h.checkDrift("web"))
	equal(h, "proxy protocol of the rebuilt NLB", h.proxyProtocol("web"), "false")
	h.wantOpenOnlyTo("web", "0.0.0.0/0")
}

func TestTheFullProfileWakesEverythingForGood(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.inherit("web", asNLB, proxyProtocol, ports(udp(53, 30053)))
	equal(h, "dormant", h.dormant("web"), []string{"proxy-protocol", "udp-health-check.53"})
	h.edit("web", fullProfile)
	h.edit("web", unannotate("profile"))
	equal(h, "proxy protocol and check",
		show(h.proxyProtocol("web"), h.nlb("web").TargetGroups[0].HealthCheck.Port), "true 10256")
	equal(h, "dormant afterwards", h.dormant("web"), nil)
}

func TestTakeoverWritesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		configure func(*cloudconfig.Config)
		edits     []serviceEdit
		dormant   []string
	}{
		"plain":          {func(*cloudconfig.Config) {}, nil, nil},
		"managed groups": {managedGroups, nil, []string{"nlb-security-groups"}},
		"malformed value": {
			managedGroups, []serviceEdit{annotate("proxy-protocol", "yes")},
			[]string{"nlb-security-groups", "proxy-protocol"},
		},
		"shared probes": {sharedProbes, []serviceEdit{annotate("healthcheck-port", "81")},
			[]string{"healthcheck-port"}},
		"IPv6": {
			sharedProbes, []serviceEdit{families(v1.IPv4Protocol, v1.IPv6Protocol)}, []string{"ip-families"},
		},
		"hidden client IPs": {sharedProbes, []serviceEdit{hideClientIPs}, []string{"client-ip-rules"}},
		"a value that AWS has": {
			func(*cloudconfig.Config) {}, []serviceEdit{
				proxyProtocol, annotate("target-group-attributes", spec.ProxyProtocolKey+"=true"),
			},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, c.configure)
			h.addWorkers("w1")
			h.inherit("web", append(c.edits, asNLB)...)
			equal(h, "dormant", h.dormant("web"), c.dormant)
			h.editService("web", withoutRecord)
			equal(h, "dormant before any controller has run", h.dormant("web"), c.dormant)
		})
	}
}

func TestAValueThatCannotBeReadIsDormant(t *testing.T) {
	h := newHarness(t)
	h.inherit("web", asNLB, proxyProtocol, annotate("target-group-attributes", spec.StickinessKey+"=true"))
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.loseRecord("web")
	h.aws.AllowOnly()
	h.restart()
	equal(h, "writes once IAM allows them", h.writesOf(func() { h.converge("web") }), nil)
}

func TestIgnoredSubnetsAndTagsStayDormant(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	public := h.aws.PublicSubnets
	h.inherit("web", asNLB, annotate("subnets", public[0]))
	h.editService("web", annotate("subnets", public[0]+","+public[1]), annotate("additional-resource-tags", "a=b"))
	h.loseRecord("web")
	equal(h, "dormant", h.dormant("web"), []string{"additional-resource-tags", "subnets"})
	h.wantOneEvent("Warning IgnoredSetting", "annotation subnets is dormant")
	equal(h, "writes of an edit", h.writesOf(func() { h.edit("web", annotate("subnets", public[0]+","+public[2])) }),
		[]string{"SetSubnets"})
}

func TestALostRecordPutsNothingToSleepThatAWSHas(t *testing.T) {
	for name, edit := range map[string]func(*harness) serviceEdit{
		"every value": func(*harness) serviceEdit { return withIgnoredValues },
		"prefix list": func(*harness) serviceEdit { return onlyThePrefixList },
		"UDP":         func(*harness) serviceEdit { return ports(udp(53, 30053)) },
		"the operator's groups": func(h *harness) serviceEdit {
			return annotate("security-groups", h.operatorGroup("mine", nil))
		},
		"extra groups": func(h *harness) serviceEdit {
			return annotate("extra-security-groups", h.operatorGroup("mine", nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1")
			h.create("web", asNLB, edit(h))
			h.loseRecord("web")
			equal(h, "dormant", h.dormant("web"), nil)
		})
	}
}

func TestALostRecordAndAnEditDoNotOpenAnNLB(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB, onlyThePrefixList)
	h.editService("web", withoutRecord, ports(tcp(81, 30081), tcp(82, 30082)))
	h.restart()
	h.converge("web")
	h.wantOpenOnlyTo("web", prefixList)
}

func TestACopiedRecordPutsNothingToSleep(t *testing.T) {
	h := newHarness(t)
	h.inherit("web", asNLB, proxyProtocol)
	h.create("copy", func(s *v1.Service) { s.Annotations = maps.Clone(h.service("web").Annotations) })
	equal(h, "proxy protocol", h.proxyProtocol("copy"), "true")
}

func TestAnEarlierReleasesUDPCheckStaysUnderFull(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1")
	h.create("dns", asNLB, ports(udp(53, 30053)), annotate("healthcheck-port", "traffic-port"))
	h.editService("dns", unannotate("healthcheck-port"))
	h.loseRecord("dns")
	equal(h, "dormant", h.dormant("dns"), []string{"udp-health-check.53"})
}

func TestADormantRestrictionWarnsAtEachStartAndFailsDoctor(t *testing.T) {
	for name, c := range map[string]struct {
		configure func(*cloudconfig.Config)
		edits     []serviceEdit
		warning   string
	}{
		"prefix list": {managedGroups, []serviceEdit{onlyThePrefixList}, "keeps nobody out"},
		"hidden client IPs": {sharedProbes, []serviceEdit{sources(office), hideClientIPs},
			"cannot enforce source ranges"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, c.configure)
			h.addWorkers("w1")
			h.inherit("web", append(c.edits, asNLB)...)
			h.wantOneEvent("Warning", c.warning)
			h.restart()
			h.converge("web")
			equal(h, "warnings after two starts", len(h.eventsWith("Warning", c.warning)), 2)

			var failures []string
			for _, finding := range inspect.Checkup(h.ctx, h.view()) {
				if finding.Status == inspect.Fail {
					failures = append(failures,
						show(finding.Check, finding.Message, strings.Contains(finding.Fix, c.warning)))
				}
			}
			equal(h, "failures", failures, []string{"access default/web is more open than it asks to be true"})
		})
	}
}

func TestAnEditThatAnInheritedNLBCannotEnforceIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ before, edit serviceEdit }{
		"hiding client IPs": {sources(office), hideClientIPs},
		"adding ranges":     {hideClientIPs, sources(office)},
		"leaving Local":     {func(s *v1.Service) { sources(office)(s); hideClientIPs(s); local(32000)(s) }, local(0)},
		"adding IPv6":       {sources(office), annotate("ip-address-type", "dualstack")},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1")
			h.inherit("web", asNLB, c.before)
			h.editService("web", c.edit)
			equal(h, "writes", h.writesOf(func() { h.wantError(h.ensure("web"), "cannot enforce source ranges") }), nil)
		})
	}
}

func TestAnNLBThatIsInheritedWithoutTargetsGetsNodeRulesForItsFirst(t *testing.T) {
	h := newHarness(t, managedGroups)
	h.inherit("web", asNLB, annotate("security-groups", h.operatorGroup("mine", nil)))
	h.addWorkers("w1")
	h.followNodes()
	equal(h, "whom the nodes admit", h.peers(h.aws.NodeSecurityGroup), []string{"0.0.0.0/0"})
}

func TestAPrefixListThatWakesIsAdmittedByTheNodes(t *testing.T) {
	h := newHarness(t, managedGroups)
	h.addWorkers("w1")
	h.inherit("web", asNLB, annotate("security-group-prefix-lists", "pl-1"))
	h.edit("web", onlyThePrefixList)
	equal(h, "clients", h.peers(h.nlb("web").SecurityGroupIDs...), []string{prefixList})
	equal(h, "the nodes admit them", slices.Contains(h.peers(h.aws.NodeSecurityGroup), prefixList), true)
}

func TestASlipInAnAppliedValueIsRefusedAndNotPutToSleep(t *testing.T) {
	for name, values := range map[string][2]string{
		"security-group-prefix-lists": {prefixList, "pl_1"}, "proxy-protocol": {"*", "true"},
	} {
		h := newHarness(t, full)
		h.addWorkers("w1")
		h.create("web", asNLB, annotate(name, values[0]))
		// The record of ae1cee8 says what is applied, and nothing of what is dormant.
		old, err := record.Read(h.service("web"))
		h.must(err)
		hints := old.Hints[0]
		hints.KnowsDormant = false
		h.editService("web", annotate(name, values[1]), withRecord(old.WithHints(0, hints).Encode()))
		h.config.LoadBalancer.Profile = cloudconfig.ProfileUnset
		h.restart()
		equal(h, "writes", h.writesOf(func() { h.wantError(h.ensure("web"), name) }), nil)
	}
}

func TestAValueThatAWSCannotShowIsDormant(t *testing.T) {
	h := newHarness(t)
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.inherit("web", asNLB, annotate("manage-backend-security-group-rules", "false"),
		annotate("additional-resource-tags", "a=b"))
	equal(h, "dormant", h.dormant("web"), []string{"additional-resource-tags", "manage-backend-security-group-rules"})
}

func TestWakingIPv6LeavesTheNodeRulesDormant(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.inherit("web", asNLB, hideClientIPs, annotate("ip-address-type", "dualstack"))
	h.edit("web", annotate("ip-address-type", "DualStack"))
	equal(h, "dormant", h.dormant("web"), []string{"client-ip-rules"})
}

func TestDroppingTheFullProfileAtAnUpgradeWritesNothing(t *testing.T) {
	h := newHarness(t, full)
	h.addWorkers("w1")
	h.create("web", asNLB, annotate("security-groups", h.operatorGroup("mine", nil)), proxyProtocol)
	h.config.LoadBalancer.Profile = cloudconfig.ProfileUnset
	h.loseRecord("web")
	equal(h, "dormant", h.dormant("web"), []string{"backend-group"})
}
