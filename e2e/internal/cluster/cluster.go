//go:build linux

// Package cluster adds real nodes to a lab: each has a kubelet, containerd, kube-proxy and pods in namespaces of its
// own. The lab's own network namespace is the VPC's router, and has no route out. It must run under e2e/isolate.
package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// IsolatedVariable is set by e2e/isolate.
const IsolatedVariable = "LAB_ISOLATED"

// Busybox is an image that every node has.
const Busybox = "localhost/busybox:lab"

// Cluster is a lab with one control-plane node, which runs the controller as a static pod, and some workers.
type Cluster struct {
	*lab.Lab
	ControlPlane *Node
	Workers      []*Node

	t      lab.T
	shared *lab.Shared
	nodes  int
}

// Start returns once every node is initialised and Ready.
func Start(t lab.T, workers int) *Cluster {
	t.Helper()
	if os.Getenv(IsolatedVariable) == "" {
		t.Fatalf("a cluster changes the network and the mounts, so it runs only under e2e/isolate")
	}
	c := &Cluster{t: t}
	c.ip("link set lo up")
	c.ip("link add vpc type bridge")
	c.ip("address add %s/32 dev vpc", lab.RouterAddress)
	c.ip("link set vpc up")
	c.must(os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600))

	c.shared = lab.StartShared(t)
	c.Lab = c.shared.NewForRealNodes(t)
	c.Apply(c.shipped("rbac-hold.yaml"))
	c.StartControlPlane()
	c.ControlPlane = c.launch("control-plane")
	c.ControlPlane.boot(c.staticPod(c.ControlPlane),
		v1.Taint{Key: lab.ControlPlaneRole, Effect: v1.TaintEffectNoSchedule})
	for n := range workers {
		c.Workers = append(c.Workers, c.launch(fmt.Sprint("worker-", n+1)))
		c.Workers[n].boot(nil)
	}
	for _, node := range append(c.Workers[:workers:workers], c.ControlPlane) {
		node.waitUntilReady()
	}
	c.EditNode(c.ControlPlane.Name, lab.Label(lab.ControlPlaneRole, ""))
	return c
}

func (c *Cluster) shipped(file string) string {
	return filepath.Join(c.shared.Root, "deploy", "static-pod", file)
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *Cluster) ip(format string, args ...any) {
	c.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if output, err := exec.Command("ip", words...).CombinedOutput(); err != nil {
		c.t.Fatalf("ip %s: %v: %s", words, err, output)
	}
}
