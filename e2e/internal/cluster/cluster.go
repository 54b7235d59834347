//go:build linux

// Package cluster adds real nodes to a lab: each has a kubelet, containerd, kube-proxy and pods in namespaces of its
// own. The lab's own network namespace is the VPC's router, and has no route out. It must run under e2e/isolate.
package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// IsolatedVariable is set by e2e/isolate.
const IsolatedVariable = "LAB_ISOLATED"

// The images that every node has, beside the controller's.
const (
	Busybox = "localhost/busybox:lab"
	Echo    = "localhost/echo:lab"
)

// Options say how a cluster begins.
type Options struct {
	Workers int
	// Images names further archives in .lab/images, for every node.
	Images []string
	// Install installs the controller. The default is the shipped static pod.
	Install func(*Cluster)
}

// Cluster is a lab with one control-plane node and some workers, whose load balancers carry traffic.
type Cluster struct {
	*lab.Lab
	*lab.Shared
	ControlPlane *Node
	Workers      []*Node

	t      lab.T
	images []string
	nodes  int
}

// Start returns once every node is initialised and Ready.
func Start(t lab.T, options Options) *Cluster {
	t.Helper()
	if os.Getenv(IsolatedVariable) == "" {
		t.Fatalf("a cluster changes the network and the mounts, so it runs only under e2e/isolate")
	}
	c := &Cluster{t: t, images: append([]string{"controller", "busybox", "echo"}, options.Images...)}
	c.ip("link set lo up")
	c.ip("address add %s/32 dev lo", lab.RouterAddress)
	c.must(os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600))

	c.Shared = lab.StartShared(t)
	c.Lab = c.NewForRealNodes(t)
	c.admitNodesToEachOther()
	dataplane.Start(t, c.Lab, c.Program(t, "haproxy"))
	resolver := c.WriteFile([]byte("nameserver " + dataplane.Resolver + "\n"))
	c.must(unix.Mount(resolver, "/etc/resolv.conf", "", unix.MS_BIND, ""))

	c.StartControlPlane()
	c.ControlPlane = c.launch("control-plane")
	c.ControlPlane.boot("", v1.Taint{Key: lab.ControlPlaneRole, Effect: v1.TaintEffectNoSchedule})
	for n := range options.Workers {
		c.AddNode(fmt.Sprint("worker-", n+1), "")
	}
	c.ControlPlane.waitUntilRegistered()
	c.EditNode(c.ControlPlane.Name, lab.Label(lab.ControlPlaneRole, ""))
	if options.Install == nil {
		options.Install = StaticPod{}.Install
	}
	t.Cleanup(c.showControllerLogIfFailed)
	options.Install(c)
	c.WaitForNodes(append([]*Node{c.ControlPlane}, c.Workers...)...)
	return c
}

// For returns the same cluster for use in a subtest, which must add no node.
func (c *Cluster) For(t lab.T) *Cluster {
	other := *c
	other.t, other.Lab = t, c.Lab.For(t)
	return &other
}

// admitNodesToEachOther adds the rule that every installer gives a cluster.
func (c *Cluster) admitNodesToEachOther() {
	_, err := c.EC2.AuthorizeSecurityGroupIngress(context.Background(), &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: &c.NodeSecurityGroup,
		IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &c.NodeSecurityGroup}},
		}},
	})
	c.must(err)
	c.ResetBaseline()
}

func (c *Cluster) shipped(file string) string {
	return filepath.Join(c.Root, "deploy", "static-pod", file)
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
