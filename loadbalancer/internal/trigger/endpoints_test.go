package trigger

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
)

func TestForbiddenEndpointsAreUnknownNotEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer time.Sleep(time.Minute)
		defer cancel()
		var allowed, filled atomic.Bool
		client := fake.NewSimpleClientset()
		client.PrependReactor("list", "endpointslices", func(clienttesting.Action) (bool, runtime.Object, error) {
			return !allowed.Load(), nil, apierrors.NewForbidden(discoveryv1.Resource("endpointslices"), "",
				errors.New("no RBAC rule"))
		})
		e, err := newEndpoints(client, func() { filled.Store(true) }, func(types.NamespacedName, bool) {})
		if err != nil {
			t.Fatal(err)
		}
		go e.run(ctx)
		for _, allow := range []bool{false, true} {
			allowed.Store(allow)
			time.Sleep(2 * time.Minute)
			nodes := kube.Cluster{Watched: &Watcher{endpoints: e}}.EndpointNodes(types.NamespacedName{Name: "web"})
			if (nodes != nil) != allow || filled.Load() != allow {
				t.Errorf("allowed=%t: got %#v, filled=%t", allow, nodes, filled.Load())
			}
		}
	})
}

func TestWhichEndpointsServe(t *testing.T) {
	nodes := kube.ServingNodes(&discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{
		{NodeName: new("terminating"), Conditions: discoveryv1.EndpointConditions{
			Ready: new(false), Serving: new(true),
		}},
		{NodeName: new("unready"), Conditions: discoveryv1.EndpointConditions{Ready: new(false)}},
		{NodeName: new("unstated")},
		{},
	}})
	if nodes.Len() != 2 || !nodes.HasAll("terminating", "unstated") {
		t.Errorf("got %v", nodes)
	}
}
