package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// zonesThatServe returns those that the load balancer has, and in which AWS calls one of its nodes healthy.
func (r *rig) zonesThatServe(service string) (zones []string) {
	b, account := r.balancer(service), r.aws.Snapshot()
	for _, id := range r.subnetsOf(service) {
		serves := func(target fake.Target) bool {
			return target.Zone == account.Subnets[id].Zone && !time.Now().Before(target.InitialUntil)
		}
		if slices.ContainsFunc(b.listeners[0].targets, serves) {
			zones = append(zones, account.Subnets[id].Zone)
		}
	}
	return zones
}

func (r *rig) subnetsOf(service string) (ids []string) {
	if lb, exists := r.aws.Classic(r.balancerName(service)); exists {
		return slices.Sorted(slices.Values(lb.SubnetIDs))
	}
	for _, mapping := range r.nlb(service).Subnets {
		ids = append(ids, mapping.SubnetID)
	}
	return ids
}

func (r *rig) isInSubnets(service string, want ...string) condition {
	return func() error {
		return errorIf(!slices.Equal(r.subnetsOf(service), want), "%s is in %v, not %v", service, r.subnetsOf(service),
			want)
	}
}

func TestSomeZoneServesWhileSubnetsChange(t *testing.T) {
	start := func(r *rig, edits ...serviceEdit) {
		r.provide("web", append(edits, internal)...)
		r.aws.Configure(func(s *fake.Settings) { s.InitialFor, s.ZoneRemovalFor = 4*time.Minute, 150*time.Second })
		r.always(func() error { return errorIf(len(r.zonesThatServe("web")) == 0, "no zone serves") })
	}
	for name, restarts := range map[string]bool{"in one process": false, "across restarts": true} {
		simulateBothKinds(t, "both subnets, "+name, func(r *rig, kind serviceEdit) {
			r.addNodeIn("b1", r.aws.Zones[1], r.aws.NodeSecurityGroup)
			start(r, kind, subnets(r.aws.PublicSubnets[:2]...))
			r.killsAfterEachWrite.Store(restarts)
			r.editService("web", subnets(r.aws.PrivateSubnets[:2]...))
			r.within(time.Minute, r.conditionIs("web", "LoadBalancerSynced", "MovingSubnets", ""))
			r.within(15*time.Minute, r.isInSubnets("web", r.aws.PrivateSubnets[:2]...),
				r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
			failures := r.warnings("SyncLoadBalancerFailed")
			r.must(errorIf(!restarts && len(failures) > 0, "%v", failures))
		})
	}
	simulateBothKinds(t, "to a zone that has no node yet", func(r *rig, kind serviceEdit) {
		from, to := r.aws.PublicSubnets[0], r.aws.PublicSubnets[1]
		start(r, kind, subnets(from))
		r.editService("web", subnets(to))
		r.sleep(30 * time.Minute)
		r.want(r.isInSubnets("web", from, to),
			r.conditionIs("web", "LoadBalancerSynced", "MovingSubnets", "another zone has a healthy target"))
		r.addNodeIn("b1", r.aws.Zones[1], r.aws.NodeSecurityGroup)
		r.within(6*time.Minute, r.isInSubnets("web", to))
	})
}

func TestWhichSubnetsAreDiscovered(t *testing.T) {
	simulateBothKinds(t, "none on an Outpost", func(r *rig, kind serviceEdit) {
		r.aws.EditSubnet(r.aws.PublicSubnets[1],
			func(s *fake.Subnet) { s.OutpostARN = "arn:aws:outposts:::outpost/op-1" })
		r.provide("web", kind)
		r.want(r.isInSubnets("web", r.aws.PublicSubnets[0], r.aws.PublicSubnets[2]))
	})
	simulateClasses(t, "with a class, only those with the role tag", func(r *rig) {
		r.aws.EditSubnet(r.aws.PublicSubnets[2], func(s *fake.Subnet) { s.Tags = nil })
		r.provide("web", withClass, annotate("scheme", "internet-facing"),
			annotate("eip-allocations", "eipalloc-a,eipalloc-b"))
		r.want(r.isInSubnets("web", r.aws.PublicSubnets[:2]...))
	})
}
