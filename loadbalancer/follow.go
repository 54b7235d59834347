package loadbalancer

import (
	"context"
	"errors"
	"slices"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// wish is a registration call that is needed, and must wait for its turn.
type wish struct {
	api     string
	urgency awsapi.Urgency
}

// followNodes runs the membership part of the pipeline alone, on what is
// remembered. It works whatever is wrong with the Service, and never creates a load balancer.
//
// It first finds out whether a call is needed, waits for that call's turn without
// the lock, and only then works out what to send: all that changed meanwhile goes along.
func (m *Manager) followNodes(ctx context.Context, e *entry, service *v1.Service) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	since := time.Now()
	if yield := e.yield.Load(); yield != nil {
		(*yield)()
	}
	// The framework's update and the watch take turns, so the second finds nothing to pay for.
	if err := e.following.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.following.Release(1)

	ctx = awsapi.WithUrgency(ctx, awsapi.Registration, since)
	for first, mayWrite := true, m.pacer == nil; ; first = false {
		changed := m.kube.watcher.NextChange()
		var wanted *wish
		err := m.locked(ctx, e, func(ctx context.Context, e *entry) (err error) {
			if first && e.memory != nil {
				e.memory.freshHealth = false
			}
			if e.waitingSince.IsZero() {
				e.waitingSince = since
			}
			if wanted, err = m.syncMembers(ctx, e, service, mayWrite); wanted == nil && err == nil {
				e.waitingSince = time.Time{}
			}
			m.reportFailure(e, service, err)
			return err
		})
		if wanted == nil {
			return err
		}
		ctx = awsapi.WithUrgency(ctx, wanted.urgency, since)
		if turn, err := m.awaitTurn(ctx, changed, *wanted, since); err == nil {
			ctx, mayWrite = awsapi.WithTurn(ctx, turn), true
		} else if ctx.Err() != nil {
			return err
		}
	}
}

// awaitTurn gives up early if a change may have made a removal of what was only a registration.
func (m *Manager) awaitTurn(ctx, changed context.Context, wanted wish, since time.Time) (*awsapi.Turn, error) {
	if wanted.urgency == awsapi.Registration {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(changed, cancel)()
		if err := m.kube.watcher.AwaitLull(ctx, since, m.config.Access.Rates.ELBRegistration.PerSecond); err != nil {
			return nil, err
		}
	}
	return m.pacer.AwaitRegistration(ctx, wanted.api)
}

// syncMembers makes the change, unless that takes a registration call and it may not write yet.
func (m *Manager) syncMembers(ctx context.Context, e *entry, service *v1.Service, mayWrite bool) (*wish, error) {
	service = m.kube.current(service)
	if service == nil || e.deleted {
		return nil, nil
	}
	change, err := m.prepareMembers(ctx, e, service)
	if change == nil {
		return nil, err
	}
	if wanted := wishOf(change.steps, e.memory.state.Facts().Kind); wanted != nil && !mayWrite {
		return wanted, nil
	}
	outcome := m.apply(ctx, e, service, change.steps, change.decision)
	if err = errors.Join(err, outcome.Err); err == nil {
		m.settle(e, service, change.spec, change.decision, change.need, change.vpc)
	}
	return nil, errors.Join(err, outcome.Leftover)
}

func wishOf(steps plan.Plan, kind spec.Kind) *wish {
	api := elbv2.ServiceID
	if kind == spec.Classic {
		api = elb.ServiceID
	}
	has := func(action plan.Action) bool {
		return slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Action == action })
	}
	switch {
	case has(plan.Deregister):
		return &wish{api, awsapi.Removal}
	case has(plan.Register):
		return &wish{api, awsapi.Registration}
	}
	return nil
}

// reportFailure tells of a load balancer that cannot follow the nodes for a reason that will not pass by itself.
func (m *Manager) reportFailure(e *entry, service *v1.Service, err error) {
	if err == nil {
		m.warn(e, service, aboutFailure, nil)
	} else if (awsapi.IsDenied(err) || awsapi.IsRuleQuota(err)) && hasHostname(service) {
		m.warn(e, service, aboutFailure, []spec.Warning{{Reason: spec.TargetsNotUpdated, Message: awsapi.Brief(err).Error()}})
	}
}
