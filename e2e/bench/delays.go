package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const (
	deregistrationDelay         = 300 * time.Second
	shortestStart, longestStart = 60 * time.Second, 180 * time.Second
	// leaveAfter is a time at which the rollouts are in full swing.
	leaveAfter = 90 * time.Second
	// stagger keeps the first burst of one trial from sharing the processors with that of another.
	stagger = 15 * time.Second
	// accountCallsPerMinute is ELB's published rate.
	accountCallsPerMinute = 600
)

// departure is timed from the node's exclude label.
type departure struct {
	deregistered, drained time.Duration
	calls                 int
}

// holdLateBy is how long after the last drain the node showed that it was drained.
func (d departure) holdLateBy() time.Duration {
	return d.drained - d.deregistered - deregistrationDelay
}

type rollouts struct {
	took                  time.Duration
	calls, busiestMinute  int
	medianGate, worstGate time.Duration
}

// delayedTrial prepares a cluster, and returns the work that is measured.
type delayedTrial func(r *trial, life *gateway.TargetLife) (work func())

// compareWithDelays reports whether no goal was missed.
func compareWithDelays() bool {
	var alone, amid, peers departure
	var ours, lbcs rollouts
	trials := []delayedTrial{
		rollPods("This controller", false, &ours), leaveAmidRollouts(&amid), leave("This controller", "", &alone),
	}
	if os.Getenv("LBC") != "" {
		trials = slices.Insert(trials, 1, rollPods("AWS Load Balancer Controller", true, &lbcs))
	}
	if binary := os.Getenv("PEER"); binary != "" {
		trials = append(trials, leave("Peer", binary, &peers))
	}
	if !runTogether(trials) {
		return false
	}
	var goals verdicts
	goals.judge("A node leaves with 3 calls for each target group", alone.calls <= 3*balancers)
	goals.judge("Its hold ends within 2 s of the drain", alone.holdLateBy() <= 2*time.Second)
	goals.judge("Amid rollouts it is deregistered in 1.2 times that time",
		amid.deregistered <= alone.deregistered*12/10)
	goals.judge("Amid rollouts it is drained in 1.2 times that time", amid.drained <= alone.drained*12/10)
	goals.judge("No minute of the rollouts takes half of the account's rate",
		ours.busiestMinute <= accountCallsPerMinute/2)
	if lbcs.calls > 0 {
		goals.judge("The rollouts take fewer calls than LBC's", ours.calls < lbcs.calls)
		goals.judge("The median gate opens sooner than LBC's", ours.medianGate < lbcs.medianGate)
		goals.judge("The slowest gate opens sooner than LBC's", ours.worstGate < lbcs.worstGate)
	}
	return !goals.anyMissed
}

// runTogether gives each trial an emulator and a cluster of its own. They mostly wait, so they share the machine.
func runTogether(trials []delayedTrial) bool {
	var prepared, finished sync.WaitGroup
	var anyFailed atomic.Bool
	prepared.Add(len(trials))
	for n, prepare := range trials {
		markPrepared := sync.OnceFunc(prepared.Done)
		finished.Go(func() {
			defer markPrepared()
			code := lab.Main(func(t lab.T) {
				r, life := &trial{Lab: lab.StartShared(t).New(t), t: t}, &gateway.TargetLife{}
				r.controller = lab.Controller{Config: noPeriodicReads,
					Kubeconfig: r.Kubeconfig("controller", "system:masters")}
				r.Gateway.Intercept(life.Intercept)
				work := prepare(r, life)
				markPrepared()
				prepared.Wait()
				life.Initial, life.InitialSpread, life.Draining = shortestStart, longestStart-shortestStart,
					deregistrationDelay
				r.limit()
				time.Sleep(time.Duration(n) * stagger)
				r.callsBefore = len(r.Gateway.Calls())
				work()
			})
			anyFailed.CompareAndSwap(false, code != 0)
		})
	}
	finished.Wait()
	return !anyFailed.Load()
}

// leave takes "" for this controller. No other says when a node has drained.
func leave(title, binary string, measured *departure) delayedTrial {
	return func(r *trial, _ *gateway.TargetLife) func() {
		r.controller.Binary = binary
		for n := range 4 {
			r.AddWorker(fmt.Sprint("w", n+1))
		}
		leaving := r.AddWorker("leaving")
		r.provide()
		r.start()
		time.Sleep(quiet)
		r.awaitQuiet()
		return func() {
			*measured = r.timeDeparture(leaving, binary == "")
			time.Sleep(quiet)
			measured.calls = len(r.Gateway.Calls()) - r.callsBefore
			fmt.Printf("%s, a node leaves: %v; %v\n", title, measured, r.callsByAction())
		}
	}
}

func (d *departure) String() string {
	return fmt.Sprintf("deregistered after %.2f s, drained after %.2f s", d.deregistered.Seconds(), d.drained.Seconds())
}

func leaveAmidRollouts(measured *departure) delayedTrial {
	return func(r *trial, _ *gateway.TargetLife) func() {
		r.RunPods(4, 240)
		leaving := r.AddWorker("leaving")
		r.provide()
		services := r.providePods(false)
		return func() {
			r.roll(services)
			time.Sleep(leaveAfter)
			*measured = r.timeDeparture(leaving, true)
			fmt.Printf("This controller, a node leaves amid the rollouts: %v\n", measured)
		}
	}
}

func (r *trial) timeDeparture(leaving lab.Instance, awaitsDrain bool) (measured departure) {
	began := time.Now()
	r.EditNode("leaving", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	measured.deregistered = r.awaitEveryGroup("DeregisterTargets", leaving).Sub(began)
	if !awaitsDrain {
		return measured
	}
	time.Sleep(deregistrationDelay - quiet)
	r.await("the node to be drained", func() error {
		isDrained := func(condition v1.NodeCondition) bool { return condition.Reason == "Drained" }
		if !slices.ContainsFunc(r.Node("leaving").Status.Conditions, isDrained) {
			return errors.New("it is not")
		}
		return nil
	})
	measured.drained = time.Since(began)
	return measured
}

func rollPods(title string, isLBC bool, measured *rollouts) delayedTrial {
	return func(r *trial, life *gateway.TargetLife) func() {
		r.RunPods(4, 240)
		services := r.providePods(isLBC)
		return func() {
			takeGateWaits, began := r.timeGates(life), time.Now()
			r.roll(services)
			took := r.awaitRollouts(services).Sub(began)
			time.Sleep(quiet)
			calls, waits := r.Gateway.Calls()[r.callsBefore:], takeGateWaits()
			*measured = rollouts{took, len(calls), busiestMinute(calls), waits[len(waits)/2], slices.Max(waits)}
			fmt.Printf("%s, 40 rollouts: %.0f s, %d calls, %d in the busiest minute; gates %.1f s at the median, "+
				"%.1f s at worst; %v\n",
				title, took.Seconds(), len(calls), measured.busiestMinute, measured.medianGate.Seconds(),
				measured.worstGate.Seconds(), r.callsByAction())
		}
	}
}

// busiestMinute counts the calls to ELB.
func busiestMinute(calls gateway.Records) (most int) {
	calls = calls.Where(func(call gateway.Call) bool { return call.API != gateway.EC2 })
	first := 0
	for last, call := range calls {
		for call.Arrived.Sub(calls[first].Arrived) > time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
