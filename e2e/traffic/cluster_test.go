package traffic

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var shared *lab.Shared

func TestMain(m *testing.M) {
	if os.Getenv("TRAFFIC_ISOLATED") == "" {
		fmt.Println("These tests change the network, so they run only under make traffic.")
		return
	}
	testsCode := 0
	labCode := lab.Main(func(t lab.T) {
		shared = lab.StartShared(t)
		testsCode = m.Run()
	})
	os.Exit(max(labCode, testsCode))
}

// cluster is a lab whose nodes are network namespaces on one bridge. Its one pod is an echo server on the bridge.
type cluster struct {
	*lab.Lab
	t          *testing.T
	number     int32
	life       *gateway.TargetLife
	service    *v1.Service
	kubeconfig string

	mu    sync.Mutex
	nodes map[string]node
}

type node struct{ name, instanceID, link, address string }

var clusters atomic.Int32

func newCluster(t *testing.T, deregistrationDelay time.Duration) *cluster {
	return newClusterWith(t, &gateway.TargetLife{Draining: deregistrationDelay}, lab.AsNLB)
}

func newClusterWith(t *testing.T, life *gateway.TargetLife, kind lab.ServiceEdit) *cluster {
	t.Parallel()
	c := &cluster{Lab: shared.New(t), t: t, life: life, number: clusters.Add(1), nodes: map[string]node{}}
	c.Gateway.Intercept(life.Intercept)
	c.ip("link add %s type bridge", c.bridge())
	c.ip("address add %s/24 dev %s", c.address(1), c.bridge())
	c.ip("link set %s up", c.bridge())
	c.relayAPIServer()

	c.service = c.CreateService("web", kind)
	pod := c.serve(c.address(1), func(connection net.Conn) { _, _ = io.Copy(connection, connection) })
	_, err := c.Kube.DiscoveryV1().EndpointSlices(lab.Namespace).Create(t.Context(), &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "web", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{c.address(1)}}},
		Ports:       []discoveryv1.EndpointPort{{Name: &c.service.Spec.Ports[0].Name, Port: new(int32(pod.Port))}},
	}, metav1.CreateOptions{})
	c.must(err)
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) bridge() string { return fmt.Sprint("br", c.number) }

func (c *cluster) address(host int) string { return fmt.Sprintf("172.20.%d.%d", c.number, host) }

func (c *cluster) ip(format string, args ...any) {
	c.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if output, err := exec.CommandContext(c.t.Context(), "ip", words...).CombinedOutput(); err != nil {
		c.t.Fatalf("ip %s: %v: %s", words, err, output)
	}
}

// serve handles connections on a free port until the test ends.
func (c *cluster) serve(host string, handle func(net.Conn)) *net.TCPAddr {
	listener, err := net.Listen("tcp", host+":0")
	c.must(err)
	c.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer connection.Close()
				handle(connection)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr)
}

// relay copies both ways until either side ends.
func relay(client net.Conn, address string) {
	server, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// relayAPIServer lets the nodes reach the apiserver, which listens on loopback.
func (c *cluster) relayAPIServer() {
	address := c.serve(c.address(1), func(client net.Conn) {
		relay(client, strings.TrimPrefix(c.Admin.Host, "https://"))
	})
	c.kubeconfig = c.Kubeconfig("system:kube-proxy")
	config, err := clientcmd.LoadFromFile(c.kubeconfig)
	c.must(err)
	config.Clusters["lab"].Server, config.Clusters["lab"].TLSServerName = "https://"+address.String(), "127.0.0.1"
	c.must(clientcmd.WriteToFile(*config, c.kubeconfig))
}

// addNode returns once the node's kube-proxy relays the Service. The node is Ready only then.
func (c *cluster) addNode(name string, edits ...lab.NodeEdit) {
	instance := c.Launch(1, lab.Machine{})[0]
	c.Join(name, instance, append(edits, lab.Ready(false), lab.Label(v1.LabelNodeExcludeBalancers, "true"),
		func(joining *v1.Node) {
			joining.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: instance.PrivateIP}}
		})...)
	c.mu.Lock()
	host := 10 + len(c.nodes)
	n := node{name, instance.ID, fmt.Sprintf("n%d-%d", c.number, host), c.address(host)}
	c.nodes[name] = n
	c.mu.Unlock()
	c.ip("netns add %s", n.link)
	c.ip("link add %s type veth peer name eth0 netns %[1]s", n.link)
	c.ip("link set %s master %s up", n.link, c.bridge())
	c.ip("-n %s address add %s/24 dev eth0", n.link, n.address)
	c.ip("-n %s link set eth0 up", n.link)
	c.ip("-n %s link set lo up", n.link)
	proxy := c.Start([]string{"PATH=" + os.Getenv("PATH")}, shared.Program(c.t, "ip"), "netns", "exec", n.link,
		"sh", "-ec", `echo 1 >/proc/sys/net/ipv4/ip_forward; exec "$@"`, "sh", shared.Program(c.t, "kube-proxy"),
		"--kubeconfig="+c.kubeconfig, "--hostname-override="+name, "--proxy-mode=nftables",
		"--nodeport-addresses="+c.address(0)+"/24",
		// A namespace may not change these.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
		"--oom-score-adj=0")
	c.WaitUntil(name+" to relay the Service", func() error {
		if !proxy.Running() {
			c.t.Fatalf("the kube-proxy of %s has exited", name)
		}
		return talk(c.t.Context(), c.nodePort(n), 0, func(net.Conn) {})
	})
	c.Heartbeat(name, true)
	c.EditNode(name, lab.Unlabel(v1.LabelNodeExcludeBalancers))
}

func (c *cluster) node(name string) node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[name]
}

func (c *cluster) nodePort(n node) string {
	return fmt.Sprintf("%s:%d", n.address, c.service.Spec.Ports[0].NodePort)
}

// terminate cuts a node off without a word to anyone, as the end of its instance does.
func (c *cluster) terminate(name string) { c.ip("link set %s down", c.node(name).link) }
