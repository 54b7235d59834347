package main

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// timeGates returns a function that says how long each gate has stayed shut after its target turned healthy.
// That gives the gates since its last call, shortest first.
func (r *trial) timeGates(life *gateway.TargetLife) func() []time.Duration {
	ctx, cancel := context.WithCancel(context.Background())
	r.t.Cleanup(cancel)
	pods := r.Kube.CoreV1().Pods(lab.Namespace)
	all, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	r.must(err)
	watch, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: all.ResourceVersion})
	r.must(err)
	var mu sync.Mutex
	var waits []time.Duration
	go func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*v1.Pod); ok && hasJustOpened(pod) {
				mu.Lock()
				for target, since := range life.HealthySince() {
					if target.ID == pod.Status.PodIP {
						waits = append(waits, time.Since(since))
					}
				}
				mu.Unlock()
			}
		}
	}()
	return func() (taken []time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		taken, waits = waits, nil
		slices.Sort(taken)
		return taken
	}
}

// hasJustOpened reports that the pod's gate is open, and its kubelet has yet to see that.
func hasJustOpened(pod *v1.Pod) bool {
	isTrue := func(kind v1.PodConditionType) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
			return c.Type == kind && c.Status == v1.ConditionTrue
		})
	}
	return isTrue(pod.Spec.ReadinessGates[0].ConditionType) && !isTrue(v1.PodReady)
}
