package tagging

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	failures = metrics.NewCounterVec(&metrics.CounterOpts{
		Name:           "cloudprovider_aws_tagging_controller_work_item_errors_total",
		Help:           "Failed attempts to tag or untag an instance.",
		StabilityLevel: metrics.ALPHA,
	}, []string{"error_type"})
	firstTagDelay = metrics.NewHistogram(&metrics.HistogramOpts{
		//nolint:misspell // Dashboards know it by this name.
		Name:    "tagging_controller_inital_node_tagging_delay_seconds",
		Help:    "Time from a Node's creation until its instance is first tagged.",
		Buckets: metrics.ExponentialBuckets(1, 4, 6), StabilityLevel: metrics.ALPHA,
	})
)

func init() { legacyregistry.MustRegister(failures, firstTagDelay) }
