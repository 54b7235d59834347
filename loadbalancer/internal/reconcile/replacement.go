package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// successorCheckInterval is how often a successor's health is read until it can be published.
const successorCheckInterval = 10 * time.Second

// replacementSync runs the configuration lane of a Service's load balancers, and moves them through their stages.
// Each move is one write to the record, so a restart finds them where they were.
type replacementSync struct {
	*Reconciler
	service *v1.Service
	state   *serviceState
	scope   scope.Scope
	life    spec.Life

	// afterRestart says that this is the first sync of a load balancer that has a hostname.
	afterRestart bool
	progress     report.Replacement
	waits        []time.Duration
}

func (l *replacementSync) run(ctx context.Context) (Result, error) {
	if l.scope != scope.Ensure {
		// Until the framework has asked for it, it is the framework's to retry.
		if l.service = l.kube.Latest(l.service); !l.maySyncUnasked(l.service) || !l.state.ensured.Load() {
			return Result{}, nil
		}
	}
	l.state.deleted.Store(false)
	l.life = l.parse(l.service).Life
	if err := l.prepare(ctx); err != nil {
		l.trigger.AddAfter(kube.KeyOf(l.service), scope.Resync, l.state.backoff.next())
		return Result{}, err
	}
	result, err := l.syncActive(ctx)
	if err == nil && result.Status != nil && l.scope != scope.Ensure {
		// The framework does this only after its own calls.
		err = l.kube.SetStatus(l.service, result.Status)
	}
	leftover := errUndiscovered
	if l.state.discovery.done.Load() {
		leftover = l.retire(ctx)
	}
	l.state.active().reporter.Replacement(l.service, l.progress, leftover)
	l.reportSynced(ctx, err)
	if leftover != nil || (err != nil && l.scope != scope.Ensure && len(l.state.roles()) > 1) {
		l.waits = append(l.waits, l.state.backoff.next())
	} else {
		l.state.backoff.reset()
	}
	if wait := soonest(l.waits...); wait > 0 {
		l.trigger.AddAfter(kube.KeyOf(l.service), scope.Resync, wait)
	}
	return result, err
}

var errUndiscovered = errors.New("AWS has not said yet which load balancers the Service has")

// prepare brings the record up to date, and stores it even if the Service then turns out to be refused.
func (l *replacementSync) prepare(ctx context.Context) error {
	if l.scope == scope.Ensure && !l.state.ensured.Swap(true) && kube.HasHostname(l.service) {
		// Targets are put right first; the slower check of the rest can wait.
		_, _ = l.syncTargets(ctx, l.service, l.state)
		l.afterRestart = true
	}
	if err := l.discoverBeforeEdit(ctx, l.service, l.state); err != nil {
		return err
	}
	return l.setRoles(ctx, l.state.roles())
}

// maySyncUnasked is false without the finalizer: what a sync made could be left behind.
func (r *Reconciler) maySyncUnasked(latest *v1.Service) bool {
	return r.kube.WantsLoadBalancer(latest) && latest.DeletionTimestamp == nil && r.kube.HasFinalizer(latest)
}

func (l *replacementSync) configure(ctx context.Context, lb *loadBalancerState, within scope.Scope) (Result, error) {
	if l.afterRestart {
		ctx = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	}
	return (&configurationSync{serviceSync: l.newSync(l.service, l.state, lb, within)}).run(ctx)
}

func (l *replacementSync) syncActive(ctx context.Context) (result Result, err error) {
	active := l.state.active()
	if l.scope == scope.Ensure || active.configuration.needsSuccessor() == nil {
		result, err = l.configure(ctx, active, l.scope)
	}
	switch needs := active.configuration.needsSuccessor(); {
	case needs != nil && kube.AskTheSame(active.configuration.judged, l.service):
		return l.buildSuccessor(ctx, needs)
	case needs == nil && active.configuration.judged != nil && l.state.discovery.done.Load():
		err = errors.Join(err, l.discardSuccessor(ctx))
	}
	return result, err
}

// buildSuccessor returns the status as it is, until the successor can take all ports.
func (l *replacementSync) buildSuccessor(ctx context.Context, needs *balancer.NeedsSuccessor) (Result, error) {
	l.progress.Needs = needs
	if err := l.discover(ctx, l.service, l.state); err != nil {
		return Result{}, err
	}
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
	roles := l.state.roles()
	roles = roles.With(roles.Active(), record.Role{Stage: record.Retiring}).
		With(successor.id.Ordinal, record.Role{Stage: record.Active})
	if err := l.setRoles(ctx, roles); err != nil {
		return Result{}, err
	}
	l.state.hasPublished.Store(true)
	l.progress = report.Replacement{}
	l.trigger.AddAfter(kube.KeyOf(l.service), scope.Targets, 0)
	return Result{Status: lane.status}, nil
}

// successor begins one if there is none. A retiring load balancer that fits comes back, with its hostname.
func (l *replacementSync) successor(ctx context.Context, needs *balancer.NeedsSuccessor) (*loadBalancerState, error) {
	roles := l.state.roles()
	if begun := roles.In(record.Successor); len(begun) > 0 {
		return l.state.loadBalancer(begun[0]), nil
	}
	ordinal, err := l.nextSuccessor(ctx, l.service, l.state, needs)
	if err != nil {
		return nil, err
	}
	role := record.Role{Stage: record.Successor}
	if _, comesBack := roles[ordinal]; comesBack {
		role.Since = l.clock.Now()
	}
	return l.state.loadBalancer(ordinal), l.setRoles(ctx, roles.With(ordinal, role))
}

// nextSuccessor prepares the record of a new one in memory.
func (r *Reconciler) nextSuccessor(
	ctx context.Context, service *v1.Service, state *serviceState, needs *balancer.NeedsSuccessor,
) (record.Ordinal, error) {
	roles := state.roles()
	for _, ordinal := range roles.In(record.Retiring) {
		if fits, err := r.fits(ctx, service, state, ordinal); fits || err != nil {
			return ordinal, err
		}
	}
	if len(roles) >= record.MaxLoadBalancers {
		return 0, fmt.Errorf("%s, and the Service has the most that it may: %d; shorten replacement-overlap",
			needs.Error(), record.MaxLoadBalancers)
	}
	next := state.record.Current().NextOrdinal()
	state.record.Edit(func(old record.Record) record.Record { return old.WithHints(next, needs.Hints) })
	return next, nil
}

// fits reports whether the load balancer exists, and could be all that the Service asks for.
func (r *Reconciler) fits(
	ctx context.Context, service *v1.Service, state *serviceState, ordinal record.Ordinal,
) (bool, error) {
	lb, err := r.newSync(service, state, state.loadBalancer(ordinal), scope.Targets).decide(ctx)
	if err != nil {
		return false, err
	}
	return lb.Observed.Exists && len(lb.Observed.Mismatches(lb.Wanted)) == 0, nil
}

// discardSuccessor lets one that has been published before serve another overlap: clients may still know it.
func (l *replacementSync) discardSuccessor(ctx context.Context) error {
	roles := l.state.roles()
	successors := roles.In(record.Successor)
	if len(successors) == 0 {
		return nil
	}
	stage := record.Unwanted
	if !roles[successors[0]].Since.IsZero() {
		stage = record.Retiring
	}
	return l.setRoles(ctx, roles.With(successors[0], record.Role{Stage: stage}))
}

func (l *replacementSync) setRoles(ctx context.Context, roles record.Roles) error {
	return l.state.setRoles(ctx, l.service, roles)
}

// retire begins and ends overlaps, and deletes what is unwanted.
func (l *replacementSync) retire(ctx context.Context) (err error) {
	for _, ordinal := range l.state.roles().In(record.Retiring) {
		err = errors.Join(err, l.advanceRetiring(ctx, l.state.loadBalancer(ordinal)))
	}
	for _, ordinal := range l.state.roles().In(record.Unwanted) {
		err = errors.Join(err, l.deleteReplaced(ctx, ordinal))
	}
	return err
}

func (l *replacementSync) advanceRetiring(ctx context.Context, lb *loadBalancerState) error {
	roles, now := l.state.roles(), l.clock.Now()
	role := roles[lb.id.Ordinal]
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
	return l.setRoles(ctx, roles.With(lb.id.Ordinal, role))
}

// endOverlap spares a load balancer that the Service asks for again, as after a rollback of all its annotations.
func (l *replacementSync) endOverlap(ctx context.Context, old *loadBalancerState) error {
	roles := l.state.roles()
	activeFits, err := l.fits(ctx, l.service, l.state, roles.Active())
	askedFor := false
	if err == nil && !activeFits {
		askedFor, err = l.fits(ctx, l.service, l.state, old.id.Ordinal)
	}
	if err != nil {
		return err
	}
	if !askedFor {
		return l.setRoles(ctx, roles.With(old.id.Ordinal, record.Role{Stage: record.Unwanted}))
	}
	last, _ := old.memory.Last()
	l.progress.Retiring = append(l.progress.Retiring, report.Retiring{Name: last.Name, AskedFor: true})
	return nil
}

func (l *replacementSync) deleteReplaced(ctx context.Context, ordinal record.Ordinal) error {
	deletion := l.newSync(spec.ForReplaced(l.service), l.state, l.state.loadBalancer(ordinal), scope.Deletion)
	if _, err := (&deletionSync{serviceSync: deletion}).run(ctx); err != nil {
		return err
	}
	err := l.setRoles(ctx, l.state.roles().Without(ordinal))
	// Nodes and pods may have been waiting for it.
	l.trigger.AddAfter(kube.KeyOf(l.service), scope.Targets, 0)
	return err
}

// deleteAll begins with the active one. While that cannot be deleted or retained, the others serve on too.
func (l *replacementSync) deleteAll(ctx context.Context) (Result, error) {
	l.observer.AwaitTakeover()
	if err := l.discover(ctx, l.service, l.state); err != nil {
		return Result{}, err
	}
	if unreadable := l.parse(l.service).Life.DeletionUnreadable; unreadable != nil && len(l.state.roles()) > 1 {
		return Result{}, unreadable
	}
	active := &deletionSync{serviceSync: l.newSync(l.service, l.state, l.state.active(), scope.Deletion)}
	_, err := active.run(ctx)
	if active.removed {
		err = errors.Join(err, l.deleteOthers(ctx))
	}
	if err != nil {
		// What stays must follow the nodes, and say so: others' deletions and the nodes' holds wait for that.
		l.trigger.AddAfter(kube.KeyOf(l.service), scope.Targets, 0)
		return Result{}, err
	}
	l.state.deleted.Store(true)
	l.state.active().reporter.Deleted(l.service)
	l.state.health.forget()
	l.state.conditions.Remove(ctx, l.service)
	return Result{}, l.state.store(ctx, l.service, record.Record.AfterDeletion)
}

func (l *replacementSync) deleteOthers(ctx context.Context) (err error) {
	roles := l.state.roles()
	others := roles.In(record.Successor, record.Retiring, record.Unwanted)
	for _, ordinal := range others {
		roles = roles.With(ordinal, record.Role{Stage: record.Unwanted})
	}
	if err := l.setRoles(ctx, roles); err != nil {
		return err
	}
	for _, ordinal := range others {
		err = errors.Join(err, l.deleteReplaced(ctx, ordinal))
	}
	return err
}

// reportSynced says nothing after a sync that had nothing to do, such as of a Service that is another controller's.
func (l *replacementSync) reportSynced(ctx context.Context, err error) {
	lane := &l.state.active().configuration
	isOlder := lane.judged == nil || !kube.AskTheSame(lane.judged, l.service)
	if errors.Is(err, cloudprovider.ImplementedElsewhere) || (err == nil && isOlder) {
		return
	}
	l.state.conditions.Set(ctx, l.service, report.Synced(cmp.Or(err, lane.failure()), lane.unapplied, l.progress))
}
