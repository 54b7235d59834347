package simulation

import (
	"flag"
	"fmt"
	"net/netip"
	"runtime"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

var manyPods = flag.Bool("many-pods", false, "measure the heap with 50,000 endpoints, not 500")

func liveHeapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

func TestEndpointsFitIn300MB(t *testing.T) {
	const podsPerService = 500
	services := 1
	if *manyPods {
		services = 100
	}
	simulate(t, "with their pods", func(r *rig) {
		r.aws.Configure(func(s *fake.Settings) { s.Quotas.NLBs = services })
		address := netip.MustParseAddr("100.64.0.0")
		for n := range services {
			name := fmt.Sprint("web-", n)
			slice := &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: namespace, Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name},
				},
				Ports: []discoveryv1.EndpointPort{{Name: new("tcp-80"), Port: new(int32(podPort))}},
			}
			r.process.kill()
			for i := range podsPerService {
				address = address.Next()
				meta := metav1.ObjectMeta{
					Namespace: namespace, Name: fmt.Sprint(name, "-", i), UID: types.UID(address.String()),
				}
				r.must(r.api.create(podsResource, &v1.Pod{
					ObjectMeta: meta, Status: v1.PodStatus{PodIPs: []v1.PodIP{{IP: address.String()}}},
				}))
				slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
					Addresses: []string{address.String()}, NodeName: new("w1"), Zone: new(r.aws.Zones[0]),
					TargetRef: &v1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: meta.Name, UID: meta.UID},
					Conditions: discoveryv1.EndpointConditions{
						Ready: new(true), Serving: new(true), Terminating: new(false),
					},
				})
			}
			r.must(r.api.create(slicesResource, slice))
			r.addService(name, toPods)
		}
		// The fake account's copy of the targets counts too.
		before := liveHeapMB()
		r.restart()
		r.sleep(time.Duration(services+6) * 10 * time.Second)
		for n := range services {
			got := len(r.balancer(fmt.Sprint("web-", n)).listeners[0].targets)
			r.must(errorIf(got != podsPerService, "%d targets", got))
		}
		used := liveHeapMB() - before
		t.Logf("%d endpoints and their pods: %.0f MB of live heap", services*podsPerService, used)
		r.must(errorIf(*manyPods && used > 300, "%.0f MB", used))
	})
}
