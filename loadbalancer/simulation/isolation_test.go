package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// addMany adds Services, and returns their names and those of their load balancers.
func (r *rig) addMany(count int, kind serviceEdit) (services, balancers []string) {
	r.aws.Configure(func(s *fake.Settings) {
		s.Quotas.Classics, s.Quotas.NLBs, s.Quotas.RulesPerSecurityGroup = 100, 100, 1000
	})
	for i := range count {
		services = append(services, fmt.Sprint("web-", i))
		balancers = append(balancers, r.addService(services[i], kind))
	}
	return services, balancers
}

func forEach(services []string, holds func(service string) condition) condition {
	var conditions []condition
	for _, service := range services {
		conditions = append(conditions, holds(service))
	}
	return all(conditions...)
}

// registrationTime is how long the rate limit makes so many calls take.
func registrationTime(calls int) time.Duration {
	limit := awsapi.PublishedRates().ELBRegistration
	// The pacer keeps one token back.
	return time.Duration(float64(max(0, calls-limit.Burst+1)) / limit.PerSecond * float64(time.Second))
}

func TestHangingServicesHoldUpNoOthers(t *testing.T) {
	for name, meanwhile := range map[string]func(r *rig, kind serviceEdit, hanging []string){
		"a new Service": func(r *rig, kind serviceEdit, _ []string) {
			r.addService("new", kind)
			r.within(30*time.Second, r.hasHostname("new"))
		},
		"an edit": func(r *rig, _ serviceEdit, _ []string) {
			r.editService("other", crossZone)
			r.within(30*time.Second, r.isCrossZone("other"))
		},
		"a departure": func(r *rig, _ serviceEdit, hanging []string) {
			services := append([]string{"other"}, hanging...)
			r.depart("w1", disrupted)
			isOut := func(service string) condition { return r.isOut(service, "w1") }
			r.within(departureLimit+registrationTime(len(services)), forEach(services, isOut))
		},
		"nothing": func(*rig, serviceEdit, []string) {},
	} {
		for _, count := range []int{serviceWorkers, 40} {
			simulateBothKinds(t, fmt.Sprint(name, "/", count), func(r *rig, kind serviceEdit) {
				r.provide("other", kind)
				services, balancers := r.addMany(count, kind)
				r.within(10*time.Minute, forEach(services, r.hasHostname))
				r.quiet()

				hung := r.hangOn(func(call fake.Call) bool {
					isAbout := func(balancer string) bool { return strings.Contains(resourceOf(call), balancer) }
					return call.Operation == "ModifyLoadBalancerAttributes" && slices.ContainsFunc(balancers, isAbout)
				})
				for _, service := range services {
					r.editService(service, crossZone)
				}
				r.sleep(10 * time.Second)
				r.want(hung)
				meanwhile(r, kind, services)

				r.sleep(2 * time.Minute)
				r.inject(nil)
				// The longest backoff is five minutes.
				r.within(hangLimit+6*time.Minute, forEach(services, r.isCrossZone))
				r.quiet()
				for _, p := range r.previews() {
					r.must(errorIf(len(p.Steps) > 0 || p.Error != "", "not converged: %+v", p))
				}
			})
		}
	}
}

func TestWaitingForTheRateLimitIsNoFailure(t *testing.T) {
	simulate(t, "60 NLBs", func(r *rig) {
		services, _ := r.addMany(60, asNLB)
		// After the burst of ten, one is made every five seconds.
		r.within(6*time.Minute, forEach(services, r.hasHostname))
		if failures := r.warnings("SyncLoadBalancerFailed"); len(failures) > 0 {
			r.fatalf("%d failures were reported, first %v", len(failures), failures[0])
		}
	})
}
