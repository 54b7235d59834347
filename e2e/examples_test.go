package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestExamplesGetTheirLoadBalancers(t *testing.T) {
	l := newLab(t)
	enableIPv6(t, l)
	l.AddWorker("edge", lab.Label("node-restriction.kubernetes.io/pool", "edge"))
	l.StartController(lab.Controller{})
	address := func() string { return *must(l.EC2.AllocateAddress(t.Context(), nil))(t).AllocationId }
	placeholders := strings.NewReplacer(
		"subnet-0aaaaaaaaaaaaaaaa", l.PublicSubnets[0].ID, "subnet-0bbbbbbbbbbbbbbbb", l.PublicSubnets[1].ID,
		"eipalloc-0aaaaaaaaaaaaaaaa", address(), "eipalloc-0bbbbbbbbbbbbbbbb", address(),
		"arn:aws:acm:us-east-1:123456789012:certificate/", certificatePrefix,
		// kubectl takes the namespace from its context.
		"\nmetadata:\n", "\nmetadata:\n  namespace: "+lab.Namespace+"\n")

	folder := filepath.Join(shared.Root, "deploy", "examples")
	index := string(must(os.ReadFile(filepath.Join(folder, "README.md")))(t))
	paths := must(filepath.Glob(filepath.Join(folder, "*.yaml")))(t)
	equal(t, "number of examples in the index", strings.Count(index, ".yaml)"), len(paths))
	var services []*v1.Service
	for _, path := range paths {
		contains(t, "the index", index, "("+filepath.Base(path)+")")
		l.Apply(l.WriteFile([]byte(placeholders.Replace(string(must(os.ReadFile(path))(t))))))
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		services = append(services,
			must(l.Kube.CoreV1().Services(lab.Namespace).Get(t.Context(), name, metav1.GetOptions{}))(t))
	}
	for _, service := range services {
		l.WaitForHostname(service)
		l.WaitForTargets(service, "edge")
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
