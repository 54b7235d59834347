package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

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
	podsJoin    row = "A pod joins each of 40 Services"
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
func comparePods() bool {
	var goals verdicts
	ours := runPods("This controller", false)
	if os.Getenv("LBC") != "" {
		theirs := runPods("AWS Load Balancer Controller", true)
		goals.judge("A rollout takes no more calls than it does",
			ours.results[rollout].calls <= theirs.results[rollout].calls)
	}
	goals.judge("A pod joins each Service within 5.25 s", atTheLimit(ours.results[podsJoin], result{}))
	one := ours.results[onePodJoins]
	goals.judge("One pod costs one write, and no read of another Service", one.registrations+one.otherWrites == 1 &&
		ours.otherReads == 0)
	goals.judge("Its gate opens within 3 s", ours.slowestGate[onePodJoins] <= 3*time.Second)
	return !goals.anyMissed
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
	r.RunPods(4, 240)
	services := r.providePods(isLBC)
	life.Initial = firstHealthCheck
	r.limit()
	takeGateWaits := r.timeGates(life)
	measure := func(name row, work func() time.Time) {
		takeGateWaits()
		r.measure(name, work)
		measured.slowestGate[name] = slices.Max(takeGateWaits())
		fmt.Printf("  %-34sslowest gate %.1f s; %v\n", "", measured.slowestGate[name].Seconds(), r.callsByAction())
	}
	group := *r.NLB(services[0]).Listeners[0].Group.TargetGroupArn
	measure(onePodJoins, func() time.Time {
		r.PatchDeployment(services[0].Name, fmt.Sprintf(`{"replicas":%d}`, podsPerService+1))
		return r.awaitRollouts(services[:1])
	})
	measured.otherReads = len(r.Gateway.Calls()[r.callsBefore:].Where(func(call gateway.Call) bool {
		return call.API != gateway.EC2 && !call.Mentions(group)
	}))
	measure(rollout, func() time.Time {
		r.roll(services)
		return r.awaitRollouts(services)
	})
	measure(podsJoin, func() time.Time {
		// The first has gained a pod already.
		r.PatchDeployment(services[0].Name, fmt.Sprintf(`{"replicas":%d}`, podsPerService+2))
		for _, service := range services[1:] {
			r.PatchDeployment(service.Name, fmt.Sprintf(`{"replicas":%d}`, podsPerService+1))
		}
		r.awaitRollouts(services)
		return r.lastRegistration()
	})
}

func (r *trial) roll(services []*v1.Service) {
	for _, service := range services {
		r.Roll(service.Name)
	}
}

// awaitRollouts returns when they were done.
func (r *trial) awaitRollouts(services []*v1.Service) time.Time {
	for _, service := range services {
		r.await("the rollout of "+service.Name, func() error { return r.CheckRollout(service.Name) })
	}
	return time.Now()
}

func (r *trial) lastRegistration() (at time.Time) {
	for _, call := range r.Gateway.Calls()[r.callsBefore:] {
		if call.Action == "RegisterTargets" && call.Answered.After(at) {
			at = call.Answered
		}
	}
	return at
}

// providePods leaves the controller running, with every pod a target.
func (r *trial) providePods(isLBC bool) (services []*v1.Service) {
	if isLBC {
		r.process = r.StartLBC()
	} else {
		r.controller.Config = noPeriodicReads + r.AllowClasses()
		r.process = r.StartController(r.controller)
	}
	for i := range balancers {
		name := fmt.Sprint("pods-", i)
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
	r.awaitRollouts(services)
	if !isLBC {
		r.process.Kill()
		r.start()
		time.Sleep(quiet)
	}
	r.awaitQuiet()
	return services
}

func (r *trial) callsByAction() map[string]int {
	counts := map[string]int{}
	for _, call := range r.Gateway.Calls()[r.callsBefore:] {
		counts[call.Action]++
	}
	return counts
}
