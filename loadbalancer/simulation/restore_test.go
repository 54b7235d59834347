package simulation

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// recreate replaces a Service by a copy with another UID and other node ports. No finalizer runs.
func (r *rig) recreate(name string, edits ...serviceEdit) {
	old := r.service(name)
	r.process.kill()
	synctest.Wait()
	r.editService(name, func(s *v1.Service) { s.Finalizers = nil })
	r.deleteService(name)
	r.addService(name, append([]serviceEdit{func(s *v1.Service) {
		s.Annotations, s.Spec = old.Annotations, old.Spec
	}}, edits...)...)
	r.start()
}

func withStatusOf(saved *v1.Service) serviceEdit {
	return func(s *v1.Service) { s.Status = saved.Status }
}

var restorable = map[string]serviceEdit{
	"Classic": asClassic, "NLB": asNLB, "no group": asNLBWithoutGroup, "a class": withClass,
	"a name": together(asNLB, annotate("name", "shop")), "pods": toPods,
}

func TestARecreatedServiceGetsItsLoadBalancerBack(t *testing.T) {
	for name, kind := range restorable {
		for how, edit := range map[string]func(r *rig) serviceEdit{
			"from Git":      func(*rig) serviceEdit { return ports(tcp(80, 31999)) },
			"from a backup": func(r *rig) serviceEdit { return withStatusOf(r.service("web")) },
		} {
			simulateLife(t, name+" "+how, func(r *rig) {
				r.addPod(pod{name: "one", service: "web", node: "w1"})
				r.serve("web", kind)
				hostname := r.hostname("web")
				r.recreate("web", edit(r))
				r.within(5*time.Minute, r.hostnameIs("web", hostname))
				r.sleep(5 * time.Minute)
				r.keepServing("web", time.Second)
				r.want(r.loadBalancersAre(1), r.hasNoOrphans())
			})
		}
		simulateLife(t, name+" that was retained", func(r *rig) {
			r.addPod(pod{name: "one", service: "web", node: "w1"})
			r.serve("web", kind, retains)
			hostname := r.hostname("web")
			r.deleteService("web")
			r.within(10*time.Minute, r.serviceIsGone("web"))
			r.serve("web", kind)
			r.want(r.hostnameIs("web", hostname), r.loadBalancersAre(1), r.hasNoOrphans())
		})
	}
}

func (r *rig) hasNoOrphans() condition {
	return func() error {
		orphans, err := inspect.Orphans(context.Background(), r.view())
		return errors.Join(err, errorIf(len(orphans) > 0, "orphans: %+v", orphans))
	}
}

func TestARestoredLoadBalancerOfAnotherKindIsRefusedOrReplaced(t *testing.T) {
	simulateLife(t, "Classic for an NLB", func(r *rig) {
		r.serve("web")
		r.recreate("web", asNLB)
		r.within(5*time.Minute, r.conditionIs("web", "LoadBalancerSynced", "Refused", "is of kind Classic"))
		r.want(r.loadBalancersAre(1))
		r.editService("web", replaces)
		r.sleep(20 * time.Minute)
		r.want(r.loadBalancersAre(1), r.hasHostname("web"))
	})
	simulateBothKinds(t, "a public one for an internal Service gets no target", func(r *rig, kind serviceEdit) {
		r.serve("web", kind, retains)
		kept := r.published("web").name
		r.deleteService("web")
		r.quiet()
		r.addService("web", kind, internal)
		r.quiet()
		r.want(r.conditionIs("web", "LoadBalancerSynced", "Refused", "and public"), r.hostnameIs("web", ""))
		r.must(errorIf(len(r.aws.TargetIDs(kept)) > 0, "it has targets"))
		r.deleteService("web")
		r.within(time.Minute, r.serviceIsGone("web"), r.loadBalancersAre(1))
	})
}

func TestAServiceThatHasAdoptedIsRestoredFromTheSameManifest(t *testing.T) {
	simulateLife(t, "although the proof is used up", func(r *rig) {
		r.serve("web", retains)
		kept := r.published("web")
		r.deleteService("web")
		r.within(10*time.Minute, r.serviceIsGone("web"))
		r.serve("heir", annotate("adopt", kept.name))
		r.recreate("heir")
		r.within(5*time.Minute, r.hostnameIs("heir", kept.hostname))
	})
}

func TestWhatServesAnotherClusterIsNotRestored(t *testing.T) {
	simulateBothKinds(t, "with the same ID", func(r *rig, kind serviceEdit) {
		r.serve("web", kind)
		theirs := r.published("web")
		r.process.kill()
		r.deleteNode("w1")
		r.recreate("web", ports(tcp(80, 31999)))
		r.quiet()
		r.want(r.loadBalancersAre(2), r.warned("NotRestored", theirs.name))
		r.must(errorIf(!reflect.DeepEqual(r.balancerNamed(theirs.name), theirs), "theirs has changed"))
	})
}

func TestNothingIsRestoredWhileIAMHidesTags(t *testing.T) {
	simulateBothKinds(t, "and a Service that names it gets no second", func(r *rig, kind serviceEdit) {
		r.serve("web", kind)
		r.deny("DescribeTags")
		unwritten := r.writesNothing()
		r.recreate("web", withStatusOf(r.service("web")))
		r.quiet()
		r.want(unwritten, r.conditionIs("web", "LoadBalancerSynced", "Refused", "DescribeTags"))
		r.recreate("web")
		r.quiet()
		r.want(r.loadBalancersAre(2))
	})
}

func TestAnAdoptedLoadBalancerGetsNoTargetUntilItFitsItsService(t *testing.T) {
	for _, failing := range []string{
		"ApplySecurityGroupsToLoadBalancer", "CreateLoadBalancerListeners", "DeleteLoadBalancerListeners",
		"SetLoadBalancerPoliciesForBackendServer",
	} {
		simulate(t, failing, func(r *rig) {
			r.serve("web", retains)
			kept := r.published("web").name
			r.deleteService("web")
			r.quiet()
			r.deny(failing)
			r.addService("heir", annotate("adopt", kept), sources(office), ports(tcp(443, 31443)),
				annotate("proxy-protocol", "*"))
			r.quiet()
			r.restart()
			r.addNode("w3")
			r.quiet()
			r.must(errorIf(len(r.aws.TargetIDs(kept)) > 0, "it has targets"))
			r.deny()
			r.within(6*time.Minute, r.hasHostname("heir"), r.isTarget("heir", "w3"))
		})
	}
	simulateBothKinds(t, "that it has retained itself", func(r *rig, kind serviceEdit) {
		r.serve("web", kind, retains)
		kept := r.published("web").name
		r.editService("web", asClusterIP)
		r.quiet()
		r.aws.Deny("ec2:RevokeSecurityGroupIngress")
		r.editService("web", asLoadBalancer, sources(office))
		r.quiet()
		r.must(errorIf(r.balancerNamed(kept).serves(), "it serves everyone"))
		r.aws.Deny()
		r.within(6*time.Minute, r.hasHostname("web"), r.isTarget("web", "w1"))
	})
}

func TestARestoredLoadBalancerKeepsItsDormantValues(t *testing.T) {
	simulate(t, "a target type", func(r *rig) {
		r.provide("web", asNLB)
		r.whileDown("web", together(withoutRecord, toPods, annotate("replacement-policy", "replace")))
		r.quiet()
		hostname := r.hostname("web")
		r.recreate("web")
		r.quiet()
		r.want(r.hasHostname("web"), func() error { return errorIf(r.hostname("web") != hostname, "it was replaced") })
	})
}

func TestALoadBalancerKeepsItsSharedRulesUntilItsServiceIsRestored(t *testing.T) {
	simulate(t, "the backend group", func(r *rig) {
		r.provide("web", asNLB)
		r.provide("other")
		before := r.aws.Rules(r.aws.NodeSecurityGroup)
		r.process.kill()
		r.editService("web", func(s *v1.Service) { s.Finalizers = nil })
		r.deleteService("web")
		r.start()
		r.quiet()
		after := r.aws.Rules(r.aws.NodeSecurityGroup)
		r.must(errorIf(!slices.Equal(before, after), "the node rules were %v and are %v", before, after))
	})
}

func TestARestoreLeavesTheRulesOfThoseThatAreYetToBeRestored(t *testing.T) {
	simulate(t, "in a cluster that begins with no Service", func(r *rig) {
		r.addPod(pod{name: "first", service: "web", node: "w1"})
		r.addPod(pod{name: "second", service: "later", node: "w1", port: 9090})
		r.provide("web", toPods)
		r.provide("later", toPods)
		later := r.balancer("later")
		r.always(func() error {
			return errorIf(!later.reachesPort(r.aws.Rules(r.aws.NodeSecurityGroup), 9090), "it has lost its rule")
		})
		r.process.kill()
		r.editService("later", func(s *v1.Service) { s.Finalizers = nil })
		r.deleteService("later")
		r.recreate("web")
		r.sleep(25 * time.Minute)
		r.want(r.hasHostname("web"))
	})
}
