package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// A restart takes seconds, so each kill finds many Services, each stopped after a different write.
func TestKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string][]lab.ServiceEdit{
		"Classic":  {lab.Annotate("proxy-protocol", "*")},
		"NLB":      {lab.AsNLB},
		"full NLB": {lab.AsNLB, lab.Annotate("profile", "full"), lab.Annotate("proxy-protocol", "*")},
	} {
		t.Run(name, func(t *testing.T) { killAfterEachWrite(t, newLab(t), kind) })
	}
}

func killAfterEachWrite(t *testing.T, l *lab.Lab, kind []lab.ServiceEdit) {
	l.AddWorker("a")
	// Each stopped Service holds a worker.
	config := lab.Controller{Args: []string{"--concurrent-service-syncs=64"}}
	controller, created := l.StartController(config), 0
	create := func() *v1.Service {
		created++
		// With a source range of its own, a Service shares no rule, and so makes the same writes as the others.
		return l.CreateService(fmt.Sprint("s", created), append(slices.Clip(kind),
			lab.SourceRanges(fmt.Sprintf("192.0.2.%d/32", created)),
			lab.Annotate("cross-zone-load-balancing-enabled", "true"))...)
	}

	// The first Service also makes what they all share, such as the backend group.
	first := create()
	l.WaitForHostname(first)
	baseline, before := len(l.Resources()), len(l.Gateway.Calls())
	undisturbed := create()
	l.WaitForHostname(undisturbed)
	createWrites, resourcesEach := l.Gateway.Calls()[before:].Writes(), len(l.Resources())-baseline

	t.Logf("killed after each of the %d writes of a create", len(createWrites))
	var kept, abandoned []*v1.Service
	stopper := newWriteStopper(l)
	for n := range createWrites {
		stopper.stopAfter(n+1, func() { kept = append(kept, create()) })
		stopper.stopAfter(n+1, func() { abandoned = append(abandoned, create()) })
	}
	stopper.kill(controller)
	startDeleting(t, l, abandoned...)
	controller = l.StartController(config)
	for _, service := range kept {
		l.WaitForHostname(service)
		l.WaitForTargets(service, "a")
	}
	waitUntilGone(t, l, abandoned...)
	equal(t, "resources after the restart", len(l.Resources())-baseline, resourcesEach*(1+len(kept)))
	for _, service := range kept {
		equal(t, "cross-zone balancing of "+service.Name, crossZone(t, l, service), "true")
	}

	before = len(l.Gateway.Calls())
	l.DeleteServices(undisturbed)
	deleteWrites := len(l.Gateway.Calls()[before:].Writes())
	if deleteWrites < 2 || deleteWrites > len(kept) {
		t.Fatalf("a delete took %d writes, want 2 to %d", deleteWrites, len(kept))
	}
	t.Logf("killed after each of the %d writes of a delete", deleteWrites)
	stopper = newWriteStopper(l)
	for n, service := range kept[:deleteWrites] {
		stopper.stopAfter(n+1, func() { startDeleting(t, l, service) })
	}
	stopper.kill(controller)
	kept = append(kept, first)
	startDeleting(t, l, kept[deleteWrites:]...)
	l.StartController(config)
	waitUntilGone(t, l, kept...)
	l.NothingLeft()
}

func crossZone(t *testing.T, l *lab.Lab, service *v1.Service) string {
	t.Helper()
	if balancer := l.NLB(service); balancer != nil {
		input := &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: balancer.LoadBalancerArn}
		for _, attribute := range must(l.ELBv2.DescribeLoadBalancerAttributes(t.Context(), input))(t).Attributes {
			if *attribute.Key == "load_balancing.cross_zone.enabled" {
				return *attribute.Value
			}
		}
		return ""
	}
	input := &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: new(lab.BalancerName(service))}
	attributes := must(l.ELB.DescribeLoadBalancerAttributes(t.Context(), input))(t).LoadBalancerAttributes
	return fmt.Sprint(attributes.CrossZoneLoadBalancing.Enabled)
}

// writeStopper stops changes midway, one after another: AWS carries out a write, and its answer never comes.
type writeStopper struct {
	lab    *lab.Lab
	remove func()

	mutex     sync.Mutex
	remaining int
	// held lists the stopped calls, so that the SDK's repeats of them are stopped too and not counted.
	held []string
}

func newWriteStopper(l *lab.Lab) *writeStopper {
	s := &writeStopper{lab: l}
	s.remove = l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if !call.IsWrite() {
			return next(ctx, call)
		}
		if response, answered := s.write(ctx, call, next); answered {
			return response
		}
		return hang(ctx, call)
	})
	return s
}

func (s *writeStopper) write(
	ctx context.Context, call gateway.Call, next gateway.Handler,
) (response gateway.Response, answered bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if slices.Contains(s.held, call.String()) {
		return response, false
	}
	response = next(ctx, call)
	if s.remaining--; s.remaining == 0 {
		s.held = append(s.held, call.String())
	}
	return response, s.remaining != 0
}

// stopAfter starts a change, and returns once that many of its writes are done.
func (s *writeStopper) stopAfter(writes int, start func()) {
	s.mutex.Lock()
	s.remaining = writes
	s.mutex.Unlock()
	start()
	s.lab.WaitUntil(fmt.Sprint("write ", writes), func() error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.remaining != 0 {
			return fmt.Errorf("there were %d", writes-s.remaining)
		}
		return nil
	})
}

func (s *writeStopper) kill(controller *lab.Process) {
	controller.Kill()
	s.remove()
}

func startDeleting(t *testing.T, l *lab.Lab, services ...*v1.Service) {
	t.Helper()
	for _, service := range services {
		err := l.Kube.CoreV1().Services(service.Namespace).Delete(t.Context(), service.Name, metav1.DeleteOptions{})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func waitUntilGone(t *testing.T, l *lab.Lab, services ...*v1.Service) {
	t.Helper()
	for _, service := range services {
		l.WaitUntil(service.Name+" to go", func() error {
			_, err := l.Kube.CoreV1().Services(service.Namespace).Get(t.Context(), service.Name, metav1.GetOptions{})
			if !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("it is not gone"), err)
			}
			return nil
		})
	}
}
