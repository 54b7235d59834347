package loadbalancer

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/component-base/metrics/testutil"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/resync"
)

func (h *harness) checkDrift(name string) error {
	h.clock.Step(time.Minute)
	service := h.service(name)
	return h.manager.checkDrift(h.ctx, h.manager.entryOf(service), service)
}

var handEdits = map[string]struct {
	kind  serviceEdit
	edit  func(*fake.Snapshot, string)
	found string
}{
	"Classic deleted": {asClassic, func(s *fake.Snapshot, name string) { delete(s.Classics, name) }, "was missing"},
	"NLB deleted":     {asNLB, func(s *fake.Snapshot, name string) { delete(s.NLBs, name) }, "was missing"},
	"Classic listener": {asClassic, func(s *fake.Snapshot, name string) {
		lb := s.Classics[name]
		lb.Listeners = nil
		s.Classics[name] = lb
	}, "listener 80 was missing"},
	"NLB listener": {asNLB, func(s *fake.Snapshot, name string) {
		lb := s.NLBs[name]
		lb.Listeners = nil
		s.NLBs[name] = lb
	}, "listener 80 was missing"},
	"target": {asNLB, func(s *fake.Snapshot, _ string) {
		for name, group := range s.TargetGroups {
			group.Targets = group.Targets[1:]
			s.TargetGroups[name] = group
		}
	}, "lacked instance i-"},
	"rule": {asNLB, func(s *fake.Snapshot, _ string) {
		for id, group := range s.SecurityGroups {
			group.Rules = nil
			s.SecurityGroups[id] = group
		}
	}, "lacked rule tcp 30001"},
}

func TestDriftIsRepaired(t *testing.T) {
	for name, c := range handEdits {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1", "w2")
			before := h.aws.Snapshot()
			h.create("web", c.kind)
			equal(h, "writes of a clean check", h.writesOf(func() { h.must(h.checkDrift("web")) }), nil)

			balancerName := h.balancerName("web")
			h.aws.Edit(func(s *fake.Snapshot) { c.edit(s, balancerName) })
			h.must(h.checkDrift("web"))
			h.wantOneEvent("Warning DriftRepaired", c.found)
			h.wantTargets("web", "w1", "w2")
			classic, _ := h.aws.Classic(balancerName)
			network, _ := h.aws.NLB(balancerName)
			equal(h, "hostname in the status", h.service("web").Status.LoadBalancer.Ingress[0].Hostname, classic.DNSName+network.DNSName)
			equal(h, "writes of the next check", h.writesOf(func() { h.must(h.checkDrift("web")) }), nil)
			h.delete("web")
			h.wantAccountAs(before)
		})
	}
}

func TestDriftIsOnlyReportedOnce(t *testing.T) {
	for name, c := range handEdits {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, func(c *cloudconfig.Config) { c.LoadBalancer.DriftPolicy = cloudconfig.DriftReport })
			h.addWorkers("w1", "w2")
			h.create("reported", c.kind)
			balancerName := h.balancerName("reported")
			h.aws.Edit(func(s *fake.Snapshot) { c.edit(s, balancerName) })
			equal(h, "writes", h.writesOf(func() { h.must(h.checkDrift("reported")); h.must(h.checkDrift("reported")) }), nil)
			h.wantOneEvent("Warning DriftDetected", c.found)
			value, err := testutil.GetGaugeMetricValue(drifted.WithLabelValues("default", "reported"))
			h.must(err)
			equal(h, "the gauge", value, 1)
		})
	}
}

func TestPendingChangesAreNoDrift(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.create("web", asNLB)
	h.editNode("w1", excluded)
	h.must(h.checkDrift("web"))
	h.wantTargets("web", "w2")
	h.editService("web", ports(tcp(81, 30081)))
	equal(h, "calls for an edit that the framework will bring", len(h.callsOf(func() { h.must(h.checkDrift("web")) })), 0)
	equal(h, "events", h.eventsWith("Drift"), nil)
}

func TestDriftCheckYieldsToANodeChange(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.create("web", asNLB)
	reading, checked := make(chan struct{}), make(chan error)
	h.aws.Intercept(fake.On("DescribeListeners", func(ctx context.Context, call fake.Call, proceed func() error) error {
		close(reading)
		return fake.Hang(ctx, call, proceed)
	}))
	go func() { checked <- h.checkDrift("web") }()
	<-reading
	h.editNode("w1", excluded)
	h.followNodes()
	h.wantTargets("web", "w2")
	equal(h, "the check is put off", errors.Is(<-checked, resync.ErrLater), true)
}

func TestOneEventAndCountsPerMembershipChange(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.addNode("cp1", taint(controlPlaneRole))
	h.create("counted", asNLB, ports(tcp(1, 30001), tcp(2, 30002)))
	h.addWorkers("w3")
	h.editNode("w1", departing)
	h.followNodes()
	h.followNodes()
	h.edit("counted", ports(tcp(1, 31001)))
	equal(h, "events", h.eventsWith("TargetsChanged"), []string{
		"Normal TargetsChanged: registered w1, w2; targets: 2 of 3 nodes; excluded: ControlPlane 1",
		"Normal TargetsChanged: registered w3; deregistered w1 (Departing); targets: 2 of 4 nodes; excluded: ControlPlane 1, Departing 1",
	})
	targets, _ := testutil.GetGaugeMetricValue(targetCount.WithLabelValues("default", "counted"))
	departed, _ := testutil.GetGaugeMetricValue(excludedCount.WithLabelValues("default", "counted", "Departing"))
	equal(h, "gauges", []float64{targets, departed}, []float64{2, 1})
	h.delete("counted")
	equal(h, "a series is left", targetCount.DeleteLabelValues("default", "counted"), false)
}

func TestDeniedCallsAreNamed(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB)
	h.aws.Deny("elasticloadbalancing:RegisterTargets", "ec2:CreateSecurityGroup")
	h.addWorkers("w2")
	h.wantError(h.update("web"), "elasticloadbalancing:RegisterTargets")
	h.wantError(h.update("web"), "elasticloadbalancing:RegisterTargets")
	h.wantOneEvent("Warning TargetsNotUpdated", "elasticloadbalancing:RegisterTargets")
	h.addService("new")
	h.wantError(h.ensure("new"), "ec2:CreateSecurityGroup")
}

func TestACheckRightAfterAnEditWaits(t *testing.T) {
	h := newHarness(t)
	h.addService("web")
	h.must(h.ensure("web"))
	h.aws.EditClassic(h.balancerName("web"), func(lb *fake.Classic) { lb.Listeners = nil })
	service := h.service("web")
	equal(h, "writes", h.writesOf(func() {
		equal(h, "put off", errors.Is(h.manager.checkDrift(h.ctx, h.manager.entryOf(service), service), resync.ErrLater), true)
	}), nil)
}
