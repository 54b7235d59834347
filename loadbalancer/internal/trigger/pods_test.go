package trigger

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestPodsAreKnownToBeForbiddenAfterAnotherError(t *testing.T) {
	// The default handler paces itself by the real clock.
	defer func(old []utilruntime.ErrorHandler) { utilruntime.ErrorHandlers = old }(utilruntime.ErrorHandlers)
	utilruntime.ErrorHandlers = nil
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer time.Sleep(time.Minute)
		defer cancel()
		var failed, told atomic.Bool
		client := fake.NewSimpleClientset()
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			if !failed.Swap(true) {
				return true, nil, apierrors.NewTooManyRequests("starting", 1)
			}
			return true, nil, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("no RBAC rule"))
		})
		p, err := newPods(client, func() { told.Store(true) })
		if err != nil {
			t.Fatal(err)
		}
		go p.run(ctx)
		time.Sleep(time.Minute)
		if known := (&Watcher{pods: p}).PodsAreKnown(); !known || !told.Load() {
			t.Errorf("known: %t, told: %t", known, told.Load())
		}
	})
}
