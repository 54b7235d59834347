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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func TestAMirrorIsListedOnlyWhileItMayNotBeWatched(t *testing.T) {
	for name, c := range map[string]struct {
		refusal error
		lists   int32
		age     time.Duration
	}{
		"watched": {nil, 1, 0},
		"RBAC allows only lists": {apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("no rule")), 13,
			2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var lists, watches atomic.Int32
				m := newMirror[v1.Pod]("pods", cache.ListWatch{
					ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
						lists.Add(1)
						return &v1.PodList{Items: make([]v1.Pod, 1)}, nil
					},
					WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
						watches.Add(1)
						return watch.NewFake(), c.refusal
					},
				})
				go m.run(t.Context())
				time.Sleep(62 * time.Second)
				got := m.contents()
				if lists.Load() != c.lists || watches.Load() != 1 || len(got.items) != 1 ||
					time.Since(got.at) != c.age {
					t.Errorf("%d lists and %d watches have left %+v", lists.Load(), watches.Load(), got)
				}
			})
		})
	}
}
