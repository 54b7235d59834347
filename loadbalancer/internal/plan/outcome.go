package plan

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Outcome is what came of a plan.
type Outcome struct {
	Done     Plan
	Failures []Failure
	// Rejected holds ELB's message for each instance that it refused to register.
	Rejected map[string]string
	// Full says that ELB refused targets for its quota.
	Full bool
	// RefusedValues holds AWS's reason for each value that a step had to leave out, by the value's name.
	RefusedValues map[string]error
}

// Failure is a step that failed.
type Failure struct {
	Step *Step
	Err  error
	// Blocked are the steps that did not run because of it.
	Blocked Plan
}

// importance is Optional only for a denial on which nothing essential rests.
func (f Failure) importance() Importance {
	blocksEssential := slices.ContainsFunc(f.Blocked, func(step *Step) bool { return step.Importance == Essential })
	if blocksEssential || (f.Step.Importance == Optional && !awsapi.IsDenied(f.Err)) {
		return Essential
	}
	return f.Step.Importance
}

func (o Outcome) errorsOf(importance Importance) []error {
	var found []error
	for _, failure := range o.Failures {
		if failure.importance() == importance {
			found = append(found, fmt.Errorf("%s: %w", failure.Step, awsapi.Brief(failure.Err)))
		}
	}
	return found
}

// Err is why the plan was not carried out.
func (o Outcome) Err() error { return errors.Join(o.errorsOf(Essential)...) }

// Denied returns the denials that the Service can live with.
func (o Outcome) Denied() []error { return o.errorsOf(Optional) }

// Leftover is why some cleanup failed.
func (o Outcome) Leftover() error { return errors.Join(o.errorsOf(Cleanup)...) }

// Completed reports whether all of the steps succeeded.
func (o Outcome) Completed(steps Plan) bool { return len(o.Undone(steps)) == 0 }

// Undone returns those of the steps that failed or did not run.
func (o Outcome) Undone(steps Plan) Plan {
	return slices.DeleteFunc(slices.Clone(steps), sets.New(o.Done...).Has)
}
