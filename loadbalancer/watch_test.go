package loadbalancer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// watched is a harness whose Manager runs by itself, with informers and a pacer, on the real clock.
type watched struct {
	*harness
	feed *watch.FakeWatcher
	// onWire makes of a stored Node the one that the informer receives.
	onWire func(*v1.Node) *v1.Node
	cache  corelisters.NodeLister
	stop   func()
}

func (h *harness) watch(onWire func(*v1.Node) *v1.Node) *watched {
	h.watching = true
	w := &watched{harness: h, feed: watch.NewFake(), onWire: onWire}
	h.client.PrependWatchReactor("nodes", clienttesting.DefaultWatchReactor(w.feed, nil))
	h.client.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		list := &v1.NodeList{}
		for _, node := range h.nodes.List() {
			list.Items = append(list.Items, *onWire(node.(*v1.Node)))
		}
		return true, list, nil
	})
	clients := h.aws.Clients()
	clients.Pacer = awsapi.NewPacer(h.config.Access.Rates)
	instances := inventory.New(clients.Read.EC2, h.aws.Cluster, clock.RealClock{})
	h.manager = New(Options{
		AWS:         clients,
		Cluster:     h.aws.Cluster,
		Config:      h.config,
		ClusterName: "kubernetes",
		Clock:       clock.RealClock{},
		Inventory:   instances,
	})

	ctx, cancel := context.WithCancel(h.ctx)
	factory := informers.NewSharedInformerFactory(h.client, 0)
	h.must(h.manager.Watch(ctx, Kubernetes{Client: h.client, Informers: factory, Recorder: h}))
	cache := factory.Core().V1().Nodes().Lister()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	go instances.Run(ctx, func() []string {
		nodes, _ := cache.List(labels.Everything()) // A lister fails only for a bad selector.
		return nodefilter.InstanceIDs(nodes)
	})
	w.cache, w.stop = cache, func() { cancel(); factory.Shutdown() }
	return w
}

func (w *watched) join(name string) {
	w.addNode(name)
	w.change(name)
}

func (w *watched) change(name string, edits ...nodeEdit) {
	w.editNode(name, edits...)
	node, err := corelisters.NewNodeLister(w.nodes).Get(name)
	w.must(err)
	w.feed.Modify(w.onWire(node))
}

func (h *harness) filterRuns() int { return int(h.metric("filter_runs_total")) }

func heartbeat(node *v1.Node) { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }

// provideNLBs makes one-port NLBs, with the quotas on their number raised.
func (h *harness) provideNLBs(count int) {
	h.aws.Configure(func(s *fake.Settings) { s.Quotas.NLBs, s.Quotas.RulesPerSecurityGroup = count, 1000 })
	for i := range count {
		name := fmt.Sprint("web-", i)
		h.addService(name, asNLB)
		h.must(h.ensure(name))
	}
}

// watchedNLBs is twice the registration bucket, so half of the calls have to wait.
const watchedNLBs = 40

// whileWatching runs a test on synctest's clock, once the Manager has started and gone quiet.
func whileWatching(t *testing.T, nodes int, test func(w *watched)) {
	synctest.Test(t, func(t *testing.T) {
		// These tests count what nodes cost. The simulation counts the reads for LoadBalancerServing.
		h := newHarness(t, func(c *cloudconfig.Config) { c.LoadBalancer.HealthInterval = 0 })
		h.addFleet(nodes)
		h.provideNLBs(watchedNLBs)
		w := h.watch((*v1.Node).DeepCopy)
		// The clock stops when the test returns, and calls in flight need it to end.
		defer time.Sleep(time.Minute)
		defer w.stop()
		w.callsUntilQuiet(func() {})
		test(w)
	})
}

func (w *watched) callsUntilQuiet(work func()) []string {
	return fake.Operations(w.callsOf(func() {
		work()
		time.Sleep(time.Minute)
	}))
}

func tally(operations []string) map[string]int {
	counts := map[string]int{}
	for _, operation := range operations {
		counts[operation]++
	}
	return counts
}

func (w *watched) wantEverywhere(nodes ...string) {
	for _, name := range w.serviceNames() {
		w.wantTargets(name, nodes...)
	}
}

// updateAll calls UpdateLoadBalancer for every Service at once.
func (w *watched) updateAll() {
	var updates sync.WaitGroup
	errs := make([]error, watchedNLBs)
	for i, name := range w.serviceNames() {
		updates.Go(func() { errs[i] = w.update(name) })
	}
	updates.Wait()
	equal(w.harness, "errors", errs, make([]error, watchedNLBs))
}

func TestTheFrameworkAndTheWatchPayOnceForAChange(t *testing.T) {
	for _, lag := range []time.Duration{0, 100 * time.Millisecond, 2 * time.Second, 20 * time.Second} {
		t.Run(fmt.Sprint("the framework is ", lag, " behind"), func(t *testing.T) {
			whileWatching(t, 2, func(w *watched) {
				w.aws.Intercept(func(_ context.Context, _ fake.Call, proceed func() error) error {
					time.Sleep(50 * time.Millisecond)
					return proceed()
				})
				calls := w.callsUntilQuiet(func() {
					w.join("new")
					time.Sleep(lag)
					w.updateAll()
					time.Sleep(20 * time.Second)
					w.change("w0000", excluded)
					time.Sleep(lag / 2)
					w.updateAll()
				})
				counts := tally(withoutEC2Reads(calls))
				// The excluded node drains for the last 70 seconds at most, and is asked about every 10.
				if reads := counts["DescribeTargetHealth"]; reads > 7*watchedNLBs {
					w.t.Fatalf("%d reads of health", reads)
				}
				delete(counts, "DescribeTargetHealth")
				equal(w.harness, "other ELB calls", counts, map[string]int{
					"RegisterTargets": watchedNLBs, "DeregisterTargets": watchedNLBs,
				})
				w.wantEverywhere("new", "w0001")
			})
		})
	}
}

func withoutEC2Reads(operations []string) []string {
	return slices.DeleteFunc(operations, func(operation string) bool { return operation == "DescribeInstances" })
}

func TestABurstOfJoinsCostsOneCallEach(t *testing.T) {
	whileWatching(t, 1, func(w *watched) {
		nodes := []string{"w0000"}
		calls := tally(w.callsUntilQuiet(func() {
			for i := range 20 {
				nodes = append(nodes, fmt.Sprintf("x%02d", i))
				w.join(nodes[i+1])
				time.Sleep(100 * time.Millisecond)
			}
		}))
		// One target group goes ahead with the first node, so that ELB's bucket refills while the rest wait.
		equal(w.harness, "calls", calls, map[string]int{
			"RegisterTargets": watchedNLBs + 1, "DescribeInstances": min(20, calls["DescribeInstances"]),
		})
		w.wantEverywhere(nodes...)
	})
}

func TestARemovalOvertakesWaitingRegistrations(t *testing.T) {
	whileWatching(t, 2, func(w *watched) {
		// Only the last Service has this node, and every other is in the queue before it.
		w.change("w0001", label("pool", "last"))
		for _, name := range w.serviceNames()[:watchedNLBs-1] {
			w.editService(name, annotate("target-node-selector", "pool!=last"))
		}
		w.callsUntilQuiet(func() { synctest.Wait(); w.updateAll() })
		w.join("new")
		time.Sleep(time.Second)
		calls := w.writesOf(func() { w.callsUntilQuiet(func() { w.change("w0001", departing) }) })
		if at := slices.Index(calls, "DeregisterTargets"); at < 0 || at > 1 || len(calls) < 10 {
			t.Errorf("want the removal ahead of a queue, but for its own Service's registration; got %s",
				strings.Join(calls, " "))
		}
		w.wantEverywhere("new", "w0000")
	})
}

func TestHeartbeatsCostNothing(t *testing.T) {
	whileWatching(t, 10, func(w *watched) {
		runs := w.filterRuns()
		calls := w.callsUntilQuiet(func() {
			for name := range w.instances {
				w.change(name, heartbeat)
			}
		})
		equal(w.harness, "calls", calls, nil)
		equal(w.harness, "filter runs", w.filterRuns(), runs)

		w.callsUntilQuiet(func() { w.change("w0000", label("pool", "web")) })
		equal(w.harness, "filter runs after a label", w.filterRuns(), runs+watchedNLBs)
	})
}

func TestAThousandIdleNodesCostFiveCallsARefresh(t *testing.T) {
	whileWatching(t, 1000, func(w *watched) {
		runs := w.filterRuns()
		calls := w.callsUntilQuiet(func() { time.Sleep(2*time.Minute + 30*time.Second) })
		equal(w.harness, "calls", tally(calls), map[string]int{"DescribeInstances": 5})
		equal(w.harness, "filter runs", w.filterRuns(), runs)
	})
}
