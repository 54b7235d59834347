package traffic

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

const (
	// patience is how long a client waits for any one answer.
	patience = 3 * time.Second
	// A long-lived connection that begins at the end of the lag still ends within the deregistration delay.
	longLife            = 8 * time.Second
	longestLag          = 10 * time.Second
	deregistrationDelay = 22 * time.Second

	shortInterval = 20 * time.Millisecond
	longInterval  = 400 * time.Millisecond
	// longestRun bounds every loop.
	longestRun = 5 * time.Minute
)

// nlb forwards to the targets that the emulator lists. As an NLB does, it sends new connections to one
// for some time after its deregistration, and ends that one's connections when the delay is over.
type nlb struct {
	*cluster
	lag time.Duration

	targetsMu sync.Mutex
	// listedAt is when each node was last seen registered.
	listedAt map[string]time.Time
	polledAt time.Time
	// via is the node that each client's address was sent to.
	via  map[string]string
	open map[net.Conn]string
}

func (c *cluster) startNLB(ctx context.Context, running *sync.WaitGroup, lag time.Duration) *nlb {
	n := &nlb{
		cluster: c, lag: lag, listedAt: map[string]time.Time{}, via: map[string]string{}, open: map[net.Conn]string{},
	}
	group := c.NLB(c.service).Listeners[0].DefaultActions[0].TargetGroupArn
	n.followTargets(ctx, group)
	running.Go(func() { every(ctx, 250*time.Millisecond, func() { n.followTargets(ctx, group) }) })
	return n
}

func every(ctx context.Context, interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			work()
		}
	}
}

func (n *nlb) followTargets(ctx context.Context, group *string) {
	answer, err := n.ELBv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: group})
	if err != nil {
		return
	}
	n.mu.Lock()
	nodes := slices.Collect(maps.Values(n.nodes))
	n.mu.Unlock()
	n.targetsMu.Lock()
	defer n.targetsMu.Unlock()
	n.polledAt = time.Now()
	for _, target := range answer.TargetHealthDescriptions {
		at := slices.IndexFunc(nodes, func(one node) bool { return one.instanceID == aws.ToString(target.Target.Id) })
		n.listedAt[nodes[at].name] = n.polledAt
	}
	for connection, name := range n.open {
		if n.polledAt.Sub(n.listedAt[name]) > deregistrationDelay {
			_ = connection.Close()
		}
	}
}

// listen opens a port that takes the targets in turn.
func (n *nlb) listen() string {
	turn := 0
	return n.serve("127.0.0.1", func(client net.Conn) {
		n.targetsMu.Lock()
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(n.listedAt)), func(name string) bool {
			return n.polledAt.Sub(n.listedAt[name]) > n.lag
		})
		if len(names) == 0 {
			n.targetsMu.Unlock()
			return
		}
		turn++
		name := names[turn%len(names)]
		n.via[client.RemoteAddr().String()], n.open[client] = name, name
		n.targetsMu.Unlock()

		relay(client, n.nodePort(n.node(name)))
		n.targetsMu.Lock()
		defer n.targetsMu.Unlock()
		delete(n.open, client)
	}).String()
}

// talk sends a byte and reads its echo, again and again for as long as the connection is to live.
func talk(ctx context.Context, address string, life time.Duration, connected func(net.Conn)) error {
	connection, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer connection.Close()
	connected(connection)
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		if err := connection.SetDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		if _, err := connection.Write([]byte{1}); err != nil {
			return err
		}
		if _, err := io.ReadFull(connection, make([]byte, 1)); err != nil || time.Since(began) >= life {
			return err
		}
	}
}

// count is the connections of one kind through one node.
type count struct{ failed, all int }

func (c count) String() string { return fmt.Sprintf("%d of %d", c.failed, c.all) }

// tally is by node, and under "" for connections that reached none.
type tally struct{ short, long map[string]count }

// underLoad runs work while clients connect, and returns what became of their connections.
func (c *cluster) underLoad(lag time.Duration, work func()) tally {
	ctx, stop := context.WithTimeout(c.t.Context(), longestRun)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	n, result := c.startNLB(ctx, &running, lag), tally{map[string]count{}, map[string]count{}}
	n.startClients(ctx, &running, shortInterval, 0, result.short)
	n.startClients(ctx, &running, longInterval, longLife, result.long)
	// Every node is to have long-lived connections before any goes.
	time.Sleep(longLife / 2)
	work()
	// A terminated node may still be sent new connections.
	time.Sleep(patience)
	if ctx.Err() != nil {
		c.t.Errorf("the clients stopped after %v", longestRun)
	}
	stop()
	running.Wait()
	return result
}

func (n *nlb) startClients(
	ctx context.Context, running *sync.WaitGroup, interval, life time.Duration, counts map[string]count,
) {
	address := n.listen()
	connect := func() {
		var client string
		err := talk(context.WithoutCancel(ctx), address, life, func(c net.Conn) { client = c.LocalAddr().String() })
		n.targetsMu.Lock()
		defer n.targetsMu.Unlock()
		through := counts[n.via[client]]
		if through.all++; err != nil {
			through.failed++
		}
		counts[n.via[client]] = through
	}
	running.Go(func() { every(ctx, interval, func() { running.Go(connect) }) })
}
