package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const (
	podName   = "aws-cloud-controller-manager"
	leaseName = "cloud-controller-manager"
)

func staticPodFile(name string) string {
	return filepath.Join(shared.Root, "deploy", "static-pod", name)
}

func TestStaticPod(t *testing.T) {
	l := newLab(t)
	pod := newStaticPod(t, l)
	pod.checkMainJob(t)
	pod.checkOtherControllers(t)
}

func TestStaticPodWithServiceAccountCredentials(t *testing.T) {
	l := newLab(t)
	l.Apply(staticPodFile("rbac-service-accounts.yaml"))
	builtIn := []string{"node-controller", "route-controller", "service-controller"}
	// Kubernetes's own bindings for these accounts would hide a gap in ours.
	for _, name := range builtIn {
		must(0, l.Kube.RbacV1().ClusterRoleBindings().
			Delete(t.Context(), "system:controller:"+name, metav1.DeleteOptions{}))(t)
	}
	pod := newStaticPod(t, l)
	// These are the flags that kops passes.
	pod.args = []string{
		"--use-service-account-credentials=true", "--allocate-node-cidrs=true", "--cluster-cidr=100.96.0.0/11",
	}
	pod.checkMainJob(t)
	pod.checkOtherControllers(t)
	for _, name := range append(builtIn, "tagging-controller") {
		must(l.Kube.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Get(t.Context(), name, metav1.GetOptions{}))(t)
	}
}

// shippedPod runs a pod's command as a process, with its files and its port moved into the lab.
type shippedPod struct {
	*lab.Lab
	container          v1.Container
	config, kubeconfig string
	// args follow the pod's own.
	args []string
	port int
}

func newStaticPod(t *testing.T, l *lab.Lab) *shippedPod {
	l.Apply(staticPodFile("rbac-hold.yaml"))
	l.Apply(staticPodFile(podName + ".yaml"))
	pod := must(l.Kube.CoreV1().Pods(metav1.NamespaceSystem).Get(t.Context(), podName, metav1.GetOptions{}))(t)
	checkPodSettings(t, pod.Spec)
	return &shippedPod{
		Lab: l, container: pod.Spec.Containers[0],
		config: string(must(os.ReadFile(staticPodFile("cloud.conf")))(t)), kubeconfig: l.Kubeconfig(lab.ControllerUser),
	}
}

// checkPodSettings covers what only a kubelet would act on.
func checkPodSettings(t *testing.T, pod v1.PodSpec) {
	container := pod.Containers[0]
	equal(t, "host network", pod.HostNetwork, true)
	equal(t, "priority", pod.PriorityClassName, "system-node-critical")
	equal(t, "user", pod.SecurityContext.RunAsUser, new(int64(65532)))
	equal(t, "requests", len(container.Resources.Requests), 2)
	equal(t, "security context", container.SecurityContext, &v1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
	})
	equal(t, "the probes' port", container.StartupProbe.HTTPGet.Port, container.LivenessProbe.HTTPGet.Port)
}

// start appends to the cloud config what instance metadata would supply, and then moreConfig.
func (p *shippedPod) start(t *testing.T, moreConfig string, moreArgs ...string) *lab.Process {
	p.port = lab.FreePort(t)
	portFlag := "--secure-port=" + p.container.LivenessProbe.HTTPGet.Port.String()
	if !slices.Contains(p.container.Command, portFlag) {
		t.Fatalf("the probes need %s, but the command is %q", portFlag, p.container.Command)
	}
	mount := p.container.VolumeMounts[0].MountPath
	moved := strings.NewReplacer(
		mount+"/cloud.conf", p.WriteFile([]byte(p.config+p.CloudConfig()+moreConfig)),
		mount+"/kubeconfig", p.kubeconfig,
		portFlag, fmt.Sprint("--secure-port=", p.port))
	var args []string
	for _, arg := range p.container.Command[1:] {
		args = append(args, moved.Replace(arg))
	}
	return p.Start(nil, p.Binary(), slices.Concat(args, p.args, moreArgs)...)
}

func (p *shippedPod) checkMainJob(t *testing.T) {
	machines := p.Launch(2, lab.Machine{})
	own, worker := machines[0], machines[1]
	p.Join(own.ID, own, lab.Uninitialized, lab.Label(lab.ControlPlaneRole, ""), lab.Taint(lab.ControlPlaneRole))
	controller := p.start(t, "")
	waitForValues(p.Lab, "its own node to be initialised", func() map[string]string {
		node := p.Node(own.ID)
		return map[string]string{"provider ID": node.Spec.ProviderID, "taints": fmt.Sprint(len(node.Spec.Taints))}
	}, map[string]string{"provider ID": own.ProviderID(), "taints": "1"})

	p.Join(worker.ID, worker, lab.Uninitialized)
	services := bothKinds(p.Lab, lab.Local, lab.Annotate("proxy-protocol", "*"))
	waitForSyncs(t, p.Lab, services, 1)
	waitForTargets(t, p.Lab, services, worker.ID)
	p.NeverRegistered(own)
	p.WaitUntil("the worker's hold pod", func() error {
		_, err := p.Kube.CoreV1().Pods("aws-elb-hold").Get(t.Context(), "hold-"+worker.ID, metav1.GetOptions{})
		return err
	})
	equal(t, "warnings", p.Events(services[1], v1.EventTypeWarning), nil)
	p.checkProbes(t)
	p.checkMetrics(t)

	p.DeleteServices(services...)
	p.NothingLeft()
	p.stop(t, controller)
}

// checkOtherControllers uses the rest of the RBAC: tagging, node roles, routes, and deleting a Node.
func (p *shippedPod) checkOtherControllers(t *testing.T) {
	p.Terminate(p.AddWorker("gone", lab.Ready(false)).ID)
	edge := p.Launch(1, lab.Machine{Tags: map[string]string{"k8s.io/role/edge": ""}})[0]
	p.Join(edge.ID, edge, func(node *v1.Node) { node.Spec.PodCIDRs = []string{"100.96.1.0/24"} })
	table := must(p.EC2.CreateRouteTable(t.Context(), &ec2.CreateRouteTableInput{VpcId: &p.VPC}))(t).RouteTable
	controller := p.start(t, "RouteTableID = "+*table.RouteTableId+"\n",
		"--controllers=*,tagging,node-role", "--resources=instance", "--tags=env=prod",
		"--configure-cloud-routes=true", "--cluster-cidr=100.96.0.0/16", "--route-reconciliation-period=1s",
		"--node-monitor-period=1s")

	p.WaitUntil("each controller to write", func() error {
		node := p.Node(edge.ID)
		_, tagged := node.Labels["k8s.io/cloud-provider-aws"]
		_, hasRole := node.Labels["node-role.kubernetes.io/edge"]
		routed := slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
			return c.Reason == "RouteCreated"
		})
		_, err := p.Kube.CoreV1().Nodes().Get(t.Context(), "gone", metav1.GetOptions{})
		if deleted := apierrors.IsNotFound(err); !tagged || !hasRole || !routed || !deleted {
			return fmt.Errorf("tagged %t, has its role %t, routed %t, deleted %t", tagged, hasRole, routed, deleted)
		}
		return nil
	})
	p.stop(t, controller)
}

// stop deletes the lease, which shows that there was an election and spares the next process the wait.
func (p *shippedPod) stop(t *testing.T, controller *lab.Process) {
	equal(t, "exit code", controller.Stop(), 0)
	must(0, p.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).
		Delete(t.Context(), leaseName, metav1.DeleteOptions{}))(t)
	for line := range strings.Lines(controller.Log()) {
		if strings.Contains(line, "forbidden") {
			t.Errorf("RBAC refused a request: %s", line)
		}
	}
}

// get asks where the probe does. Like a kubelet, it accepts the controller's self-signed certificate.
func (p *shippedPod) get(t *testing.T, probe *v1.HTTPGetAction, path string, as rest.Config) (status int, body string) {
	as.Insecure = true
	url := fmt.Sprintf("%s://%s:%d%s", probe.Scheme, probe.Host, p.port, path)
	response, err := must(rest.HTTPClientFor(&as))(t).
		Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(t))
}

func (p *shippedPod) checkProbes(t *testing.T) {
	for _, probe := range []*v1.HTTPGetAction{p.container.StartupProbe.HTTPGet, p.container.LivenessProbe.HTTPGet} {
		status, body := p.get(t, probe, probe.Path, rest.Config{})
		equal(t, probe.Path, fmt.Sprint(status, " ", body), "200 ok")
	}
}

func (p *shippedPod) checkMetrics(t *testing.T) {
	must(p.Kube.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "scraper"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:monitoring"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: lab.Namespace, Name: "scraper"}},
	}, metav1.CreateOptions{}))(t)
	withToken := func(name string) rest.Config {
		accounts := p.Kube.CoreV1().ServiceAccounts(lab.Namespace)
		must(accounts.Create(t.Context(), &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}},
			metav1.CreateOptions{}))(t)
		request := must(accounts.CreateToken(t.Context(), name, &authenticationv1.TokenRequest{},
			metav1.CreateOptions{}))(t)
		return rest.Config{BearerToken: request.Status.Token}
	}
	for _, reader := range []struct {
		name string
		as   rest.Config
		want int
	}{
		{"nobody", rest.Config{}, http.StatusForbidden},
		{"an unbound ServiceAccount", withToken("bystander"), http.StatusForbidden},
		{"an administrator's certificate", rest.Config{
			TLSClientConfig: rest.TLSClientConfig{CertData: p.Admin.CertData, KeyData: p.Admin.KeyData},
		}, http.StatusOK},
		{"a bound ServiceAccount", withToken("scraper"), http.StatusOK},
	} {
		status, body := p.get(t, p.container.LivenessProbe.HTTPGet, "/metrics", reader.as)
		equal(t, "/metrics for "+reader.name, status, reader.want)
		equal(t, "targets shown to "+reader.name,
			strings.Contains(body, `cloudprovider_aws_elb_targets{namespace="default",service="nlb"} 1`),
			reader.want == http.StatusOK)
	}
}
