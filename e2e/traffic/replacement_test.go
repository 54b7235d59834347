package traffic

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// dnsLife is how long clients go on using a hostname after the Service's status has another.
const dnsLife = 6 * time.Second

// hostnames plays DNS, and a load balancer behind each name for as long as the emulator has one with a healthy target.
type hostnames struct {
	*cluster

	namesMu   sync.Mutex
	published []publication
	serving   map[string]bool
	open      map[net.Conn]string
}

type publication struct {
	hostname string
	at       time.Time
}

func (h *hostnames) follow(ctx context.Context) {
	service, serviceErr := h.Kube.CoreV1().Services(lab.Namespace).Get(ctx, h.service.Name, metav1.GetOptions{})
	classics, classicErr := h.ELB.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})
	nlbs, nlbErr := h.ELBv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{})
	if errors.Join(serviceErr, classicErr, nlbErr) != nil {
		return
	}
	h.namesMu.Lock()
	defer h.namesMu.Unlock()
	h.published = append(h.published, publication{service.Status.LoadBalancer.Ingress[0].Hostname, time.Now()})
	clear(h.serving)
	for _, classic := range classics.LoadBalancerDescriptions {
		h.serving[*classic.DNSName] = len(classic.Instances) > 0
	}
	for _, nlb := range nlbs.LoadBalancers {
		h.serving[*nlb.DNSName] = len(h.life.HealthySince()) > 0
	}
	for connection, hostname := range h.open {
		if !h.serving[hostname] {
			_ = connection.Close()
		}
	}
}

// forward takes, in turns, the newest hostname and the oldest that a client may still have.
func (h *hostnames) forward(turn int, client net.Conn, through map[string]int) {
	h.namesMu.Lock()
	for len(h.published) > 1 && time.Since(h.published[0].at) > dnsLife {
		h.published = h.published[1:]
	}
	hostname := h.published[turn%2*(len(h.published)-1)].hostname
	through[hostname]++
	serves := h.serving[hostname]
	h.open[client] = hostname
	h.namesMu.Unlock()
	if serves {
		relay(client, h.nodePort(h.node("worker")))
	}
}

// moveToAnNLB returns what became of the connections, and how many load balancers they went through.
func moveToAnNLB(t *testing.T, overlap string) (total count, loadBalancers int) {
	c := newClusterWith(t, &gateway.TargetLife{Initial: 6 * time.Second}, lab.Unannotate("type"))
	c.addNode("worker")
	c.StartController(lab.Controller{})
	c.WaitForTargets(c.service, "worker")
	c.WaitForHostname(c.service)

	ctx, stop := context.WithTimeout(t.Context(), longestRun)
	defer stop()
	h := &hostnames{cluster: c, serving: map[string]bool{}, open: map[net.Conn]string{}}
	h.follow(ctx)
	var running sync.WaitGroup
	var turns atomic.Int32
	through := map[string]int{}
	running.Go(func() { every(ctx, 250*time.Millisecond, func() { h.follow(ctx) }) })
	address := c.serve("127.0.0.1", func(client net.Conn) { h.forward(int(turns.Add(1)), client, through) }).String()
	for interval, life := range map[time.Duration]time.Duration{shortInterval: 0, longInterval: longLife} {
		connect := func() {
			err := talk(context.WithoutCancel(ctx), address, life, func(net.Conn) {})
			h.namesMu.Lock()
			defer h.namesMu.Unlock()
			if total.all++; err != nil {
				total.failed++
			}
		}
		running.Go(func() { every(ctx, interval, func() { running.Go(connect) }) })
	}
	c.EditService(c.service, lab.AsNLB, lab.Annotate("replacement-policy", "replace"),
		lab.Annotate("replacement-overlap", overlap))
	c.WaitUntil("the Classic load balancer to go", func() error {
		if c.Classic(c.service) != nil {
			return errors.New("it is still there")
		}
		return nil
	})
	time.Sleep(patience)
	stop()
	running.Wait()
	t.Logf("with an overlap of %s, %v connections failed", overlap, total)
	c.DeleteServices(c.service)
	c.NothingLeft()
	return total, len(through)
}

func TestNoConnectionFailsOnTheWayFromClassicToAnNLB(t *testing.T) {
	if total, loadBalancers := moveToAnNLB(t, "16s"); total.failed > 0 || loadBalancers != 2 {
		t.Errorf("%v connections failed, through %d load balancers", total, loadBalancers)
	}
}

func TestConnectionsFailWithoutAnOverlap(t *testing.T) {
	if total, _ := moveToAnNLB(t, "0s"); total.failed == 0 {
		t.Errorf("%v connections failed", total)
	}
}
