//go:build linux

package traffic

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// worker-2 is alone in its zone.
func TestLoadBalancerFeatures(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 3}, func(s site) {
		for _, worker := range s.Workers {
			want(s, "the zone of "+worker.Name, s.Node(worker.Name).Labels[v1.LabelTopologyZone], worker.Zone)
		}
		s.deploy("web", 3)
		s.deploy("proxied", 3, withArgs("-proxy-protocol"))
		s.run("all", func(s site) {
			s.parallel("client addresses", clientAddresses)
			s.parallel("proxy protocol", proxyProtocol)
			s.parallel("stickiness", stickiness)
			s.parallel("zones", zones)
			s.parallel("health", healthChecks)
			s.parallel("Classic does not fail open", classicFailsClosed)
		})
	})
}

var fastChecks = all(lab.Annotate("healthcheck-interval", "5"), lab.Annotate("healthcheck-timeout", "3"),
	lab.Annotate("healthcheck-healthy-threshold", "2"), lab.Annotate("healthcheck-unhealthy-threshold", "2"))

var httpChecks = all(fastChecks, lab.Annotate("healthcheck-protocol", "http"),
	lab.Annotate("healthcheck-path", "/healthz"))

var crossZone = lab.Annotate("cross-zone-load-balancing-enabled", "true")

func clientAddresses(s site) {
	for name, c := range map[string]struct {
		kind      lab.ServiceEdit
		preserved bool
	}{
		"nodes":          {all(nlbToNodes, lab.Local), true},
		"nodes-hidden":   {all(nlbToNodes, lab.Local, attributes(",preserve_client_ip.enabled=false")), false},
		"pods":           {nlbToPods, false},
		"pods-preserved": {all(nlbToPods, attributes(",preserve_client_ip.enabled=true")), true},
		"classic":        {all(classic, lab.Local), false},
	} {
		s.parallel(name, func(s site) {
			_, got := s.reach(s.expose(name, "web", c.kind), client{})
			want(s, got.client+" is the client", got.client == dataplane.InternetClient, c.preserved)
		})
	}
}

func proxyProtocol(s site) {
	for name, kind := range map[string]lab.ServiceEdit{
		"proxied-nodes": nlbToNodes, "proxied-local": all(nlbToNodes, lab.Local), "proxied-classic": classic,
		// These pods answer no health check that lacks the header.
		"proxied-pods": all(nlbToPods, httpChecks),
	} {
		s.parallel(name, func(s site) {
			service := s.expose(name, "proxied", kind, lab.Annotate("proxy-protocol", "*"))
			s.waitForHealth(service, "healthy", 3)
			_, got := s.reach(service, client{})
			want(s, "the client", got.client, dataplane.InternetClient)
		})
	}
	s.parallel("without", func(s site) {
		s.waitForHealth(s.expose("unproxied", "proxied", nlbToPods, httpChecks), "unhealthy", 3)
	})
}

func stickiness(s site) {
	service := s.expose("sticky", "web", nlbToPods, crossZone,
		func(service *v1.Service) { service.Spec.SessionAffinity = v1.ServiceAffinityClientIP })
	s.waitForHealth(service, "healthy", 3)
	addresses, _ := s.reach(service, client{})
	want(s, "pods of one client", len(s.podsBehind(addresses[0], client{}, 60)), 1)

	s.EditService(service, func(service *v1.Service) { service.Spec.SessionAffinity = v1.ServiceAffinityNone })
	s.waitForPods(addresses[0], 3)
}

func (s site) waitForPods(address netip.Addr, count int) {
	s.t.Helper()
	s.WaitUntil(fmt.Sprint(count, " pods to answer"), func() error {
		if pods := s.podsBehind(address, client{}, 60); len(pods) != count {
			return fmt.Errorf("they are %v", pods)
		}
		return nil
	})
}

func zones(s site) {
	service := s.expose("zones", "web", nlbToPods)
	s.waitForHealth(service, "healthy", 3)
	time.Sleep(time.Second)
	addresses, _ := s.reach(service, client{})
	want(s, "zones in DNS", len(addresses), 2)
	want(s, "pods in the first zone", len(s.podsBehind(addresses[0], client{}, 60)), 1)
	want(s, "pods in the second zone", len(s.podsBehind(addresses[1], client{}, 60)), 2)

	s.EditService(service, crossZone)
	s.waitForPods(addresses[0], 3)
}

func healthChecks(s site) {
	s.deploy("failing", 3)
	service := s.expose("failing", "failing", nlbToPods, httpChecks)
	s.waitForHealth(service, "healthy", 3)
	time.Sleep(time.Second)
	addresses, _ := s.reach(service, client{})
	alone, shared := addresses[0], addresses[1]

	failed, err := client{path: "/fail"}.ask(shared)
	s.must(err)
	s.waitForHealth(service, "unhealthy", 1)
	s.waitForPods(shared, 1)
	want(s, "connections to the unhealthy pod", s.podsBehind(shared, client{}, 60)[failed.pod], 0)

	s.podsBehind(alone, client{path: "/fail"}, 1)
	s.waitForHealth(service, "unhealthy", 2)
	s.WaitUntil("the zone without a healthy target to leave DNS", func() error {
		if left, err := (client{}).resolve(s.Hostname(service)); len(left) != 1 || left[0] != shared {
			return fmt.Errorf("it has %v: %w", left, err)
		}
		return nil
	})

	s.podsBehind(shared, client{path: "/fail"}, 1)
	s.waitForHealth(service, "unhealthy", 3)
	s.waitForPods(shared, 2)
	addresses, _ = s.reach(service, client{})
	want(s, "zones in DNS when it fails open", len(addresses), 2)
}

func classicFailsClosed(s site) {
	s.deploy("closing", 1)
	service := s.expose("closing", "closing", classic, httpChecks)
	s.waitForHealth(service, "healthy", 3)
	addresses, _ := s.reach(service, client{path: "/fail"})
	s.waitForHealth(service, "unhealthy", 3)
	time.Sleep(time.Second)
	s.wantNothing(client{}, addresses...)
}
