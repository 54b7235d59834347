package lab

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// T is the part of testing.TB that the lab needs. Every helper reports failure through it.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Main runs body outside a test, then its cleanups, and returns an exit code. An interrupt cuts body short.
func Main(body func(t T)) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	t, code := &mainT{}, 0
	select {
	case <-spawn(func() { body(t) }):
	case <-ctx.Done():
		code = 130
	}
	for cleanup := t.popCleanup(); cleanup != nil; cleanup = t.popCleanup() {
		<-spawn(cleanup)
	}
	if code == 0 && t.Failed() {
		return 1
	}
	return code
}

// spawn gives f a goroutine of its own, which Fatalf can end.
func spawn(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

type mainT struct {
	mutex    sync.Mutex
	failed   bool
	cleanups []func()
}

func (*mainT) Helper() {}

func (*mainT) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *mainT) Fatalf(format string, args ...any) {
	t.Logf("FAIL: "+format, args...)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.failed = true
	runtime.Goexit()
}

func (t *mainT) Failed() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.failed
}

func (t *mainT) Cleanup(cleanup func()) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *mainT) popCleanup() func() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.cleanups) == 0 {
		return nil
	}
	last := t.cleanups[len(t.cleanups)-1]
	t.cleanups = t.cleanups[:len(t.cleanups)-1]
	return last
}

// patience bounds every wait. It is long because a busy machine is no failure; it measures nothing.
const patience = 2 * time.Minute

// waitUntil polls check until it returns nil, and fails with its last error if it never does.
func waitUntil(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func tempDir(t T, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "lab-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}
