package apply

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/smithy-go"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// outcomeOf runs steps of which only the first fails.
func outcomeOf(t *testing.T, err error, steps ...*plan.Step) plan.Outcome {
	for _, step := range steps {
		step.Operation = plan.Send(targets.Change{})
	}
	return (&Applier{}).Apply(t.Context(), steps, Options{
		ChangeTargets: func(_ context.Context, step *plan.Step) error {
			if step == steps[0] {
				return err
			}
			return nil
		},
	})
}

var (
	errBroken = errors.New("broken")
	errDenied = &smithy.GenericAPIError{Code: "AccessDenied"}
)

func TestAFailureStopsOnlyTheStepsThatRestOnIt(t *testing.T) {
	for name, c := range map[string]struct {
		err                           error
		requiring, indirect, awaiting bool
	}{
		"success": {nil, true, true, true},
		"failure": {errBroken, false, false, false},
		"denial":  {errDenied, false, false, true},
	} {
		first, unrelated := &plan.Step{}, &plan.Step{}
		requiring, awaiting := &plan.Step{Requires: plan.Plan{first}}, &plan.Step{Awaits: plan.Plan{first}}
		indirect := &plan.Step{Requires: plan.Plan{requiring}}
		outcome := outcomeOf(t, c.err, first, requiring, indirect, awaiting, unrelated)
		ran := func(step *plan.Step) bool { return outcome.Completed(plan.Plan{step}) }
		got := [...]bool{ran(requiring), ran(indirect), ran(awaiting), ran(unrelated)}
		if want := [...]bool{c.requiring, c.indirect, c.awaiting, true}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestHowAFailureIsReported(t *testing.T) {
	type report struct{ failed, denied, leftover bool }
	for name, c := range map[string]struct {
		first, blocked plan.Importance
		err            error
		want           report
	}{
		"essential":                      {plan.Essential, plan.Cleanup, errDenied, report{failed: true}},
		"optional, denied":               {plan.Optional, plan.Cleanup, errDenied, report{denied: true}},
		"optional, broken":               {plan.Optional, plan.Cleanup, errBroken, report{failed: true}},
		"optional, blocks the essential": {plan.Optional, plan.Essential, errDenied, report{failed: true}},
		"cleanup":                        {plan.Cleanup, plan.Cleanup, errBroken, report{leftover: true}},
	} {
		first := &plan.Step{Importance: c.first}
		outcome := outcomeOf(t, c.err, first, &plan.Step{Importance: c.blocked, Requires: plan.Plan{first}})
		if got := (report{outcome.Err() != nil, len(outcome.Denied()) > 0, outcome.Leftover() != nil}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
