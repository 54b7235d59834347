package gateway

import (
	"context"
	"net/http"
)

// dryRuns answers for moto, which carries out some dry runs, such as CreateRoute's.
func dryRuns(ctx context.Context, call Call, next Handler) Response {
	if call.API == EC2 && call.Params.Get("DryRun") == "true" {
		return Fail(call, http.StatusPreconditionFailed, "DryRunOperation",
			"Request would have succeeded, but DryRun flag is set.")
	}
	return next(ctx, call)
}
