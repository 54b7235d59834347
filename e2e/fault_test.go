package e2e

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func unavailable(call gateway.Call) gateway.Response {
	return gateway.Fail(call, http.StatusServiceUnavailable, "Unavailable", "a fault made by the test")
}

// hang gives no answer for as long as the caller waits.
func hang(ctx context.Context, call gateway.Call) gateway.Response {
	<-ctx.Done()
	return unavailable(call)
}

func TestOneCallInFiveFails(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	var mutex sync.Mutex
	random, failed := rand.New(rand.NewPCG(1, 0)), 0
	l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		mutex.Lock()
		defer mutex.Unlock()
		roll := random.IntN(10)
		if roll >= 2 {
			return next(ctx, call)
		}
		failed++
		if roll == 0 {
			next(ctx, call) // Only the answer is lost.
		}
		return unavailable(call)
	})
	l.StartController(lab.Controller{})

	services := bothKinds(l, lab.Ports(v1.ProtocolTCP, 80, 443))
	for _, service := range services {
		l.WaitForHostname(service)
	}
	waitForTargets(t, l, services, "a")
	l.AddWorker("b")
	l.EditNode("a", lab.Taint("karpenter.sh/disrupted"))
	waitForTargets(t, l, services, "b")
	l.DeleteServices(services...)
	l.NothingLeft()

	mutex.Lock()
	defer mutex.Unlock()
	if calls := len(l.Gateway.Calls()); failed*10 < calls {
		t.Errorf("only %d of %d calls failed", failed, calls)
	}
}

func TestBadInstanceAnswersRemoveNothing(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(gateway.Call) gateway.Response{
		"failed": unavailable, "empty": gateway.Empty,
	} {
		t.Run(name, func(t *testing.T) { surviveInstanceAnswers(t, newLab(t), answer) })
	}
}

func surviveInstanceAnswers(t *testing.T, l *lab.Lab, answer func(gateway.Call) gateway.Response) {
	const outage = 20 * time.Second
	l.AddWorker("a")
	l.AddWorker("b")
	config := lab.Controller{Args: []string{"--node-monitor-period=1s"}}
	controller, services := l.StartController(config), bothKinds(l)
	waitForSyncs(t, l, services, 1)
	waitForTargets(t, l, services, "a", "b")
	resources, start := l.Resources(), len(l.Gateway.Calls())

	aboutInstances := func(call gateway.Call) bool { return call.Is(gateway.EC2, "DescribeInstances") }
	endOutage := l.Gateway.Intercept(func(
		ctx context.Context, call gateway.Call, next gateway.Handler,
	) gateway.Response {
		if aboutInstances(call) {
			return answer(call)
		}
		return next(ctx, call)
	})
	endureHalf := func() {
		since := len(l.Gateway.Calls())
		time.Sleep(outage / 2)
		waitForCall(l, since, aboutInstances)
	}
	// Only a Node that is not Ready is checked for deletion, and a new one makes every Service sync.
	l.Heartbeat("b", false)
	l.AddWorker("c")
	endureHalf()
	controller.Kill()
	l.StartController(config)
	endureHalf()
	waitForSyncs(t, l, services, 2)

	equal(t, "writes during the outage", l.Gateway.Calls()[start:].Writes().String(), "")
	equal(t, "resources", l.Resources(), resources)
	for _, name := range []string{"a", "b", "c"} {
		equal(t, "taints of "+name, l.Node(name).Spec.Taints, nil)
	}
	endOutage()
	waitForTargets(t, l, services, "a", "b", "c")
}

// waitForCall waits for a matching call after the first so many.
func waitForCall(l *lab.Lab, since int, match func(gateway.Call) bool) {
	l.WaitUntil("an AWS call", func() error {
		if len(l.Gateway.Calls()[since:].Where(match)) == 0 {
			return errors.New("none matches")
		}
		return nil
	})
}

// hangServices creates a Service of each kind, and returns once a write for each hangs.
func hangServices(l *lab.Lab) (services []*v1.Service, release func()) {
	var writes []func(gateway.Call) bool
	ready := make(chan struct{})
	release = l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		<-ready
		if slices.ContainsFunc(writes, func(match func(gateway.Call) bool) bool { return match(call) }) {
			return hang(ctx, call)
		}
		return next(ctx, call)
	})
	func() {
		defer close(ready)
		services = bothKinds(l)
		for _, service := range services {
			writes = append(writes, func(call gateway.Call) bool {
				return call.IsWrite() && call.Mentions(lab.BalancerName(service))
			})
		}
	}()
	for _, match := range writes {
		waitForCall(l, 0, match)
	}
	return services, release
}

func TestHangingServicesHoldUpNoOthers(t *testing.T) {
	const limit = 15 * time.Second
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	stuck, release := hangServices(l)

	start := time.Now()
	others := []*v1.Service{l.CreateService("other-classic"), l.CreateService("other-nlb", lab.AsNLB)}
	for _, service := range others {
		l.WaitForHostname(service)
	}
	if took := time.Since(start); took > limit {
		t.Errorf("the other load balancers took %v, want at most %v", took, limit)
	}
	l.AddWorker("b")
	waitForTargets(t, l, others, "a", "b")
	for _, service := range stuck {
		equal(t, "targets of the hanging "+service.Name, l.Targets(service)[80], nil)
	}

	release()
	waitForTargets(t, l, stuck, "a", "b")
}
