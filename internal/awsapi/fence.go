package awsapi

import (
	"context"
	"strings"
	"sync/atomic"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// WriteFence can stop every write at the last moment before it is sent. The zero value stops none.
type WriteFence struct{ check atomic.Pointer[func() error] }

// Require lets writes go only while check returns nil.
func (f *WriteFence) Require(check func() error) { f.check.Store(&check) }

// guard sits after the Pacer and the fetching of credentials, either of which can take long.
func (f *WriteFence) guard(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("WriteFence", f.guardAttempt), middleware.After)
}

func (f *WriteFence) guardAttempt(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	isWrite := !strings.HasPrefix(awsmiddleware.GetOperationName(ctx), "Describe")
	if check := f.check.Load(); check != nil && isWrite {
		if err := (*check)(); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
	}
	return next.HandleFinalize(ctx, in)
}
