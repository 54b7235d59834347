//go:build linux

package cluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

//go:embed node.sh
var nodeScript string

// podsPerNode is how many addresses each node's network interface has for its pods, as under the VPC CNI.
const podsPerNode = 50

// Node is an instance with its own namespaces.
type Node struct {
	Name string
	lab.Instance

	cluster *Cluster
	// pods is the block that has its pods' addresses, and lastPod the last of those.
	pods    netip.Prefix
	lastPod string
	// link is the router's end of its cable, and folder its /etc/kubernetes, which also has its /var/log.
	link, folder string
	process      *lab.Process
}

// AddNode boots a worker in the other zone than the last node's. labels is as for the kubelet's --node-labels.
func (c *Cluster) AddNode(name, labels string) *Node {
	n := c.launch(name)
	n.boot(labels)
	c.Workers = append(c.Workers, n)
	return n
}

// Terminate cuts the node off without a word to anyone, as the end of its instance does, and then deletes its Node.
func (n *Node) Terminate() {
	c := n.cluster
	c.ip("link set %s down", n.link)
	n.process.Kill()
	c.Terminate(n.ID)
	if err := c.Kube.CoreV1().Nodes().Delete(context.Background(), n.Name,
		metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		c.must(err)
	}
}

// launch makes the instance and its link to the router.
func (c *Cluster) launch(name string) *Node {
	c.nodes++
	n := &Node{Name: name, Instance: c.Launch(1, lab.Machine{Host: byte(10 + c.nodes)})[0], cluster: c}
	c.NameNode(name, n.Instance)
	addresses := c.AssignAddresses(n.Instance, c.nodes/2, podsPerNode+1)
	n.pods, n.lastPod = netip.PrefixFrom(netip.MustParseAddr(addresses[0]), 24).Masked(), addresses[podsPerNode]

	folder, err := os.MkdirTemp("", name)
	c.must(errors.Join(err, os.Mkdir(filepath.Join(folder, "manifests"), 0o700)))
	link := fmt.Sprint("node", c.nodes)
	n.link, n.folder = link, folder
	c.ip("netns add %s", name)
	c.ip("link add %s type veth peer name eth0 netns %s", link, name)
	c.ip("link set %s up", link)
	c.ip("route add %s/32 dev %s src %s", n.PrivateIP, link, lab.RouterAddress)
	c.ip("route add %s via %s", n.pods, n.PrivateIP)
	c.ip("-n %s link set lo up", name)
	c.ip("-n %s link set eth0 up", name)
	c.ip("-n %s address add %s/32 dev eth0", name, n.PrivateIP)
	c.ip("-n %s route add default via %s dev eth0 onlink", name, lab.RouterAddress)
	return n
}

func (n *Node) networkNamespace() string { return "/run/netns/" + n.Name }

func (n *Node) boot(labels string, taints ...v1.Taint) {
	c := n.cluster
	var tainted []string
	for _, taint := range taints {
		tainted = append(tainted, taint.ToString())
	}
	tools := filepath.Join(c.Root, ".lab")
	settings := []string{
		"PATH=" + os.Getenv("PATH") + ":" + filepath.Join(tools, "bin"), "LAB=" + tools,
		"IMAGES=" + strings.Join(c.images,
			" "), "SANDBOX=" + Busybox, "FOLDER=" + n.folder, "RESOLVER=" + dataplane.Resolver,
		"NAME=" + n.Name, "ADDRESS=" + n.PrivateIP, "PROVIDER_ID=" + n.ProviderID(),
		"LABELS=" + labels, "TAINTS=" + strings.Join(tainted, ","),
		"PODS=" + n.pods.String(), "LAST_POD=" + n.lastPod, "CA=" + c.CAFile(),
		"KUBELET_KUBECONFIG=" + c.Kubeconfig("system:node:"+n.Name, "system:nodes"),
		"PROXY_KUBECONFIG=" + c.Kubeconfig("system:kube-proxy"),
	}
	n.process = c.Start(settings, c.Program(c.t, "nsenter"), "--net="+n.networkNamespace(),
		"unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-euc", nodeScript)
}

func (n *Node) waitUntilRegistered() {
	n.cluster.WaitUntil(n.Name+" to register", func() error {
		_, err := n.read()
		return err
	})
}

func (n *Node) read() (*v1.Node, error) {
	if !n.process.Running() {
		n.cluster.t.Fatalf("%s has stopped", n.Name)
	}
	return n.cluster.Kube.CoreV1().Nodes().Get(context.Background(), n.Name, metav1.GetOptions{})
}

// WaitForNodes waits until they are initialised and Ready.
func (c *Cluster) WaitForNodes(nodes ...*Node) {
	for _, n := range nodes {
		c.WaitUntil(n.Name+" to be initialised and Ready", func() error {
			node, err := n.read()
			if err != nil {
				return err
			}
			for _, taint := range node.Spec.Taints {
				if taint.Key != lab.ControlPlaneRole {
					return fmt.Errorf("it has the taint %s", taint.Key)
				}
			}
			return nil
		})
		n.process.HideLog()
	}
}

// Processes returns the folder in /proc of each of the node's processes that runs this program.
func (n *Node) Processes(program string) (folders []string) {
	own, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid_for_children", n.process.PID()))
	n.cluster.must(err)
	all, err := filepath.Glob("/proc/[0-9]*")
	n.cluster.must(err)
	for _, folder := range all {
		// A process can end at any time. A container's parent is its shim, which is in the node's namespace.
		status, _ := os.ReadFile(folder + "/status")
		found := nameAndParent.FindStringSubmatch(string(status))
		if found == nil || found[1] != program {
			continue
		}
		if namespace, _ := os.Readlink("/proc/" + found[2] + "/ns/pid"); namespace == own {
			folders = append(folders, folder)
		}
	}
	return folders
}

var nameAndParent = regexp.MustCompile(`(?s)^Name:\t(\S+).*\nPPid:\t(\d+)`)
