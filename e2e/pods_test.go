package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var ipTargets = lab.Annotate("nlb-target-type", "ip")

func TestARolloutOfGatedPodsKeepsItsHealthyTargets(t *testing.T) {
	const replicas, mayBeUnavailable = 20, 2
	l := newLab(t)
	life := &gateway.TargetLife{Initial: 3 * time.Second}
	l.Gateway.Intercept(life.Intercept)
	l.RunPods(2, 35)
	l.GatePods()
	config := l.AllowClasses()
	l.StartController(lab.Controller{Config: config})
	web := l.CreateService("web", lab.WithClass, ipTargets, lab.ToPods)
	l.WaitForHostname(web)
	l.Deploy("web", replicas, func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.FromInt32(mayBeUnavailable)),
		}
	})
	l.Deploy("of-no-service", 1)
	l.WaitForRollout("of-no-service")
	l.WaitForRollout("web")
	equal(t, "healthy targets once all are Ready", len(life.HealthySince()), replicas)

	stop := l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if left := len(life.HealthySince()) - len(call.Members("Targets.member")); call.Action == "DeregisterTargets" &&
			left < replicas-mayBeUnavailable {
			t.Errorf("a deregistration leaves %d healthy targets", left)
		}
		return next(ctx, call)
	})
	l.Roll("web")
	l.WaitForRollout("web")
	l.WaitForTargets(web, l.PodAddresses("web")...)
	stop()

	explain := l.Command("explain", "web", "--cloud-config", l.WriteFile([]byte(l.CloudConfig()+config)))
	if explain.Wait() != 0 || !strings.Contains(explain.Log(), "20 targets; AWS has 20 registered, 20 healthy.") {
		t.Errorf("explain printed:\n%s", explain.Log())
	}
	l.DeleteServices(web)
	l.NothingLeft()
	// Without its Service, no gate sticks.
	l.Roll("web")
	l.WaitForRollout("web")
}
