package loadbalancer

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
)

const heapLimitMB = 300

// BenchmarkScale starts the watch on a cluster whose load balancers exist, and has nodes depart one at a time.
func BenchmarkScale(b *testing.B) {
	// The fake API server panics when a watcher is this many events behind.
	watch.DefaultChanSize = 2000
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprintf("nodes=%d/services=%d", nodes, nodes/10), func(b *testing.B) {
			benchmarkScale(b, nodes, nodes/10)
		})
	}
}

func benchmarkScale(b *testing.B, nodes, services int) {
	h := newHarness(b)
	unhindered := awsapi.Rate{PerSecond: 10000, Burst: 20}
	h.config.Access.Rates.ELBAccount, h.config.Access.Rates.ELBRegistration = unhindered, unhindered
	h.addFleet(nodes)
	h.provideNLBs(services)
	h.restartNow()
	h.aws.ResetCalls()
	// The fakes hold all that they ever will by now, so any growth is the controller's.
	fakes := collectedHeapMB()
	peak := trackPeakHeapMB()

	w := h.watch(asFromKubelet(b))
	defer w.stop()
	startUp := w.busyFor(services, func() {}).untilQuiet
	equal(h, "writes at start-up", len(h.aws.Writes()), 0)
	// The security groups are read once more when reads show the last leader's writes.
	w.busyFor(0, func() { time.Sleep(observe.ReadLag) })
	w.wantFreeHeartbeats()

	var following time.Duration
	for _, name := range h.targets("web-0")[:5] {
		// The health reads that go on while the node drains are no part of its removal.
		following += w.busyFor(services, func() { w.change(name, departing) }).untilLastWrite
		for _, service := range h.serviceNames() {
			equal(h, name+" is behind "+service,
				slices.Contains(h.aws.TargetIDs(h.balancerName(service)), h.instances[name]), false)
		}
	}
	steady, most := collectedHeapMB()-fakes, peak()-fakes
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(startUp.Seconds(), "s/start-up")
	b.ReportMetric(following.Seconds()/5, "s/departure")
	b.ReportMetric(float64(len(h.aws.Writes()))/5, "writes/departure")
	b.ReportMetric(steady, "steady-MB")
	b.ReportMetric(most, "peak-MB")
	b.ReportMetric(fakes, "fakes-MB")
	if most > heapLimitMB {
		b.Errorf("the heap reached %.0f MB, want under %d", most, heapLimitMB)
	}
}

func (w *watched) wantFreeHeartbeats() {
	runs := w.filterRuns()
	calls := w.callsOf(func() {
		w.busyFor(0, func() {
			for name := range w.instances {
				w.change(name, heartbeat)
			}
		})
	})
	equal(w.harness, "calls for heartbeats", len(calls), 0)
	equal(w.harness, "filter runs for heartbeats", w.filterRuns(), runs)
	for name := range w.instances {
		node, err := w.cache.Get(name)
		w.must(err)
		equal(w.harness, "the heartbeat of "+name+" arrived",
			node.Status.Conditions[0].LastHeartbeatTime.IsZero(), false)
	}
}

type busyTime struct{ untilLastWrite, untilQuiet time.Duration }

// busyFor times the filter runs and calls that follow work. It waits for at least so many runs.
func (w *watched) busyFor(runs int, work func()) (busy busyTime) {
	began, wanted, writes := time.Now(), w.filterRuns()+runs, len(w.aws.Writes())
	work()
	for last, seen := time.Now(), 0; ; time.Sleep(10 * time.Millisecond) {
		if now := len(w.aws.Writes()); now != writes {
			busy.untilLastWrite, writes = time.Since(began), now
		}
		if now := w.filterRuns() + len(w.aws.Calls()); now != seen {
			last, seen = time.Now(), now
		}
		switch idle := time.Since(last); {
		case idle > time.Minute:
			w.t.Fatalf("%d filter runs never came", wanted-w.filterRuns())
		case idle > 2*time.Second && w.filterRuns() >= wanted:
			busy.untilQuiet = last.Sub(began)
			return busy
		}
	}
}

func liveHeapMB() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64()) / 1e6
}

func collectedHeapMB() float64 {
	runtime.GC()
	return liveHeapMB()
}

// trackPeakHeapMB follows what each collection finds alive, until its result is asked for.
func trackPeakHeapMB() func() float64 {
	ctx, cancel := context.WithCancel(context.Background())
	peak := make(chan float64)
	go func() {
		var most float64
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			most = max(most, liveHeapMB())
		}
		peak <- max(most, liveHeapMB())
	}()
	return func() float64 { cancel(); return <-peak }
}

// asFromKubelet fills a Node out to the size of a real one, and passes it through protobuf so that
// it shares no string with the test's copy.
func asFromKubelet(b *testing.B) func(*v1.Node) *v1.Node {
	return func(stored *v1.Node) *v1.Node {
		node := stored.DeepCopy()
		for i := range 20 {
			node.Labels[fmt.Sprint("node.example.com/label-", i)] = "a-value-of-usual-length"
		}
		for i := range 6 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, fmt.Sprint("node.example.com/annotation-", i),
				strings.Repeat("v", 60))
			node.ManagedFields = append(node.ManagedFields, metav1.ManagedFieldsEntry{
				Manager:   fmt.Sprint("manager-", i),
				Operation: metav1.ManagedFieldsOperationUpdate,
				FieldsV1:  &metav1.FieldsV1{Raw: make([]byte, 700)},
			})
		}
		for _, pressure := range []v1.NodeConditionType{
			v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure,
		} {
			node.Status.Conditions = append(node.Status.Conditions, v1.NodeCondition{
				Type:    pressure,
				Status:  v1.ConditionFalse,
				Reason:  "KubeletHasNo" + string(pressure),
				Message: "kubelet has enough of this resource",
			})
		}
		node.Status.Capacity = v1.ResourceList{
			v1.ResourceCPU:              {},
			v1.ResourceMemory:           {},
			v1.ResourcePods:             {},
			v1.ResourceEphemeralStorage: {},
			"hugepages-1Gi":             {},
			"hugepages-2Mi":             {},
		}
		node.Status.Allocatable = node.Status.Capacity
		// A kubelet reports at most 50 images.
		for i := range 50 {
			image := fmt.Sprint("111122223333.registry.example.com/team/application-", i)
			node.Status.Images = append(node.Status.Images, v1.ContainerImage{
				Names: []string{image + "@sha256:" + strings.Repeat("0", 64), image + ":v1.2.3"}, SizeBytes: 1 << 27,
			})
		}
		encoded, err := node.Marshal()
		received := &v1.Node{}
		if err != nil || received.Unmarshal(encoded) != nil || len(encoded) < 15000 {
			b.Errorf("a Node of %d bytes: %v", len(encoded), err)
		}
		return received
	}
}
