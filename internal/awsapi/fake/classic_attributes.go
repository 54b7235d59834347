package fake

import (
	"cmp"
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

const desyncModeKey = "elb.http.desyncmitigationmode"

func (c classicAPI) DescribeLoadBalancerAttributes(
	ctx context.Context, in *elb.DescribeLoadBalancerAttributesInput, _ ...func(*elb.Options),
) (*elb.DescribeLoadBalancerAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DescribeLoadBalancerAttributesOutput, error) {
		lb, err := s.classic(aws.ToString(in.LoadBalancerName))
		return &elb.DescribeLoadBalancerAttributesOutput{LoadBalancerAttributes: lb.Attributes.describe()}, err
	})
}

func (a ClassicAttributes) describe() *elbtypes.LoadBalancerAttributes {
	return &elbtypes.LoadBalancerAttributes{
		CrossZoneLoadBalancing: &elbtypes.CrossZoneLoadBalancing{Enabled: a.CrossZone},
		ConnectionDraining:     &elbtypes.ConnectionDraining{Enabled: a.Draining, Timeout: &a.DrainingTimeout},
		ConnectionSettings:     &elbtypes.ConnectionSettings{IdleTimeout: &a.IdleTimeout},
		AccessLog: &elbtypes.AccessLog{
			Enabled: a.AccessLog, EmitInterval: optional(a.AccessLogInterval),
			S3BucketName: optional(a.AccessLogBucket), S3BucketPrefix: optional(a.AccessLogPrefix),
		},
		AdditionalAttributes: []elbtypes.AdditionalAttribute{{Key: new(desyncModeKey), Value: &a.DesyncMode}},
	}
}

func (c classicAPI) ModifyLoadBalancerAttributes(
	ctx context.Context, in *elb.ModifyLoadBalancerAttributesInput, _ ...func(*elb.Options),
) (*elb.ModifyLoadBalancerAttributesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.ModifyLoadBalancerAttributesOutput, error) {
		out := &elb.ModifyLoadBalancerAttributesOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			if in.LoadBalancerAttributes == nil {
				return required("Attributes", 0)
			}
			err := lb.Attributes.modify(in.LoadBalancerAttributes)
			out.LoadBalancerName, out.LoadBalancerAttributes = new(lb.Name), lb.Attributes.describe()
			return cmp.Or(err, lb.Attributes.check())
		})
	})
}

func (a *ClassicAttributes) modify(in *elbtypes.LoadBalancerAttributes) error {
	if in.CrossZoneLoadBalancing != nil {
		a.CrossZone = in.CrossZoneLoadBalancing.Enabled
	}
	if in.ConnectionDraining != nil {
		a.Draining = in.ConnectionDraining.Enabled
		assign(&a.DrainingTimeout, in.ConnectionDraining.Timeout)
	}
	if in.ConnectionSettings != nil {
		a.IdleTimeout = aws.ToInt32(in.ConnectionSettings.IdleTimeout)
	}
	if log := in.AccessLog; log != nil {
		a.AccessLog, a.AccessLogInterval = log.Enabled, aws.ToInt32(log.EmitInterval)
		a.AccessLogBucket, a.AccessLogPrefix = aws.ToString(log.S3BucketName), aws.ToString(log.S3BucketPrefix)
		if log.Enabled && log.EmitInterval == nil {
			a.AccessLogInterval = 60
		}
	}
	return firstError(in.AdditionalAttributes, func(extra elbtypes.AdditionalAttribute) error {
		a.DesyncMode = aws.ToString(extra.Value)
		return refuseIf(aws.ToString(extra.Key) != desyncModeKey, "LoadBalancerAttributeNotFound",
			"No attribute '%s'", aws.ToString(extra.Key))
	})
}

func (a *ClassicAttributes) check() error {
	return cmp.Or(
		checkRange("The idle timeout", a.IdleTimeout, 1, 4000),
		checkRange("The draining timeout", a.DrainingTimeout, 1, 3600),
		invalidIf(a.AccessLog && !oneOf(a.AccessLogInterval, 5, 60), "The access log interval must be 5 or 60"),
		invalidIf(a.AccessLog && a.AccessLogBucket == "", "An access log needs a bucket"),
		invalidIf(!oneOf(a.DesyncMode, "monitor", "defensive", "strictest"), "Invalid desync mode '%s'", a.DesyncMode))
}

var classicCheckTarget = regexp.MustCompile(`^(?:(?i:TCP|SSL):(\d+)|(?i:HTTPS?):(\d+)/\S*)$`)

func (c classicAPI) ConfigureHealthCheck(
	ctx context.Context, in *elb.ConfigureHealthCheckInput, _ ...func(*elb.Options),
) (*elb.ConfigureHealthCheckOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.ConfigureHealthCheckOutput, error) {
		var given elbtypes.HealthCheck
		assign(&given, in.HealthCheck)
		check := ClassicHealthCheck{
			Target:    aws.ToString(given.Target),
			Interval:  aws.ToInt32(given.Interval),
			Timeout:   aws.ToInt32(given.Timeout),
			Healthy:   aws.ToInt32(given.HealthyThreshold),
			Unhealthy: aws.ToInt32(given.UnhealthyThreshold),
		}
		out := &elb.ConfigureHealthCheckOutput{HealthCheck: check.describe()}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			lb.HealthCheck = check
			return check.check()
		})
	})
}

func (h ClassicHealthCheck) check() error {
	parts := classicCheckTarget.FindStringSubmatch(h.Target)
	return cmp.Or(
		invalidIf(parts == nil || len(h.Target) > 1024 || !between(1, 65535)(parts[1]+parts[2]),
			"Invalid health check target '%s'", h.Target),
		checkProbing(h.Interval, h.Healthy, h.Unhealthy),
		checkRange("The timeout", h.Timeout, 2, min(60, h.Interval-1)))
}

func checkProbing(interval, healthy, unhealthy int32) error {
	return cmp.Or(checkRange("The interval", interval, 5, 300),
		checkRange("The healthy threshold", healthy, 2, 10), checkRange("The unhealthy threshold", unhealthy, 2, 10))
}

func (h ClassicHealthCheck) describe() *elbtypes.HealthCheck {
	return &elbtypes.HealthCheck{
		Target:             &h.Target,
		Interval:           &h.Interval,
		Timeout:            &h.Timeout,
		HealthyThreshold:   &h.Healthy,
		UnhealthyThreshold: &h.Unhealthy,
	}
}
