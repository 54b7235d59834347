package simulation

import (
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func TestCapacityIsReservedUntilTheAnnotationGoes(t *testing.T) {
	simulate(t, "NLB", func(r *rig) {
		has := func(units int32) condition {
			return func() error {
				return errorIf(r.nlb("web").CapacityUnits != units, "it has %d units", r.nlb("web").CapacityUnits)
			}
		}
		r.provide("web", asNLB, annotate("minimum-load-balancer-capacity", " capacityUnits = 3000"))
		r.want(has(3000))
		r.aws.EditNLB(r.nlb("web").Name, func(lb *fake.NLB) { lb.CapacityUnits = 1 })
		r.within(20*time.Minute, has(3000))
		r.restart()
		r.editService("web", unannotate("minimum-load-balancer-capacity"))
		r.within(time.Minute, has(0))
		r.quiet()
		r.aws.EditNLB(r.nlb("web").Name, func(lb *fake.NLB) { lb.CapacityUnits = 5000 })
		r.staysFor(30*time.Minute, has(5000))
	})
}

func TestElasticIPsAreFoundByName(t *testing.T) {
	simulate(t, "if just one has it", func(r *rig) {
		r.aws.NameAddress("eipalloc-1", "front")
		r.aws.NameAddress("eipalloc-2", "twin")
		r.aws.NameAddress("eipalloc-3", "twin")
		r.addService("web", asNLB, subnets(r.aws.PublicSubnets[0]), annotate("eip-allocations", "twin"))
		r.within(time.Minute,
			r.conditionIs("web", syncedCondition, "Refused", `2 Elastic IPs have the Name tag "twin"`))
		r.editService("web", annotate("eip-allocations", "front"))
		r.within(time.Minute, r.conditionIs("web", syncedCondition, "Synced", ""))
		r.must(errorIf(r.nlb("web").Subnets[0].AllocationID != "eipalloc-1", "it has %+v", r.nlb("web").Subnets))
	})
}

func TestALocalNLBKeepsTheConnectionsOfAnEndingPod(t *testing.T) {
	simulate(t, "unless the Service says otherwise", func(r *rig) {
		r.provide("web", asNLB, local(31500))
		r.provide("own", asNLB, local(31501), annotate("target-group-attributes", spec.CloseUnhealthyKey+"=true"))
		for name, want := range map[string]string{"web": "false 300", "own": "true 0"} {
			attributes := r.nlb(name).TargetGroups[0].Attributes
			got := attributes[spec.CloseUnhealthyKey] + " " + attributes[spec.UnhealthyDrainingKey]
			r.must(errorIf(got != want, "%s has %q, want %q", name, got, want))
		}
	})
}
