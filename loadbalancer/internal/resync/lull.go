package resync

import (
	"context"
	"sync"
	"time"
)

const (
	// lull is the quiet after which a burst of node changes is taken to be over.
	lull = 300 * time.Millisecond
	// Registrations wait for a lull no longer than half a round of calls takes, within these bounds.
	shortestHold = 500 * time.Millisecond
	longestHold  = 3 * time.Second
)

// rounds is when node changes last had every load balancer looked at.
type rounds struct {
	mu       sync.Mutex
	last     time.Time
	services int
	next     context.Context
	begin    context.CancelFunc
}

func (r *rounds) start(services int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begin != nil {
		r.begin()
	}
	r.last, r.services = time.Now(), services
	r.next, r.begin = context.WithCancel(context.Background())
}

// NextChange returns a context that ends when nodes next change.
func (w *Watcher) NextChange() context.Context {
	if w == nil {
		return context.Background()
	}
	w.rounds.mu.Lock()
	defer w.rounds.mu.Unlock()
	return w.rounds.next
}

// AwaitLull holds a registration, needed since the given time, while more nodes
// keep coming. Calls spent on the first of a burst would all have to be made again,
// which costs the more the more load balancers there are. Removals are never held.
func (w *Watcher) AwaitLull(ctx context.Context, since time.Time, callsPerSecond float64) error {
	for w != nil {
		w.rounds.mu.Lock()
		round := time.Duration(float64(w.rounds.services) / callsPerSecond * float64(time.Second))
		wait := min(time.Until(w.rounds.last.Add(lull)), time.Until(since.Add(min(max(round/2, shortestHold), longestHold))))
		w.rounds.mu.Unlock()
		if wait <= 0 {
			break
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
