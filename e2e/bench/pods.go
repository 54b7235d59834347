package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const (
	podsPerService = 10
	// firstHealthCheck is far shorter than AWS's, so that a rollout ends within the lab's patience.
	firstHealthCheck = 10 * time.Second
)

const (
	onePodJoins row = "One pod joins"
	rollout     row = "All 40 Deployments roll"
)

// podResults adds how long gates stayed shut after their targets had turned healthy.
type podResults struct {
	results
	slowestGate map[row]time.Duration
	// otherReads are the calls about other target groups that one pod's joining caused.
	otherReads int
}

// comparePods reports whether no goal was missed.
func comparePods() (passed bool) {
	ours, passed := runPods("This controller", false), true
	judge := func(goal string, met bool) {
		fmt.Printf("%-62s%s\n", goal, map[bool]string{true: "met", false: "MISSED"}[met])
		passed = passed && met
	}
	if os.Getenv("LBC") != "" {
		theirs := runPods("AWS Load Balancer Controller", true)
		judge("A rollout takes no more calls than it does",
			ours.results[rollout].calls <= theirs.results[rollout].calls)
	}
	one := ours.results[onePodJoins]
	judge("One pod costs one write, and no read of another Service", one.registrations+one.otherWrites == 1 &&
		ours.otherReads == 0)
	judge("Its gate opens within 3 s", ours.slowestGate[onePodJoins] <= 3*time.Second)
	return passed
}

func runPods(title string, isLBC bool) podResults {
	fmt.Println(title)
	measured := podResults{results: results{}, slowestGate: map[row]time.Duration{}}
	code := lab.Main(func(t lab.T) {
		r := &trial{Lab: lab.StartShared(t).New(t), t: t, results: measured.results}
		r.followPods(&measured, isLBC)
	})
	if code != 0 {
		os.Exit(code)
	}
	return measured
}

func (r *trial) followPods(measured *podResults, isLBC bool) {
	life := &gateway.TargetLife{}
	r.Gateway.Intercept(life.Intercept)
	r.RunPods(4, 210)
	services := r.providePods(isLBC)
	life.Initial = firstHealthCheck
	r.limit()
	slowestGate := r.timeGates(life)
	measure := func(name row, work func()) {
		slowestGate()
		r.measure(name, func() time.Time {
			work()
			return time.Now()
		})
		measured.slowestGate[name] = slowestGate()
		fmt.Printf("  %-34sslowest gate %.1f s; %v\n", "", measured.slowestGate[name].Seconds(), r.callsByAction())
	}
	group := *r.NLB(services[0]).Listeners[0].Group.TargetGroupArn
	measure(onePodJoins, func() {
		r.PatchDeployment(services[0].Name, fmt.Sprintf(`{"replicas":%d}`, podsPerService+1))
		r.WaitForRollout(services[0].Name)
	})
	measured.otherReads = len(r.Gateway.Calls()[r.callsBefore:].Where(func(call gateway.Call) bool {
		return call.API != gateway.EC2 && !call.Mentions(group)
	}))
	measure(rollout, func() {
		for _, service := range services {
			r.Roll(service.Name)
		}
		for _, service := range services {
			r.WaitForRollout(service.Name)
		}
	})
}

// providePods leaves the controller running, with every pod a target.
func (r *trial) providePods(isLBC bool) (services []*v1.Service) {
	if isLBC {
		r.process = r.StartLBC()
	} else {
		r.controller.Config = r.AllowClasses() + "DriftPolicy = off\nHealthInterval = off\n"
		r.process = r.StartController(r.controller)
	}
	for i := range balancers {
		name := fmt.Sprint("web-", i)
		services = append(services,
			r.CreateService(name, lab.WithClass, lab.Annotate("nlb-target-type", "ip"), lab.ToPods))
	}
	for _, service := range services {
		service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{Hostname: r.WaitForHostname(service)}}
	}
	for _, service := range services {
		gates := []v1.PodReadinessGate{{ConditionType: "cloud-provider-aws-elb/target-healthy"}}
		if isLBC {
			gates = r.LBCGates(service)
		}
		r.Deploy(service.Name, podsPerService, func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.ReadinessGates = gates
		})
	}
	for _, service := range services {
		r.WaitForRollout(service.Name)
	}
	if !isLBC {
		r.process.Kill()
		r.start()
		time.Sleep(quiet)
	}
	r.awaitQuiet()
	return services
}

// timeGates returns the function that gives the longest wait since it was last called.
func (r *trial) timeGates(life *gateway.TargetLife) func() time.Duration {
	ctx, cancel := context.WithCancel(context.Background())
	r.t.Cleanup(cancel)
	all, err := r.Kube.CoreV1().Pods(lab.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
	r.must(err)
	watch, err := r.Kube.CoreV1().Pods(lab.Namespace).Watch(ctx,
		metav1.ListOptions{ResourceVersion: all.ResourceVersion})
	r.must(err)
	var mu sync.Mutex
	var slowest time.Duration
	go func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*v1.Pod); ok && hasJustOpened(pod) {
				mu.Lock()
				for target, since := range life.HealthySince() {
					if target.ID == pod.Status.PodIP {
						slowest = max(slowest, time.Since(since))
					}
				}
				mu.Unlock()
			}
		}
	}()
	return func() (longest time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		longest, slowest = slowest, 0
		return longest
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

func (r *trial) callsByAction() map[string]int {
	counts := map[string]int{}
	for _, call := range r.Gateway.Calls()[r.callsBefore:] {
		counts[call.Action]++
	}
	return counts
}
