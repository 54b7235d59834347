// Package apply runs plans. It is the only package that writes to AWS, and it tells the observer of each write.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/claims"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Applier holds what all plans share.
type Applier struct {
	AWS      awsapi.Writers
	Cluster  awsapi.Cluster
	Observer *observe.Observer
	Claims   *claims.Registry
	// RuleLost is called when a rule that another load balancer needs has been revoked, and could not be put back.
	RuleLost func()

	creating singleflight.Group
	// reserved holds the Memory of each load balancer that is being made or adopted, by its name.
	reserved sync.Map
}

// Options says how one plan is run.
type Options struct {
	Memory *observe.Memory
	// Overdue, once closed, lets steps start while earlier ones that they do not require are still running.
	Overdue <-chan struct{}
	// ChangeTargets, if set, runs the Register and Deregister steps.
	ChangeTargets func(context.Context, *plan.Step) error
}

// writer runs one plan.
type writer struct {
	*Applier
	Options
	runs        map[*plan.Step]*stepRun
	searchCalls atomic.Int32

	mu sync.Mutex
	// created holds the ARNs of new resources by the names that stand in for them.
	created       map[string]string
	rejected      map[string]string
	full          bool
	reservedName  string
	refusedValues map[string]error
}

type stepRun struct {
	done chan struct{}
	err  error
	// failed is the step whose failure this one is, or is blocked by. It is nil on success.
	failed *plan.Step
}

// Apply runs the steps in order. A failure stops only the steps that require the one that failed.
func (a *Applier) Apply(ctx context.Context, steps plan.Plan, options Options) plan.Outcome {
	w := &writer{
		Applier: a, Options: options,
		runs: map[*plan.Step]*stepRun{}, created: map[string]string{}, rejected: map[string]string{},
		refusedValues: map[string]error{},
	}
	for _, step := range steps {
		w.runs[step] = &stepRun{done: make(chan struct{})}
	}
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(func() { w.runWhenSafe(ctx, step) })
		select {
		case <-w.runs[step].done:
		case <-options.Overdue:
		}
	}
	running.Wait()
	if name := w.reservedName; name != "" {
		time.AfterFunc(observe.ReadLag, func() { a.reserved.CompareAndDelete(name, options.Memory) })
	}
	return w.outcome(steps)
}

func (w *writer) runWhenSafe(ctx context.Context, step *plan.Step) {
	run := w.runs[step]
	defer close(run.done)
	if run.failed = w.blocker(step); run.failed != nil {
		return
	}
	if run.err = ctx.Err(); run.err == nil {
		run.err = w.run(ctx, step)
	}
	if run.err != nil {
		run.failed = step
	}
}

// blocker waits for the steps that this one depends on, and returns the failed step that stops it, or nil.
func (w *writer) blocker(step *plan.Step) *plan.Step {
	for i, earlier := range slices.Concat(step.Requires, step.Awaits) {
		run := w.runs[earlier]
		<-run.done
		onlyAwaited := i >= len(step.Requires)
		refusedForGood := awsapi.IsDenied(run.err) || awsapi.IsRuleQuota(run.err)
		if run.failed != nil && (!onlyAwaited || !refusedForGood) {
			return run.failed
		}
	}
	return nil
}

func (w *writer) run(ctx context.Context, step *plan.Step) error {
	change, changesTargets := targets.ChangeOf(step)
	var err error
	switch {
	case changesTargets && w.ChangeTargets != nil:
		return w.ChangeTargets(ctx, step)
	case step.Action == plan.Register:
		err = w.register(ctx, change)
	case step.Action == plan.Deregister:
		err = w.deregister(ctx, change)
	default:
		err = w.write(ctx, step.Operation)
		w.Memory.NoteEdit()
	}
	if err != nil && !awsapi.IsDenied(err) {
		w.Memory.NoteFailure()
	}
	return err
}

var errOtherAPI = errors.New("no writer knows this operation")

// write gives the operation to the API that knows it.
func (w *writer) write(ctx context.Context, operation plan.Operation) error {
	apis := []func(context.Context, plan.Operation) error{w.writeClassic, w.writeNetwork, w.writeEC2, w.writeTags}
	for _, api := range apis {
		if err := api(ctx, operation); !errors.Is(err, errOtherAPI) {
			return err
		}
	}
	return fmt.Errorf("%w: %T", errOtherAPI, operation)
}

func (w *writer) outcome(steps plan.Plan) plan.Outcome {
	outcome := plan.Outcome{Rejected: w.rejected, Full: w.full, RefusedValues: w.refusedValues}
	for _, step := range steps {
		switch run := w.runs[step]; run.failed {
		case nil:
			outcome.Done = append(outcome.Done, step)
		case step:
			outcome.Failures = append(outcome.Failures, plan.Failure{Step: step, Err: run.err})
		default:
			i := slices.IndexFunc(outcome.Failures, func(f plan.Failure) bool { return f.Step == run.failed })
			outcome.Failures[i].Blocked = append(outcome.Failures[i].Blocked, step)
		}
	}
	return outcome
}

// reserve keeps a name from other Services until their reads show whose it is.
func (w *writer) reserve(name string) error {
	if holder, taken := w.reserved.LoadOrStore(name, w.Memory); taken && holder != w.Memory {
		return fmt.Errorf("another Service has just taken the load balancer %s", name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reservedName = name
	return nil
}

// send makes a call whose answer says nothing but success.
func send[Input, Output, Options any](
	ctx context.Context, call func(context.Context, *Input, ...func(*Options)) (*Output, error), input Input,
) error {
	_, err := call(ctx, &input)
	return err
}

// changed remembers a write to the load balancer, if it has succeeded.
func (w *writer) changed(err error, edit func(*balancer.LoadBalancer)) error {
	if err == nil {
		w.Memory.Changed(edit)
	}
	return err
}

// deleted remembers that the load balancer of this kind is gone, if it is.
func (w *writer) deleted(err error, kind spec.Kind) error {
	return w.changed(err, func(lb *balancer.LoadBalancer) {
		if lb.Kind == kind {
			*lb = balancer.LoadBalancer{Kind: kind}
		}
	})
}
