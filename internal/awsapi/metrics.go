package awsapi

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// All but the first have the names and labels that kubernetes/cloud-provider-aws gave dashboards.
var (
	calls = newCounter("cloudprovider_aws_api_calls_total",
		"AWS calls by IAM action and by their result after any retries.", "action", "result")
	callErrors = newCounter("cloudprovider_aws_api_request_errors",
		"AWS calls that failed after any retries.", "request")
	throttledAttempts = newCounter("cloudprovider_aws_api_throttled_requests_total",
		"Attempts that AWS throttled.", "operation_name")
	failedResponses = newCounter("cloudprovider_aws_api_response_status_total",
		"Attempts answered with an HTTP status of 400 or more.", "service", "operation", "status_code")
	callSeconds = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:           "cloudprovider_aws_api_request_duration_seconds",
		Help:           "Time that successful AWS calls took, with retries.",
		StabilityLevel: metrics.ALPHA,
	}, []string{"request"})
)

func init() {
	legacyregistry.MustRegister(calls, callErrors, throttledAttempts, failedResponses, callSeconds)
}

func newCounter(name, help string, labels ...string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{Name: name, Help: help, StabilityLevel: metrics.ALPHA}, labels)
}

// measure puts one middleware outside the SDK's retry loop and one inside it.
func measure(stack *middleware.Stack) error {
	return errors.Join(
		stack.Initialize.Add(middleware.InitializeMiddlewareFunc("MeasureCall", measureCall), middleware.After),
		stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("MeasureAttempt", measureAttempt), middleware.After))
}

func measureCall(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	start := time.Now()
	out, metadata, err := next.HandleInitialize(ctx, in)
	service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	// At this depth an error names an action only if it is from assuming the role.
	calls.WithLabelValues(cmp.Or(Action(err), iamAction(service, operation)), resultOf(err)).Inc()
	if request := requestLabel(service, operation); err != nil {
		callErrors.WithLabelValues(request).Inc()
	} else {
		callSeconds.WithLabelValues(request).Observe(time.Since(start).Seconds())
	}
	return out, metadata, err
}

func measureAttempt(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleFinalize(ctx, in)
	operation := awsmiddleware.GetOperationName(ctx)
	if IsThrottled(err) {
		throttledAttempts.WithLabelValues(operation).Inc()
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.HTTPStatusCode() >= 400 {
		failedResponses.WithLabelValues(awsmiddleware.GetServiceID(ctx), operation,
			strconv.Itoa(response.HTTPStatusCode())).Inc()
	}
	return out, metadata, err
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return "ok"
	case IsDenied(err):
		return "denied"
	case IsThrottled(err):
		return "throttled"
	}
	return "error"
}

var (
	wordStart       = regexp.MustCompile(`([a-z])([A-Z])`)
	requestPrefixes = map[string]string{elb.ServiceID: "elb_", elbv2.ServiceID: "elbv2_"}
)

func requestLabel(service, operation string) string {
	if operation == "DescribeInstances" {
		return "describe_instance" // Dashboards know it in the singular.
	}
	return requestPrefixes[service] + strings.ToLower(wordStart.ReplaceAllString(operation, "${1}_$2"))
}
