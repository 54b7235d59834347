package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// successorCheckInterval is how often a successor's health is read until it can be published.
const successorCheckInterval = 10 * time.Second

// lineageSync runs the configuration lane of each of a Service's load balancers, and moves them through their stages.
// Each move is one write to the record, so a restart finds them where they were.
type lineageSync struct {
	*Reconciler
	service *v1.Service
	state   *serviceState
	scope   scope.Scope
	life    spec.Life

	progress report.Replacement
	waits    []time.Duration
}

func (l *lineageSync) run(ctx context.Context) (Result, error) {
	if l.scope != scope.Ensure {
		if l.service = l.kube.Latest(l.service); !l.maySyncUnasked(l.service) {
			return Result{}, nil
		}
	}
	l.life = l.parse(l.service).Life
	result, err := l.syncActive(ctx)
	if err == nil && result.Status != nil && l.scope != scope.Ensure {
		// The framework does this only after its own calls.
		err = l.kube.SetStatus(l.service, result.Status)
	}
	leftover := l.retire(ctx)
	l.state.active().reporter.Replacement(l.service, l.progress, leftover)
	l.reportSynced(ctx, err)
	if leftover != nil || (err != nil && l.scope != scope.Ensure && len(l.state.lineage()) > 1) {
		l.waits = append(l.waits, l.state.backoff.next())
	} else {
		l.state.backoff.reset()
	}
	if wait := soonest(l.waits...); wait > 0 {
		l.trigger.AddAfter(kube.KeyOf(l.service), scope.Resync, wait)
	}
	return result, err
}

// maySyncUnasked is false without the finalizer: what a sync made could be left behind.
func (r *Reconciler) maySyncUnasked(latest *v1.Service) bool {
	return r.kube.WantsLoadBalancer(latest) && latest.DeletionTimestamp == nil && r.kube.HasFinalizer(latest)
}

func (l *lineageSync) configure(ctx context.Context, lb *loadBalancerState, within scope.Scope) (Result, error) {
	return (&configurationSync{serviceSync: l.newSync(l.service, l.state, lb, within)}).run(ctx)
}

func (l *lineageSync) syncActive(ctx context.Context) (result Result, err error) {
	active := l.state.active()
	if l.scope == scope.Ensure || active.configuration.needsSuccessor() == nil {
		result, err = l.configure(ctx, active, l.scope)
	}
	switch needs := active.configuration.needsSuccessor(); {
	case needs != nil && kube.AskTheSame(active.configuration.judged, l.service):
		return l.buildSuccessor(ctx, needs)
	case needs == nil && active.configuration.judged != nil:
		err = errors.Join(err, l.discardSuccessor(ctx))
	}
	return result, err
}

// buildSuccessor returns the status as it is, until the successor can take all ports.
func (l *lineageSync) buildSuccessor(ctx context.Context, needs *balancer.NeedsSuccessor) (Result, error) {
	l.progress.Needs = needs
	successor, err := l.successor(ctx, needs)
	if err != nil {
		return Result{}, err
	}
	lane := &successor.configuration
	if lane.applied == nil || lane.refusal != nil || !kube.AskTheSame(lane.applied, l.service) {
		_, err = l.configure(ctx, successor, scope.Ensure)
	} else if !lane.settled || l.scope == scope.DriftCheck {
		_, err = l.configure(ctx, successor, scope.Resync)
	}
	unchanged := Result{Status: &l.service.Status.LoadBalancer}
	if lane.needsSuccessor() != nil {
		// The Service has been edited again.
		l.waits = append(l.waits, time.Second)
		return unchanged, l.discardSuccessor(ctx)
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", needs.Error(), err)
	}
	fresh, err := l.newSync(l.service, l.state, successor, scope.Explain).decide(ctx)
	if err == nil {
		err = fresh.Observed.Err
	}
	if err != nil {
		return Result{}, err
	}
	l.progress.Successor = fresh.ID.AWSName()
	l.progress.UnhealthyPorts = fresh.Observed.PortsWithoutHealthyTarget(fresh.Wanted)
	// Without a hostname, the old one has no clients to keep.
	if len(l.progress.UnhealthyPorts) > 0 && kube.HasHostname(l.service) {
		l.waits = append(l.waits, successorCheckInterval)
		return unchanged, nil
	}
	lineage := l.state.lineage()
	lineage = lineage.With(lineage.Active(), record.Role{Stage: record.Retiring}).
		With(successor.id.Generation, record.Role{Stage: record.Active})
	if err := l.setLineage(ctx, lineage); err != nil {
		return Result{}, err
	}
	l.progress = report.Replacement{}
	l.trigger.AddAfter(kube.KeyOf(l.service), scope.Targets, 0)
	return Result{Status: lane.status}, nil
}

// successor begins one if there is none. A retiring load balancer that fits comes back, with its hostname.
func (l *lineageSync) successor(ctx context.Context, needs *balancer.NeedsSuccessor) (*loadBalancerState, error) {
	lineage := l.state.lineage()
	if begun := lineage.In(record.Successor); len(begun) > 0 {
		return l.state.loadBalancer(begun[0]), nil
	}
	generation, err := l.nextSuccessor(ctx, l.service, l.state, needs)
	if err != nil {
		return nil, err
	}
	role := record.Role{Stage: record.Successor}
	if _, comesBack := lineage[generation]; comesBack {
		role.Since = l.clock.Now()
	}
	return l.state.loadBalancer(generation), l.setLineage(ctx, lineage.With(generation, role))
}

// nextSuccessor prepares the record of a new one in memory.
func (r *Reconciler) nextSuccessor(
	ctx context.Context, service *v1.Service, state *serviceState, needs *balancer.NeedsSuccessor,
) (record.Generation, error) {
	lineage := state.lineage()
	for _, generation := range lineage.In(record.Retiring) {
		if fits, err := r.fits(ctx, service, state, generation); fits || err != nil {
			return generation, err
		}
	}
	if len(lineage) == record.MaxLineage {
		return 0, fmt.Errorf("%s, and the Service has the most that it may: %d; shorten replacement-overlap",
			needs.Error(), record.MaxLineage)
	}
	next := state.loadBalancer(lineage.Next())
	heritage := needs.Heritage.Union(nil)
	heritage.Add(record.DormantFor, next.id.Name)
	state.record.Prepare(next.id.Generation, heritage)
	return next.id.Generation, nil
}

// fits reports whether the load balancer exists, and could be all that the Service asks for.
func (r *Reconciler) fits(
	ctx context.Context, service *v1.Service, state *serviceState, generation record.Generation,
) (bool, error) {
	lb, err := r.newSync(service, state, state.loadBalancer(generation), scope.Targets).decide(ctx)
	if err != nil {
		return false, err
	}
	return lb.Observed.Exists && len(lb.Observed.Mismatches(lb.Wanted)) == 0, nil
}

// discardSuccessor lets one that has been published before serve another overlap: clients may still know it.
func (l *lineageSync) discardSuccessor(ctx context.Context) error {
	lineage := l.state.lineage()
	successors := lineage.In(record.Successor)
	if len(successors) == 0 {
		return nil
	}
	stage := record.Unwanted
	if !lineage[successors[0]].Since.IsZero() {
		stage = record.Retiring
	}
	return l.setLineage(ctx, lineage.With(successors[0], record.Role{Stage: stage}))
}

func (l *lineageSync) setLineage(ctx context.Context, lineage record.Lineage) error {
	return l.state.setLineage(ctx, l.service, lineage)
}

// retire begins and ends overlaps, and deletes what is unwanted.
func (l *lineageSync) retire(ctx context.Context) (err error) {
	for _, generation := range l.state.lineage().In(record.Retiring) {
		err = errors.Join(err, l.advanceRetiring(ctx, l.state.loadBalancer(generation)))
	}
	for _, generation := range l.state.lineage().In(record.Unwanted) {
		err = errors.Join(err, l.deleteReplaced(ctx, generation))
	}
	return err
}

func (l *lineageSync) advanceRetiring(ctx context.Context, lb *loadBalancerState) error {
	lineage, now := l.state.lineage(), l.clock.Now()
	role := lineage[lb.id.Generation]
	active, _ := l.state.active().memory.Last()
	isPublished := active.Exists && active.Hostname == kube.Hostname(l.service)
	switch until := role.Since.Add(l.life.Overlap); {
	case role.Since.IsZero() && !isPublished:
		l.waits = append(l.waits, retryDelay)
		return nil
	case role.Since.IsZero():
		role.Since = now.Truncate(time.Second).Add(time.Second)
	case !l.life.KeepReplaced && !now.Before(until):
		return l.endOverlap(ctx, lb)
	}
	old, _ := lb.memory.Last()
	retiring := report.Retiring{
		Name: cmp.Or(old.Name, lb.id.Name), LeavesOpen: old.Exists && !old.Internal && active.Internal,
	}
	if !l.life.KeepReplaced {
		retiring.Until = role.Since.Add(l.life.Overlap)
		l.waits = append(l.waits, max(retiring.Until.Sub(now), time.Second))
	}
	l.progress.Retiring = append(l.progress.Retiring, retiring)
	return l.setLineage(ctx, lineage.With(lb.id.Generation, role))
}

// endOverlap spares a load balancer that the Service asks for again, as after a rollback of all its annotations.
func (l *lineageSync) endOverlap(ctx context.Context, old *loadBalancerState) error {
	lineage := l.state.lineage()
	activeFits, err := l.fits(ctx, l.service, l.state, lineage.Active())
	askedFor := false
	if err == nil && !activeFits {
		askedFor, err = l.fits(ctx, l.service, l.state, old.id.Generation)
	}
	if err != nil {
		return err
	}
	if !askedFor {
		return l.setLineage(ctx, lineage.With(old.id.Generation, record.Role{Stage: record.Unwanted}))
	}
	last, _ := old.memory.Last()
	l.progress.Retiring = append(l.progress.Retiring, report.Retiring{Name: last.Name, AskedFor: true})
	return nil
}

func (l *lineageSync) deleteReplaced(ctx context.Context, generation record.Generation) error {
	deletion := l.newSync(spec.ForReplaced(l.service), l.state, l.state.loadBalancer(generation), scope.Deletion)
	if _, err := (&deletionSync{deletion}).run(ctx); err != nil {
		return err
	}
	err := l.setLineage(ctx, l.state.lineage().Without(generation))
	// Nodes and pods may have been waiting for it.
	l.trigger.AddAfter(kube.KeyOf(l.service), scope.Targets, 0)
	return err
}

// deleteAll leaves the active one for last, as it may be retained.
func (l *lineageSync) deleteAll(ctx context.Context) (_ Result, err error) {
	lineage := l.state.lineage()
	others := slices.DeleteFunc(lineage.All(), func(generation record.Generation) bool {
		return generation == lineage.Active()
	})
	for _, generation := range others {
		lineage = lineage.With(generation, record.Role{Stage: record.Unwanted})
	}
	if len(others) > 0 {
		if err := l.setLineage(ctx, lineage); err != nil {
			return Result{}, err
		}
	}
	for _, generation := range others {
		err = errors.Join(err, l.deleteReplaced(ctx, generation))
	}
	_, activeErr := (&deletionSync{l.newSync(l.service, l.state, l.state.active(), scope.Deletion)}).run(ctx)
	if err = errors.Join(err, activeErr); err != nil {
		return Result{}, err
	}
	l.state.active().reporter.Deleted(l.service)
	l.state.health.forget()
	l.state.conditions.Remove(ctx, l.service)
	return Result{}, l.setLineage(ctx, record.Lineage{0: {Stage: record.Active}})
}

// reportSynced says nothing after a sync that had nothing to do, such as of a Service that is another controller's.
func (l *lineageSync) reportSynced(ctx context.Context, err error) {
	lane := &l.state.active().configuration
	isOlder := lane.judged == nil || !kube.AskTheSame(lane.judged, l.service)
	if errors.Is(err, cloudprovider.ImplementedElsewhere) || (err == nil && isOlder) {
		return
	}
	l.state.conditions.Set(ctx, l.service, report.Synced(cmp.Or(err, lane.failure()), lane.unapplied, l.progress))
}
