package e2e

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestANewServiceIsAnInternalNLBOnceLBCsClassIsServed(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{Config: l.AllowClasses()})
	web := l.CreateService("web")
	l.WaitForTargets(web, "a")
	equal(t, "a Classic load balancer", l.Classic(web) != nil, false)
	equal(t, "the scheme", string(l.NLB(web).Scheme), "internal")
}

func TestWhatANewServiceGetsByDefault(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	withCertificate := lab.Annotate("ssl-cert", "arn:aws:acm:us-east-1:123456789012:certificate/web")

	proxied := l.CreateService("proxied", lab.AsNLB, lab.Local, lab.Annotate("proxy-protocol", "*"))
	l.WaitForTargets(proxied, "a")
	group := l.NLB(proxied).Listeners[0].Group
	equal(t, "the check with proxy protocol", words(group.HealthCheckProtocol, *group.HealthCheckPort),
		"TCP traffic-port")

	slip := l.CreateService("slip", withCertificate, lab.Annotate("ssl-ports", "htps"))
	contains(t, "the refusal", l.WaitForWarning(slip, "SyncLoadBalancerFailed").Message, "ssl-ports")

	asked := l.Gateway.Calls().Where(func(call gateway.Call) bool { return call.Params.Has("IncludeManagedResources") })
	equal(t, "calls for managed resources", asked.String(), "")
}

func TestAPlainNLBIsMadeWithoutThePermissionForItsGroups(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{PolicyArgs: []string{"--without=nlb-security-groups"}})
	web := l.CreateService("web", lab.AsNLB)
	l.WaitForTargets(web, "a")
	equal(t, "its groups", len(l.NLB(web).SecurityGroups), 0)
	equal(t, "denied", l.Denied(), []string{"ec2:GetSecurityGroupsForVpc"})
	l.DeleteServices(web)
	l.NothingLeft()
}

func TestDoctorFailsForAGateThatCannotOpen(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	must(l.Kube.CoreV1().Pods(lab.Namespace).Create(t.Context(), &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "gated"},
		Spec: v1.PodSpec{
			Containers:     []v1.Container{{Name: "web", Image: "example.com/web"}},
			ReadinessGates: []v1.PodReadinessGate{{ConditionType: "cloud-provider-aws-elb/target-healthy"}},
		},
	}, metav1.CreateOptions{}))(t)
	bindings := l.Kube.RbacV1().ClusterRoleBindings()
	must(0, bindings.Delete(t.Context(), "aws-cloud-controller-manager:pods", metav1.DeleteOptions{}))(t)
	report := newOperator(t, l, "").run(1, "doctor", "--as", lab.ControllerUser)
	contains(t, "the report", words(report), "may not list, watch pods, so the readiness gate of")
}
