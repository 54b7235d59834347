package simulation

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// rig is a cluster, an account and a controller, inside a synctest bubble.
type rig struct {
	// fatal ends the test. Only the test's own goroutine may call it.
	fatal   func(message string)
	began   time.Time
	aws     *fake.ClusterFixture
	api     *apiServer
	config  cloudconfig.Config
	process *process
	// latency is how long every call takes to reach AWS.
	latency time.Duration
	// instances holds each node's instance, and outlives the Node.
	instances map[string]fake.Instance
	pods      map[string]pod
	serial    int
	// killsAfterEachWrite lets each process make one AWS write. sleep then starts the next.
	killsAfterEachWrite atomic.Bool

	// writing admits one AWS write at a time, so that a guard sees the effect of that write alone.
	writing sync.Mutex

	mu        sync.Mutex
	fault     fake.Interceptor
	guards    []guard
	violation string
	story     []string
	lastWrite time.Time
	events    []event
	ensures   map[string]ensureResult
}

func newRig(fatal func(string)) *rig {
	return &rig{
		fatal: fatal, began: time.Now(), aws: fake.NewCluster(clock.RealClock{}), api: newAPIServer(),
		config: cloudconfig.Default(), instances: map[string]fake.Instance{}, ensures: map[string]ensureResult{},
		pods: map[string]pod{},
	}
}

// simulate runs a scenario on a running controller with the nodes w1 and w2.
func simulate(t *testing.T, name string, scenario func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(func(message string) { t.Fatal(message) })
			defer r.close()
			r.latency = 20 * time.Millisecond
			r.addNode("w1")
			r.addNode("w2")
			r.start()
			r.sleep(10 * time.Second)
			scenario(r)
			r.sleep(0)
		})
	})
}

// simulateBothKinds runs a scenario on a Classic load balancer and on an NLB.
func simulateBothKinds(t *testing.T, name string, scenario func(r *rig, kind serviceEdit)) {
	simulate(t, name+"/Classic", func(r *rig) { scenario(r, asClassic) })
	simulate(t, name+"/NLB", func(r *rig) { scenario(r, asNLB) })
}

// close outwaits every timer, since the clock stops when the test returns.
func (r *rig) close() {
	if r.process != nil {
		r.process.kill()
	}
	time.Sleep(time.Hour)
}

func show(words ...any) string { return strings.TrimSpace(fmt.Sprintln(words...)) }

// say adds a line to the story that a failure prints.
func (r *rig) say(words ...any) {
	line := fmt.Sprintf("%9.3f %s", time.Since(r.began).Seconds(), fmt.Sprintln(words...))
	if *showLog {
		fmt.Print(line)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.story = append(r.story, line)
}

func (r *rig) fatalf(format string, args ...any) {
	r.say("failed")
	r.mu.Lock()
	story := strings.Join(r.story, "")
	r.mu.Unlock()
	r.fatal(fmt.Sprintf(format, args...) + "\n" + story)
}

func (r *rig) must(err error) {
	if err != nil {
		r.fatalf("%v", err)
	}
}

// sleep lets time pass, and fails the test if a guard objected meanwhile.
func (r *rig) sleep(wait time.Duration) {
	for ; r.killsAfterEachWrite.Load() && wait > 0; wait -= time.Second {
		time.Sleep(min(wait, time.Second))
		if synctest.Wait(); r.process.alive.Err() != nil {
			r.restart()
		}
	}
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	violation := r.violation
	r.mu.Unlock()
	if violation != "" {
		r.fatalf("%s", violation)
	}
}

// quiet waits for longer than a sync and its follow-ups take.
func (r *rig) quiet() { r.sleep(time.Minute) }

// condition returns what is wrong, or nil.
type condition func() error

func all(conditions ...condition) condition {
	return func() error {
		for _, holds := range conditions {
			if err := holds(); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r *rig) want(conditions ...condition) { r.must(all(conditions...)()) }

// within waits for the conditions to hold. If they are late, it finds out how late.
func (r *rig) within(limit time.Duration, conditions ...condition) {
	start, holds := time.Now(), all(conditions...)
	err := holds()
	for ; err != nil && time.Since(start) < limit; err = holds() {
		r.sleep(limit / 100)
	}
	if err == nil {
		return
	}
	for time.Since(start) < limit+10*time.Minute {
		if r.sleep(time.Second); holds() == nil {
			r.fatalf("after %v, %v; it took %v", limit, err, time.Since(start))
		}
	}
	r.fatalf("after %v, %v; ten more minutes did not help", limit, err)
}

// guard carries a write out, and returns what is wrong with it. write reports whether AWS accepted it.
type guard func(call fake.Call, write func() bool) error

func (r *rig) addGuard(g guard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guards = append(r.guards, g)
}

// always requires the conditions now, and after every AWS write until release is called.
func (r *rig) always(conditions ...condition) (release func()) {
	r.want(conditions...)
	released := false
	r.addGuard(func(_ fake.Call, write func() bool) error {
		if !write() || released {
			return nil
		}
		return all(conditions...)()
	})
	return func() {
		r.writing.Lock()
		defer r.writing.Unlock()
		released = true
	}
}

// write carries out an AWS write under all guards.
func (r *rig) write(call fake.Call, proceed func() error) (err error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	guards := slices.Clone(r.guards)
	r.mu.Unlock()
	var descend func(guards []guard) bool
	descend = func(guards []guard) bool {
		if len(guards) == 0 {
			err = proceed()
			r.noteWrite(call, err)
		} else if objection := guards[0](call, func() bool { return descend(guards[1:]) }); objection != nil {
			r.violate(fmt.Sprintf("after %s, %v", call.Operation, objection))
		}
		return err == nil
	}
	descend(guards)
	return err
}

func (r *rig) noteWrite(call fake.Call, err error) {
	if err != nil {
		r.say("    ", call.Operation, subjectOf(call), "refused:", err)
		return
	}
	r.say("    ", call.Operation, subjectOf(call))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastWrite = time.Now()
}

func (r *rig) lastWritten() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastWrite
}

// violate fails the test from any goroutine, at the end of its sleep.
func (r *rig) violate(message string) {
	r.say("VIOLATION:", message)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.violation == "" {
		r.violation = message
	}
}
