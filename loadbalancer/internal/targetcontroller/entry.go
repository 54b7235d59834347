package targetcontroller

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// entry is what is remembered of one binding. Losing it costs only calls.
type entry struct {
	// published is nil once the binding has been withdrawn.
	published atomic.Pointer[Published]
	reporter  *report.Reporter
	earlier   atomic.Pointer[targets.Earlier]

	// lock is held for a whole sync, and guards the rest of this block.
	lock *semaphore.Weighted
	// waitingSince is when a change that is not in AWS yet was first seen.
	waitingSince time.Time
	failures     queue.Backoff
	// unlisted paces the search for a security group or network interface that EC2 does not list, and may never.
	unlisted queue.Backoff
	// full paces registrations that ELB refuses for its quota.
	full queue.Backoff

	mu         sync.Mutex
	refusals   targets.Refusals
	rejections *flowcontrol.Backoff
}

func (c *Controller) newEntry() *entry {
	e := &entry{
		reporter:   report.New(c.Kubernetes.Recorder),
		lock:       semaphore.NewWeighted(1),
		failures:   queue.NewBackoff(250*time.Millisecond, time.Minute),
		unlisted:   queue.NewBackoff(retryDelay, 10*time.Minute),
		full:       queue.NewBackoff(time.Second, 10*time.Minute),
		rejections: flowcontrol.NewBackOff(targets.FirstRejectionDelay, targets.LastRejectionDelay),
	}
	e.rejections.Clock = c.Clock
	return e
}

func (e *entry) currentRefusals() targets.Refusals {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.refusals
}

func (e *entry) noteRefusals(outcome plan.Outcome, after targets.TargetGroups, now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rejections.GC()
	for id := range outcome.Rejected {
		e.rejections.Next(id, now)
	}
	e.refusals = e.refusals.After(outcome, after, now, e.rejections.Get)
}

// NoteRefusals takes the outcome of a publisher's plan, in which ELB may have refused a listener for its targets.
func (c *Controller) NoteRefusals(key binding.Key, outcome plan.Outcome) {
	if e := c.entryOf(key); e != nil {
		e.noteRefusals(outcome, nil, c.Clock.Now())
	}
}
