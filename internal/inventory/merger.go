package inventory

import (
	"context"
	"slices"
	"sync"

	"k8s.io/utils/clock"
)

// merger lets concurrent callers share reads. A read starts at once when none
// is under way; callers that arrive during one share the next.
type merger struct {
	clock clock.Clock
	read  func(ctx context.Context, keys []string)

	mu      sync.Mutex
	next    *batch
	serving bool
}

type batch struct {
	wants []func() []string
	done  chan struct{}
}

// do returns once the keys that want names have been read. It asks want again
// when the turn comes, since the read before may have answered for some.
func (m *merger) do(ctx context.Context, want func() []string) error {
	if len(want()) == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-m.join(want):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *merger) join(want func() []string) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.next == nil {
		m.next = &batch{done: make(chan struct{})}
	}
	m.next.wants = append(m.next.wants, want)
	if !m.serving {
		m.serving = true
		go m.serve()
	}
	return m.next.done
}

func (m *merger) serve() {
	for turn := m.take(); turn != nil; turn = m.take() {
		overdue := m.clock.NewTimer(patience)
		go m.run(turn)
		select {
		case <-turn.done:
		case <-overdue.C():
		}
		overdue.Stop()
	}
}

func (m *merger) take() *batch {
	m.mu.Lock()
	defer m.mu.Unlock()
	turn := m.next
	m.next, m.serving = nil, turn != nil
	return turn
}

// run has its own context: one caller giving up must not fail the others.
func (m *merger) run(turn *batch) {
	defer close(turn.done)
	var keys []string
	for _, want := range turn.wants {
		keys = append(keys, want()...)
	}
	slices.Sort(keys)
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	m.read(ctx, slices.Compact(keys))
}
