package loadbalancer

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

func TestWhatAWSListsLateIsDeletedByItsRecordedID(t *testing.T) {
	const lag = 4 * time.Minute
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		h.clock.Step(lag)
		before := h.aws.Snapshot()
		h.aws.Lag(lag, func(fake.Call) time.Duration { return lag })
		h.clock.Step(lag)
		h.addService("web", kind)
		h.must(h.ensure("web"))
		balancer := h.balancerName("web")

		h.restart()
		h.clock.Step(time.Minute)
		// The nodes' rules have no ID. They hold the group, and so the finalizer, until EC2 lists them.
		h.wantError(h.tryDelete("web"), "DependencyViolation")
		now := h.aws.Snapshot()
		equal(h, "what is left of "+balancer, len(now.Classics)+len(now.NLBs)+len(now.TargetGroups), 0)
		again := h.writesOf(func() { h.wantError(h.tryDelete("web"), "DependencyViolation") })
		equal(h, "deleted twice", slices.Contains(again, "DeleteLoadBalancer"), false)

		h.clock.Step(2 * lag)
		h.delete("web")
		h.wantAccountAs(before)
	})
}

func TestAForgedRecordDeletesNothingThatAWSLists(t *testing.T) {
	h := newHarness(t)
	// These names share the prefix of their target groups and security groups.
	h.create("frontend-a", asNLB)
	elsewhere := h.aws.AddSecurityGroup(fake.SecurityGroup{
		Name: "x", VPCID: h.aws.AddVPC(fake.VPC{CIDR: "10.9.0.0/16"}),
	})
	unattached, victim := h.operatorGroup("unattached", nil), h.nlb("frontend-a")
	before := h.aws.Snapshot()

	h.addService("frontend-b", asNLB)
	forged, now := record.Record{}, h.clock.Now()
	forged.AddNew(record.NewNLB, h.balancerName("frontend-b"), victim.ARN, now)
	forged.AddNew(record.NewTargetGroup, victim.TargetGroups[0].Name, victim.TargetGroups[0].ARN, now)
	for _, id := range []string{elsewhere, unattached} {
		forged.AddNew(record.NewSecurityGroup, "k8s-elb-"+h.balancerName("frontend-b"), id, now)
	}
	h.editService("frontend-b", annotate(record.Annotation, forged.Encode()))
	equal(h, "writes", h.writesOf(func() { h.delete("frontend-b") }), nil)
	h.wantAccountAs(before)
}

func TestIDsLeaveTheRecordOnceAWSMustListThem(t *testing.T) {
	h := newHarness(t)
	h.create("web", asNLB)
	hasARN := func() bool { return strings.Contains(h.service("web").Annotations[record.Annotation], "arn:") }
	equal(h, "at first", hasARN(), true)
	h.clock.Step(10 * time.Minute)
	h.must(h.checkDrift("web"))
	equal(h, "later", hasARN(), false)
}
