package loadbalancer

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubefake "k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	events "k8s.io/client-go/tools/record"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

var showLog = flag.Bool("log", false, "print the controller's log")

func TestMain(m *testing.M) {
	if flag.Parse(); !*showLog {
		klog.LogToStderr(false)
		klog.SetOutput(io.Discard)
	}
	os.Exit(m.Run())
}

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// harness is a Manager on the strict fake, with listers that the test fills.
// Nothing runs by itself: the test plays the framework and the watch.
type harness struct {
	t       tester
	ctx     context.Context
	clock   *clocktesting.FakeClock
	aws     *fake.ClusterFixture
	config  cloudconfig.Config
	manager *Manager
	// writers, where set, take the place of the fake's at the next restart.
	writers awsapi.Writers

	nodes, services cache.Indexer
	client          *kubefake.Clientset
	// endpoints holds each Service's nodes with a pod; with a nil map they cannot be read.
	endpoints map[string]sets.Set[string]
	// instances holds each node's instance ID, and outlives the Node.
	instances map[string]string
	serial    int
	watching  bool

	events.EventRecorder
	eventsMu sync.Mutex
	events   []string
}

func full(config *cloudconfig.Config) { config.LoadBalancer.Profile = cloudconfig.ProfileFull }

func compatible(config *cloudconfig.Config) {
	config.LoadBalancer.Profile = cloudconfig.ProfileCompatible
}

func newHarness(t tester, configure ...func(*cloudconfig.Config)) *harness {
	clock := clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	h := &harness{
		t:      t,
		ctx:    context.Background(),
		clock:  clock,
		aws:    fake.NewCluster(clock),
		config: cloudconfig.Default(),
		nodes:  cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil),
		services: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{
			cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		}),
		client:    kubefake.NewSimpleClientset(),
		endpoints: map[string]sets.Set[string]{},
		instances: map[string]string{},
	}
	for _, change := range configure {
		change(&h.config)
	}
	h.client.PrependReactor("patch", "services", func(action clienttesting.Action) (bool, runtime.Object, error) {
		_, patched, err := clienttesting.ObjectReaction(h.client.Tracker())(action)
		if err == nil {
			err = h.services.Update(patched)
		}
		return true, patched, err
	})
	h.restart()
	return h
}

// restart replaces the Manager with one that remembers nothing, and has been up for a moment.
func (h *harness) restart() {
	h.restartNow()
	h.clock.Step(observe.ReadLag)
}

func (h *harness) restartNow() {
	clients := h.aws.Clients()
	clients.Write.ELB = cmp.Or(h.writers.ELB, clients.Write.ELB)
	clients.Write.ELBV2 = cmp.Or(h.writers.ELBV2, clients.Write.ELBV2)
	instances := inventory.New(clients.Read.EC2, h.aws.Cluster, h.clock)
	h.manager = New(Options{
		AWS: clients, Cluster: h.aws.Cluster, Config: h.config, ClusterName: "kubernetes", Clock: h.clock,
		Inventory: instances,
	})
	cluster := h.manager.cluster(corelisters.NewNodeLister(h.nodes), func() bool { return true })
	cluster.Client, cluster.Recorder, cluster.Services = h.client, h, corelisters.NewServiceLister(h.services)
	cluster.Watched = onlyEndpoints{h}
	instances.Subscribe(cluster.Nodes.Changed)
	h.manager.lead(cluster, reconcile.NoTrigger{})
}

// onlyEndpoints has the harness's endpoints, and no pods.
type onlyEndpoints struct{ h *harness }

func (w onlyEndpoints) EndpointSlices(service types.NamespacedName) ([]*discoveryv1.EndpointSlice, bool) {
	slice := &discoveryv1.EndpointSlice{}
	for node := range w.h.endpoints[service.Name] {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{NodeName: &node})
	}
	return []*discoveryv1.EndpointSlice{slice}, w.h.endpoints != nil
}

func (onlyEndpoints) Pod(types.NamespacedName) *kube.Pod { return nil }
func (onlyEndpoints) Pods() []*kube.Pod                  { return nil }
func (onlyEndpoints) PodsAreKnown() bool                 { return true }
func (onlyEndpoints) PodsAreHidden() bool                { return false }
func (onlyEndpoints) LBC() *kube.LBC                     { return nil }

// metric returns the value of the series with these label values, in the order of the labels' names, or -1.
func (h *harness) metric(name string, labels ...string) float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	h.must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			var values []string
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == "cloudprovider_aws_elb_"+name && slices.Equal(values, labels) {
				return series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return -1
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%v", err)
	}
}

func equal[T any](h *harness, what string, got, want T) {
	h.t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		h.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Event implements events.EventRecorder.
func (h *harness) Event(_ runtime.Object, eventType, reason, message string) {
	h.eventsMu.Lock()
	defer h.eventsMu.Unlock()
	h.events = append(h.events, eventType+" "+reason+": "+message)
}

// eventsWith returns the events that contain every part.
func (h *harness) eventsWith(parts ...string) []string {
	h.eventsMu.Lock()
	defer h.eventsMu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.events), func(event string) bool { return !containsAll(event, parts) })
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func (h *harness) wantOneEvent(parts ...string) {
	h.t.Helper()
	if len(h.eventsWith(parts...)) != 1 {
		h.t.Fatalf("want one event with %q, got %q", parts, h.eventsWith())
	}
}

func (h *harness) wantError(err error, parts ...string) {
	h.t.Helper()
	if err == nil || !containsAll(err.Error(), parts) {
		h.t.Fatalf("want an error with %q, got %v", parts, err)
	}
}

// callsOf returns the AWS calls that work makes.
func (h *harness) callsOf(work func()) []fake.Call {
	before := len(h.aws.Calls())
	work()
	return h.aws.Calls()[before:]
}

// writesOf returns the operations of the AWS writes that work makes.
func (h *harness) writesOf(work func()) []string {
	return fake.Operations(slices.DeleteFunc(h.callsOf(work), func(call fake.Call) bool { return !call.Write }))
}

func (h *harness) balancerName(name string) string {
	return h.manager.GetLoadBalancerName(h.ctx, "kubernetes", h.service(name))
}

func (h *harness) classic(name string) fake.Classic {
	h.t.Helper()
	found, exists := h.aws.Classic(h.balancerName(name))
	equal(h, "Classic load balancer exists", exists, true)
	return found
}

func (h *harness) nlb(name string) fake.NLBView {
	h.t.Helper()
	found, exists := h.aws.NLB(h.balancerName(name))
	equal(h, "NLB exists", exists, true)
	return found
}

// targets returns the names of the nodes that AWS has behind a Service, in order.
func (h *harness) targets(name string) []string {
	ids := h.aws.TargetIDs(h.balancerName(name))
	var names []string
	for node, id := range h.instances {
		if slices.Contains(ids, id) {
			names = append(names, node)
		}
	}
	slices.Sort(names)
	return names
}

func (h *harness) wantTargets(name string, nodes ...string) {
	h.t.Helper()
	equal(h, "targets of "+name, h.targets(name), nodes)
}

// rules returns a group's rules as "tcp 80 10.0.0.0/8", in order.
func (h *harness) rules(group string) []string {
	var rules []string
	for _, rule := range h.aws.Rules(group) {
		rules = append(rules, fmt.Sprintf("%s %d %s", rule.Protocol, rule.FromPort, rule.Peer))
	}
	slices.Sort(rules)
	return rules
}

// wantAccountAs checks that all but the instances is as it was.
func (h *harness) wantAccountAs(before fake.Snapshot) {
	h.t.Helper()
	now := h.aws.Snapshot()
	now.LastSerial, now.Instances, now.Interfaces = before.LastSerial, before.Instances, before.Interfaces
	equal(h, "the account", now, before)
}

func (onlyEndpoints) TargetGroupBindings(string) []*targetgroupbinding.Object { return nil }
