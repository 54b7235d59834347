package observe

import (
	"time"

	"k8s.io/utils/clock"
)

// Takeover knows when reads show what the last leader has written.
type Takeover struct {
	clock   clock.Clock
	started time.Time
	// at is until when another process may have been writing. It is zero for a command, which only looks.
	at time.Time
}

// Await waits, for ReadLag at most, until reads show the last leader's writes.
func (t *Takeover) Await() {
	if !t.ShowsLastLeader() {
		t.clock.Sleep(ReadLag - t.clock.Since(t.at))
	}
}

// ShowsLastLeader reports whether a read that begins now shows the last leader's writes.
func (t *Takeover) ShowsLastLeader() bool { return shows(t.clock.Now(), t.at) }

// listingMaxAge returns how old a read that Services share at start-up may be.
func (t *Takeover) listingMaxAge() time.Duration {
	if !shows(t.clock.Now(), t.at) {
		return startupMaxAge
	}
	return min(startupMaxAge, t.clock.Since(t.at.Add(ReadLag))+time.Nanosecond)
}
