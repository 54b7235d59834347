package loadbalancer

import (
	"errors"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
)

// view is what a command has: the API server, and no listers.
func (h *harness) view() inspect.View {
	for _, node := range h.nodes.List() {
		_ = h.client.Tracker().Add(node.(*v1.Node)) // It may be there from an earlier view.
	}
	return inspect.View{
		AWS:         h.aws.Clients().Read,
		Kubernetes:  h.client,
		Cluster:     h.aws.Cluster,
		Config:      h.config,
		ClusterName: "kubernetes",
	}
}

// abandon removes a Service without any cleanup.
func (h *harness) abandon(name string) *v1.Service {
	service := h.service(name)
	h.must(h.client.Tracker().Delete(servicesResource, service.Namespace, name))
	h.must(h.services.Delete(service))
	return service
}

func (h *harness) orphans() (orphans []inspect.Orphan, kinds []string) {
	h.t.Helper()
	orphans, err := inspect.Orphans(h.ctx, h.view())
	h.must(err)
	for _, orphan := range orphans {
		kinds = append(kinds, string(orphan.Kind))
	}
	return orphans, slices.Compact(kinds)
}

func (h *harness) deleteOrphans(orphans []inspect.Orphan) (deleted int) {
	h.t.Helper()
	for _, orphan := range orphans {
		h.clock.Step(observe.ReadLag)
		done, err := inspect.DeleteOrphan(h.ctx, h.view(), h.aws.Clients().Write, orphan)
		h.must(err)
		if done {
			deleted++
		}
	}
	return deleted
}

func TestOrphansAreFoundAndDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		kind         serviceEdit
		balancerGone bool
		want         []string
	}{
		"Classic":             {asClassic, false, []string{"ClassicLoadBalancer", "NodeRules", "SecurityGroup"}},
		"NLB":                 {asNLB, false, []string{"NetworkLoadBalancer", "TargetGroup", "SecurityGroup"}},
		"NLB without a group": {asNLBWithoutGroup, false, []string{"NetworkLoadBalancer", "TargetGroup", "NodeRules"}},
		"a Classic's remains": {asClassic, true, []string{"NodeRules", "SecurityGroup"}},
		"an NLB's remains":    {asNLBWithoutGroup, true, []string{"TargetGroup", "NodeRules"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1")
			h.create("live-classic")
			h.create("live-nlb", asNLB)
			before := h.aws.Snapshot()
			h.create("web", c.kind)
			_, kinds := h.orphans()
			equal(h, "orphans while the Service lives", kinds, nil)

			if balancer := h.balancerName("web"); c.balancerGone {
				h.aws.Edit(func(s *fake.Snapshot) { delete(s.Classics, balancer); delete(s.NLBs, balancer) })
			}
			h.abandon("web")
			orphans, kinds := h.orphans()
			equal(h, "orphans", kinds, c.want)
			equal(h, "deleted", h.deleteOrphans(orphans), len(orphans))
			h.wantAccountAs(before)
		})
	}
}

func TestAnotherClustersResourcesAreNoOrphans(t *testing.T) {
	h := newHarness(t, managedGroups)
	h.addWorkers("w1")
	ours := h.aws.Cluster
	h.aws.Cluster.ID = "neighbour"
	h.restart()
	theirNode := h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) {
		in.Tags[h.aws.Cluster.TagKey()] = "owned"
	})
	h.addNodeOn(theirNode, "theirs")
	subnet := annotate("subnets", h.aws.PublicSubnets[0])
	h.create("classic", subnet)
	h.create("nlb", asNLB, subnet)
	h.abandon("classic")
	h.abandon("nlb")
	_, kinds := h.orphans()
	equal(h, "the neighbour has orphans", len(kinds) > 0, true)

	h.aws.Cluster = ours
	_, kinds = h.orphans()
	equal(h, "our orphans", kinds, nil)
}

func TestOrphansSpareAHealthRuleThatALiveServiceShares(t *testing.T) {
	h := newHarness(t, sharedProbes, compatible)
	h.addWorkers("w1")
	h.create("first", asNLB)
	h.create("second", asNLB)
	h.abandon("first")
	orphans, _ := h.orphans()
	h.deleteOrphans(orphans)
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
		slices.Concat([]string{"icmp 3 0.0.0.0/0"}, h.fromSubnets("tcp 10256 ", h.aws.PublicSubnets),
			[]string{"tcp 30002 0.0.0.0/0"}))
}

func TestOrphanIsCheckedAgainBeforeItIsDeleted(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		h.create("web", kind)
		service := h.abandon("web")
		orphans, kinds := h.orphans()
		equal(h, "has orphans of several kinds", len(kinds) >= 3, true)
		h.must(h.client.Tracker().Add(service))
		equal(h, "writes", h.writesOf(func() { h.deleteOrphans(orphans) }), nil)
	})
}

func TestOrphansRefuseADoubtfulView(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web")
	view := h.view()
	view.Cluster.ID = "another"
	_, err := inspect.Orphans(h.ctx, view)
	h.wantError(err, "different clusters")

	h.client.PrependReactor("list", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("forbidden")
	})
	_, err = inspect.Orphans(h.ctx, h.view())
	h.wantError(err, "listing Services in every namespace")
}

func TestAnOrphanThatCarriesTheBackendGroupHoldsUpNoDeletion(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	before := h.aws.Snapshot()
	h.create("old", asNLB)
	h.abandon("old")
	h.restart()
	h.create("web", asNLB)
	h.delete("web")
	orphans, _ := h.orphans()
	h.deleteOrphans(orphans)
	h.wantAccountAs(before)
}
