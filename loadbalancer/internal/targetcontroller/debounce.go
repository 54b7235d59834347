package targetcontroller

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
	shortestDebounce  = 500 * time.Millisecond
	longestDebounce   = 3 * time.Second
	headStartInterval = 10 * time.Second
)

// nodeChanges is when nodes last changed, and so had every load balancer looked at.
type nodeChanges struct {
	mu sync.Mutex
	// first and last bound the latest burst.
	first, last time.Time
	bindings    int
	untilNext   context.Context
	announce    context.CancelFunc
}

func (n *nodeChanges) count(bindings int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.bindings = bindings
}

func (n *nodeChanges) note() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.announce != nil {
		n.announce()
	}
	if time.Since(n.last) > longestQuiet {
		n.first = time.Now()
	}
	n.last = time.Now()
	n.untilNext, n.announce = context.WithCancel(context.Background())
}

// next returns a context that ends when nodes next change.
func (n *nodeChanges) next() context.Context {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.untilNext
}

// debounce holds a registration, needed since the given time, while more nodes keep coming. Calls spent on the first
// of a burst would all have to be made again. It returns false if ctx ends first. Removals are never held.
func (c *Controller) debounce(ctx context.Context, since time.Time) bool {
	if c.debounceLeft(since) > 0 && c.isWorthAHeadStart() {
		return true
	}
	for wait := c.debounceLeft(since); wait > 0; wait = c.debounceLeft(since) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (c *Controller) debounceLeft(since time.Time) time.Duration {
	changes := &c.nodeChanges
	changes.mu.Lock()
	defer changes.mu.Unlock()
	seconds := float64(changes.bindings) / c.Config.Access.Rates.ELBRegistration.PerSecond
	round := time.Duration(seconds * float64(time.Second))
	longest := min(max(round/2, shortestDebounce), longestDebounce)
	quiet := min(max(changes.last.Sub(changes.first), shortestQuiet), longestQuiet)
	return min(time.Until(changes.last.Add(quiet)), time.Until(since.Add(longest)))
}

// isWorthAHeadStart is false where one round of calls fits in ELB's bucket.
func (c *Controller) isWorthAHeadStart() bool {
	c.nodeChanges.mu.Lock()
	defer c.nodeChanges.mu.Unlock()
	return c.nodeChanges.bindings > c.Config.Access.Rates.ELBRegistration.Burst && c.headStart.Allow()
}
