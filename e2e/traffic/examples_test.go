//go:build linux

package traffic

import (
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// exampleChecks holds what each example promises, beyond an answer to a plain client.
var exampleChecks = map[string]func(site, *v1.Service){
	"classic-https": func(s site, service *v1.Service) {
		_, got := s.reach(service, client{port: 443, tls: true})
		want(s, "X-Forwarded-For", got.forwardedFor, dataplane.InternetClient)
	},
	"deletion-protection": func(s site, service *v1.Service) {
		s.reach(service, client{})
		s.DeleteServices(s.EditService(service, lab.Unannotate("attributes")))
	},
	"dns": func(s site, service *v1.Service) {
		s.reach(service, client{source: dataplane.VPCClient, port: 53})
		s.reach(service, client{source: dataplane.VPCClient, port: 53, udp: true})
	},
	"dual-stack": func(s site, service *v1.Service) {
		s.reach(service, client{})
		s.reach(service, client{source: dataplane.IPv6Client})
	},
	"internal": func(s site, service *v1.Service) {
		addresses, _ := s.reach(service, client{source: dataplane.VPCClient})
		s.wantNothing(client{}, addresses...)
	},
	"local": seesTheClient,
	"proxy-protocol": func(s site, service *v1.Service) {
		s.EditService(service, func(service *v1.Service) { service.Spec.Selector["app"] = "proxied" })
		seesTheClient(s, service)
	},
	"shared-nlb": func(s site, service *v1.Service) {
		s.reach(service, client{})
		s.reach(service, client{port: 8080})
	},
	"source-ranges": func(s site, service *v1.Service) {
		addresses, _ := s.reach(service, client{})
		s.wantNothing(client{source: dataplane.OtherInternetClient}, addresses...)
	},
	"sticky-sessions": func(s site, service *v1.Service) {
		s.waitForHealth(service, "healthy", 3)
		addresses, _ := s.reach(service, client{})
		want(s, "pods of one client", len(s.podsBehind(addresses[len(addresses)-1], client{}, 60)), 1)
	},
	"tls": func(s site, service *v1.Service) { s.reach(service, client{port: 443, tls: true}) },
}

func seesTheClient(s site, service *v1.Service) {
	_, got := s.reach(service, client{})
	want(s, "the client", got.client, dataplane.InternetClient)
}

func TestEachExampleAnswers(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 3}, func(s site) {
		s.EnableIPv6()
		s.EditNode("worker-1", lab.Label("node-restriction.kubernetes.io/pool", "edge"))
		s.deploy("web", 3)
		s.deploy("proxied", 1, withArgs("-proxy-protocol"))
		s.deploy("dns", 1, withArgs("-port=53"))
		s.run("all", func(s site) {
			for _, path := range s.ExampleFiles() {
				s.parallel(strings.TrimSuffix(filepath.Base(path), ".yaml"), func(s site) {
					if service := s.ApplyExample(path); exampleChecks[service.Name] != nil {
						exampleChecks[service.Name](s, service)
					} else {
						s.reach(service, client{})
					}
				})
			}
		})
	})
}
