// Package plan holds the steps that take AWS from what is to what should be.
// Making a plan is pure: a step reaches AWS only when Apply hands it the writers.
package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Action is what a step does to its resource.
type Action string

// The actions.
const (
	Create     Action = "create"
	Update     Action = "update"
	Delete     Action = "delete"
	Register   Action = "register"
	Deregister Action = "deregister"
	Authorize  Action = "authorize"
	Revoke     Action = "revoke"
)

// Step is one change to one resource.
type Step struct {
	Action   Action
	Resource string
	Changes  []Change
	// Interrupts says that traffic is cut or may be.
	Interrupts bool

	// Optional steps need a permission that the incumbent's IAM policy lacks.
	// When it is denied, the rest of the plan goes on.
	Optional bool
	// Cleanup steps remove what is unused. Their failure holds nothing up.
	Cleanup bool
	// Always steps run even after a failure.
	Always bool

	// Run makes the change, and writes it into the observed state that the step
	// was made from: later steps and the next node change read it there.
	Run func(context.Context, awsapi.Writers) error
}

func (s Step) String() string { return string(s.Action) + " " + s.Resource }

// Plan is steps in the order in which they must run.
type Plan []Step

// Outcome is what came of a plan.
type Outcome struct {
	// Ran holds the steps that succeeded.
	Ran Plan
	// Denied holds the failures of optional steps for want of a permission.
	Denied []error
	// Leftover is why some cleanup step failed.
	Leftover error
	// Err is why the plan was not carried out.
	Err error
}

type minorError struct{ error }

func (e minorError) Unwrap() error { return e.error }

// Minor marks a step's error as one that fails the sync, but lets the rules and registrations right after it go on.
func Minor(err error) error { return minorError{err} }

// Apply runs the steps.
func (p Plan) Apply(ctx context.Context, writers awsapi.Writers) Outcome {
	var outcome Outcome
	halted := false
	for _, step := range p {
		// Anything but letting nodes in may rest on the step that failed.
		if halted = halted || (outcome.Err != nil && step.Action != Authorize && step.Action != Register); halted && !step.Always {
			continue
		}
		err := step.Run(ctx, writers)
		if err == nil {
			outcome.Ran = append(outcome.Ran, step)
			continue
		}
		err = fmt.Errorf("%s: %w", step, awsapi.Brief(err))
		switch {
		case step.Optional && awsapi.IsDenied(err):
			outcome.Denied = append(outcome.Denied, err)
		case step.Cleanup:
			outcome.Leftover = errors.Join(outcome.Leftover, err)
		default:
			_, minor := errors.AsType[minorError](err)
			halted = halted || !minor
			outcome.Err = errors.Join(outcome.Err, err)
		}
	}
	return outcome
}

// IfChanged returns the step that updates a resource, if there is anything to change.
func IfChanged(resource string, changes Changes, run func(context.Context, awsapi.Writers) error) Plan {
	if len(changes) == 0 {
		return nil
	}
	return Plan{{Action: Update, Resource: resource, Changes: changes, Run: run}}
}

// Interrupting marks the steps as cutting traffic, if they do.
func (p Plan) Interrupting(interrupts bool) Plan {
	for i := range p {
		p[i].Interrupts = interrupts
	}
	return p
}

// Optionally marks the steps as Optional.
func (p Plan) Optionally() Plan {
	for i := range p {
		p[i].Optional = true
	}
	return p
}
