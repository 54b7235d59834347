package report

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// MetricPrefix starts the name of every metric about load balancers.
const MetricPrefix = "cloudprovider_aws_elb_"

var (
	filterRuns = metrics.NewCounter(&metrics.CounterOpts{
		Name: MetricPrefix + "filter_runs_total", Help: "Runs of the node filter.", StabilityLevel: metrics.ALPHA,
	})
	targetCount   = newServiceGauge("targets", "Nodes or pods that the filter has put behind a Service.")
	excludedCount = newServiceGauge("excluded_nodes",
		"Nodes that the filter keeps from a Service, by reason.", "reason")
	drifted = newServiceGauge("drifted",
		"1 while a Service's last drift check found a difference that is still there.")
	healthyTargets = newServiceGauge("healthy_targets", "Targets that AWS last found healthy, by Service port.", "port")
	serving        = newServiceGauge("serving", "1 while every port of a Service has a healthy target, and else 0.")
	syncFailing    = newServiceGauge("sync_failing", "1 while a Service is refused or its syncs fail, and else 0.")
	leading        = metrics.NewGauge(&metrics.GaugeOpts{
		Name: MetricPrefix + "leading", Help: "1 in the process that keeps the load balancers.",
		StabilityLevel: metrics.ALPHA,
	})
	driftChecks = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: MetricPrefix + "drift_checks_total", StabilityLevel: metrics.ALPHA,
		Help: "Drift checks by result: clean, repaired, reported or failed.",
	}, []string{"result"})
	changeSeconds = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name: MetricPrefix + "node_change_duration_seconds", StabilityLevel: metrics.ALPHA,
		Help:    "Time from seeing a node change to AWS's answer to the call that follows it.",
		Buckets: metrics.ExponentialBuckets(0.125, 2, 13),
	}, []string{"action"})
)

func init() {
	legacyregistry.MustRegister(filterRuns, targetCount, excludedCount, drifted, driftChecks, changeSeconds,
		healthyTargets, serving, syncFailing, leading)
}

func newServiceGauge(name, help string, labels ...string) *metrics.GaugeVec {
	options := &metrics.GaugeOpts{Name: MetricPrefix + name, Help: help, StabilityLevel: metrics.ALPHA}
	return metrics.NewGaugeVec(options, append([]string{"namespace", "service"}, labels...))
}

// Leading says that this process keeps the load balancers from now until it ends.
func Leading() { leading.Set(1) }

// FilterRun counts a run of the node filter.
func FilterRun() { filterRuns.Inc() }

// MeasureTargets takes the choice for a Service's published load balancer.
func MeasureTargets(object event.Object, choice targets.Choice) {
	targetCount.WithLabelValues(object.GetNamespace(), event.NameOf(object)).Set(float64(choice.Len()))
	measureExclusions(object, choice.Excluded())
}

// measureExclusions keeps no series for a reason that excludes nobody.
func measureExclusions(object event.Object, excluded map[nodefilter.Reason]int) {
	for _, reason := range nodefilter.Reasons() {
		if labels := []string{object.GetNamespace(), event.NameOf(object), string(reason)}; excluded[reason] > 0 {
			excludedCount.WithLabelValues(labels...).Set(float64(excluded[reason]))
		} else {
			excludedCount.DeleteLabelValues(labels...)
		}
	}
}

func measureDrift(object event.Object, result string, remains bool) {
	driftChecks.WithLabelValues(result).Inc()
	if gauge := drifted.WithLabelValues(object.GetNamespace(), event.NameOf(object)); remains {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}

func stopMeasuring(object event.Object) {
	targetCount.DeleteLabelValues(object.GetNamespace(), event.NameOf(object))
	drifted.DeleteLabelValues(object.GetNamespace(), event.NameOf(object))
	syncFailing.DeleteLabelValues(object.GetNamespace(), event.NameOf(object))
	measureExclusions(object, nil)
	stopMeasuringHealth(object)
}

func stopMeasuringHealth(object event.Object) {
	serving.DeleteLabelValues(object.GetNamespace(), event.NameOf(object))
	healthyTargets.DeletePartialMatch(map[string]string{"namespace": object.GetNamespace(),
		"service": event.NameOf(object)})
}
