package shared

import (
	"context"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestWhenAValueIsReadAgain(t *testing.T) {
	clock, reads := clocktesting.NewFakeClock(time.Now()), 0
	value := New(clock, func(context.Context) (int, error) { reads++; return reads, nil })
	expect := func(when string, maxAge time.Duration, want int) {
		t.Helper()
		if got, err := value.Get(t.Context(), maxAge); got != want || err != nil {
			t.Errorf("%s: got read %d, %v; want %d", when, got, err, want)
		}
	}
	expect("first", time.Minute, 1)
	expect("fresh", time.Minute, 1)
	expect("now", Now, 2)
	clock.Step(time.Minute)
	expect("old", time.Minute, 3)
	value.Forget()
	expect("forgotten", time.Minute, 4)
}
