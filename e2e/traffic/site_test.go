//go:build linux

package traffic

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// drainingTime covers a long-lived connection that begins at the end of the lag.
const drainingTime = dataplane.DeregistrationLag + longLife + 4*time.Second

// site is a cluster as one test or subtest uses it.
type site struct {
	*cluster.Cluster
	t *testing.T
}

func onCluster(t *testing.T, options cluster.Options, body func(site)) {
	cluster.Test(t, options, func(c *cluster.Cluster) { body(site{c, t}) })
}

func (s site) run(name string, body func(site)) {
	s.t.Run(name, func(t *testing.T) { body(site{s.For(t), t}) })
}

func (s site) parallel(name string, body func(site)) {
	s.run(name, func(s site) {
		s.t.Parallel()
		body(s)
	})
}

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

type deploymentEdit = func(*appsv1.Deployment)

// deploy starts echo's pods as the manual advises: no pod goes before its successor is Ready, or has stopped getting
// connections.
func (s site) deploy(name string, replicas int32, edits ...deploymentEdit) {
	s.t.Helper()
	s.Deploy(name, replicas, append([]deploymentEdit{func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
		pod := &d.Spec.Template.Spec
		pod.Containers[0].Image = cluster.Echo
		pod.Containers[0].Lifecycle = &v1.Lifecycle{
			PreStop: &v1.LifecycleHandler{Sleep: &v1.SleepAction{Seconds: int64(drainingTime.Seconds())}},
		}
		pod.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.ScheduleAnyway,
			LabelSelector: d.Spec.Selector,
		}}
	}}, edits...)...)
	s.WaitForRollout(name)
}

func withArgs(args ...string) deploymentEdit {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Args = args }
}

func onNode(name string) deploymentEdit {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeName = name }
}

func gated(d *appsv1.Deployment) {
	d.Spec.Template.Spec.ReadinessGates = []v1.PodReadinessGate{
		{ConditionType: "cloud-provider-aws-elb/target-healthy"},
	}
}

func all(edits ...lab.ServiceEdit) lab.ServiceEdit {
	return func(service *v1.Service) {
		for _, edit := range edits {
			edit(service)
		}
	}
}

func attributes(more string) lab.ServiceEdit {
	return lab.Annotate("target-group-attributes",
		fmt.Sprint("deregistration_delay.timeout_seconds=", drainingTime.Seconds(), more))
}

// The kinds of load balancer, each of which drains for drainingTime.
var (
	classic = all(lab.Annotate("connection-draining-enabled", "true"),
		lab.Annotate("connection-draining-timeout", fmt.Sprint(drainingTime.Seconds())))
	nlbToNodes = all(lab.AsNLB, attributes(""))
	nlbToPods  = all(nlbToNodes, lab.Annotate("nlb-target-type", "ip"))
)

// expose makes a Service for a Deployment's pods.
func (s site) expose(name, deployment string, edits ...lab.ServiceEdit) *v1.Service {
	s.t.Helper()
	return s.CreateService(name, all(edits...), lab.ToPods, func(service *v1.Service) {
		service.Spec.Selector["app"] = deployment
	})
}

// health counts the targets of a Service's first port by their state.
func (s site) health(service *v1.Service) map[string]int {
	s.t.Helper()
	// The test's own clients otherwise see the emulator's states.
	states, withHealth := map[string]int{}, new(s.Gateway.URL())
	if nlb := s.NLB(s.Service(service)); nlb != nil && len(nlb.Listeners) > 0 {

		described, err := s.ELBv2.DescribeTargetHealth(s.t.Context(),
			&elbv2.DescribeTargetHealthInput{TargetGroupArn: nlb.Listeners[0].Group.TargetGroupArn},
			func(options *elbv2.Options) { options.BaseEndpoint = withHealth })
		s.must(err)
		for _, target := range described.TargetHealthDescriptions {
			states[string(target.TargetHealth.State)]++
		}
	} else if balancer := s.Classic(service); balancer != nil {
		described, err := s.ELB.DescribeInstanceHealth(s.t.Context(),
			&elb.DescribeInstanceHealthInput{LoadBalancerName: balancer.LoadBalancerName},
			func(options *elb.Options) { options.BaseEndpoint = withHealth })
		s.must(err)
		for _, instance := range described.InstanceStates {
			states[map[string]string{"InService": "healthy", "OutOfService": "unhealthy"}[*instance.State]]++
		}
	}
	return states
}

func (s site) waitForHealth(service *v1.Service, state string, count int) {
	s.t.Helper()
	s.WaitForHostname(service)
	s.WaitUntil(fmt.Sprint(count, " ", state, " targets of ", service.Name), func() error {
		if got := s.health(service); got[state] != count {
			time.Sleep(time.Second) // The emulator is slow, and many tests share it.
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}

// reach waits until each of the Service's addresses answers. It returns them, and the last answer.
func (s site) reach(service *v1.Service, c client) (addresses []netip.Addr, got answer) {
	s.t.Helper()
	hostname := s.WaitForHostname(service)
	s.WaitUntil("an answer from "+service.Name, func() (err error) {
		addresses, err = c.resolve(hostname)
		for _, address := range addresses {
			if got, err = c.ask(address); err != nil {
				break
			}
		}
		return err
	})
	return addresses, got
}

// podsBehind counts the pods that answer so many connections.
func (s site) podsBehind(address netip.Addr, c client, connections int) map[string]int {
	s.t.Helper()
	pods := map[string]int{}
	for range connections {
		got, err := c.ask(address)
		s.must(err)
		pods[got.pod]++
	}
	return pods
}

func want[V comparable](s site, what string, got, wanted V) {
	s.t.Helper()
	if got != wanted {
		s.t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}
