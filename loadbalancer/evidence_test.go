package loadbalancer

import (
	"slices"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// In these tests IAM hides a load balancer's tags.

func TestANamesakeIsLeftAloneWithoutItsTags(t *testing.T) {
	for name, kind := range map[string]serviceEdit{
		"Classic": asClassic, "NLB": asNLB, "NLB without a group": asNLBWithoutGroup,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.aws.AllowOnly(fake.IncumbentPolicy()...)
			h.addWorkers("theirs")
			shared := h.operatorGroup("shared", awsapi.Tags{
				h.aws.Cluster.TagKey(): "shared", awsapi.ClusterTagPrefix + "restored": "shared",
			})
			h.create("web", kind)
			if name != "NLB without a group" {
				h.edit("web", annotate("extra-security-groups", shared))
			}
			h.aws.Cluster.ID = "restored"
			h.addWorkers("ours")
			h.restart()
			equal(h, "writes", h.writesOf(func() {
				h.wantError(h.update("web"), "left alone")
				h.wantError(h.ensure("web"), "left alone", "elasticloadbalancing:DescribeTags")
				h.delete("web")
			}), nil)
		})
	}
}

func TestEachKindOfEvidenceProvesALoadBalancerOurs(t *testing.T) {
	operators := func(h *harness) []serviceEdit {
		return []serviceEdit{annotate("security-groups", h.operatorGroup("mine", nil))}
	}
	for name, c := range map[string]struct {
		edits                      func(*harness) []serviceEdit
		hasTarget, hasOthersRecord bool
		ours                       bool
	}{
		"its name, where nothing is another's":            {edits: operators, ours: true},
		"its name, where the record is another cluster's": {edits: operators, hasOthersRecord: true},
		"a target":  {edits: operators, hasTarget: true, ours: true},
		"its group": {edits: func(*harness) []serviceEdit { return nil }, ours: true},
		"its target group's name": {
			edits: func(*harness) []serviceEdit { return []serviceEdit{asNLBWithoutGroup} }, ours: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.aws.AllowOnly(fake.IncumbentPolicy()...)
			if c.hasTarget {
				h.addWorkers("w1")
			}
			h.create("web", c.edits(h)...)
			h.editService("web", withoutRecord)
			if c.hasOthersRecord {
				h.editService("web", withOldRecord("owned:other/"+h.balancerName("web")))
			}
			h.addWorkers("w2")
			h.restart()
			equal(h, "left alone", h.ensure("web") != nil, !c.ours)
			equal(h, "follows the nodes", slices.Contains(h.targets("web"), "w2"), c.ours)
		})
	}
}

func TestADeletionWaitsForEvidenceThatEC2Withholds(t *testing.T) {
	h := newHarness(t)
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.addWorkers("w1")
	h.create("web", annotate("security-groups", h.operatorGroup("mine", nil)))
	h.editService("web", withoutRecord)
	h.aws.Intercept(fake.On("DescribeInstances", fake.Fail("InternalError")))
	h.restart()
	h.wantError(h.tryDelete("web"), "DescribeInstances")

	h.aws.Intercept(nil)
	h.clock.Step(time.Minute)
	h.delete("web")
	equal(h, "load balancers", len(h.aws.Snapshot().Classics), 0)
}
