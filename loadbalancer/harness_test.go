package loadbalancer

import (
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

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubefake "k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	events "k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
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

	nodes, services cache.Indexer
	client          *kubefake.Clientset
	// endpoints holds each Service's nodes with a pod; with a nil map they cannot be read.
	endpoints map[string]sets.Set[string]
	// instances holds each node's instance ID, and outlives the Node.
	instances map[string]string
	serial    int

	events.EventRecorder
	eventsMu sync.Mutex
	events   []string
}

func full(config *cloudconfig.Config) { config.LoadBalancer.Profile = cloudconfig.ProfileFull }

func newHarness(t tester, configure ...func(*cloudconfig.Config)) *harness {
	clock := clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	h := &harness{
		t: t, ctx: context.Background(), clock: clock, aws: fake.NewCluster(clock), config: cloudconfig.Default(),
		nodes: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), services: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		client: kubefake.NewSimpleClientset(), endpoints: map[string]sets.Set[string]{}, instances: map[string]string{},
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
	h.clock.Step(readLag)
}

func (h *harness) restartNow() {
	clients := h.aws.Clients()
	m := New(Options{
		AWS: clients, Cluster: h.aws.Cluster, Config: h.config, ClusterName: "kubernetes", Clock: h.clock,
		Inventory: inventory.New(clients.Read.EC2, h.aws.Cluster, h.clock),
	})
	m.nodes.lister, m.nodes.synced = corelisters.NewNodeLister(h.nodes), func() bool { return true }
	m.kube = kube{client: h.client, services: corelisters.NewServiceLister(h.services), recorder: h, endpoints: func(key types.NamespacedName) sets.Set[string] {
		if h.endpoints == nil {
			return nil
		}
		return sets.New[string]().Union(h.endpoints[key.Name])
	}}
	h.manager = m
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%v", err)
	}
}

func equal[T any](h *harness, what string, got, want T) {
	h.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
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

type nodeEdit func(*v1.Node)

func label(key, value string) nodeEdit { return func(n *v1.Node) { n.Labels[key] = value } }

func taint(key string) nodeEdit {
	return func(n *v1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
}

func providerID(id string) nodeEdit { return func(n *v1.Node) { n.Spec.ProviderID = id } }

func ready(status v1.ConditionStatus) nodeEdit {
	return func(n *v1.Node) { n.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: status}} }
}

var (
	excluded  = label(v1.LabelNodeExcludeBalancers, "true")
	departing = taint("ToBeDeletedByClusterAutoscaler")
)

// addWorkers adds Ready nodes, going round the zones.
func (h *harness) addWorkers(names ...string) {
	for _, name := range names {
		h.addNode(name)
	}
}

func (h *harness) addNode(name string, edits ...nodeEdit) {
	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[len(h.instances)%len(h.aws.Zones)]), name, edits...)
}

func (h *harness) addNodeOn(instance fake.Instance, name string, edits ...nodeEdit) {
	h.instances[name] = instance.ID
	h.must(h.nodes.Add(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}, Spec: v1.NodeSpec{ProviderID: instance.ProviderID()}}))
	h.editNode(name, append([]nodeEdit{ready(v1.ConditionTrue)}, edits...)...)
}

func (h *harness) editNode(name string, edits ...nodeEdit) {
	node, err := corelisters.NewNodeLister(h.nodes).Get(name)
	h.must(err)
	node = node.DeepCopy()
	for _, edit := range edits {
		edit(node)
	}
	h.must(h.nodes.Update(node))
}

func (h *harness) removeNode(name string) {
	h.must(h.nodes.Delete(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

type serviceEdit func(*v1.Service)

// annotate sets an annotation, given without the usual prefix.
func annotate(name, value string) serviceEdit {
	return func(s *v1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotationKey(name), value) }
}

func unannotate(name string) serviceEdit {
	return func(s *v1.Service) { delete(s.Annotations, annotationKey(name)) }
}

func annotationKey(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return spec.Prefix + name
}

func ports(list ...v1.ServicePort) serviceEdit {
	return func(s *v1.Service) { s.Spec.Ports = list }
}

func tcp(port, nodePort int32) v1.ServicePort {
	return v1.ServicePort{Protocol: v1.ProtocolTCP, Port: port, NodePort: nodePort}
}

func udp(port, nodePort int32) v1.ServicePort {
	return v1.ServicePort{Protocol: v1.ProtocolUDP, Port: port, NodePort: nodePort}
}

func sources(cidrs ...string) serviceEdit {
	return func(s *v1.Service) { s.Spec.LoadBalancerSourceRanges = cidrs }
}

// local sets externalTrafficPolicy: Local, or with port 0 Cluster.
func local(healthPort int32) serviceEdit {
	return func(s *v1.Service) {
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, healthPort
		if healthPort == 0 {
			s.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyCluster
		}
	}
}

var (
	asClassic = unannotate("type")
	asNLB     = annotate("type", "nlb")
)

// forBothKinds runs a test on a Classic load balancer and on an NLB.
func forBothKinds(t *testing.T, test func(t *testing.T, kind serviceEdit)) {
	t.Run("Classic", func(t *testing.T) { test(t, asClassic) })
	t.Run("NLB", func(t *testing.T) { test(t, asNLB) })
}

// addService stores a Service with port 80, and does not sync it.
func (h *harness) addService(name string, edits ...serviceEdit) {
	h.serial++
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(fmt.Sprintf("%08x-5b7d-4c90-a1e2-6d4f8b0c9e17", h.serial)),
			Finalizers: []string{servicehelpers.LoadBalancerCleanupFinalizer},
		},
		Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{tcp(80, 30000+int32(h.serial))}},
	}
	for _, edit := range edits {
		edit(service)
	}
	h.must(h.client.Tracker().Add(service))
	h.must(h.services.Add(service))
}

func (h *harness) service(name string) *v1.Service {
	h.t.Helper()
	service, err := corelisters.NewServiceLister(h.services).Services("default").Get(name)
	h.must(err)
	return service
}

func (h *harness) serviceNames() []string {
	all, err := corelisters.NewServiceLister(h.services).List(labels.Everything())
	h.must(err)
	var names []string
	for _, service := range all {
		names = append(names, service.Name)
	}
	slices.Sort(names)
	return names
}

var servicesResource = v1.SchemeGroupVersion.WithResource("services")

// editService stores an edit, and does not sync it.
func (h *harness) editService(name string, edits ...serviceEdit) {
	service := h.service(name).DeepCopy()
	for _, edit := range edits {
		edit(service)
	}
	h.must(h.client.Tracker().Update(servicesResource, service, service.Namespace))
	h.must(h.services.Update(service))
}

// ensure calls EnsureLoadBalancer and writes the status, as the framework does.
func (h *harness) ensure(name string) error {
	status, err := h.manager.EnsureLoadBalancer(h.ctx, "kubernetes", h.service(name), nil)
	if err == nil {
		h.editService(name, func(s *v1.Service) { s.Status.LoadBalancer = *status })
	}
	return err
}

// create adds a Service and syncs it.
func (h *harness) create(name string, edits ...serviceEdit) {
	h.t.Helper()
	h.addService(name, edits...)
	h.converge(name)
}

// edit changes a Service and syncs it.
func (h *harness) edit(name string, edits ...serviceEdit) {
	h.t.Helper()
	h.editService(name, edits...)
	h.converge(name)
}

// converge syncs a Service, and checks that syncing it again writes nothing.
func (h *harness) converge(name string) {
	h.t.Helper()
	h.must(h.ensure(name))
	h.clock.Step(readLag)
	equal(h, "writes of a second sync", h.writesOf(func() { h.must(h.ensure(name)) }), nil)
}

func (h *harness) update(name string) error {
	return h.manager.UpdateLoadBalancer(h.ctx, "kubernetes", h.service(name), nil)
}

// followNodes tells every Service of a node change.
func (h *harness) followNodes() {
	h.t.Helper()
	for _, name := range h.serviceNames() {
		h.must(h.update(name))
	}
}

// tryDelete makes one attempt at a Service's cleanup, as the framework does, and removes the Service if it succeeds.
func (h *harness) tryDelete(name string) error {
	h.editService(name, func(s *v1.Service) { s.DeletionTimestamp = &metav1.Time{Time: h.clock.Now()} })
	service := h.service(name)
	_, exists, err := h.manager.GetLoadBalancer(h.ctx, "kubernetes", service)
	if err == nil && exists {
		err = h.manager.EnsureLoadBalancerDeleted(h.ctx, "kubernetes", service)
	}
	if err == nil {
		h.must(h.client.Tracker().Delete(servicesResource, service.Namespace, name))
		h.must(h.services.Delete(service))
		h.manager.dropEntry(service)
	}
	return err
}

func (h *harness) delete(name string) {
	h.t.Helper()
	h.clock.Step(readLag)
	h.must(h.tryDelete(name))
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
