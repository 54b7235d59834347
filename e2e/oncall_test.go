package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestTroubleDoesNotLookHealthy(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	args, readMetrics := serveMetrics(t)
	args = append(args, "--leader-elect=true", "--leader-elect-lease-duration=8s", "--leader-elect-renew-deadline=7s",
		"--leader-elect-retry-period=1s")
	controller := l.StartController(lab.Controller{Config: l.AllowClasses(), Args: args})
	web, classed := l.CreateService("web", lab.AsNLB), l.CreateService("classed", lab.WithClass)
	kubectl := plugin(t, l)
	kubectl(0, "wait", "service/web", "service/classed", "--for=condition=LoadBalancerServing", "--timeout=90s")
	hasMetric := func(line string) {
		l.WaitUntil(line, func() error {
			page, _ := readMetrics()
			return errorUnless(strings.Contains(string(page), "\ncloudprovider_aws_elb_"+line))
		})
	}
	hasMetric("leading 1")
	hasMetric(`sync_failing{namespace="default",service="web"} 0`)
	kubectl(0, "aws-elb", "status")

	t.Log("a bad value")
	l.EditService(web, lab.Annotate("healthcheck-interval", "soon"))
	hasMetric(`sync_failing{namespace="default",service="web"} 1`)
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerSynced=false")
	wantText(t, kubectl(1, "aws-elb", "status", "web"), "healthcheck-interval")
	equal(t, "another Service's row", strings.Contains(kubectl(0, "aws-elb", "status", "default/classed"), "web"),
		false)
	wantText(t, kubectl(2, "aws-elb", "status", "wbe"), "default/wbe is not there")
	l.EditService(web, lab.Unannotate("healthcheck-interval"))
	hasMetric(`sync_failing{namespace="default",service="web"} 0`)

	t.Log("a misspelt class")
	l.CreateService("slip", func(s *v1.Service) { s.Spec.LoadBalancerClass = new("service.k8s.aws/nbl") })
	wantText(t, kubectl(1, "aws-elb", "status", "slip"), "not served", `"service.k8s.aws/nbl" is not in`)

	t.Log("no controller")
	controller.Kill()
	l.WaitUntil("the lease to run out", func() error { return errorUnless(l.Command("status", "web").Wait() == 1) })
	wantText(t, kubectl(1, "aws-elb", "status", "web"), "web Unknown Unknown", "no controller leads")
	wantText(t, kubectl(1, "aws-elb", "doctor"), "No controller leads")

	t.Log("a class that has left the config")
	l.StartController(lab.Controller{})
	l.WaitUntil("the new config", func() error { return errorUnless(l.Command("status", "web").Wait() == 0) })
	wantText(t, kubectl(1, "aws-elb", "status", classed.Name), "not served: its class has left")
}

func TestCommandsSayWhyTheyCannotRead(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a", lab.Label(v1.LabelTopologyRegion, lab.Region))
	l.StartController(lab.Controller{Args: []string{"--cluster-name=shop"}})
	web := l.CreateService("web", lab.AsNLB)
	waitForSyncs(t, l, []*v1.Service{web}, 1)
	run := func(kubeconfig string, code int, args ...string) string {
		t.Helper()
		process := l.Start([]string{"KUBECONFIG=" + kubeconfig}, l.Binary(), args...)
		equal(t, fmt.Sprint("the exit code of ", args), process.Wait(), code)
		return strings.Join(strings.Fields(process.Log()), " ")
	}
	onCall := l.Kubeconfig("on-call")
	wantText(t, run(onCall, 2, "explain", "web"), `"on-call" cannot list`, "aws-elb-viewer")
	down := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: `+
		`c}}],
clusters: [{name: c, cluster: {server: "https://127.0.0.1:%d"}}]}`, lab.FreePort(t))
	wantText(t, run(l.WriteFile([]byte(down)), 2, "explain", "web"), "cannot read from Kubernetes",
		"connection refused")

	t.Log("the shipped role and policy are enough")
	l.Apply(staticPodFile("rbac-viewer.yaml"))
	kubectl := plugin(t, l)
	kubectl(0, "create", "clusterrolebinding", "on-call", "--clusterrole=aws-elb-viewer", "--user=on-call")
	kubectl(0, "wait", "service/web", "--for=condition=LoadBalancerServing", "--timeout=90s")
	policy, before := string(must(os.ReadFile(filepath.Join(shared.Root, "deploy", "iam",
		"read-only.json")))(t)), len(l.Gateway.Calls())
	for _, command := range []string{"status", "explain", "plan", "orphans"} {
		run(onCall, 0, command)
	}
	for _, call := range l.Gateway.Calls()[before:] {
		contains(t, "the read-only policy", policy, ":"+call.Action+`"`)
	}

	t.Log("with a config file, the cluster's name still comes from the cluster")
	o := newOperator(t, l, "")
	wantText(t, o.look(0, "plan", "-A"), "No changes")
	wantText(t, o.look(1, "plan", "-f", filepath.Dir(must(filepath.Abs("testdata/manifests/shop.yaml"))(t))), "create")
	o.typing("kind: Secret\n").look(0, "plan", "-f", "-")
}

func TestExplainNamesTheCause(t *testing.T) {
	l := newLab(t)
	life := &gateway.TargetLife{}
	l.Gateway.Intercept(life.Intercept)
	l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if call.Action == "CreateListener" && call.Params.Get("Protocol") == "TLS" {
			return gateway.Fail(call, http.StatusBadRequest, "CertificateNotFound",
				"Certificate '"+call.Params.Get("Certificates.member.1.CertificateArn")+"' not found")
		}
		return next(ctx, call)
	})
	l.RunPods(1, 4)
	l.StartController(lab.Controller{})
	toWeb := func(service *v1.Service) { service.Spec.Selector["app"] = "web" }
	toPods := func(name string, edits ...lab.ServiceEdit) *v1.Service {
		return l.CreateService(name, append([]lab.ServiceEdit{lab.AsNLB, ipTargets, lab.ToPods}, edits...)...)
	}
	l.Deploy("web", 2)
	l.WaitForHostname(toPods("nobody"))
	l.WaitForHostname(toPods("named", toWeb,
		func(s *v1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("http") }))
	checked := toPods("checked", toWeb, set("healthcheck-port", "9000"))
	l.WaitForWarning(l.CreateService("tls", lab.AsNLB, set("ssl-cert", lab.CertificatePrefix+"gone")),
		"SyncLoadBalancerFailed")
	l.WaitForRollout("web")
	l.WaitForTargets(checked, l.PodAddresses("web")...)
	life.Kill(fmt.Sprint(lab.PodPort))

	kubectl := plugin(t, l)
	wantText(t, kubectl(0, "aws-elb", "explain", "nobody"),
		"no pod in namespace default matches the selector app=nobody")
	wantText(t, kubectl(0, "aws-elb", "explain", "named"), `the targetPort is "http", and none of the 2 pods`,
		"they have web")
	wantText(t, kubectl(0, "aws-elb", "explain", "checked"), "TCP on port 9000, which is not the port of the traffic")
	wantText(t, kubectl(0, "aws-elb", "explain", "tls"), "CertificateNotFound", lab.CertificatePrefix+"gone")

	t.Log("one Service that cannot be read hides no other")
	group := *l.NLB(checked).Listeners[0].Group.TargetGroupArn
	defer l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if call.Action == "DescribeTargetHealth" && call.Mentions(group) {
			return gateway.Fail(call, http.StatusBadRequest, "ValidationError", "a fault made by the test")
		}
		return next(ctx, call)
	})()
	wantText(t, kubectl(2, "aws-elb", "explain", "-n", "default"), "default/checked", "a fault made by the test",
		"app=nobody")
}

func TestARetainedLoadBalancerIsNamedInAnEvent(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{Config: l.AllowClasses()})
	for name, kind := range map[string]lab.ServiceEdit{"plain": lab.AsNLB, "classed": lab.WithClass} {
		service := l.CreateService(name, kind, set("deletion-policy", "retain"))
		l.WaitForTargets(service, "a")
		hostname := l.WaitForHostname(service)
		l.DeleteServices(service)
		message := l.WaitForEvent(service, v1.EventTypeNormal, "Retained").Message
		contains(t, "the hostname", hostname, strings.Fields(message)[2])
		wantNoWarnings(t, l, service)
	}
}

func TestDoctorSaysThatAHoldWillEndTooSoon(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.CreateService("slow", lab.AsNLB, drainsFor(time.Hour))
	l.CreateService("usual", lab.AsNLB)
	report := strings.Join(strings.Fields(newOperator(t, l, l.AllowHolds()).run(0, "doctor")), " ")
	wantText(t, report, "The hold will end too soon", "default/slow (1h0m0s)")
	equal(t, "it names the other Service", strings.Contains(report, "default/usual ("), false)
}

func TestTheChartSaysHowToAddGatesWithoutAnAdmissionPolicy(t *testing.T) {
	t.Parallel()
	l := shared.NewWithStockAPIs(t)
	notes := must(helm(t, "install", "readinessGates: true",
		"--kubeconfig="+l.Kubeconfig("admin", "system:masters")))(t)
	wantText(t, string(notes), "no MutatingAdmissionPolicy", "conditionType: cloud-provider-aws-elb/target-healthy")
	must(l.Kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(t.Context(), podName, metav1.GetOptions{}))(t)
}
