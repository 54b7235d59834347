package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// plugin runs kubectl with the binary installed as its plugin, and with no flag for AWS or the config.
func plugin(t *testing.T, l *lab.Lab) func(wantCode int, args ...string) string {
	folder := t.TempDir()
	for _, name := range []string{"kubectl-aws_elb", "kubectl_complete-aws_elb"} {
		must("", os.Symlink(l.Binary(), filepath.Join(folder, name)))(t)
	}
	env := []string{"PATH=" + folder, "KUBECONFIG=" + l.Kubeconfig("admin", "system:masters")}
	return func(wantCode int, args ...string) string {
		t.Helper()
		process := l.Start(env, shared.Program(t, "kubectl"), args...)
		if code := process.Wait(); code != wantCode {
			t.Fatalf("kubectl %v exited with %d:\n%s", args, code, process.Log())
		}
		return strings.Join(strings.Fields(process.Log()), " ")
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in: %s", part, got)
		}
	}
}

func TestADeadPortShowsEverywhere(t *testing.T) {
	l := newLab(t)
	life := &gateway.TargetLife{}
	l.Gateway.Intercept(life.Intercept)
	l.AddWorker("a")
	l.AddWorker("other-pool", lab.Label("pool", "other"))
	l.StartController(lab.Controller{
		Config: "[NodeFilter]\nSelector = pool != other\n[LoadBalancer]\nHealthInterval = 1m",
	})
	web := l.CreateService("web", lab.AsNLB, lab.Ports(v1.ProtocolTCP, 80, 443))
	kubectl := plugin(t, l)
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerServing", "--timeout=90s")
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerSynced")
	wantText(t, kubectl(0, "aws-elb", "status", "-A"), "default web True True "+l.WaitForHostname(web))
	wantText(t, kubectl(0, "__complete", "aws-elb", "explain", ""), "web :4")
	wantText(t, kubectl(0, "aws-elb", "--help"), "kubectl aws-elb [command]")
	kubectl(0, "aws-elb", "plan", "-n", "default", "--request-timeout=20s")

	watch := l.Command("status", "--watch")
	life.Kill(fmt.Sprint(web.Spec.Ports[1].NodePort))
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerServing=false", "--timeout=90s")
	const problem = "port 443 has no healthy target: Target.FailedHealthChecks"
	wantText(t, kubectl(1, "aws-elb", "status"), "web False True "+problem)
	wantText(t, kubectl(1, "aws-elb", "status", "-o", "json"), `"reason": "NoHealthyTarget"`)
	wantText(t, kubectl(0, "aws-elb", "explain", "web"),
		"Port 80: 1 of 1 healthy.", "Port 443: has no healthy target: Target.FailedHealthChecks",
		"the Service has no Ready pod",
		"other-pool no absent SelectorMismatch")
	l.WaitUntil("the watch to show it", func() error { return errorUnless(strings.Contains(watch.Log(), problem)) })

	life.Kill("")
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerServing", "--timeout=90s")
	kubectl(0, "aws-elb", "status")

	l.EditService(web, lab.Annotate("internal", "true"))
	wantText(t, kubectl(2, "aws-elb", "plan", "web"), "replacement-policy: replace")
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerSynced=false")
}

func errorUnless(holds bool) error {
	if holds {
		return nil
	}
	return errors.New("it does not")
}

func TestCommandsFindTheClusterFromItsNodes(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a", lab.Label(v1.LabelTopologyRegion, lab.Region))
	l.CreateService("web")
	wantText(t, plugin(t, l)(1, "aws-elb", "plan"), "create Classic load balancer", "no cloud config")
}
