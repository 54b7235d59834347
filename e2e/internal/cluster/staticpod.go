//go:build linux

package cluster

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/awstest"
)

// staticPod returns the settings with which node.sh installs the shipped manifest and cloud config.
// All that is added to the pod are the variables that point it at the emulator and at a metadata mock.
func (c *Cluster) staticPod(on *Node) []string {
	manifest, err := os.ReadFile(c.shipped("aws-cloud-controller-manager.yaml"))
	c.must(err)
	var pod v1.Pod
	c.must(yaml.UnmarshalStrict(manifest, &pod))

	config := c.shipped("cloud.conf")
	gateway, err := url.Parse(c.EndpointFor("--cloud-config=" + config))
	c.must(err)
	pod.Spec.Containers[0].Env = []v1.EnvVar{
		{Name: "AWS_ACCESS_KEY_ID", Value: "test"},
		{Name: "AWS_SECRET_ACCESS_KEY", Value: "test"},
		{Name: "AWS_ENDPOINT_URL", Value: on.serveOnLoopback(httputil.NewSingleHostReverseProxy(gateway))},
		{Name: "AWS_EC2_METADATA_SERVICE_ENDPOINT", Value: on.serveOnLoopback(awstest.IMDSv2(lab.Region, on.ID))},
	}
	manifest, err = yaml.Marshal(pod)
	c.must(err)
	return []string{
		"STATIC_POD=" + c.WriteFile(manifest), "CLOUD_CONFIG=" + config,
		"CONTROLLER_KUBECONFIG=" + c.Kubeconfig(lab.ControllerUser),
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
