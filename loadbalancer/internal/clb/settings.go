package clb

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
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

func (b *Balancer) diffHealthCheck(goal *balancer.Goal) plan.Plan {
	first := goal.Listeners[0]
	want := first.Health
	target := fmt.Sprintf("%s:%d%s", want.Protocol, cmp.Or(want.Port, first.NodePort), want.Path)
	// The incumbent sent the protocol in whatever case it was typed.
	have := aws.ToString(b.health.Target)
	if protocol, rest, ok := strings.Cut(have, ":"); ok {
		have = strings.ToUpper(protocol) + ":" + rest
	}
	var changes plan.Changes
	plan.Compare(&changes, "target", have, target)
	plan.Compare(&changes, "interval", aws.ToInt32(b.health.Interval), want.Interval)
	plan.Compare(&changes, "timeout", aws.ToInt32(b.health.Timeout), want.Timeout)
	plan.Compare(&changes, "healthy threshold", aws.ToInt32(b.health.HealthyThreshold), want.Healthy)
	plan.Compare(&changes, "unhealthy threshold", aws.ToInt32(b.health.UnhealthyThreshold), want.Unhealthy)
	return plan.IfChanged("health check", changes.Since(b.facts.Exists), func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELB.ConfigureHealthCheck(ctx, &elb.ConfigureHealthCheckInput{LoadBalancerName: &b.id.Name, HealthCheck: &types.HealthCheck{
			Target: &target, Interval: &want.Interval, Timeout: &want.Timeout, HealthyThreshold: &want.Healthy, UnhealthyThreshold: &want.Unhealthy,
		}})
		return err
	})
}

func (b *Balancer) diffAttributes(goal *balancer.Goal) plan.Plan {
	have, want := settingsOf(b.attributes), goal.Classic
	want.IdleTimeout = cmp.Or(want.IdleTimeout, defaultIdleTimeout)
	want.DrainingTimeout = cmp.Or(record.Resolve(goal.Ledger, "draining-timeout", want.DrainingTimeout, defaultDrainingTimeout), have.DrainingTimeout)
	want.AccessLog.Interval = cmp.Or(record.Resolve(goal.Ledger, "emit-interval", want.AccessLog.Interval, defaultEmitInterval), have.AccessLog.Interval, defaultEmitInterval)
	attributes := &types.LoadBalancerAttributes{
		CrossZoneLoadBalancing: &types.CrossZoneLoadBalancing{Enabled: want.CrossZone},
		ConnectionSettings:     &types.ConnectionSettings{IdleTimeout: &want.IdleTimeout},
		ConnectionDraining:     &types.ConnectionDraining{Enabled: want.Draining, Timeout: &want.DrainingTimeout},
		AccessLog:              &types.AccessLog{Enabled: want.AccessLog.Enabled},
	}
	var changes plan.Changes
	plan.Compare(&changes, "cross-zone", have.CrossZone, want.CrossZone)
	plan.Compare(&changes, "idle timeout", have.IdleTimeout, want.IdleTimeout)
	plan.Compare(&changes, "draining", have.Draining, want.Draining)
	plan.Compare(&changes, "draining timeout", have.DrainingTimeout, want.DrainingTimeout)
	plan.Compare(&changes, "access log", have.AccessLog.Enabled, want.AccessLog.Enabled)
	if log := want.AccessLog; log.Enabled {
		attributes.AccessLog = &types.AccessLog{Enabled: true, S3BucketName: &log.Bucket, S3BucketPrefix: &log.Prefix, EmitInterval: &log.Interval}
		plan.Compare(&changes, "access log bucket", have.AccessLog.Bucket, log.Bucket)
		plan.Compare(&changes, "access log prefix", have.AccessLog.Prefix, log.Prefix)
		plan.Compare(&changes, "access log interval", have.AccessLog.Interval, log.Interval)
	}
	return plan.IfChanged("attributes", changes.Since(b.facts.Exists), func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELB.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: &b.id.Name, LoadBalancerAttributes: attributes})
		return err
	})
}

// settingsOf leaves the idle timeout of a new load balancer at 0, so that its attributes are always written.
func settingsOf(attributes *types.LoadBalancerAttributes) spec.ClassicSettings {
	settings := spec.ClassicSettings{DrainingTimeout: defaultDrainingTimeout}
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
		settings.Draining, settings.DrainingTimeout = draining.Enabled, cmp.Or(aws.ToInt32(draining.Timeout), defaultDrainingTimeout)
	}
	if log := attributes.AccessLog; log != nil {
		settings.AccessLog = spec.AccessLog{
			Enabled: log.Enabled, Bucket: aws.ToString(log.S3BucketName), Prefix: aws.ToString(log.S3BucketPrefix), Interval: aws.ToInt32(log.EmitInterval),
		}
	}
	return settings
}
