package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	cloudprovider "k8s.io/cloud-provider"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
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

// prepare is the pipeline up to the plan: parse, observe, filter, diff. It writes nothing.
func (m *Manager) prepare(ctx context.Context, e *entry, service *v1.Service, maxAge time.Duration) (*proposal, error) {
	s, old := m.parse(service), m.recordOf(e, service)
	look := search{id: s.Identity, listed: !e.touched && hasHostname(service), loose: e.memory == nil || e.memory.synced == nil, record: old}
	e.touched, maxAge = true, max(maxAge, look.maxAge())
	known, justStarted := e.newMemory(m.clock.Now()), m.clock.Since(m.started) < readLag
	state, err := m.observer.locate(ctx, look, s.Kind)
	if err != nil {
		return nil, err
	}
	known.state = state
	facts := state.Facts()
	if !facts.Exists && !look.loose {
		// It has been deleted behind our back, and may have left target groups.
		e.forget()
		return m.prepare(ctx, e, service, maxAge)
	}
	// The finalizer tells of an earlier attempt, which the last leader may have made a moment ago.
	if !facts.Exists && (known.hasty || (justStarted && servicehelpers.HasLBFinalizer(service))) {
		return nil, errHasty
	}
	s = readingForKind(s, facts)
	if err := refusal(s, facts); err != nil {
		return nil, err
	}
	// Members that this process has just read or written are known better than AWS would tell.
	if last := e.memory; last != nil && !last.hasty && (look.listed || known.hasty) && members.Carry(last.state.Registries(), state.Registries()) {
		known.membersRead, known.hasty = last.membersRead, known.hasty && m.clock.Since(e.lastEdit) < readLag
	} else if err := m.readMembers(ctx, known, false); err != nil {
		return nil, err
	}
	if err := state.ReadSettings(ctx, m.observer.reader, s, old); err != nil {
		return nil, err
	}
	s = readingForListeners(s, state)
	v, err := m.observer.readVPC(ctx, maxAge, facts)
	if err == nil && discoversSubnets(s, facts) {
		v.topology, err = m.observer.topology.Get(ctx, maxAge)
	}
	if err != nil {
		return nil, err
	}
	d, err := m.filter(ctx, e, s, known, len(s.Listeners), v)
	if err != nil {
		return nil, err
	}
	if err := m.findNodeGroups(ctx, d, known, &v); err != nil {
		return nil, err
	}
	ledger := record.NewLedger(old, facts.Exists && !e.met && len(old) == 0)
	if justStarted {
		// The reads may not show what the last leader made.
		ledger.Next.Add(record.TargetGroup, old.Keys(record.TargetGroup)...)
	}
	return m.diff(s, known, v, d, ledger)
}

// readingForKind keeps a load balancer that the incumbent made from a loosely spelt type.
func readingForKind(s *spec.Spec, facts *balancer.Facts) *spec.Spec {
	if facts.Exists && facts.Kind != s.Kind && s.AsWritten != nil && s.AsWritten.Kind == facts.Kind {
		return s.AsWritten
	}
	return s
}

// readingForListeners does the same for its listeners.
func readingForListeners(s *spec.Spec, state balancer.State) *spec.Spec {
	literal := s.AsWritten
	if literal == nil || literal.Kind != s.Kind || len(literal.Problems) > 0 {
		return s
	}
	for i, listener := range literal.Listeners {
		if i < len(s.Listeners) && state.Serves(listener) && !state.Serves(s.Listeners[i]) {
			return literal
		}
	}
	return s
}

func refusal(s *spec.Spec, facts *balancer.Facts) error {
	switch {
	case s.Kind == spec.External:
		return cloudprovider.ImplementedElsewhere
	case facts.Exists && facts.Kind != s.Kind:
		return fmt.Errorf("the load balancer is of kind %s and AWS cannot turn it into %s; it keeps following the nodes, but takes no other edit. "+
			"Undo the edit of %stype, or create a new Service and move clients to it", facts.Kind, s.Kind, spec.Prefix)
	case facts.Failure != "":
		return fmt.Errorf("AWS could not set load balancer %s up (%s); delete it, and it will be made again", s.Name, facts.Failure)
	}
	return s.Refusal(!facts.Exists)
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

var errHasty = errors.New("AWS was read too soon after a write to be sure of")

func statusOf(hostname string, s *spec.Spec) *v1.LoadBalancerStatus {
	ingress := v1.LoadBalancerIngress{Hostname: hostname}
	for _, listener := range s.Listeners {
		for _, protocol := range securitygroup.IPProtocols(listener.Protocol) {
			if s.Full {
				ingress.Ports = append(ingress.Ports, v1.PortStatus{Port: listener.Port, Protocol: v1.Protocol(strings.ToUpper(protocol))})
			}
		}
	}
	return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{ingress}}
}

// apply runs a plan, and forgets what a failure has put in doubt. d is nil for a deletion.
func (m *Manager) apply(ctx context.Context, e *entry, service *v1.Service, steps plan.Plan, d *decision) plan.Outcome {
	outcome := steps.Apply(ctx, m.writers)
	for _, step := range outcome.Ran {
		klog.InfoS("Changed AWS", "service", klog.KObj(service), "step", step.String(), "changes", step.Changes)
	}
	if slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Action == plan.Create || step.Action == plan.Authorize }) {
		e.lastCreate = m.clock.Now()
	}
	for _, step := range steps {
		if e.lastWrite = m.clock.Now(); step.Action == plan.Create || step.Action == plan.Update || step.Action == plan.Delete {
			e.lastEdit = e.lastWrite
		}
	}
	if awsapi.IsTargetQuota(outcome.Err) {
		e.ceiling.until = m.clock.Now().Add(ceilingLife)
	}
	if d != nil {
		e.reject(d.sync.Rejected, m.clock.Now())
	}
	if outcome.Err != nil {
		e.forget()
	}
	return outcome
}

func deniedWarnings(denied []error) []spec.Warning {
	var warnings []spec.Warning
	for _, err := range denied {
		warning := spec.Warning{Reason: balancer.PermissionMissing, Message: "an edit is not applied, as IAM does not allow " + awsapi.Action(err)}
		if !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func hasHostname(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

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
