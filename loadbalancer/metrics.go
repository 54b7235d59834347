package loadbalancer

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

const metricPrefix = "cloudprovider_aws_elb_"

var (
	filterRuns = metrics.NewCounter(&metrics.CounterOpts{
		Name: metricPrefix + "filter_runs_total", Help: "Runs of the node filter.", StabilityLevel: metrics.ALPHA,
	})
	targetCount   = newServiceGauge("targets", "Nodes that the filter has put behind a Service.")
	excludedCount = newServiceGauge("excluded_nodes", "Nodes that the filter keeps from a Service, by reason.", "reason")
	drifted       = newServiceGauge("drifted", "1 while a Service's last drift check found a difference that is still there.")
	driftChecks   = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: metricPrefix + "drift_checks_total", Help: "Drift checks by result: clean, repaired, reported or failed.", StabilityLevel: metrics.ALPHA,
	}, []string{"result"})
	changeSeconds = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name: metricPrefix + "node_change_duration_seconds", Help: "Time from seeing a node change to AWS's answer to the call that follows it.",
		Buckets: metrics.ExponentialBuckets(0.125, 2, 13), StabilityLevel: metrics.ALPHA,
	}, []string{"action"})
)

func init() {
	legacyregistry.MustRegister(filterRuns, targetCount, excludedCount, drifted, driftChecks, changeSeconds)
}

func newServiceGauge(name, help string, labels ...string) *metrics.GaugeVec {
	return metrics.NewGaugeVec(&metrics.GaugeOpts{Name: metricPrefix + name, Help: help, StabilityLevel: metrics.ALPHA}, append([]string{"namespace", "service"}, labels...))
}

func measureTargets(service types.NamespacedName, targets int, excluded map[nodefilter.Reason]int) {
	targetCount.WithLabelValues(service.Namespace, service.Name).Set(float64(targets))
	measureExclusions(service, excluded)
}

// measureExclusions keeps no series for a reason that excludes nobody.
func measureExclusions(service types.NamespacedName, excluded map[nodefilter.Reason]int) {
	for _, reason := range nodefilter.Reasons {
		if labels := []string{service.Namespace, service.Name, string(reason)}; excluded[reason] > 0 {
			excludedCount.WithLabelValues(labels...).Set(float64(excluded[reason]))
		} else {
			excludedCount.DeleteLabelValues(labels...)
		}
	}
}

func stopMeasuring(service types.NamespacedName) {
	targetCount.DeleteLabelValues(service.Namespace, service.Name)
	drifted.DeleteLabelValues(service.Namespace, service.Name)
	measureExclusions(service, nil)
}
