package trigger

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/utils/clock"

	awsfake "github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
)

type syncCounter struct {
	atomic.Int32
	// hasBindings is false until the caches are full, and no endpoint matters.
	hasBindings atomic.Bool
}

func (c *syncCounter) Sync(context.Context, *v1.Service, reconcile.Task) (*v1.LoadBalancerStatus, error) {
	c.Add(1)
	return nil, nil
}

func (c *syncCounter) NodesChanged() { c.Add(1) }

func (c *syncCounter) EndpointsChanged(_ types.NamespacedName, onOtherNodes bool) {
	if onOtherNodes && c.hasBindings.Load() {
		c.Add(1)
	}
}

func (*syncCounter) ReadAhead(context.Context)  {}
func (*syncCounter) ServiceChanged(*v1.Service) {}
func (*syncCounter) Forget(*v1.Service)         {}
func (*syncCounter) Knows(types.UID) bool       { return true }
func (*syncCounter) CheckLBC(*v1.Service) error { return nil }

func TestWhatStartsASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		// Time here is the bubble's, and passes only once all goroutines wait.
		defer time.Sleep(time.Minute)
		defer cancel()
		key := types.NamespacedName{Namespace: "default", Name: "web"}
		meta := metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{discoveryv1.LabelServiceName: key.Name},
		}
		service := &v1.Service{ObjectMeta: meta, Spec: v1.ServiceSpec{
			Type: v1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: v1.ServiceExternalTrafficPolicyLocal,
		}}
		service.Finalizers = []string{servicehelpers.LoadBalancerCleanupFinalizer}
		slice := &discoveryv1.EndpointSlice{ObjectMeta: meta}
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}, Status: v1.NodeStatus{
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady}},
		}}
		client := fake.NewSimpleClientset(service, slice, node)
		factory := informers.NewSharedInformerFactory(client, 0)
		syncs, account := &syncCounter{}, awsfake.NewCluster(clock.RealClock{})
		w := New(kube.Cluster{
			Client: client, Services: factory.Core().V1().Services().Lister(),
			Nodes: &kube.Nodes{
				Inventory: inventory.New(account.Clients().Read.EC2, account.Cluster, clock.RealClock{}),
				Lister:    factory.Core().V1().Nodes().Lister(), HasSynced: func() bool { return true },
			},
		}, cloudconfig.Default())
		if err := w.Start(ctx, factory, syncs, syncs, nil); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		if syncs.Load() > 0 {
			t.Error("a sync ran on a cold cache")
		}
		syncs.hasBindings.Store(true)
		factory.Start(ctx.Done())
		time.Sleep(time.Second)
		if syncs.Swap(0) == 0 {
			t.Error("no sync ran once the caches were full")
		}
		for _, step := range []struct {
			name   string
			change func()
			want   int32
		}{
			{"heartbeat", func() { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }, 0},
			{"taint", func() { node.Spec.Taints = []v1.Taint{{Key: "a"}} }, 1},
			{"label", func() { node.Labels = map[string]string{"a": "b"} }, 1},
			{"readiness", func() { node.Status.Conditions[0].Status = v1.ConditionTrue }, 1},
			{"a requeue", func() { w.AddAfter(key, reconcile.Resync, time.Millisecond) }, 1},
			{"endpoint", func() { slice.Endpoints = []discoveryv1.Endpoint{{NodeName: new("w1")}} }, 1},
			{"second endpoint on the node",
				func() { slice.Endpoints = append(slice.Endpoints, slice.Endpoints[0]) }, 0},
		} {
			step.change()
			_, nodeErr := client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
			_, sliceErr := client.DiscoveryV1().EndpointSlices(key.Namespace).Update(ctx, slice, metav1.UpdateOptions{})
			if err := errors.Join(nodeErr, sliceErr); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			// The handler may report both sides of one change.
			if got := syncs.Swap(0); got < step.want || (got > 0 && step.want == 0) {
				t.Errorf("%s: %d syncs, want %d", step.name, got, step.want)
			}
		}
		if nodes := w.cluster.EndpointNodes(key); nodes.Len() != 1 || !nodes.Has("w1") {
			t.Errorf("endpoints are on %v, want w1", nodes)
		}
	})
}

func (*syncCounter) ClaimUnread() {}
