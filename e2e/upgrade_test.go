package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var fullCluster = cluster{id: "full", config: underFull.Config, services: (*site).addFull}

func TestUpgradeOfLoadBalancersThatTheReleaseMade(t *testing.T) {
	released := releasedBinary(t)
	t.Parallel()
	for i, c := range append(slices.Clone(clusters), fullCluster) {
		t.Run(c.id, func(t *testing.T) {
			s := newSite(t, c, credentials(i))
			if c.id == fullCluster.id {
				s.EnableIPv6()
			}
			for _, service := range s.services {
				// A new Service is refused for these.
				s.EditService(service, lab.Unannotate("nlb-target-type"), lab.Unannotate("name"))
			}
			s.provide(t, released)
			s.upgrade(t)
			s.changeNodes()
			s.DeleteServices(s.services...)
			s.NothingLeft()
		})
	}
}

// An earlier chart set the full profile, and today's sets none.
func TestUpgradeFromFullToNoProfile(t *testing.T) {
	released := releasedBinary(t)
	s := newSite(t, fullCluster)
	s.EnableIPv6()
	if !isFirstRelease(t, released) {
		// The default of this depends on the profile, and only the first release's NLBs keep it dormant.
		s.EditService(s.service("nlb-own-group"), set("manage-backend-security-group-rules", "false"))
	}
	s.provide(t, released)
	s.cluster.config = ""
	s.upgrade(t)
}

func TestUpgradeKeepsDormantValuesDormant(t *testing.T) {
	released := releasedBinary(t)
	s := newSite(t, clusters[0])
	s.replayIncumbent(t)
	s.provide(t, released)
	s.end(t, s.upgrade(t))
	t.Log("the new record alone is enough")
	s.upgrade(t)

	ignored := s.service("nlb-ignored")
	proxyProtocol := func() string { return s.liveNLB(t, ignored).groupAttribute("proxy_protocol_v2.enabled") }
	s.EditService(ignored, set("cross-zone-load-balancing-enabled", "true"))
	s.WaitUntil("an edit of another value", func() error {
		return errorUnless(s.liveNLB(t, ignored).attribute("load_balancing.cross_zone.enabled") == "true")
	})
	s.changeNodes()
	equal(t, "the dormant proxy protocol", proxyProtocol(), "false")
	equal(t, "the dormant security groups", s.NLB(ignored).SecurityGroups, nil)

	s.DeleteServices(s.services...)
	s.revokeUnprovenRule(t)
	s.NothingLeft()
}

func TestUpgradeRevertsWhatTheReleaseSet(t *testing.T) {
	const routing = "dns_record.client_routing_policy"
	released := releasedBinary(t)
	s := newSite(t, cluster{id: "reverts", config: underFull.Config, services: func(s *site) {
		s.add("web", lab.AsNLB, set("additional-resource-tags", "team=net"),
			set("attributes", routing+"=availability_zone_affinity"),
			set("target-group-attributes", "deregistration_delay.timeout_seconds=30"))
	}})
	web := s.services[0]
	read := func() map[string]string {
		nlb := s.liveNLB(t, web)
		return map[string]string{
			"tag": nlb.tag("team"), "routing": nlb.attribute(routing),
			"delay": nlb.groupAttribute("deregistration_delay.timeout_seconds"),
		}
	}
	s.provide(t, released)
	s.end(t, s.upgrade(t))
	equal(t, "what the release set", read(),
		map[string]string{"tag": "[net net net]", "routing": "availability_zone_affinity", "delay": "30"})

	// With the controller down, only the record can tell who set them.
	s.EditService(web, lab.Unannotate("additional-resource-tags"), lab.Unannotate("attributes"),
		lab.Unannotate("target-group-attributes"))
	s.start(s.Binary())
	waitForValues(s.Lab, "the defaults", read,
		map[string]string{"tag": "[unset unset unset]", "routing": "any_availability_zone", "delay": "300"})
	s.DeleteServices(web)
	s.NothingLeft()
}

func TestUpgradeFinishesReplacements(t *testing.T) {
	released := releaseWithLifecycle(t)
	s := newSite(t, cluster{id: "replacing", services: func(s *site) {
		s.add("unpublished", lab.AsNLB, replaceWithOverlap("0s"))
		s.add("overlapping", replaceWithOverlap("1h"))
	}})
	unpublished, overlapping := s.services[0], s.services[1]
	life := &gateway.TargetLife{}
	s.Gateway.Intercept(life.Intercept)
	controller := s.start(released)
	public, classic := s.WaitForHostname(unpublished), s.WaitForHostname(overlapping)
	beginStalledReplacement(s.Lab, life, unpublished)
	s.EditService(overlapping, lab.AsNLB)
	nlb := waitForOtherHostname(s.Lab, overlapping, classic)
	s.WaitUntil("the overlap to begin", func() error { return errorUnless(s.overlapEnd(overlapping) != "") })
	s.WaitForQuiet()
	s.end(t, controller)
	balancers, overlapEnd := s.Hostnames(), s.overlapEnd(overlapping)
	equal(t, "the number of load balancers", len(balancers), 4)

	s.upgrade(t)
	equal(t, "the end of the overlap", s.overlapEnd(overlapping), overlapEnd)
	s.AddWorker("c")
	s.WaitForRoutes(public, unpublished, "a", "b", "c")
	s.WaitForRoutes(classic, overlapping, "a", "b", "c")

	life.Kill("")
	s.EditService(overlapping, set("replacement-overlap", "0s"))
	internal := waitForOtherHostname(s.Lab, unpublished, public)
	equal(t, "the release's successor is published", slices.Contains(balancers, internal), true)
	s.WaitForHostnames(internal, nlb)
	s.WaitForRoutes(internal, unpublished, "a", "b", "c")
	s.WaitForRoutes(nlb, overlapping, "a", "b", "c")
	s.DeleteServices(s.services...)
	s.NothingLeft()
}

func TestUpgradeKeepsAdoptedLoadBalancers(t *testing.T) {
	released := releaseWithLifecycle(t)
	s := newSite(t, cluster{id: "adopting", services: func(s *site) { s.addBoth("first", retain) }})
	controller := s.start(released)
	first := s.services
	waitForSyncs(t, s.Lab, first, 1)
	balancers := s.Hostnames()
	s.DeleteServices(first...)
	s.services = nil
	s.add("clb-second", set("adopt", lab.BalancerName(first[0])))
	s.add("nlb-second", set("adopt", lab.BalancerName(first[1])), lab.AsNLB)
	s.waitForRoutes("a", "b")
	s.WaitForQuiet()
	s.end(t, controller)
	equal(t, "the load balancers after the adoption", s.Hostnames(), balancers)

	s.upgrade(t)
	s.AddWorker("c")
	s.waitForRoutes("a", "b", "c")
	s.DeleteServices(s.services...)
	s.NothingLeft()
}

func TestUpgradeKeepsServicesWithAClass(t *testing.T) {
	released := releaseWithLifecycle(t)
	s := newSite(t, cluster{id: "classes", services: func(s *site) {
		s.user, s.cluster.config = lab.ControllerUser, s.AllowClasses()
		s.add("class", lab.WithClass)
		s.add("named", lab.WithClass, set("name", "chosen"))
		s.add("replaced", lab.WithClass, replaceWithOverlap("0s"))
	}})
	controller := s.start(released)
	s.waitForRoutes("a", "b")
	replaced := s.service("replaced")
	internal := s.Hostname(replaced)
	s.EditService(replaced, set("scheme", "internet-facing"))
	s.WaitForHostnames(s.Hostname(s.service("class")), s.Hostname(s.service("named")),
		waitForOtherHostname(s.Lab, replaced, internal))
	settle(s.Lab)
	s.end(t, controller)

	s.upgrade(t)
	s.AddWorker("c")
	s.waitForRoutes("a", "b", "c")
	s.DeleteServices(s.services...)
	s.NothingLeft()
}

func releasedBinary(t *testing.T) string {
	t.Helper()
	if os.Getenv("RELEASED") == "" {
		t.Skip("RELEASED does not name a binary of an earlier release")
	}
	return os.Getenv("RELEASED")
}

func isFirstRelease(t *testing.T, released string) bool {
	t.Helper()
	version := shared.NewAWS(t).Start(nil, released, "--version")
	equal(t, "the exit code of --version", version.Wait(), 0)
	return strings.Contains(version.Log(), "ae1cee8")
}

// releaseWithLifecycle is releasedBinary for a test of classes, replacing or adopting.
func releaseWithLifecycle(t *testing.T) string {
	t.Helper()
	released := releasedBinary(t)
	if isFirstRelease(t, released) {
		t.Skip("the release lacks this feature")
	}
	return released
}

func (s *site) addFull() {
	dualStack := ipFamilies(v1.IPFamilyPolicyRequireDualStack)
	ownGroup := set("security-groups", s.names["own-group"])

	s.add("nlb-backend-group", lab.AsNLB)
	s.add("nlb-dual-stack", lab.AsNLB, dualStack, lab.SourceRanges("192.0.2.0/24", "2001:db8::/32"))
	s.add("nlb-sni", lab.AsNLB, sslCerts("a", "b", "c"), set("alpn-policy", "HTTP2Preferred"))
	s.add("nlb-attributes", lab.AsNLB, webPorts,
		set("attributes", "dns_record.client_routing_policy=availability_zone_affinity"),
		set("listener-attributes.TCP-80", "tcp.idle_timeout.seconds=600"),
		set("target-group-attributes", "deregistration_delay.timeout_seconds=30"),
		set("target-group-attributes.443", "deregistration_delay.timeout_seconds=5"))
	s.addBoth("tags", set("additional-resource-tags", "team=net,empty="))
	s.add("nlb-no-group", lab.AsNLB, set("disable-nlb-sg", "true"), lab.SourceRanges("192.0.2.0/24"))
	s.addBoth("own-group", ownGroup)
	s.add("nlb-own-and-backend", lab.AsNLB, ownGroup, set("manage-backend-security-group-rules", "true"))
	// Both ports need one node port, and add would give them two.
	s.services = append(s.services, s.CreateService("nlb-tcp-udp", lab.AsNLB, tcpAndUDP(53, 31053)))
}

// upgrade starts the built binary, and checks that it syncs every Service and changes nothing but its record.
func (s *site) upgrade(t *testing.T) *lab.Process {
	t.Helper()
	before := len(s.Gateway.Calls())
	hostnames, syncs, failures := map[string]string{}, map[string]int{}, map[string][]string{}
	for _, service := range s.services {
		hostnames[service.Name], syncs[service.Name] = s.WaitForHostname(service), syncers(s.Lab, service)
		failures[service.Name] = s.failures(service)
	}

	controller := s.start(s.Binary())
	for _, service := range s.services {
		waitForSyncs(t, s.Lab, []*v1.Service{service}, syncs[service.Name]+1)
		s.WaitUntil("the record of "+service.Name+" to move", func() error { return checkRecord(s.Service(service)) })
	}
	s.WaitForQuiet()
	settle(s.Lab)
	equal(t, "writes after the swap", s.Gateway.Calls()[before:].Writes().String(), "")
	for _, service := range s.services {
		equal(t, "the hostname of "+service.Name, s.Hostname(service), hostnames[service.Name])
		equal(t, "the failures of "+service.Name, s.failures(service), failures[service.Name])
	}
	return controller
}

// checkRecord returns an error unless the record is in the status, and only there.
func checkRecord(service *v1.Service) error {
	if text, found := service.Annotations[recordAnnotation]; found {
		return fmt.Errorf("the annotation %s is still %s", recordAnnotation, text)
	}
	condition := meta.FindStatusCondition(service.Status.Conditions, recordCondition)
	if condition == nil || condition.Status != metav1.ConditionTrue || condition.Reason != "Recorded" {
		return fmt.Errorf("the condition %s is %v", recordCondition, condition)
	}
	var content struct{ Version int }
	if err := json.Unmarshal([]byte(condition.Message), &content); err != nil || content.Version != 2 {
		return fmt.Errorf("the record is not JSON of version 2: %s", condition.Message)
	}
	return nil
}

// failures lists the Service's warnings of a failure, or about its record.
func (s *site) failures(service *v1.Service) (messages []string) {
	for _, event := range s.Events(service, v1.EventTypeWarning) {
		if strings.HasSuffix(event.Reason, "Failed") || strings.Contains(event.Message, recordAnnotation) {
			messages = append(messages, event.Reason+": "+event.Message)
		}
	}
	return sorted(messages)
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)

// overlapEnd reads the time in the condition LoadBalancerSynced, or "".
func (s *site) overlapEnd(service *v1.Service) string {
	if synced := meta.FindStatusCondition(s.Service(service).Status.Conditions, "LoadBalancerSynced"); synced != nil {
		return timestamp.FindString(synced.Message)
	}
	return ""
}

func (s *site) service(name string) *v1.Service {
	return s.services[slices.IndexFunc(s.services, func(service *v1.Service) bool { return service.Name == name })]
}

func (s *site) liveNLB(t *testing.T, service *v1.Service) liveNLB {
	return liveNLB{NLB: s.NLB(service), t: t, l: s.Lab, service: service}
}

// waitForRoutes waits until the load balancer that each Service publishes has these nodes.
func (s *site) waitForRoutes(nodes ...string) {
	for _, service := range s.services {
		s.WaitForRoutes(s.WaitForHostname(service), service, nodes...)
	}
}
