package simulation

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

func TestServingFollowsHealth(t *testing.T) {
	simulateBothKinds(t, "from the first health check on", func(r *rig, kind serviceEdit) {
		r.firstHealthCheckAfter(30 * time.Second)
		r.addService("web", kind)
		r.within(10*time.Second,
			r.conditionIs("web", "LoadBalancerServing", "NoHealthyTarget", "port 80 has no healthy target yet"))
		r.within(40*time.Second, r.conditionIs("web", "LoadBalancerServing", "Serving", ""))
		r.sleep(time.Hour)
		for health, reason := range []string{"NoHealthyTarget", "Serving"} {
			for _, node := range []string{"w1", "w2"} {
				r.aws.SetTargetHealth(r.instances[node].ID, []elbv2types.TargetHealthStateEnum{"unhealthy", ""}[health])
			}
			r.within(90*time.Second, r.conditionIs("web", "LoadBalancerServing", reason, ""))
		}
		r.depart("w1", excluded)
		r.depart("w2", excluded)
		r.within(10*time.Second,
			r.conditionIs("web", "LoadBalancerServing", "NoHealthyTarget", "port 80 has no target"))
	})
	simulateBothKinds(t, "is back once the Service has a load balancer again", func(r *rig, kind serviceEdit) {
		r.serve("web", kind)
		for _, serviceType := range []v1.ServiceType{v1.ServiceTypeNodePort, v1.ServiceTypeLoadBalancer} {
			r.editService("web", func(s *v1.Service) { s.Spec.Type = serviceType })
			r.sleep(10 * time.Minute)
		}
		r.want(r.conditionIs("web", "LoadBalancerServing", "Serving", ""))
	})
	simulate(t, "is false while a load balancer that someone deleted cannot be made again", func(r *rig) {
		r.serve("web")
		r.process.kill()
		input := elb.DeleteLoadBalancerInput{LoadBalancerName: new(r.published("web").name)}
		_, err := r.aws.Clients().Write.ELB.DeleteLoadBalancer(context.Background(), &input)
		r.must(err)
		r.deny("CreateLoadBalancer")
		r.restart()
		r.within(time.Minute, r.conditionIs("web", "LoadBalancerServing", "NoHealthyTarget", "has no listener"))
	})
	simulate(t, "is unknown where IAM hides it", func(r *rig) {
		r.aws.AllowOnly(fake.IncumbentPolicy()...)
		r.provide("web")
		r.want(r.conditionIs("web", "LoadBalancerServing", "HealthHidden", "DescribeInstanceHealth"))
	})
}

var manyServices = flag.Bool("many-services", false, "measure the cost at rest with 200 Services, not 20")

func TestServicesAtRestCostATenthOfTheRateLimit(t *testing.T) {
	services := 20
	if *manyServices {
		services = 200
	}
	simulate(t, "NLB", func(r *rig) {
		r.aws.Configure(func(s *fake.Settings) { s.Quotas.NLBs = services })
		for i := range services {
			r.addService(fmt.Sprint("web-", i), asNLB)
		}
		// A Service's first drift check drops from its record what AWS has listed by then.
		r.sleep(2 * time.Hour)
		r.want(r.conditionIs(fmt.Sprint("web-", services-1), "LoadBalancerServing", "Serving", ""))
		var calls atomic.Int32
		r.inject(func(_ context.Context, call fake.Call, proceed func() error) error {
			if call.API != fake.EC2 {
				calls.Add(1)
			}
			return proceed()
		})
		version := r.api.lastVersion()
		r.sleep(time.Hour)
		perSecond := float64(calls.Load()) / time.Hour.Seconds()
		t.Logf("%d Services at rest: %.2f ELB calls a second, drift checks included", services, perSecond)
		r.must(errorIf(r.api.lastVersion() != version, "Kubernetes was written to"))
		r.must(errorIf(perSecond >= r.config.Access.Rates.ELBAccount.PerSecond/10, "%.2f calls a second", perSecond))
	})
}

// The edits are TestModel's, without its faults.
func TestPlanRefusesWhatTheControllerRefuses(t *testing.T) {
	var refused atomic.Int32
	for seed := range 25 {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(func(message string) { t.Fatalf("seed %d: %s", seed, message) })
			defer r.close()
			m := newModel(r, seed)
			m.killsAfterEachWrite.Store(false)
			m.aws.AllowOnly()
			m.addRandomService("a")
			for range 8 {
				m.sleep(10 * time.Minute)
				edited := m.service("a").DeepCopy()
				m.randomEdit("a")(edited)
				if strings.Contains(fmt.Sprint(edited.Annotations), refusedAttribute) {
					// Only AWS knows which attributes it takes.
					return
				}
				planned := m.planRefuses(edited)
				m.edit("a", func(s *v1.Service) { s.Annotations, s.Spec = edited.Annotations, edited.Spec })
				m.sleep(5 * time.Minute)
				synced := meta.FindStatusCondition(m.service("a").Status.Conditions, "LoadBalancerSynced")
				m.must(errorIf(planned != (synced.Reason == "Refused"),
					"plan refuses: %t, and the controller says %+v", planned, synced))
				m.must(errorIf(planned != m.previews()[0].IsRefused(), "plan has changed its mind since the edit"))
				if planned {
					refused.Add(1)
				}
			}
		})
	}
	if refused.Load() < 10 {
		t.Errorf("only %d edits were refused", refused.Load())
	}
}

func (m *model) planRefuses(manifest *v1.Service) bool {
	inspector, err := inspect.New(context.Background(), m.view())
	m.must(err)
	services, _ := inspector.Applied([]*v1.Service{manifest})
	previews, err := inspector.Preview(context.Background(), services)
	m.must(err)
	return previews[0].IsRefused()
}
