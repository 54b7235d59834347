//go:build linux

package traffic

import (
	"strings"
	"testing"
	"time"

	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// bindByHand returns a Service that no controller gives a load balancer, with the hostname of one that is bound to it.
func (s site) bindByHand(name, deployment string, targetType elbv2types.TargetTypeEnum) *v1.Service {
	made := s.MakeNLB(name, targetType, drainingTime)
	service := s.expose(name, deployment,
		func(service *v1.Service) { service.Spec.LoadBalancerClass = new("example.com/terraform") })
	s.EditServiceStatus(service, func(service *v1.Service) {
		service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{Hostname: made.Hostname}}
	})
	s.Apply(s.WriteFile(lab.BindingManifest(name, made.GroupARN, lab.FromAnywhere)))
	return service
}

func TestBindingsAndWeightsLoseNothing(t *testing.T) {
	install := func(c *cluster.Cluster) { cluster.StaticPod{Config: c.ShippedConfig() + c.AllowBindings()}.Install(c) }
	onCluster(t, cluster.Options{Workers: 3, Install: install}, func(s site) {
		bound := []*v1.Service{s.bindByHand("nodes", "web", "instance"), s.bindByHand("pods", "web", "ip")}
		s.deploy("web", 3, gated)
		s.deploy("stable", 1, onNode("worker-2"))
		s.deploy("canary", 1, onNode("worker-3"))
		s.run("all", func(s site) {
			s.parallel("weights", shiftWeights)
			s.parallel("a rollout and a drain", func(s site) {
				for _, service := range bound {
					s.waitForHealth(service, "healthy", 3)
					s.reach(service, client{})
				}
				s.wantNoFailure(s.underLoad(bound, func() {
					s.Roll("web")
					s.WaitForRollout("web")
					s.remove(map[*cluster.Node]tool{s.Workers[0]: kubectlDrain})
				})...)
			})
		})
	})
}

func shiftWeights(s site) {
	s.expose("canary", "canary", lab.AsNodePort)
	service := s.expose("split", "stable", nlbToPods, lab.Annotate("cross-zone-load-balancing-enabled", "true"),
		lab.Weights(90, "canary", 10))
	s.WaitForWeights(service, 90, 10)
	addresses, _ := s.reach(service, client{})
	canaryGets := func(connections int) (count int) {
		for pod, answers := range s.podsBehind(addresses[0], client{}, connections) {
			if strings.HasPrefix(pod, "canary") {
				count += answers
			}
		}
		return count
	}
	// A fair split falls outside these bounds less than once in 100,000 runs.
	got := canaryGets(1000)
	s.t.Logf("the canary got %d of 1000 connections", got)
	want(s, "that is about a tenth", 55 < got && got < 150, true)
	s.wantNoFailure(s.underLoad([]*v1.Service{service}, func() {
		for _, own := range []int{50, 0} {
			s.EditService(service, lab.Weights(own, "canary", 100-own))
			s.WaitForWeights(service, int32(own), int32(100-own))
			time.Sleep(longLife)
		}
	})...)
	want(s, "the canary's of 100 connections", canaryGets(100), 100)
}
