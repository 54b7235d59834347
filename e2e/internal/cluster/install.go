//go:build linux

package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/awstest"
)

// controllerID is the user and group that the image runs as.
const controllerID = 65532

// StaticPod is the shipped manifest, cloud config and RBAC.
type StaticPod struct {
	// Image replaces the one built from this checkout.
	Image string
	// Config replaces the shipped cloud config.
	Config string
}

// ShippedConfig returns the static pod's cloud config.
func (c *Cluster) ShippedConfig() string {
	config, err := os.ReadFile(c.shipped("cloud.conf"))
	c.must(err)
	return string(config)
}

// Install puts the files on the control-plane node, over any earlier ones. It adds only variables to the pod.
func (p StaticPod) Install(c *Cluster) {
	c.Apply(c.shipped("rbac-hold.yaml"))
	manifest, err := os.ReadFile(c.shipped("aws-cloud-controller-manager.yaml"))
	c.must(err)
	var pod v1.Pod
	c.must(yaml.UnmarshalStrict(manifest, &pod))
	kubeconfig, err := os.ReadFile(c.Kubeconfig(lab.ControllerUser))
	c.must(err)

	container, config := &pod.Spec.Containers[0], cmp.Or(p.Config, c.ShippedConfig())
	if p.Image != "" {
		config, container.Image = strings.ReplaceAll(config, container.Image, p.Image), p.Image
	}
	container.Env = c.controllerEnvironment(config)
	manifest, err = yaml.Marshal(pod)
	c.must(err)

	folder := filepath.Join(c.ControlPlane.folder, pod.Name)
	c.must(errors.Join(os.MkdirAll(folder, 0o750), os.Chown(folder, 0, controllerID)))
	for name, content := range map[string][]byte{"cloud.conf": []byte(config), "kubeconfig": kubeconfig} {
		path := filepath.Join(folder, name)
		c.must(errors.Join(os.WriteFile(path, content, 0o640), os.Chown(path, 0, controllerID)))
	}
	c.must(os.Rename(c.WriteFile(manifest), filepath.Join(c.ControlPlane.folder, "manifests", pod.Name+".yaml")))
}

// InstallChart installs the Helm chart with its defaults, in place of the static pod's RBAC.
func InstallChart(c *Cluster) {
	c.succeed(c.Kubectl("delete", "--filename", c.shipped("rbac.yaml"), "--filename", c.shipped("rbac-pods.yaml")))
	variables, err := json.Marshal(c.controllerEnvironment(c.ShippedConfig()))
	c.must(err)
	c.succeed(c.Start(nil, c.Program(c.t, "helm"), "install", "aws-cloud-controller-manager",
		filepath.Join(c.Root, "deploy", "helm"), "--namespace=kube-system", "--set-json=env="+string(variables),
		"--kubeconfig="+c.Kubeconfig("admin", "system:masters")))
}

func (c *Cluster) succeed(process *lab.Process) {
	c.t.Helper()
	if code := process.Wait(); code != 0 {
		c.t.Fatalf("exit code %d: %s", code, process.Log())
	}
}

// controllerEnvironment points a pod on the control-plane node's network at the emulator and at a metadata mock.
func (c *Cluster) controllerEnvironment(config string) []v1.EnvVar {
	gateway, err := url.Parse(c.EndpointFor("--cloud-config=" + c.WriteFile([]byte(config))))
	c.must(err)
	on := c.ControlPlane
	return []v1.EnvVar{
		{Name: "AWS_ACCESS_KEY_ID", Value: "test"},
		{Name: "AWS_SECRET_ACCESS_KEY", Value: "test"},
		{Name: "AWS_ENDPOINT_URL", Value: on.serveOnLoopback(httputil.NewSingleHostReverseProxy(gateway))},
		{Name: "AWS_EC2_METADATA_SERVICE_ENDPOINT", Value: on.serveOnLoopback(awstest.IMDSv2(lab.Region, on.ID))},
	}
}

// serveOnLoopback returns a URL that works on the node, and nowhere else.
func (n *Node) serveOnLoopback(handler http.Handler) string {
	server := &httptest.Server{Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	listening := make(chan error)
	go func() {
		// The thread is never unlocked, and so ends with this goroutine.
		runtime.LockOSThread()
		namespace, err := os.Open(n.networkNamespace())
		if err == nil {
			defer namespace.Close()
			err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			server.Listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		listening <- err
	}()
	n.cluster.must(<-listening)
	server.Start()
	n.cluster.t.Cleanup(func() { _ = server.Config.Close() })
	return server.URL
}

func (c *Cluster) showControllerLogIfFailed() {
	logs, err := filepath.Glob(filepath.Join(c.ControlPlane.folder, "log", "pods", "kube-system_aws-*", "*", "*.log"))
	if c.must(err); c.t.Failed() && len(logs) > 0 {
		end, _ := exec.Command("tail",
			append([]string{"--lines=60"}, logs...)...).CombinedOutput() // It says what failed.
		c.t.Logf("end of the controller's log:\n%s", end)
	}
}
