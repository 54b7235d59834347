package observe

import (
	"context"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestWhenAValueIsReadAgain(t *testing.T) {
	clock, reads := clocktesting.NewFakeClock(time.Now()), 0
	value := newCache[int](clock)
	expect := func(when string, maxAge time.Duration, want int) {
		t.Helper()
		got, err := value.get(t.Context(), maxAge, func(context.Context) (int, error) { reads++; return reads, nil })
		if got != want || err != nil {
			t.Errorf("%s: got read %d, %v; want %d", when, got, err, want)
		}
	}
	expect("first", time.Minute, 1)
	expect("fresh", time.Minute, 1)
	expect("now", readNow, 2)
	clock.Step(time.Minute)
	expect("old", time.Minute, 3)
}

func TestAWriteCorrectsReadsUntilTheyShowIt(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	value, wroteAt := newCache[string](clock), clock.Now()
	value.wrote(func(string) string { return "written" })
	clock.Step(time.Minute)
	for began, want := range map[time.Duration]string{
		-time.Second: "written", ReadLag - 1: "written", ReadLag: "read",
	} {
		if got := value.corrected(wroteAt.Add(began), "read"); got != want {
			t.Errorf("a read that began %v after the write: got %s, want %s", began, got, want)
		}
	}
}
