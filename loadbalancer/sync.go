package loadbalancer

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// ensure runs the whole pipeline for a Service as the framework passed it.
func (m *Manager) ensure(ctx context.Context, e *entry, service *v1.Service) (status *v1.LoadBalancerStatus, err error) {
	err = m.locked(ctx, e, func(ctx context.Context, e *entry) error {
		e.deleted = false
		if known := e.memory; known != nil && known.synced != nil && onlyRecordDiffers(known.synced, service) && m.clock.Since(e.lastWrite) < readLag {
			// Writing the record makes the framework call again, and there is nothing new to do.
			status = statusOf(known.state.Facts().Hostname, m.parse(service))
			return nil
		}
		p, err := m.prepare(ctx, e, service, shared.Now)
		if err != nil {
			return err
		}
		status, err = m.carryOut(ctx, e, service, p)
		return err
	})
	return status, err
}

// carryOut is the pipeline's last stage.
func (m *Manager) carryOut(ctx context.Context, e *entry, service *v1.Service, p *proposal) (*v1.LoadBalancerStatus, error) {
	ledger := p.goal.Ledger
	if len(p.steps) > 0 {
		if err := m.storeRecord(ctx, e, service, ledger.Ahead()); err != nil {
			return nil, err
		}
	}
	outcome := m.apply(ctx, e, service, p.steps, p.decision)
	m.warn(e, service, aboutSettings, slices.Concat(p.goal.Warnings, p.goal.Noted, deniedWarnings(outcome.Denied)))
	if lesson, ok := errors.AsType[record.Lesson](outcome.Err); ok {
		e.record.Add(lesson.Scope, lesson.Key)
	}
	if outcome.Err != nil {
		return nil, outcome.Err
	}
	if p.done != nil {
		p.done()
	}
	e.memory, p.memory.rules, e.applied, e.denied = p.memory, p.need.Rules, service, len(outcome.Denied) > 0
	m.settle(e, service, p.goal.Spec, p.decision, p.need, p.vpc)

	m.reportLeftover(e, service, outcome.Leftover)
	next, leftover := ledger.Next, errors.Join(outcome.Leftover, p.undecided)
	if p.memory.hasty {
		leftover = errors.Join(leftover, errHasty)
	}
	if leftover != nil || len(outcome.Denied) > 0 || p.goal.Incomplete {
		next = ledger.Ahead()
	}
	if leftover = errors.Join(leftover, m.storeRecord(ctx, e, service, next)); leftover != nil {
		// The Service works, so it gets its status now; the rest holds no worker.
		klog.V(2).InfoS("Some cleanup must wait", "service", klog.KObj(service), "reason", leftover)
		m.kube.watcher.SyncAgain(keyOf(service))
	} else {
		p.memory.synced = service
	}
	return statusOf(p.memory.state.Facts().Hostname, p.goal.Spec), nil
}

// patientTries is how often cleanup may fail unremarked: AWS holds a resource for a while after its last use.
const patientTries = 5

func (m *Manager) reportLeftover(e *entry, service *v1.Service, leftover error) {
	if e.leftoverTries++; leftover == nil {
		e.leftoverTries = 0
		m.warn(e, service, aboutCleanup, nil)
	} else if e.leftoverTries > patientTries || awsapi.IsDenied(leftover) {
		m.warn(e, service, aboutCleanup, []spec.Warning{{Reason: spec.CleanupBlocked, Message: leftover.Error()}})
	}
}

func onlyRecordDiffers(a, b *v1.Service) bool {
	return a.Annotations[record.Annotation] != b.Annotations[record.Annotation] && asksTheSame(a, b)
}

// asksTheSame reports whether two copies of a Service ask for the same load balancer.
func asksTheSame(a, b *v1.Service) bool {
	users := func(service *v1.Service) map[string]string {
		annotations := maps.Clone(service.Annotations)
		delete(annotations, record.Annotation)
		return annotations
	}
	return maps.Equal(users(a), users(b)) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}
