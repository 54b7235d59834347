package observe

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// ReadLag is how far AWS's reads are taken to trail its writes.
const ReadLag = 5 * time.Second

// unseenWrites answers whether a read can be trusted yet, after writes whose effects this process does not know.
// The zero value has had none.
type unseenWrites struct {
	mu sync.Mutex
	// oldest is the first that no read has covered, and newest the last of all.
	oldest, newest time.Time
}

// shows reports whether a read that begins at readAt shows a write.
func shows(readAt, wroteAt time.Time) bool { return readAt.Sub(wroteAt) >= ReadLag }

func (u *unseenWrites) note(at time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.oldest, u.newest = cmp.Or(u.oldest, at), at
}

// noteRead takes a read that has succeeded.
func (u *unseenWrites) noteRead(began time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if shows(began, u.newest) {
		u.oldest = time.Time{}
	} else if !u.oldest.IsZero() && shows(began, u.oldest) {
		u.oldest = u.newest
	}
}

// trustedIn returns how long it is until a read shows them all, or 0.
func (u *unseenWrites) trustedIn(now time.Time) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	return max(0, u.newest.Add(ReadLag).Sub(now))
}

// rereadIn returns how long it is until a read shows one that none has, and whether there is any such.
func (u *unseenWrites) rereadIn(now time.Time) (wait time.Duration, pending bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return max(0, u.oldest.Add(ReadLag).Sub(now)), !u.oldest.IsZero()
}

// rereadIsDue reports whether a read now would tell something new.
func (u *unseenWrites) rereadIsDue(now time.Time) bool {
	wait, pending := u.rereadIn(now)
	return pending && wait == 0
}

// nextReread is rereadIn for a queue: it returns 0 if there is no such write, and else a second at least.
func (u *unseenWrites) nextReread(now time.Time) time.Duration {
	if wait, pending := u.rereadIn(now); pending {
		return max(wait, time.Second)
	}
	return 0
}

// await waits, for ReadLag at most, until a read shows them all.
func (u *unseenWrites) await(clock clock.Clock) { clock.Sleep(u.trustedIn(clock.Now())) }
