//go:build linux

package traffic

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
)

const (
	longLife      = 8 * time.Second
	shortInterval = 40 * time.Millisecond
	longInterval  = 500 * time.Millisecond
	// longestRun bounds every loop.
	longestRun = 8 * time.Minute
)

type count struct{ failed, all int }

func (c count) String() string { return fmt.Sprintf("%d of %d", c.failed, c.all) }

// load is the clients of one Service. They take turns among all the addresses that a DNS cache may still hold.
type load struct {
	service *v1.Service

	mu       sync.Mutex
	resolved map[netip.Addr]time.Time
	turn     int

	short, long count
	failures    []string
	// These hold all that has been seen: the Service's hostnames, the pods, and the sources that the pods saw.
	hostnames, pods, sources map[string]bool
}

// underLoad runs work while clients connect to each Service, and returns what became of their connections.
func (s site) underLoad(services []*v1.Service, work func()) (loads []*load) {
	ctx, stop := context.WithTimeout(s.t.Context(), longestRun)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, service := range services {
		l := &load{
			service: service, resolved: map[netip.Addr]time.Time{},
			hostnames: map[string]bool{}, pods: map[string]bool{}, sources: map[string]bool{},
		}
		loads = append(loads, l)
		l.follow(ctx, s)
		every := func(interval time.Duration, work func()) {
			running.Go(func() { wait.NonSlidingUntil(work, interval, ctx.Done()) })
		}
		every(500*time.Millisecond, func() { l.follow(ctx, s) })
		every(shortInterval, func() { running.Go(func() { l.connect(0, &l.short) }) })
		every(longInterval, func() { running.Go(func() { l.connect(longLife, &l.long) }) })
	}
	// Every target is to have long-lived connections before any goes.
	time.Sleep(longLife / 2)
	work()
	// What has just gone may still be sent new connections.
	time.Sleep(patience)
	if ctx.Err() != nil {
		s.t.Errorf("the clients stopped after %v", longestRun)
	}
	stop()
	running.Wait()
	for _, l := range loads {
		s.t.Logf("failed through %-12s short: %-12v long-lived: %v", l.service.Name, l.short, l.long)
	}
	return loads
}

// follow goes by the hostname in the Service's status, as external-dns would.
func (l *load) follow(ctx context.Context, s site) {
	service, err := s.Kube.CoreV1().Services(l.service.Namespace).Get(ctx, l.service.Name, metav1.GetOptions{})
	if err != nil || len(service.Status.LoadBalancer.Ingress) == 0 {
		return
	}
	hostname := service.Status.LoadBalancer.Ingress[0].Hostname
	addresses, _ := client{}.resolve(hostname) // Without an answer, the connections fail.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hostnames[hostname] = true
	for _, address := range addresses {
		l.resolved[address] = time.Now()
	}
}

func (l *load) nextAddress() netip.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.resolved, func(_ netip.Addr, at time.Time) bool { return time.Since(at) > dataplane.TTL })
	if len(l.resolved) == 0 {
		return netip.Addr{}
	}
	l.turn++
	return slices.SortedFunc(maps.Keys(l.resolved), netip.Addr.Compare)[l.turn%len(l.resolved)]
}

func (l *load) connect(life time.Duration, counted *count) {
	began := time.Now()
	got, err := client{life: life}.ask(l.nextAddress())
	l.mu.Lock()
	defer l.mu.Unlock()
	if counted.all++; err != nil {
		counted.failed++
		l.failures = append(l.failures, fmt.Sprintf("begun at %s: %v", began.Format("15:04:05.000"), err))
		return
	}
	l.pods[got.pod], l.sources[got.client] = true, true
}

func (s site) wantNoFailure(loads ...*load) {
	s.t.Helper()
	for _, l := range loads {
		if len(l.failures) > 0 || l.short.all == 0 || l.long.all == 0 {
			s.t.Errorf("through %s, %v short and %v long-lived connections failed. The first:\n%s",
				l.service.Name, l.short, l.long, strings.Join(l.failures[:min(5, len(l.failures))], "\n"))
		}
	}
}
