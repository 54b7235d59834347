package plan

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/smithy-go"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func TestWhatRunsAfterAFailure(t *testing.T) {
	broken, denied := errors.New("broken"), &smithy.GenericAPIError{Code: "AccessDenied"}
	type result struct {
		ran, denied      int
		failed, leftover bool
	}
	for name, c := range map[string]struct {
		first Step
		err   error
		want  result
	}{
		"success":          {Step{}, nil, result{ran: 4}},
		"failure":          {Step{}, denied, result{ran: 1, failed: true}},
		"minor":            {Step{}, Minor(broken), result{ran: 2, failed: true}},
		"cleanup":          {Step{Cleanup: true}, broken, result{ran: 3, leftover: true}},
		"optional, denied": {Step{Optional: true}, denied, result{ran: 3, denied: 1}},
		"optional, broken": {Step{Optional: true}, broken, result{ran: 1, failed: true}},
	} {
		succeed := func(context.Context, awsapi.Writers) error { return nil }
		c.first.Run = func(context.Context, awsapi.Writers) error { return c.err }
		outcome := Plan{c.first, {Run: succeed, Action: Register}, {Run: succeed, Action: Update}, {Run: succeed, Always: true}}.Apply(t.Context(), awsapi.Writers{})
		if got := (result{len(outcome.Ran), len(outcome.Denied), outcome.Err != nil, outcome.Leftover != nil}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
