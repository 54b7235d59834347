package e2e

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestTheCRDRefusesWhatCannotBeBound(t *testing.T) {
	l := newLab(t)
	l.AllowBindings()
	const arn = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef"
	l.Apply(l.WriteFile(lab.BindingManifest("web", arn, lab.FromAnywhere)))
	for want, manifest := range map[string][]byte{
		"set targetGroupARN or targetGroupName": lab.BindingManifest("new", "", ""),
		"only for instance targets":             lab.BindingManifest("new", arn, "targetType: ip, nodeSelector: {}"),
		"either ipBlock or securityGroup": lab.BindingManifest("new", arn,
			"networking: {ingress: [{from: [{}], ports: []}]}"),
		"cannot change": lab.BindingManifest("web", arn+"0", ""),
	} {
		apply := l.Kubectl("apply", "--filename", l.WriteFile(manifest))
		equal(t, "kubectl's exit code", apply.Wait(), 1)
		contains(t, "its answer", apply.Log(), want)
	}
}

func TestTheCommandsTakeBindings(t *testing.T) {
	l := newLab(t)
	l.AddWorker("w1")
	config := l.AllowBindings()
	made := l.MakeNLB("terraform", "instance", 0)
	l.CreateService("web", lab.AsNodePort)
	l.StartController(lab.Controller{Config: config})
	configFile, manifest := l.WriteFile([]byte(l.CloudConfig()+config)), l.WriteFile(lab.BindingManifest("web",
		made.GroupARN, lab.FromAnywhere))
	says := func(code int, want string, args ...string) {
		t.Helper()
		command := l.Command(args...)
		equal(t, fmt.Sprint("the exit code of ", args), command.Wait(), code)
		contains(t, args[0], command.Log(), want)
	}
	says(1, "register with target group terraform", "plan", "--cloud-config", configFile, "-f", manifest)
	says(1, "no target group's ARN", "lint", l.WriteFile(lab.BindingManifest("web", "terraform", "")))

	l.Apply(manifest)
	l.WaitForGroupTargets(made.GroupARN, "w1")
	equal(t, "kubectl's exit code",
		l.Kubectl("wait", "--for=condition=LoadBalancerServing", "targetgroupbinding/web").Wait(), 0)
	says(0, "targetgroupbinding/web", "status")
	says(0, "1 target of 1 node", "explain", "targetgroupbinding/web")
	says(0, "No changes", "plan")
	says(0, "aws:ResourceTag/cloud-provider-aws-elb/bindable-by", "iam-policy", "--cloud-config", configFile)
}

func TestTheChartRunsBesideAnotherCloudController(t *testing.T) {
	l := newLab(t)
	l.AddWorker("w1", lab.Label(v1.LabelTopologyRegion, lab.Region))
	must(helm(t, "install", "mode: load-balancers", "--kubeconfig="+l.Kubeconfig("admin", "system:masters")))(t)
	spec := must(l.Kube.AppsV1().Deployments(metav1.NamespaceSystem).Get(t.Context(), podName,
		metav1.GetOptions{}))(t).Spec.Template.Spec
	equal(t, "hostNetwork", spec.HostNetwork, false)
	equal(t, "node selectors", len(spec.NodeSelector), 0)
	config := must(l.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), podName,
		metav1.GetOptions{}))(t).Data["cloud.conf"]

	// The config names no region, VPC or cluster, and there is no instance metadata.
	pod := newChartPod(t, l, spec, config)
	args := slices.Concat(spec.Containers[0].Command[1:], pod.args,
		[]string{"--secure-port=0", "--cloud-config=" + l.WriteFile([]byte(config))})
	l.Start(nil, l.Binary(), args...)

	plain, classed := l.CreateService("plain"), l.CreateService("classed", lab.WithClass)
	l.WaitForHostname(classed)
	made := l.MakeNLB("terraform", "instance", 0)
	l.Apply(l.WriteFile(lab.BindingManifest("plain", made.GroupARN, "")))
	l.WaitForGroupTargets(made.GroupARN, "w1")
	equal(t, "the finalizers of a Service without a class", len(l.Service(plain).Finalizers), 0)
	var leases []string
	for _, lease := range must(l.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).List(t.Context(),
		metav1.ListOptions{}))(t).Items {
		leases = append(leases, lease.Name)
	}
	equal(t, "its own lease", slices.Contains(leases, "aws-elb-load-balancers"), true)
	equal(t, "the other controller's lease", slices.Contains(leases, "cloud-controller-manager"), false)
}
