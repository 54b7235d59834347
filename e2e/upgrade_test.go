package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var fullCluster = cluster{id: "full", config: underFull.Config, services: (*site).addFull}

func TestUpgradeAndRollBack(t *testing.T) {
	forEachUpgrade(t, func(t *testing.T, s *site, released string) {
		s.provide(t, released)
		s.end(t, s.succeed(t, s.Binary(), 2))

		t.Log("the release takes them back")
		s.succeed(t, released, 3)
		s.changeNodes()
		s.DeleteServices(s.services...)
		s.NothingLeft()
	})
}

// The release's chart set the full profile, and today's sets none.
func TestUpgradeFromFullToNoProfile(t *testing.T) {
	forEachUpgrade(t, func(t *testing.T, s *site, released string) {
		if s.cluster.id != fullCluster.id {
			t.Skip("it has no profile to drop")
		}
		s.provide(t, released)
		s.cluster.config = ""
		s.succeed(t, s.Binary(), 2)
	})
}

// This follows the way back in CHANGELOG.md.
func TestUpgradeLeavesNewBalancersFitForTheRelease(t *testing.T) {
	forEachUpgrade(t, func(t *testing.T, s *site, released string) {
		for i, service := range s.services {
			s.services[i] = s.EditService(service, func(service *v1.Service) {
				// A new Service is refused for these.
				delete(service.Annotations, annotationPrefix+"nlb-target-type")
				delete(service.Annotations, annotationPrefix+"name")
			})
		}
		s.provide(t, s.Binary())
		for i, service := range s.services {
			edits := []lab.ServiceEdit{set("profile", "full")}
			if s.Classic(service) != nil {
				edits = append(edits, set("connection-draining-enabled", "true"))
			} else if service.Name == "nlb-udp" {
				edits = append(edits, set("healthcheck-protocol", "HTTP"), set("healthcheck-port", "10256"),
					set("healthcheck-path", "/healthz"))
			}
			s.services[i] = s.EditService(service, edits...)
		}
		s.succeed(t, released, 2)
	})
}

const annotationPrefix = "service.beta.kubernetes.io/aws-load-balancer-"

// The keys of the record that each side has no use for, and drops.
var (
	unusedByThisBuild = regexp.MustCompile(`^(inherited-)?source-group:`)
	unusedByRelease   = regexp.MustCompile(
		`^(owned|kind|dormant|dormant-for|new-[a-z-]+):|^setting:(connection-draining|node-rules)$`)
)

// forEachUpgrade runs a test on the takeover clusters and on one under the full profile.
func forEachUpgrade(t *testing.T, test func(t *testing.T, s *site, released string)) {
	released := os.Getenv("RELEASED")
	if released == "" {
		t.Skip("RELEASED does not name a binary of the last release")
	}
	t.Parallel()
	for i, c := range append(slices.Clone(clusters), fullCluster) {
		t.Run(c.id, func(t *testing.T) {
			s := newSite(t, c, credentials(i))
			if c.id == fullCluster.id {
				enableIPv6(t, s.Lab)
			}
			test(t, s, released)
		})
	}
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

// succeed starts a binary as the nth controller to run, and checks that it syncs every Service and changes nothing.
func (s *site) succeed(t *testing.T, binary string, nth int) *lab.Process {
	t.Helper()
	before, records := len(s.Gateway.Calls()), s.records(t)
	if s.cluster.id == fullCluster.id && len(records) == 0 {
		t.Fatalf("no Service has the annotation %s", recordAnnotation)
	}
	for _, service := range s.services {
		// With any more, the wait below would end before this controller had done anything.
		equal(t, "controllers that have synced "+service.Name, syncers(s.Lab, service), nth-1)
	}

	controller := s.start(binary)
	waitForSyncs(t, s.Lab, s.services, nth)
	s.WaitForQuiet()
	equal(t, "writes after the swap", s.Gateway.Calls()[before:].Writes().String(), "")

	kept, unused := s.records(t), unusedByRelease
	if binary == s.Binary() {
		unused = unusedByThisBuild
	}
	for _, service := range s.services {
		for _, key := range records[service.Name] {
			if !slices.Contains(kept[service.Name], key) && !unused.MatchString(key) {
				t.Errorf("the record of %s has lost %s", service.Name, key)
			}
		}
		for _, event := range s.Events(service, v1.EventTypeWarning) {
			if strings.HasSuffix(event.Reason, "Failed") || strings.Contains(event.Message, recordAnnotation) {
				t.Errorf("%s has the warning %s: %s", service.Name, event.Reason, event.Message)
			}
		}
	}
	return controller
}

// records reads the keys of each Service that has a record, in the last release's format.
func (s *site) records(t *testing.T) map[string][]string {
	t.Helper()
	keys := map[string][]string{}
	services := must(s.Kube.CoreV1().Services(lab.Namespace).List(t.Context(), metav1.ListOptions{}))(t)
	for _, service := range services.Items {
		text, found := service.Annotations[recordAnnotation]
		if !found {
			continue
		}
		var stored struct{ Keys []string }
		if err := json.Unmarshal([]byte(text), &stored); err != nil || len(stored.Keys) == 0 {
			t.Errorf("the release finds no keys in the record of %s, %q: %v", service.Name, text, err)
		}
		keys[service.Name] = stored.Keys
	}
	return keys
}
