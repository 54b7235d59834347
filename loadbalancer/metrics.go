package loadbalancer

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const metricPrefix = "cloudprovider_aws_elb_"

var filterRuns = metrics.NewCounter(&metrics.CounterOpts{
	Name: metricPrefix + "filter_runs_total", Help: "Runs of the node filter.", StabilityLevel: metrics.ALPHA,
})

func init() { legacyregistry.MustRegister(filterRuns) }
