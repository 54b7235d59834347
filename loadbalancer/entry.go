package loadbalancer

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// entry is what this process knows of one Service. Losing it costs only calls.
type entry struct {
	// lock guards the fields from memory on. The framework lets an update overlap an ensure or a delete.
	lock *semaphore.Weighted
	// following admits one membership sync at a time.
	following *semaphore.Weighted
	// yield, when set, stops a drift check that is still reading.
	yield atomic.Pointer[context.CancelFunc]
	// ensured says that the framework has called Ensure in this process.
	ensured atomic.Bool
	offered atomic.Pointer[[]*v1.Node]

	memory *memory
	// applied is the Service as last synced in full, and denied says that IAM refused some of that.
	applied *v1.Service
	denied  bool
	// leftoverTries counts the syncs in a row whose cleanup failed.
	leftoverTries int
	// yields counts the drift checks in a row that gave way.
	yields int
	// waitingSince is when a node change that is not in AWS yet was first seen.
	waitingSince time.Time
	// touched says that the listings shared at start-up may be out of date for this Service.
	touched bool
	// deleted stops all but Ensure from writing, so that nothing comes back.
	deleted bool
	// lastCreate is when something was last made that a read may not show yet.
	lastCreate time.Time
	// lastWrite is when this process last wrote anything, and lastEdit anything but members and rules.
	lastWrite, lastEdit time.Time

	// record is nil until it has been read from the Service. From then on this copy leads.
	record record.Record
	// stored is the annotation as last read or written, and storedFrom the copy of the Service that predates that.
	stored     string
	storedFrom *v1.Service
	// met says that the record has been brought up to date once.
	met bool

	// selection is the last one that could be read.
	selection  *nodefilter.Selection
	rejections map[string]rejection
	ceiling    ceiling
	warned     map[topic][]spec.Warning
}

// memory is a load balancer as last read and written.
type memory struct {
	state balancer.State
	// synced is the Service that the last full sync applied, and rules the node
	// rules that it needed. Both are nil after a read of the members alone.
	synced *v1.Service
	rules  securitygroup.Rules
	// membersRead is when AWS last said who is registered.
	membersRead time.Time
	// hasty says that the reads came so soon after a write that they may not have shown it.
	hasty bool
	// freshHealth says that health was read in the sync that is running.
	freshHealth bool
	// draining says that some node rules wait for targets to drain.
	draining bool
}

type rejection struct {
	message string
	delay   time.Duration
	until   time.Time
}

// newMemory must be called before the reads that will fill it.
func (e *entry) newMemory(now time.Time) *memory {
	return &memory{hasty: now.Sub(e.lastWrite) < readLag}
}

func (e *entry) noteWrite(action plan.Action, now time.Time) {
	e.lastWrite = now
	if action == plan.Create || action == plan.Authorize {
		e.lastCreate = now
	}
	if action == plan.Create || action == plan.Update || action == plan.Delete {
		e.lastEdit = now
	}
}

func (e *entry) forget() { e.memory, e.touched = nil, true }

// rejected returns ELB's message for each instance that is not to be tried again yet.
func (e *entry) rejected(now time.Time) map[string]string {
	messages := map[string]string{}
	for id, r := range e.rejections {
		if now.Before(r.until) {
			messages[id] = r.message
		} else if now.Sub(r.until) > lastRejectionDelay {
			delete(e.rejections, id)
		}
	}
	return messages
}

func (e *entry) reject(messages map[string]string, now time.Time) {
	for id, message := range messages {
		delay := min(max(2*e.rejections[id].delay, firstRejectionDelay), lastRejectionDelay)
		e.rejections[id] = rejection{message, delay, now.Add(delay)}
	}
}

func (m *Manager) entryOf(service *v1.Service) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries[service.UID] == nil {
		m.entries[service.UID] = &entry{
			lock: semaphore.NewWeighted(1), following: semaphore.NewWeighted(1),
			lastCreate: m.started, rejections: map[string]rejection{}, warned: map[topic][]spec.Warning{},
		}
	}
	return m.entries[service.UID]
}

// dropEntry forgets a Service that is gone from the cluster.
func (m *Manager) dropEntry(service *v1.Service) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, service.UID)
	stopMeasuring(keyOf(service))
	m.observer.groups.Drop(spec.IdentityOf(service, m.cluster).Name)
}

// locked runs one piece of work on a Service, with a deadline.
func (m *Manager) locked(ctx context.Context, e *entry, work func(context.Context, *entry) error) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := e.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.lock.Release(1)
	return work(ctx, e)
}

func keyOf(service *v1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
}
