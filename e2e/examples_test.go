package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestExamplesGetTheirLoadBalancers(t *testing.T) {
	l := newLab(t)
	l.EnableIPv6()
	l.AddWorker("edge", lab.Label("node-restriction.kubernetes.io/pool", "edge"))
	l.StartController(lab.Controller{})
	folder := filepath.Join(shared.Root, "deploy", "examples")
	index := string(must(os.ReadFile(filepath.Join(folder, "README.md")))(t))
	paths := l.ExampleFiles()
	equal(t, "number of examples in the index", strings.Count(index, ".yaml)"), len(paths))
	var services []*v1.Service
	for _, path := range paths {
		contains(t, "the index", index, "("+filepath.Base(path)+")")
		services = append(services, l.ApplyExample(path))
	}
	for _, service := range services {
		l.WaitForHostname(service)
		if service.Annotations["service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"] != "ip" {
			l.WaitForTargets(service, "edge")
		}
		equal(t, service.Name+" is Classic", l.Classic(service) != nil, strings.HasPrefix(service.Name, "classic"))
	}
	wantNoWarnings(t, l, services...)

	for _, service := range services {
		if service.Name == "deletion-protection" {
			l.EditService(service, lab.Unannotate("attributes"))
		}
	}
	l.DeleteServices(services...)
	l.NothingLeft()
}
