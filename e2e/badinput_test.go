package e2e

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestBadConfigStopsStartUp(t *testing.T) {
	l := newLab(t)
	for _, bad := range []struct{ section, key, value string }{
		{"NodeFilter", "ControlPlaneNodes", "sometimes"},
		{"NodeFilter", "Selector", "pool in (gpu"},
		{"LoadBalancer", "Profile", "fullest"},
	} {
		controller := l.StartController(lab.Controller{
			Config: "[" + bad.section + "]\n" + bad.key + " = " + bad.value + "\n",
		})
		if controller.Wait() == 0 {
			t.Errorf("a bad %s gave exit code 0", bad.key)
		}
		contains(t, "the log", controller.Log(), bad.key, bad.value)
	}
	equal(t, "AWS calls", l.Gateway.Calls().String(), "")
}

func TestBadServiceGetsOneWarningAndNoWrite(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	bad := []lab.ServiceEdit{
		lab.Annotate("cross-zone-load-balancing-enabled", "maybe"),
		lab.Annotate("healthcheck-interval", "soon"),
	}
	services := bothKinds(l, bad...)
	for _, service := range services {
		contains(t, "the warning", l.WaitForWarning(service, "SyncLoadBalancerFailed").Message,
			"cross-zone-load-balancing-enabled", "maybe", "healthcheck-interval", "soon")
		equal(t, "number of warnings", len(l.Events(service, v1.EventTypeWarning)), 1)
	}
	equal(t, "writes", l.Gateway.Calls().Writes().String(), "")

	t.Log("once mended and broken again, its live load balancer still follows the nodes")
	for _, service := range services {
		l.EditService(service, lab.Unannotate("cross-zone-load-balancing-enabled"),
			lab.Unannotate("healthcheck-interval"))
	}
	waitForSyncs(t, l, services, 1)
	for _, service := range services {
		l.EditService(service, bad...)
	}
	l.WaitForQuiet()
	l.AddWorker("b")
	l.EditNode("a", lab.Taint("karpenter.sh/disrupted"))
	waitForTargets(t, l, services, "b")

	l.DeleteServices(services...)
	l.NothingLeft()
}

func TestUnusableNodesHoldUpNoOthers(t *testing.T) {
	l := newLab(t)
	ambiguous := lab.Machine{
		SecurityGroups: []string{l.CreateSecurityGroup("one", nil), l.CreateSecurityGroup("two", nil)},
	}
	l.Join("ambiguous-groups", l.Launch(1, ambiguous)[0])
	unknown := l.Join("unknown", lab.Instance{ID: "i-0123456789abcdef0", Zone: lab.Region + "a"})
	terminated := l.AddWorker("terminated")
	l.Terminate(terminated.ID)
	l.AddWorker("a")
	l.StartController(lab.Controller{})

	services := bothKinds(l)
	waitForSyncs(t, l, services, 1)
	for _, service := range services {
		contains(t, "the targets of "+service.Name, " "+strings.Join(l.Targets(service)[80], " ")+" ", " a ")
	}
	l.NeverRegistered(unknown, terminated)
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}
