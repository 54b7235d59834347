// Package dataplane makes an emulator's load balancers and security groups carry and drop real packets. It follows
// AWS's user guides, and knows nothing of the controller. This network namespace must be the VPC's router.
package dataplane

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// AWS takes minutes for these. Their order is kept: a name's answer expires before a deregistration takes effect.
const (
	// RegistrationDelay is how long a new target waits for its first health check.
	RegistrationDelay = 3 * time.Second
	// DeregistrationLag is how long an NLB still sends new connections to a deregistered target.
	DeregistrationLag = 10 * time.Second
	// TTL is how long a DNS answer lives.
	TTL = 6 * time.Second
)

const roundInterval = 100 * time.Millisecond

// DataPlane keeps nftables, HAProxy and DNS in step with the emulator.
type DataPlane struct {
	reader      *reader
	nodes       nodes
	chains      chains
	proxies     *proxies
	connections connections

	// mu guards what health checks, DNS queries and the gateway use too.
	mu        sync.Mutex
	targets   targets
	addresses map[string][]netip.Addr
}

// Start returns once the security groups are in force. The test fails if a later round does.
func Start(t lab.T, l *lab.Lab, haproxy string) *DataPlane {
	t.Helper()
	d := &DataPlane{
		reader: newReader(l), nodes: nodes{}, connections: connections{}, targets: targets{},
		chains: chains{}, proxies: newProxies(l, haproxy),
	}
	l.Gateway.AfterWrite(d.reader.forget)
	l.Gateway.Intercept(gateway.ReportHealth(d.health))
	ctx, stop := context.WithCancel(context.Background())
	if err := errors.Join(claimAddresses(l), d.serveDNS(ctx, l.Kube), d.round(ctx)); err != nil {
		stop()
		t.Fatalf("starting the data plane: %v", err)
	}
	var failure error
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := d.round(ctx); err != nil && ctx.Err() == nil && failure == nil {
				failure = err
				t.Logf("the data plane has failed: %v", err)
			}
		}, roundInterval)
	})
	t.Cleanup(func() {
		stop()
		if running.Wait(); failure != nil {
			t.Fatalf("the data plane has failed: %v", failure)
		}
	})
	return d
}

func (d *DataPlane) round(ctx context.Context) error {
	state, err := d.reader.read(ctx)
	if errors.Is(err, errChanged) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := d.nodes.follow(state.loadBalancers); err != nil {
		return err
	}
	now := time.Now()
	d.mu.Lock()
	d.targets.follow(state, now)
	d.startHealthChecks(ctx, now)
	routes := d.routes(now)
	ended := d.connections.follow(routes, now)
	addresses := addressesByHostname(routes)
	d.mu.Unlock()

	err = errors.Join(d.proxies.follow(d.nodes.sorted()), d.applyRules(state, routes))
	for _, path := range ended {
		path.endConnections()
	}
	// A name resolves only once its addresses work.
	d.mu.Lock()
	defer d.mu.Unlock()
	d.addresses = addresses
	return err
}

func run(input, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
