package clb

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// AWS's defaults.
const (
	defaultIdleTimeout     = 60
	defaultDrainingTimeout = 300
	defaultEmitInterval    = 60
)

func (d differ) wantedHealthCheck() *elbtypes.HealthCheck {
	first := d.Listeners[0]
	want := first.Health
	return &elbtypes.HealthCheck{
		Target:   new(healthTarget(first)),
		Interval: &want.Interval, Timeout: &want.Timeout,
		HealthyThreshold: &want.Healthy, UnhealthyThreshold: &want.Unhealthy,
	}
}

func healthTarget(listener spec.Listener) string {
	return fmt.Sprintf("%s:%d%s", listener.Health.Protocol, listener.HealthPort(), listener.Health.Path)
}

// checkedTarget has the protocol in upper case. The incumbent sent it as it was typed.
func (s Settings) checkedTarget() string {
	target := aws.ToString(s.healthCheck().Target)
	if protocol, rest, ok := strings.Cut(target, ":"); ok {
		return strings.ToUpper(protocol) + ":" + rest
	}
	return target
}

func (d differ) diffHealthCheck() plan.Plan {
	have, want := d.have.healthCheck(), d.wantedHealthCheck()
	var changes plan.Changes
	plan.Compare(&changes, "target", d.have.checkedTarget(), *want.Target)
	plan.Compare(&changes, "interval", aws.ToInt32(have.Interval), *want.Interval)
	plan.Compare(&changes, "timeout", aws.ToInt32(have.Timeout), *want.Timeout)
	plan.Compare(&changes, "healthy threshold", aws.ToInt32(have.HealthyThreshold), *want.HealthyThreshold)
	plan.Compare(&changes, "unhealthy threshold", aws.ToInt32(have.UnhealthyThreshold), *want.UnhealthyThreshold)
	input := elb.ConfigureHealthCheckInput{LoadBalancerName: d.name, HealthCheck: want}
	return plan.IfChanged("health check", changes.Since(d.Current.Exists), input)
}

func (d differ) diffAttributes(deregisters bool) plan.Plan {
	have, want := settingsOf(d.have.Attributes), d.Classic
	drainingTimeout := record.Resolve(d.Update, record.DrainingTimeout, want.DrainingTimeout, defaultDrainingTimeout)
	emitInterval := record.Resolve(d.Update, record.EmitInterval, want.AccessLog.Interval, defaultEmitInterval)
	want.IdleTimeout = cmp.Or(want.IdleTimeout, defaultIdleTimeout)
	want.DrainingTimeout = cmp.Or(drainingTimeout, have.DrainingTimeout)
	want.AccessLog.Interval = cmp.Or(emitInterval, have.AccessLog.Interval, defaultEmitInterval)
	drains := d.wantsDraining(*have.Draining, deregisters)
	attributes := &elbtypes.LoadBalancerAttributes{
		CrossZoneLoadBalancing: &elbtypes.CrossZoneLoadBalancing{Enabled: want.CrossZone},
		ConnectionSettings:     &elbtypes.ConnectionSettings{IdleTimeout: &want.IdleTimeout},
		AccessLog:              &elbtypes.AccessLog{Enabled: want.AccessLog.Enabled},
	}
	// The targets controller may be turning it on, so it is not sent unchanged.
	if drains != *have.Draining || want.DrainingTimeout != have.DrainingTimeout {
		attributes.ConnectionDraining = &elbtypes.ConnectionDraining{Enabled: drains, Timeout: &want.DrainingTimeout}
	}
	var changes plan.Changes
	plan.Compare(&changes, "cross-zone", have.CrossZone, want.CrossZone)
	plan.Compare(&changes, "idle timeout", have.IdleTimeout, want.IdleTimeout)
	plan.Compare(&changes, "draining", *have.Draining, drains)
	plan.Compare(&changes, "draining timeout", have.DrainingTimeout, want.DrainingTimeout)
	plan.Compare(&changes, "access log", have.AccessLog.Enabled, want.AccessLog.Enabled)
	if log := want.AccessLog; log.Enabled {
		attributes.AccessLog = &elbtypes.AccessLog{
			Enabled: true, S3BucketName: &log.Bucket, S3BucketPrefix: &log.Prefix, EmitInterval: &log.Interval,
		}
		plan.Compare(&changes, "access log bucket", have.AccessLog.Bucket, log.Bucket)
		plan.Compare(&changes, "access log prefix", have.AccessLog.Prefix, log.Prefix)
		plan.Compare(&changes, "access log interval", have.AccessLog.Interval, log.Interval)
	}
	input := elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: d.name, LoadBalancerAttributes: attributes}
	return plan.IfChanged("attributes", changes.Since(d.Current.Exists), input).As(plan.Optional)
}

// settingsOf leaves the idle timeout of a new load balancer at 0, so that its attributes are always written.
func settingsOf(attributes *elbtypes.LoadBalancerAttributes) spec.ClassicSettings {
	settings := spec.ClassicSettings{Draining: new(false), DrainingTimeout: defaultDrainingTimeout}
	if attributes == nil {
		return settings
	}
	if crossZone := attributes.CrossZoneLoadBalancing; crossZone != nil {
		settings.CrossZone = crossZone.Enabled
	}
	if connection := attributes.ConnectionSettings; connection != nil {
		settings.IdleTimeout = aws.ToInt32(connection.IdleTimeout)
	}
	if draining := attributes.ConnectionDraining; draining != nil {
		settings.Draining = &draining.Enabled
		settings.DrainingTimeout = cmp.Or(aws.ToInt32(draining.Timeout), defaultDrainingTimeout)
	}
	if log := attributes.AccessLog; log != nil {
		settings.AccessLog = spec.AccessLog{
			Enabled: log.Enabled, Interval: aws.ToInt32(log.EmitInterval),
			Bucket: aws.ToString(log.S3BucketName), Prefix: aws.ToString(log.S3BucketPrefix),
		}
	}
	return settings
}
