package observe

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"
)

// Maximum ages of a shared read.
const (
	// readNow asks for a read that starts after the request.
	readNow time.Duration = 0

	// startupMaxAge lets the first sync of every Service share one listing.
	startupMaxAge = time.Minute
	anyAge        = time.Duration(math.MaxInt64)

	// journalTTL outlasts the slowest read, so that none can miss a write made while it ran.
	journalTTL = 10 * time.Minute
)

// cache holds the last read of something, plus this process's writes that the read may not show.
// Values are shared: an edit returns a copy.
type cache[T any] struct {
	clock clock.PassiveClock
	// reading lets one shared read run at a time; those who wait meanwhile share the next.
	reading *semaphore.Weighted

	mu      sync.Mutex
	value   T
	filled  bool
	readAt  time.Time
	journal []write[T]
	// begun counts the shared reads, and finished is the number of the last that succeeded.
	begun, finished int
}

type write[T any] struct {
	at   time.Time
	edit func(T) T
}

func newCache[T any](clock clock.PassiveClock) *cache[T] {
	return &cache[T]{clock: clock, reading: semaphore.NewWeighted(1)}
}

// last returns the value without reading, and whether there is one.
func (c *cache[T]) last() (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value, c.filled
}

// get returns a value that is less than maxAge old, sharing a read if there is none.
func (c *cache[T]) get(ctx context.Context, maxAge time.Duration, read func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	asked := c.begun
	c.mu.Unlock()
	if value, ok := c.recent(asked, maxAge); ok {
		return value, nil
	}
	var none T
	if err := c.reading.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer c.reading.Release(1)
	if value, ok := c.recent(asked, maxAge); ok {
		return value, nil
	}
	c.mu.Lock()
	c.begun++
	c.mu.Unlock()
	began := c.clock.Now()
	value, err := read(ctx)
	if err != nil {
		return none, err
	}
	value = c.keep(began, value)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = c.begun
	return value, nil
}

func (c *cache[T]) recent(asked int, maxAge time.Duration) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value, c.filled && (c.finished > asked || c.clock.Since(c.readAt) < maxAge)
}

// corrected returns the result of a read with the writes that it may not show.
func (c *cache[T]) corrected(began time.Time, value T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replay(began, value)
}

// keep is corrected, and remembers the result unless a read that began later has come in.
func (c *cache[T]) keep(began time.Time, value T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	value = c.replay(began, value)
	if !began.Before(c.readAt) {
		c.value, c.filled, c.readAt = value, true, began
	}
	c.forgetOldWrites()
	return value
}

func (c *cache[T]) replay(began time.Time, value T) T {
	for _, w := range c.journal {
		if !shows(began, w.at) {
			value = w.edit(value)
		}
	}
	return value
}

// wrote takes a write that has succeeded. Making the edit twice must do no harm.
func (c *cache[T]) wrote(edit func(T) T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetOldWrites()
	c.journal = append(c.journal, write[T]{c.clock.Now(), edit})
	if c.filled {
		c.value = edit(c.value)
	}
}

func (c *cache[T]) forgetOldWrites() {
	c.journal = slices.DeleteFunc(c.journal, func(w write[T]) bool { return c.clock.Since(w.at) > journalTTL })
}
