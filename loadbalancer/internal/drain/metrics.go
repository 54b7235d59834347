package drain

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
)

var (
	deregistrationSeconds = newHistogram("node_deregistration_duration_seconds",
		"Time from a node's signal that it is leaving until every load balancer has deregistered it.")
	drainSeconds = newHistogram("node_drain_duration_seconds",
		"Time from a node's signal that it is leaving until no load balancer is draining it.")
	expiredHolds = metrics.NewCounter(&metrics.CounterOpts{
		Name: report.MetricPrefix + "holds_expired_total", StabilityLevel: metrics.ALPHA,
		Help: "Hold pods that ended before their node was drained.",
	})
)

func init() { legacyregistry.MustRegister(deregistrationSeconds, drainSeconds, expiredHolds) }

func newHistogram(name, help string) *metrics.Histogram {
	return metrics.NewHistogram(&metrics.HistogramOpts{
		Name: report.MetricPrefix + name, Help: help, StabilityLevel: metrics.ALPHA,
		Buckets: metrics.ExponentialBuckets(0.5, 2, 14),
	})
}
