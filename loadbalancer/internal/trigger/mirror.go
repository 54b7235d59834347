package trigger

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// relistInterval is how often a mirror is listed while it cannot be watched.
	relistInterval = 5 * time.Second
	// rewatchInterval is how soon a newly granted permission to watch is noticed.
	rewatchInterval = 10 * time.Minute
)

// mirror is a cache that can tell how current it is. An informer cannot, and backs off for minutes where RBAC
// allows only listing.
type mirror[Item any] struct {
	cache.Store
	name   string
	source cache.ListWatch

	mu sync.Mutex
	// triedAt is when the latest list or watch began, and listedAt when the latest that succeeded did.
	triedAt, listedAt time.Time
	isWatched         bool
	// isAbsent says that the API server has no such resource.
	isAbsent       bool
	watchRefusedAt time.Time
	sayUnreadable  sync.Once
}

func newMirror[Item any](name string, source cache.ListWatch) *mirror[Item] {
	return &mirror[Item]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), name: name, source: source}
}

// Replace takes a whole list from the reflector.
func (m *mirror[Item]) Replace(items []any, resourceVersion string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listedAt, m.isAbsent = m.triedAt, false
	return m.Store.Replace(items, resourceVersion)
}

func (m *mirror[Item]) run(ctx context.Context) {
	source := m.source
	source.WatchFuncWithContext = m.watch
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		m.locked(func() { m.triedAt = time.Now() })
		err := cache.NewNamedReflector(m.name, listThenWatch{&source}, new(Item), m, 0).ListAndWatchWithContext(ctx)
		m.locked(func() {
			m.isWatched = false
			if apierrors.IsNotFound(err) {
				m.listedAt, m.isAbsent = m.triedAt, true
			} else if err != nil && m.listedAt != m.triedAt && ctx.Err() == nil {
				m.sayUnreadable.Do(func() { klog.ErrorS(err, "Services with a class may have to wait") })
			}
		})
	}, relistInterval)
}

// listThenWatch has a reflector begin with a list, which needs no permission to watch.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

var errMayNotWatch = errors.New("RBAC does not allow a watch")

func (m *mirror[Item]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	var isRefused bool
	if m.locked(func() { isRefused = time.Since(m.watchRefusedAt) < rewatchInterval }); isRefused {
		return nil, errMayNotWatch
	}
	events, err := m.source.WatchFuncWithContext(ctx, options)
	m.locked(func() {
		if m.isWatched = err == nil; apierrors.IsForbidden(err) {
			m.watchRefusedAt = time.Now()
		}
	})
	return events, err
}

func (m *mirror[Item]) locked(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	work()
}

// contents is what a mirror held at one moment, which is zero until it has been listed.
type contents[Item any] struct {
	items    []*Item
	at       time.Time
	isAbsent bool
}

func (m *mirror[Item]) contents() contents[Item] {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := contents[Item]{at: m.listedAt, isAbsent: m.isAbsent}
	if m.isWatched {
		found.at = time.Now()
	}
	for _, item := range m.List() {
		found.items = append(found.items, item.(*Item))
	}
	return found
}
