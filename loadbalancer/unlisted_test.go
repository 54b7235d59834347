package loadbalancer

import (
	"strings"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

func TestADeletionWaitsForWhatAWSListsLate(t *testing.T) {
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
		h.restart()
		h.clock.Step(time.Minute)

		equal(h, "writes", h.writesOf(func() {
			h.wantError(h.tryDelete("web"), "AWS does not list the new", h.balancerName("web"))
		}), nil)
		h.clock.Step(lag)
		h.delete("web")
		h.wantAccountAs(before)
	})
}

func TestADeletionWaitsTenMinutesAtMostForWhatIsNeverListed(t *testing.T) {
	h := newHarness(t)
	h.create("web")
	h.aws.Edit(func(s *fake.Snapshot) { clear(s.Classics) })
	h.wantError(h.tryDelete("web"), "AWS does not list the new")
	h.clock.Step(record.ListingDelay)
	h.delete("web")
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
	name, group := h.balancerName("frontend-b"), victim.TargetGroups[0]
	h.editService("frontend-b", withOldRecord(
		"new-until:"+h.clock.Now().Add(time.Minute).Format(time.RFC3339),
		"new-nlb:"+name+"="+victim.ARN, "new-target-group:"+group.Name+"="+group.ARN,
		"new-security-group:k8s-elb-"+name+"="+elsewhere, "new-security-group:k8s-elb-"+name+"="+unattached))
	equal(h, "writes", h.writesOf(func() {
		h.wantError(h.tryDelete("frontend-b"), "AWS does not list the new")
		h.clock.Step(time.Minute)
		h.delete("frontend-b")
	}), nil)
	h.wantAccountAs(before)
}

func TestNewNamesLeaveTheRecordOnceAWSMustListThem(t *testing.T) {
	h := newHarness(t)
	h.create("web", asNLB)
	hasNames := func() bool { return strings.Contains(record.Stored(h.service("web")), `"created"`) }
	equal(h, "at first", hasNames(), true)
	h.clock.Step(10 * time.Minute)
	h.must(h.checkDrift("web"))
	equal(h, "later", hasNames(), false)
}
