package simulation

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

func TestRetentionAndAdoption(t *testing.T) {
	for name, kind := range map[string]serviceEdit{"Classic": asClassic, "NLB": asNLB, "a class": withClass} {
		simulateLife(t, name, func(r *rig) {
			r.serve("web", kind, retains)
			kept := r.published("web")
			r.deleteService("web")
			r.within(10*time.Minute, r.serviceIsGone("web"))
			r.want(r.loadBalancersAre(1), r.nodeRulesAre())
			r.must(errorIf(len(r.aws.TargetIDs(kept.name)) > 0, "it still has targets"))
			orphans, err := inspect.Orphans(context.Background(), r.view())
			r.must(errors.Join(err,
				errorIf(len(orphans) != 1 || orphans[0].Kind != inspect.OrphanRetained, "orphans: %v", orphans)))

			r.serve("heir", kind, annotate("adopt", kept.name))
			r.must(errorIf(r.hostname("heir") != kept.hostname, "the hostname is %s", r.hostname("heir")))
			r.want(r.loadBalancersAre(1))
		})
	}
}

func TestNothingIsAdoptedWithoutProof(t *testing.T) {
	simulateBothKinds(t, "from another namespace", func(r *rig, kind serviceEdit) {
		r.serve("kept", kind, retains)
		r.serve("live", kind)
		r.serve("foreign", kind)
		names := []string{r.published("kept").name, r.published("live").name, r.published("foreign").name}
		setTags := func(name string, edit func(awsapi.Tags)) {
			if r.balancerNamed(name).classic {
				r.aws.EditClassic(name, func(lb *fake.Classic) { edit(lb.Tags) })
			} else {
				r.aws.EditNLB(name, func(lb *fake.NLB) { edit(lb.Tags) })
			}
		}
		setTags(names[2], func(tags awsapi.Tags) {
			clear(tags)
			tags["kubernetes.io/cluster/other"] = "owned"
			tags["cloud-provider-aws-elb/retained-from"] = "other/intruder"
		})
		r.deleteService("kept")
		r.sleep(5 * time.Minute)
		written := r.lastWritten()
		for i, name := range names {
			r.addService(fmt.Sprint("thief-", i), kind, annotate("adopt", name),
				func(s *v1.Service) { s.Namespace = "intruder" },
				annotate("additional-resource-tags", "cloud-provider-aws-elb/retained-from=test-cluster/intruder"))
		}
		r.quiet()
		for i, name := range names {
			r.want(r.warned("SyncLoadBalancerFailed", name+" cannot be adopted"))
			r.must(r.api.remove(servicesResource, "intruder", fmt.Sprint("thief-", i)))
		}
		r.quiet()
		r.must(errorIf(r.lastWritten() != written, "AWS was written to"))

		setTags(names[2], func(tags awsapi.Tags) {
			tags["cloud-provider-aws-elb/adoptable-by"] = "test-cluster/default/heir"
		})
		r.serve("heir", kind, annotate("adopt", names[2]))
		r.must(errorIf(r.published("heir").name != names[2], "an invited Service has not adopted it"))
	})
}

func TestAnAdoptionThatIsGivenUpHoldsUpNothing(t *testing.T) {
	simulate(t, "after the group was tagged", func(r *rig) {
		r.serve("web", asNLB, retains)
		kept := r.published("web").name
		r.deleteService("web")
		r.quiet()
		r.deny("AddTags")
		r.addService("heir", asNLB, annotate("adopt", kept))
		r.quiet()
		r.editService("heir", unannotate("adopt"))
		r.quiet()
		r.deny()
		r.within(10*time.Minute, r.hasHostname("heir"))
		r.deleteService("heir")
		r.within(10*time.Minute, r.serviceIsGone("heir"))
	})
}

func TestUDPOnAnAdoptedDualStackNLBIsRefused(t *testing.T) {
	simulate(t, "with advice", func(r *rig) {
		r.serve("web", asNLB, retains, annotate("ip-address-type", "dualstack"))
		kept := r.published("web").name
		r.deleteService("web")
		r.quiet()
		r.addService("heir", asNLB, annotate("adopt", kept), ports(udp(53, 30053)))
		r.within(5*time.Minute, r.warned("SyncLoadBalancerFailed", "set the annotation ip-address-type to ipv4"))
		r.editService("heir", annotate("ip-address-type", "ipv4"))
		r.within(5*time.Minute, r.hasHostname("heir"))
	})
}
