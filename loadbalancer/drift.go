package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/resync"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// mayResync returns the Service as it is now, if a sync that the framework did not ask for may run.
func (m *Manager) mayResync(e *entry, service *v1.Service) *v1.Service {
	// Without the finalizer, what a sync made could be left behind.
	service = m.kube.current(service)
	if service == nil || e.deleted || service.DeletionTimestamp != nil || !servicehelpers.HasLBFinalizer(service) || m.parse(service).Refusal(false) != nil {
		return nil
	}
	return service
}

// syncAgain finishes what an earlier sync had to leave.
func (m *Manager) syncAgain(ctx context.Context, e *entry, service *v1.Service) error {
	return m.locked(awsapi.WithUrgency(ctx, awsapi.Background, time.Now()), e, func(ctx context.Context, e *entry) error {
		if service = m.mayResync(e, service); service == nil {
			return nil
		}
		p, err := m.prepare(ctx, e, service, shared.Now)
		if err == nil {
			err = m.carryOutAndPublish(ctx, e, service, p)
		}
		if err == nil && e.memory.synced == nil {
			return resync.ErrLater
		}
		return err
	})
}

// carryOutAndPublish also writes the status, which the framework does only after its own calls.
func (m *Manager) carryOutAndPublish(ctx context.Context, e *entry, service *v1.Service, p *proposal) error {
	status, err := m.carryOut(ctx, e, service, p)
	if err != nil {
		return err
	}
	return m.kube.setStatus(service, status)
}

// mostYields is how often in a row a drift check gives way, so that a busy cluster still gets checked.
const mostYields = 2

// checkDrift plans a sync of a Service that has not changed. Drift is a plan that is not empty.
func (m *Manager) checkDrift(ctx context.Context, e *entry, service *v1.Service) error {
	if !e.following.TryAcquire(1) {
		return resync.ErrLater
	}
	defer e.following.Release(1)
	return m.locked(ctx, e, func(ctx context.Context, e *entry) error {
		// A Service that is not applied yet is the framework's to retry, and its plan is no drift.
		if service = m.mayResync(e, service); service == nil || e.applied == nil || !asksTheSame(e.applied, service) {
			return nil
		}
		looking, yield := context.WithCancel(awsapi.WithUrgency(ctx, awsapi.Background, time.Now()))
		defer yield()
		if e.yields < mostYields {
			e.yield.Store(&yield)
			defer e.yield.Store(nil)
		}
		p, err := m.prepare(looking, e, service, min(driftMaxAge, m.config.LoadBalancer.DriftInterval/2))
		if err != nil && looking.Err() != nil && ctx.Err() == nil {
			e.yields++
			return resync.ErrLater
		}
		if e.yields = 0; errors.Is(err, errHasty) || (err == nil && p.memory.hasty) {
			return resync.ErrLater
		}
		result := "failed"
		if err == nil {
			result, err = m.actOnDrift(ctx, e, service, p)
		}
		driftChecks.WithLabelValues(result).Inc()
		if err != nil {
			m.warn(e, service, aboutDrift, []spec.Warning{{Reason: spec.DriftCheckFailed, Message: awsapi.Brief(err).Error()}})
		}
		return err
	})
}

func (m *Manager) actOnDrift(ctx context.Context, e *entry, service *v1.Service, p *proposal) (result string, err error) {
	found, gauge := findDrift(e, p), drifted.WithLabelValues(service.Namespace, service.Name)
	gauge.Set(float64(min(1, len(found))))
	if m.config.LoadBalancer.DriftPolicy == cloudconfig.DriftReport && len(found) > 0 {
		m.warn(e, service, aboutDrift, []spec.Warning{{Reason: spec.DriftDetected, Message: some(found) + "; DriftPolicy is report, so this is left as it is"}})
		return "reported", nil
	}
	if err := m.carryOutAndPublish(ctx, e, service, p); err != nil {
		return "failed", err
	}
	gauge.Set(0)
	m.warn(e, service, aboutDrift, nil)
	if len(found) == 0 {
		return "clean", nil
	}
	message := some(found) + "; this is put right"
	if hostname := p.memory.state.Facts().Hostname; !hasHostname(service) || service.Status.LoadBalancer.Ingress[0].Hostname != hostname {
		message += ", and the hostname is now " + hostname
	}
	m.kube.event(service, v1.EventTypeWarning, spec.DriftRepaired, message)
	return "repaired", nil
}

// findDrift words the steps that only a change made behind our back can explain.
func findDrift(e *entry, p *proposal) []string {
	if !p.memory.state.Facts().Exists {
		return []string{"load balancer " + p.goal.Name + " was missing"}
	}
	sameMembers := e.memory != nil && sameInstances(e.memory.state.Registries(), p.memory.state.Registries())
	var found []string
	for _, step := range p.steps {
		followsNodes := step.Action == plan.Register || step.Action == plan.Deregister
		if !step.Cleanup && (!followsNodes || !sameMembers) && (!step.Optional || !e.denied) {
			found = append(found, finding(step))
		}
	}
	return found
}

func sameInstances(a, b []members.Registry) bool {
	anyHealth := func(nodefilter.Health, nodefilter.Health) bool { return true }
	for i := range min(len(a), len(b)) {
		if !maps.EqualFunc(a[i].Members().Registered, b[i].Members().Registered, anyHealth) {
			return false
		}
	}
	return len(a) == len(b)
}

func finding(step plan.Step) string {
	switch step.Action {
	case plan.Create:
		return step.Resource + " was missing"
	case plan.Delete:
		return step.Resource + " had been added"
	}
	differences := make([]string, len(step.Changes))
	for i, change := range step.Changes {
		switch {
		case change.Old == "":
			differences[i] = fmt.Sprintf("lacked %s %s", change.Field, change.New)
		case change.New == "":
			differences[i] = fmt.Sprintf("had the extra %s %s", change.Field, change.Old)
		default:
			differences[i] = fmt.Sprintf("had %s %s for %s", change.Field, change.Old, change.New)
		}
	}
	return step.Resource + " " + some(differences)
}
