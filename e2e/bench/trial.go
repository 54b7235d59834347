package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const (
	latency = 50 * time.Millisecond
	// quiet is long enough to refill every bucket that the rows draw on, and to see the next read for a leaving node.
	quiet = 12 * time.Second
)

// trial is one controller in one lab.
type trial struct {
	*lab.Lab
	t          lab.T
	controller lab.Controller
	process    *lab.Process
	results    results
	// callsBefore is how many calls preceded the row that is being measured.
	callsBefore int
}

func (r *trial) must(err error) {
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

// copyBinary puts each binary into the page cache the same way. Linux maps a file that was linked or written
// in one piece in larger steps, which adds up to 30 MB to the resident size.
func (r *trial) copyBinary() {
	original := cmp.Or(r.controller.Binary, r.Binary())
	r.controller.Binary = r.WriteFile(nil)
	r.must(exec.Command("cp", original, r.controller.Binary).Run())
	r.must(os.Chmod(r.controller.Binary, 0o700))
}

func (r *trial) limit() {
	r.Gateway.Intercept(gateway.Delay(latency))
	r.Gateway.Intercept(gateway.PublishedLimits())
}

func (r *trial) start() {
	r.controller.Paced = true
	r.process = r.StartController(r.controller)
}

// measure runs one row from quiet to quiet. work returns the time at which its goal was reached.
func (r *trial) measure(name row, work func() time.Time) {
	r.awaitQuiet()
	r.callsBefore = len(r.Gateway.Calls())
	began := time.Now()
	measured := result{took: work().Sub(began)}
	load := strings.Fields(r.readProc("loadavg"))[0]
	r.awaitQuiet()
	for _, call := range r.Gateway.Calls()[r.callsBefore:] {
		measured.calls++
		if call.Arrived.After(began.Add(measured.took)) {
			measured.laterCalls++
		}
		if call.Throttled() {
			measured.throttled++
		}
		if call.IsWrite() && !call.IsRegistration() {
			measured.otherWrites++
		}
		if call.IsRegistration() && call.Status == http.StatusOK {
			measured.registrations++
		}
	}
	measured.peakKiB = r.statusKiB("VmHWM")
	r.results[name] = measured
	fmt.Printf("  %-34s%s, %d throttled, %d other writes; peak %s, now %s not from files; load %s\n",
		name, measured, measured.throttled, measured.otherWrites, megabytes(measured.peakKiB),
		megabytes(r.statusKiB("RssAnon")), load)
}

func (r *trial) statusKiB(field string) (size int) {
	_, value, _ := strings.Cut(r.readProc(fmt.Sprint(r.process.PID(), "/status")), field+":")
	_, err := fmt.Sscan(value, &size)
	r.must(err)
	return size
}

func (r *trial) readProc(name string) string {
	text, err := os.ReadFile("/proc/" + name)
	r.must(err)
	return string(text)
}

func (r *trial) awaitQuiet() {
	r.WaitUntil("AWS calls to stop", func() error {
		if calls := r.Gateway.Calls(); len(calls) > 0 && time.Since(calls[len(calls)-1].Arrived) < quiet {
			return errors.New("they keep coming")
		}
		return nil
	})
}

// awaitEveryGroup returns when the action had succeeded for each instance in each target group. It reads the
// gateway's log, since asking the emulator would slow the calls that are being timed.
func (r *trial) awaitEveryGroup(action string, instances ...lab.Instance) (done time.Time) {
	type place struct{ group, instance string }
	r.WaitUntil(action+" in every target group", func() error {
		places := sets.New[place]()
		for _, call := range r.Gateway.Calls()[r.callsBefore:] {
			for _, instance := range instances {
				if call.Action == action && call.Status == http.StatusOK && call.Mentions(instance.ID) {
					places.Insert(place{call.Params.Get("TargetGroupArn"), instance.ID})
				}
			}
			if places.Len() == balancers*len(instances) {
				done = call.Answered
				return nil
			}
		}
		return fmt.Errorf("%d of %d are done", places.Len(), balancers*len(instances))
	})
	return done
}

// await is Lab.WaitUntil for what takes minutes, and is timed.
func (r *trial) await(what string, check func() error) {
	deadline := time.Now().Add(15 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
