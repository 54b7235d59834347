package trigger

import (
	"context"
	"sync"
	"time"
)

const (
	// A burst of node changes is over after a quiet as long as itself, within these bounds. So one node waits little.
	shortestQuiet = 120 * time.Millisecond
	longestQuiet  = 300 * time.Millisecond
	// A registration waits for a burst to end for at most half a round of calls, within these bounds.
	shortestDebounce = 500 * time.Millisecond
	longestDebounce  = 3 * time.Second
)

// nodeChanges is when nodes last changed, and so had every load balancer looked at.
type nodeChanges struct {
	mu sync.Mutex
	// first and last bound the latest burst.
	first, last time.Time
	services    int
	next        context.Context
	announce    context.CancelFunc
}

func (n *nodeChanges) note(services int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.announce != nil {
		n.announce()
	}
	if time.Since(n.last) > longestQuiet {
		n.first = time.Now()
	}
	n.last, n.services = time.Now(), services
	n.next, n.announce = context.WithCancel(context.Background())
}

// NextNodeChange returns a context that ends when nodes next change.
func (w *Watcher) NextNodeChange() context.Context {
	w.nodeChanges.mu.Lock()
	defer w.nodeChanges.mu.Unlock()
	return w.nodeChanges.next
}

// Debounce holds a registration, needed since the given time, while more nodes
// keep coming. Calls spent on the first of a burst would all have to be made again,
// which costs the more the more load balancers there are. Removals are never held.
func (w *Watcher) Debounce(ctx context.Context, since time.Time) error {
	for wait := w.debounceLeft(since); wait > 0; wait = w.debounceLeft(since) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (w *Watcher) debounceLeft(since time.Time) time.Duration {
	changes := &w.nodeChanges
	changes.mu.Lock()
	defer changes.mu.Unlock()
	seconds := float64(changes.services) / w.config.Access.Rates.ELBRegistration.PerSecond
	round := time.Duration(seconds * float64(time.Second))
	longest := min(max(round/2, shortestDebounce), longestDebounce)
	quiet := min(max(changes.last.Sub(changes.first), shortestQuiet), longestQuiet)
	return min(time.Until(changes.last.Add(quiet)), time.Until(since.Add(longest)))
}
