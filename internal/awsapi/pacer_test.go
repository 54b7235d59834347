package awsapi

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

// attempt sends one ELBv2 call through the pacer, as the SDK would, and gives it the answer.
func attempt(ctx context.Context, p *Pacer, operation string, answer error) {
	metadata := awsmiddleware.RegisterServiceMetadata{ServiceID: elbv2.ServiceID, OperationName: operation}
	_, _, _ = metadata.HandleInitialize(ctx, middleware.InitializeInput{}, middleware.InitializeHandlerFunc(
		func(
			ctx context.Context, _ middleware.InitializeInput,
		) (middleware.InitializeOutput, middleware.Metadata, error) {
			_, metadata, err := p.paceAttempt(ctx, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(
				func(
					context.Context, middleware.FinalizeInput,
				) (middleware.FinalizeOutput, middleware.Metadata, error) {
					return middleware.FinalizeOutput{}, middleware.Metadata{}, answer
				}))
			return middleware.InitializeOutput{}, metadata, err
		}))
}

// callsWithin counts the calls that the pacer lets through, on synctest's clock.
func callsWithin(ctx context.Context, p *Pacer, span time.Duration, operation string) (calls int) {
	ctx, cancel := context.WithTimeout(ctx, span+time.Millisecond)
	defer cancel()
	for attempt(ctx, p, operation, nil); ctx.Err() == nil; attempt(ctx, p, operation, nil) {
		calls++
	}
	return calls
}

func TestEachBucketHasItsOwnPace(t *testing.T) {
	for operation, want := range map[string]int{
		"RegisterTargets":    19 + 40,
		"CreateLoadBalancer": 9 + 2,
		"CreateListener":     19 + 30,
		"DescribeListeners":  39 + 100,
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := callsWithin(t.Context(), NewPacer(PublishedRates()), 10*time.Second, operation); got != want {
				t.Errorf("%s: %d calls in ten seconds, want %d", operation, got, want)
			}
		})
	}
}

func TestRemovalsGoFirstAndBackgroundLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPacer(PublishedRates())
		callsWithin(t.Context(), p, 0, "DescribeListeners")
		order := make(chan string, 4)
		var calls sync.WaitGroup
		for _, operation := range []string{"DescribeTags", "CreateListener", "RegisterTargets", "DeregisterTargets"} {
			ctx := t.Context()
			if operation == "DescribeTags" {
				ctx = WithUrgency(ctx, Background, time.Now())
			}
			calls.Go(func() { attempt(ctx, p, operation, nil); order <- operation })
			synctest.Wait()
		}
		calls.Wait()
		got := []string{<-order, <-order, <-order, <-order}
		want := []string{"DeregisterTargets", "RegisterTargets", "CreateListener", "DescribeTags"}
		if !slices.Equal(got, want) {
			t.Errorf("order %v, want %v", got, want)
		}
	})
}

func TestAThrottleSlowsABucketUntilItRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPacer(PublishedRates())
		attempt(t.Context(), p, "RegisterTargets", &smithy.GenericAPIError{Code: "Throttling"})
		if got := callsWithin(t.Context(), p, 2*time.Second, "RegisterTargets"); got != 4 {
			t.Errorf("%d calls just after a throttle, want half of 8", got)
		}
		callsWithin(t.Context(), p, recoveryTime, "RegisterTargets")
		if got := callsWithin(t.Context(), p, 10*time.Second, "RegisterTargets"); got < 40 {
			t.Errorf("%d calls after recovery, want 40", got)
		}
	})
}

func TestATurnPaysForOneCallOfItsAPI(t *testing.T) {
	for service, want := range map[string]int{elbv2.ServiceID: 19, elb.ServiceID: 19} {
		synctest.Test(t, func(t *testing.T) {
			p := NewPacer(PublishedRates())
			turn, err := p.AwaitRegistration(t.Context(), service)
			if got := callsWithin(WithToken(t.Context(), turn), p, 0, "DeregisterTargets"); err != nil || got != want {
				t.Errorf("with a turn of %s: %d calls at once, %v; want %d", service, got, err, want)
			}
		})
	}
}
