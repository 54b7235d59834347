package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func chartPath() string { return filepath.Join(shared.Root, "deploy", "helm") }

// helm runs a subcommand on the chart. Its own home keeps the developer's kubeconfig out.
func helm(t *testing.T, subcommand, values string, args ...string) ([]byte, error) {
	command := exec.CommandContext(t.Context(), shared.Program(t, "helm"),
		append([]string{subcommand, podName, chartPath(), "--namespace=kube-system", "--values=-"}, args...)...)
	var stderr strings.Builder
	command.Env, command.Stdin, command.Stderr = []string{"HOME=" + t.TempDir()}, strings.NewReader(values), &stderr
	output, err := command.Output()
	if err != nil {
		return nil, errors.Join(err, errors.New(stderr.String()))
	}
	return output, nil
}

// installChart installs or upgrades the release, and returns its pod and what that would mount.
func installChart(t *testing.T, l *lab.Lab, values string) (pod v1.PodTemplateSpec, config string) {
	must(helm(t, "upgrade", values, "--install", "--kubeconfig="+l.Kubeconfig("admin", "system:masters")))(t)
	pod = must(l.Kube.AppsV1().DaemonSets(metav1.NamespaceSystem).
		Get(t.Context(), podName, metav1.GetOptions{}))(t).Spec.Template
	mounted := must(l.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).
		Get(t.Context(), pod.Spec.Volumes[0].ConfigMap.Name, metav1.GetOptions{}))(t)
	return pod, mounted.Data["cloud.conf"]
}

func newChartPod(t *testing.T, l *lab.Lab, pod v1.PodSpec, config string) *shippedPod {
	account := must(l.Kube.CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		Get(t.Context(), pod.ServiceAccountName, metav1.GetOptions{}))(t)
	// This stands in for the token that a kubelet mounts.
	kubeconfig := l.Kubeconfig("system:serviceaccount:" + account.Namespace + ":" + account.Name)
	return &shippedPod{Lab: l, container: pod.Containers[0], config: config, args: []string{
		"--kubeconfig=" + kubeconfig, "--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
	}}
}

func TestHelmChartInstallsAndRuns(t *testing.T) {
	l := newLab(t)
	first, config := installChart(t, l, "")
	checkPodSettings(t, first.Spec)
	for _, key := range []string{
		"node.cloudprovider.kubernetes.io/uninitialized", v1.TaintNodeNotReady, lab.ControlPlaneRole,
	} {
		toleration := v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule}
		equal(t, "tolerates "+key, slices.Contains(first.Spec.Tolerations, toleration), true)
	}
	newChartPod(t, l, first.Spec, config).checkMainJob(t)

	second, config := installChart(t, l,
		"{useServiceAccountCredentials: true, port: 10300, cloudConfig: {LoadBalancer: {DriftPolicy: report}}}")
	if checksum := "checksum/cloud-config"; first.Annotations[checksum] == second.Annotations[checksum] {
		t.Error("a new cloud config would not restart the pods")
	}
	newChartPod(t, l, second.Spec, config).checkOtherControllers(t)
	must(l.Kube.CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		Get(t.Context(), "tagging-controller", metav1.GetOptions{}))(t)
}

const operatorValues = `
bindAddress: 0.0.0.0
serviceMonitor: {enabled: true, interval: 30s, labels: {release: prometheus}}
imagePullSecrets: [{name: registry}]
podLabels: {team: "0123", app.kubernetes.io/name: other}
podAnnotations: {note: "yes"}
extraVolumes: [{name: ca, secret: {secretName: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
`

func TestHelmValuesReachTheCluster(t *testing.T) {
	l := newLab(t)
	l.Apply(filepath.Join(shared.Root, "e2e", "testdata", "manifests", "servicemonitor-crd.yaml"))
	equal(t, "the wait for the CRD", l.Kubectl("wait", "--for=condition=Established", "crd", "--all").Wait(), 0)
	pod, _ := installChart(t, l, operatorValues)
	equal(t, "label", pod.Labels["team"], "0123")
	equal(t, "annotation", pod.Annotations["note"], "yes")
	equal(t, "pull secrets", pod.Spec.ImagePullSecrets, []v1.LocalObjectReference{{Name: "registry"}})
	equal(t, "volume", pod.Spec.Volumes[1].Secret.SecretName, "ca")
	equal(t, "mount", pod.Spec.Containers[0].VolumeMounts[1], v1.VolumeMount{Name: "ca", MountPath: "/ca"})
	terms := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	equal(t, "affinity", terms[0].MatchExpressions[0].Key, "pool")

	service := must(l.Kube.CoreV1().Services(metav1.NamespaceSystem).Get(t.Context(), podName, metav1.GetOptions{}))(t)
	equal(t, "the Service selects the pod",
		labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)), true)
	equal(t, "its port", service.Spec.Ports[0].TargetPort, pod.Spec.Containers[0].LivenessProbe.HTTPGet.Port)
	monitor := l.Kubectl("get", "servicemonitor", "-n", metav1.NamespaceSystem, "-l", "release=prometheus", "-o",
		"jsonpath={.items[0].spec.endpoints[0]['port', 'interval', 'honorLabels']}")
	equal(t, "kubectl", monitor.Wait(), 0)
	equal(t, "the endpoint", monitor.Log(), service.Spec.Ports[0].Name+" 30s true")
}

// The ServiceAccount has only what the chart grants, and stop fails for any request that RBAC refused.
func TestHelmRBACCoversEveryFeature(t *testing.T) {
	for _, ownAccounts := range []bool{false, true} {
		t.Run(fmt.Sprint("useServiceAccountCredentials=", ownAccounts), func(t *testing.T) {
			l := newLab(t)
			l.Gateway.Intercept((&gateway.TargetLife{Draining: time.Second}).Intercept)
			l.RunPods(2, 4)
			template, config := installChart(t, l, fmt.Sprintf(`{readinessGates: true, useServiceAccountCredentials: %t,
  cloudConfig: {LoadBalancer: {Classes: [service.k8s.aws/nlb]}}}`, ownAccounts))
			pod := newChartPod(t, l, template.Spec, config)
			controller := pod.start(t, "")
			l.AskForGates()

			web := l.CreateService("web", lab.WithClass, ipTargets, lab.ToPods, drainsFor(time.Second))
			l.WaitForHostname(web)
			l.Deploy("web", 2)
			l.WaitForRollout("web")
			l.WaitForTargets(web, l.PodAddresses("web")...)

			l.AddWorker("leaving")
			nodes := l.CreateService("nodes", set("type", "classic"))
			classic := l.WaitForHostname(nodes)
			l.EditService(nodes, lab.AsNLB, drainsFor(time.Second),
				set("replacement-policy", "replace"), set("replacement-overlap", "1s"))
			l.WaitUntil("the NLB", func() error { return errorUnless(l.WaitForHostname(nodes) != classic) })
			l.WaitForHoldPod("leaving")
			equal(t, "kubectl drain", l.Kubectl("drain", "leaving").Wait(), 0)
			l.WaitForDrainReason("leaving", "Drained")

			equal(t, "kubectl wait", l.Kubectl("wait", "service/web", "service/nodes", "--timeout=90s",
				"--for=condition=LoadBalancerServing").Wait(), 0)
			must(l.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(),
				"aws-elb-info", metav1.GetOptions{}))(t)
			l.DeleteServices(web, nodes)
			l.NothingLeft()
			pod.stop(t, controller)
		})
	}
}

// rendered has the fields of the chart's objects that its tests read.
type rendered struct {
	Kind string
	Data map[string]string
	Spec appsv1.DaemonSetSpec
}

func renderChart(t *testing.T, values string) map[string]rendered {
	byKind := map[string]rendered{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(must(helm(t, "template", values))(t))); ; {
		var object rendered
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return byKind
		}
		byKind[object.Kind] = must(object, err)(t)
	}
}

func TestHelmValuesStayText(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, `
clusterName: "a: b\n- $(HOME) #"
extraArgs: ['--tags=note={{ .Release.Name }},price=$$5']
podAnnotations: {"no": "0755"}
nodeSelector: {node-role.kubernetes.io/control-plane: null, pool: "true"}
cloudConfig:
  Global:
    SupportedTopologyInstanceTypePattern: '^p\d;#"{{ . }}"\\'
    KubernetesClusterID: "0123"
    NodeIPFamilies: [ipv6, ipv4]
  NodeFilter:
    MaxTargets: 1000000
    ExcludeCordoned: true
    Selector: "pool in (a,b)"
    ControlPlaneInstanceTag: ["team=a;b", "é=#1"]
  LoadBalancer: {DriftPolicy: "off"}
  ServiceOverride:
    ec2: {Service: EC2, Region: us-east-1, URL: "http://127.0.0.1:1/a;b", SigningRegion: us-east-1}
`)
	pod := objects["DaemonSet"].Spec.Template
	// A kubelet reads $$ as $.
	for _, want := range []string{"--cluster-name=a: b\n- $$(HOME) #", "--tags=note={{ .Release.Name }},price=$$$$5"} {
		equal(t, "has "+want, slices.Contains(pod.Spec.Containers[0].Command, want), true)
	}
	equal(t, "annotation", pod.Annotations["no"], "0755")
	equal(t, "node selector", pod.Spec.NodeSelector, map[string]string{"pool": "true"})

	config, notes, err := cloudconfig.Read(strings.NewReader(objects["ConfigMap"].Data["cloud.conf"]))
	equal(t, "notes", must(notes, err)(t), nil)
	equal(t, "pattern", config.TopologyInstanceTypes.String(), `^p\d;#"{{ . }}"\\`)
	equal(t, "cluster ID", config.Cluster.ID, "0123")
	equal(t, "families", config.NodeIPFamilies, []v1.IPFamily{v1.IPv6Protocol, v1.IPv4Protocol})
	equal(t, "tags", config.NodeFilter.ControlPlaneInstanceTags,
		[]cloudconfig.Mark{{Key: "team", Value: "a;b"}, {Key: "é", Value: "#1"}})
	equal(t, "selector", config.NodeFilter.Selector.String(), "pool in (a,b)")
	equal(t, "most targets", config.NodeFilter.MaxTargets, 1000000)
	equal(t, "cordoned", config.NodeFilter.ExcludeCordoned, true)
	equal(t, "drift", config.LoadBalancer.DriftPolicy, cloudconfig.DriftOff)
	equal(t, "profile", config.LoadBalancer.Profile, cloudconfig.ProfileUnset)
	equal(t, "overrides", len(config.Access.Overrides), 1)
}

func TestHelmRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		`imag: mine`:           "imag",
		`image: null`:          "image",
		`port: 70000`:          "port",
		`extraArgs: [v=2]`:     "extraArgs",
		`nodeSelector: {a: 1}`: "nodeSelector",

		`affinity: {node: {}}`:            "node",
		`extraVolumeMounts: [{name: a}]`:  "mountPath",
		`serviceMonitor: {enabled: true}`: "set bindAddress",

		`extraArgs: [--use-service-account-credentials]`:                  "set the value useServiceAccountCredentials",
		`cloudConfig: {LoadBalancer: {Profile: ful}}`:                     "Profile",
		`cloudConfig: {LoadBalancer: {Profil: compatible}}`:               "Profil",
		`cloudConfig: {Global: {KubernetesClusterID: 0123}}`:              "KubernetesClusterID",
		`cloudConfig: {Global: {VPC: "vpc-1\n[NodeFilter]\nSelector=a"}}`: "VPC",
	} {
		if _, err := helm(t, "template", values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want a refusal that names %s", values, err, cause)
		}
	}
}

func TestHelmRBACIsTheStaticPods(t *testing.T) {
	originals := must(filepath.Glob(staticPodFile("r*.yaml")))(t)
	equal(t, "files", len(originals), 8)
	for _, original := range originals {
		copied := filepath.Join(chartPath(), "manifests", filepath.Base(original))
		equal(t, copied+" (run `make generate`)", string(must(os.ReadFile(copied))(t)),
			string(must(os.ReadFile(original))(t)))
	}
}
