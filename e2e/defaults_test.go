package e2e

import (
	"fmt"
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

func TestAccessLogsAreDroppedUnderAClass(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{Config: l.AllowClasses()})
	web := l.CreateService("web", lab.WithClass,
		lab.Annotate("attributes", "access_logs.s3.enabled=true,access_logs.s3.bucket=logs"))
	l.WaitForTargets(web, "a")
	l.EditService(web, lab.Unannotate("attributes"))
	l.WaitUntil("the logs to stop", func() error {
		return errorUnless(liveNLB{l.NLB(web), t, l, web}.attribute("access_logs.s3.enabled") == "false")
	})
	l.WaitForQuiet()
	wantNoWarnings(t, l, web)
}

func TestWhatANewServiceGetsByDefault(t *testing.T) {
	l := newLab(t)
	second := l.CreateSecurityGroup("second", map[string]string{l.ClusterTag(): "owned"})
	l.Join("a", l.Launch(1, lab.Machine{SecurityGroups: []string{l.NodeSecurityGroup, second}})[0])
	l.StartController(lab.Controller{})
	withCertificate := lab.Annotate("ssl-cert", "arn:aws:iam::123456789012:server-certificate/web")

	proxied := l.CreateService("proxied", lab.AsNLB, lab.Local, lab.Annotate("proxy-protocol", "*"))
	l.WaitForTargets(proxied, "a")
	group := l.NLB(proxied).Listeners[0].Group
	equal(t, "the check with proxy protocol", words(group.HealthCheckProtocol, *group.HealthCheckPort),
		"TCP traffic-port")
	equal(t, "one of two tagged groups has rules", len(l.Rules(min(second, l.NodeSecurityGroup))) > 0, true)

	mixed := l.CreateService("mixed", lab.Ports(v1.ProtocolTCP, 80, 8443), withCertificate,
		lab.Annotate("ssl-ports", "8443"), lab.Annotate("backend-protocol", "https"))
	l.WaitForTargets(mixed, "a")
	equal(t, "the check of a plain port", *l.Classic(mixed).HealthCheck.Target,
		fmt.Sprint("TCP:", mixed.Spec.Ports[0].NodePort))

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
