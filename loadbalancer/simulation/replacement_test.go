package simulation

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

var (
	replaces = together(annotate("replacement-policy", "replace"), annotate("replacement-overlap", "10m"))
	retains  = annotate("deletion-policy", "retain")
	internal = annotate("internal", "true")
)

func (r *rig) hostname(service string) string { return kube.Hostname(r.service(service)) }

// published returns the load balancer behind the Service's hostname.
func (r *rig) published(service string) balancer {
	for _, id := range ownership.All(r.service(service), spec.Identity{}) {
		if b := r.balancerNamed(id.Name); b.hostname == r.hostname(service) {
			return b
		}
	}
	return balancer{}
}

func (b balancer) serves() bool {
	isDead := func(l listener) bool {
		return !slices.ContainsFunc(l.targets, func(t fake.Target) bool {
			return t.DrainsUntil.IsZero() && !time.Now().Before(t.InitialUntil) && t.Health == ""
		})
	}
	return len(b.listeners) > 0 && !slices.ContainsFunc(b.listeners, isDead)
}

// keepServing lets time pass, and fails at any second in which the published load balancer has a dead port.
func (r *rig) keepServing(service string, span time.Duration) {
	for range span / time.Second {
		r.sleep(time.Second)
		r.must(errorIf(!r.published(service).serves(),
			"%s publishes %q, which does not serve", service, r.hostname(service)))
	}
}

func (r *rig) loadBalancersAre(count int) condition {
	return func() error {
		now := r.aws.Snapshot()
		return errorIf(len(now.NLBs)+len(now.Classics) != count,
			"there are %d load balancers", len(now.NLBs)+len(now.Classics))
	}
}

func (r *rig) accountIsAs(before fake.Snapshot) condition {
	return func() error {
		now := r.aws.Snapshot()
		now.LastSerial, now.Instances, now.Interfaces = before.LastSerial, before.Instances, before.Interfaces
		if reflect.DeepEqual(now, before) {
			return nil
		}
		return fmt.Errorf("the account is not as it began (-want +got):\n%s", cmp.Diff(before, now))
	}
}

func (r *rig) conditionIs(service, kind, reason, text string) condition {
	return func() error {
		found := meta.FindStatusCondition(r.service(service).Status.Conditions, kind)
		return errorIf(found == nil || found.Reason != reason ||
			!strings.Contains(found.Message, text), "%s is %+v", kind, found)
	}
}

// simulateLife runs a scenario as it is, and again with the controller killed after every AWS write.
// The scenario must leave no Service that retains.
func simulateLife(t *testing.T, name string, scenario func(r *rig)) {
	for suffix, kills := range map[string]bool{"": false, ", killed after every write": true} {
		simulate(t, name+suffix, func(r *rig) {
			before := r.aws.Snapshot()
			r.config.LoadBalancer.Classes = []string{lbcClass}
			r.restart()
			r.firstHealthCheckAfter(time.Minute)
			r.killsAfterEachWrite.Store(kills)
			scenario(r)
			for _, name := range []string{"web", "heir"} {
				if r.service(name) != nil {
					r.deleteService(name)
				}
			}
			r.within(10*time.Minute, r.accountIsAs(before))
		})
	}
}

func (r *rig) serve(name string, edits ...serviceEdit) {
	r.addService(name, edits...)
	r.within(10*time.Minute, func() error { return errorIf(!r.published(name).serves(), "%s does not serve", name) })
	r.quiet()
}

func TestAHostnameStaysThatTheCachedServiceDoesNotShowYet(t *testing.T) {
	simulate(t, "a successor without a target", func(r *rig) {
		r.serve("web", asClassic)
		r.editService("web", toPods, replaces, func(s *v1.Service) { s.Status.LoadBalancer.Ingress = nil })
		r.keepServing("web", time.Minute)
	})
}

func TestReplacement(t *testing.T) {
	for name, c := range map[string]struct{ was, edit serviceEdit }{
		"Classic to NLB":  {asClassic, asNLB},
		"NLB to Classic":  {asNLB, asClassic},
		"to internal":     {asClassic, internal},
		"to another name": {asNLB, annotate("name", "shop")},
		"to pods":         {asClassic, toPods},
		"to groups":       {asNLBWithoutGroup, annotate("disable-nlb-sg", "false")},
		"of a class to another name": {
			together(withClass, annotate("scheme", "internet-facing")),
			together(annotate("name", "shop"), unannotate("scheme")),
		},
	} {
		simulateLife(t, name, func(r *rig) {
			r.addPod(pod{name: "one", service: "web", node: "w1"})
			r.serve("web", c.was, twoPorts)
			old := r.published("web")
			r.editService("web", c.edit, replaces)
			r.keepServing("web", 6*time.Minute)
			r.must(errorIf(r.hostname("web") == old.hostname, "the hostname is the same"))
			r.must(errorIf(strings.Contains(name, "class") &&
				r.nlb("web").Scheme == "internal", "the scheme has changed"))
			r.addNode("w3")
			r.within(time.Minute, func() error {
				return errorIf(len(r.balancerNamed(old.name).registeredPorts(r.instances["w3"].ID)) != 2,
					"the old one lacks w3")
			})
			r.want(r.conditionIs("web", "LoadBalancerSynced", "Synced", old.name))
			r.keepServing("web", 12*time.Minute)
			r.want(r.loadBalancersAre(1))
		})
	}
}

func TestAReplacementThatIsInterrupted(t *testing.T) {
	begin := func(r *rig) (hostname string) {
		r.serve("web")
		r.firstHealthCheckAfter(time.Hour)
		r.editService("web", asNLB, replaces)
		r.within(5*time.Minute, r.conditionIs("web", "LoadBalancerSynced", "Replacing", "port 80"))
		r.firstHealthCheckAfter(time.Minute)
		return r.hostname("web")
	}
	simulateLife(t, "by undoing the edit", func(r *rig) {
		hostname := begin(r)
		r.editService("web", asClassic)
		r.keepServing("web", 5*time.Minute)
		r.want(r.loadBalancersAre(1))
		r.must(errorIf(r.hostname("web") != hostname, "the hostname has changed"))
	})
	simulateLife(t, "by another edit", func(r *rig) {
		begin(r)
		r.editService("web", internal)
		r.keepServing("web", 8*time.Minute)
		r.want(r.loadBalancersAre(2), r.warned("Replaced", "is public, and serves until 2000-01-01T"))
	})
	simulateLife(t, "by deleting the Service", func(r *rig) { begin(r) })
	simulateLife(t, "by going back during the overlap", func(r *rig) {
		r.serve("web")
		hostname := r.hostname("web")
		r.editService("web", asNLB, replaces, annotate("replacement-overlap", "keep"))
		r.keepServing("web", 20*time.Minute)
		r.editService("web", asClassic, replaces)
		r.keepServing("web", 15*time.Minute)
		r.want(r.loadBalancersAre(1))
		r.must(errorIf(r.hostname("web") != hostname, "the old hostname is not back"))
	})
	simulateLife(t, "by going back and forth", func(r *rig) {
		r.serve("web", asClassic, replaces, annotate("replacement-overlap", "keep"))
		var hostnames []string
		for _, kind := range []serviceEdit{asClassic, asNLB, asClassic, asNLB} {
			r.editService("web", kind)
			r.keepServing("web", 5*time.Minute)
			hostnames = append(hostnames, r.hostname("web"))
		}
		r.must(errorIf(hostnames[0] == hostnames[1] ||
			!slices.Equal(hostnames[:2], hostnames[2:]), "got %v", hostnames))
	})
	simulateLife(t, "by reverting the policy together with the edit", func(r *rig) {
		r.serve("web")
		hostname := r.hostname("web")
		r.editService("web", asNLB, replaces, annotate("replacement-overlap", "keep"))
		r.sleep(2 * time.Hour)
		r.editService("web", unannotate("type"), unannotate("replacement-policy"), unannotate("replacement-overlap"))
		r.keepServing("web", 5*time.Minute)
		r.must(errorIf(r.hostname("web") != hostname, "the old hostname is not back"))
		r.want(r.loadBalancersAre(2), r.conditionIs("web", "LoadBalancerSynced", "Synced", "serves until"))
		r.sleep(time.Hour)
		r.want(r.loadBalancersAre(1))
	})
	simulate(t, "by an edit that the framework does not pass on", func(r *rig) {
		r.serve("web")
		hostname := r.hostname("web")
		r.firstHealthCheckAfter(2 * time.Minute)
		r.editService("web", asNLB, replaces)
		r.sleep(time.Minute)
		r.editService("web", func(s *v1.Service) { s.Spec.Selector = map[string]string{"colour": "green"} })
		r.within(3*time.Minute, func() error {
			return errorIf(r.hostname("web") == hostname, "the NLB is not published")
		})
	})
	simulate(t, "by the loss of the record afterwards", func(r *rig) {
		r.serve("web")
		r.editService("web", asNLB, replaces)
		r.sleep(15 * time.Minute)
		hostname := r.hostname("web")
		r.process.kill()
		r.editService("web", withoutRecord)
		r.restart()
		r.quiet()
		r.want(r.loadBalancersAre(1))
		r.must(errorIf(r.hostname("web") != hostname, "the hostname has changed"))
	})
}

func TestANodeIsNotDrainedWhileAReplacedLoadBalancerHasIt(t *testing.T) {
	simulate(t, "Classic to NLB", func(r *rig) {
		r.serve("web", annotate("connection-draining-timeout", "400"))
		r.editService("web", asNLB, replaces,
			annotate("target-group-attributes", "deregistration_delay.timeout_seconds=10"))
		r.quiet()
		r.depart("w1", disrupted)
		isDrained := func() error {
			node, _ := r.api.Get(nodesResource, "", "w1")
			return errorIf(nodefilter.Drained(node.(*v1.Node)).Status != v1.ConditionTrue, "w1 is not drained")
		}
		r.sleep(390 * time.Second)
		r.must(errorIf(isDrained() == nil, "w1 is drained too soon"))
		r.within(30*time.Second, isDrained)
	})
}

func TestAnElasticIPCannotBeOnBoth(t *testing.T) {
	simulate(t, "so the edit is refused", func(r *rig) {
		r.serve("web", asNLB, subnets(r.aws.PublicSubnets[0]), annotate("eip-allocations", "eipalloc-1"))
		r.editService("web", annotate("name", "shop"), replaces)
		r.quiet()
		r.want(r.loadBalancersAre(1), r.conditionIs("web", "LoadBalancerSynced", "Refused", "list other addresses"))
	})
}

func TestADeletionThatIsRefusedDeletesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		edit serviceEdit
		says string
	}{
		"a slip in the value": {annotate("deletion-policy", "retian"), "deletion-policy"},
		"a slip in the key":   {annotate("deletion-polcy", "retain"), "deletion-policy"},
		"protection":          {annotate("attributes", "deletion_protection.enabled=true"), "deletion protection"},
	} {
		simulate(t, name, func(r *rig) {
			r.serve("web")
			r.editService("web", asNLB, replaces)
			r.quiet()
			r.editService("web", c.edit)
			r.quiet()
			unwritten := r.writesNothing()
			r.deleteService("web")
			r.sleep(time.Hour)
			r.want(unwritten, r.loadBalancersAre(2), r.warned("SyncLoadBalancerFailed", c.says))
		})
	}
}
