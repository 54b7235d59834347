package e2e

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func replaceWithOverlap(overlap string) lab.ServiceEdit {
	return func(service *v1.Service) {
		set("replacement-policy", "replace")(service)
		set("replacement-overlap", overlap)(service)
	}
}

func waitForOtherHostname(l *lab.Lab, service *v1.Service, old string) (hostname string) {
	l.WaitUntil(service.Name+" to get a new hostname", func() error {
		hostname = l.Hostname(service)
		return errorUnless(hostname != old && hostname != "")
	})
	return hostname
}

// beginStalledReplacement makes a public NLB's Service internal, and returns once its successor waits for a healthy
// target. It gets one after life.Kill("").
func beginStalledReplacement(l *lab.Lab, life *gateway.TargetLife, service *v1.Service) {
	life.Kill(fmt.Sprint(service.Spec.Ports[0].NodePort))
	l.EditService(service, set("internal", "true"))
	// It is a Warning because the public one still serves.
	l.WaitForWarning(service, "Replacing")
}

func TestABadDeletionPolicyDeletesNothingDuringAnOverlap(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	web := l.CreateService("web", lab.AsNLB, replaceWithOverlap("keep"))
	public := l.WaitForHostname(web)
	l.EditService(web, set("internal", "true"))
	l.WaitForHostnames(public, waitForOtherHostname(l, web, public))
	l.WaitForQuiet()
	resources := l.Resources()

	l.EditService(web, set("deletion-policy", "retian"))
	startDeleting(t, l, web)
	l.WaitForEvent(web, v1.EventTypeNormal, "DeletingLoadBalancer")
	waitForEvent(l, web, v1.EventTypeWarning, "SyncLoadBalancerFailed", "deletion-policy")
	settle(l)
	equal(t, "resources", l.Resources(), resources)
	equal(t, "finalizers", l.Service(web).Finalizers, []string{"service.kubernetes.io/load-balancer-cleanup"})

	l.EditService(web, set("deletion-policy", "delete"))
	waitUntilGone(t, l, web)
	l.NothingLeft()
}
