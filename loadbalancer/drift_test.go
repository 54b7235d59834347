package loadbalancer

import (
	"context"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
)

func (h *harness) checkDrift(name string) error {
	h.clock.Step(time.Minute)
	return h.sync(name, reconcile.CheckDrift)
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
	"rule": {asNLBWithoutGroup, func(s *fake.Snapshot, _ string) {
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
			equal(h, "hostname in the status", h.service("web").Status.LoadBalancer.Ingress[0].Hostname,
				classic.DNSName+network.DNSName)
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
			equal(h, "writes",
				h.writesOf(func() { h.must(h.checkDrift("reported")); h.must(h.checkDrift("reported")) }), nil)
			h.wantOneEvent("Warning DriftDetected", c.found)
			equal(h, "the gauge", h.metric("drifted", "default", "reported"), 1)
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
	equal(h,
		"calls for an edit that the framework will bring", len(h.callsOf(func() { h.must(h.checkDrift("web")) })), 0)
	equal(h, "events", h.eventsWith("Drift"), nil)
}

func TestANodeChangeWaitsForNoDriftCheck(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	h.create("web", asNLB)
	reading, answer, checked := make(chan struct{}), make(chan struct{}), make(chan error)
	h.aws.Intercept(fake.On("DescribeListeners", func(_ context.Context, _ fake.Call, proceed func() error) error {
		close(reading)
		<-answer
		return proceed()
	}))
	go func() { checked <- h.checkDrift("web") }()
	<-reading
	h.editNode("w1", excluded)
	h.followNodes()
	h.wantTargets("web", "w2")
	close(answer)
	h.must(<-checked)
	h.wantTargets("web", "w2")
	equal(h, "events", h.eventsWith("Drift"), nil)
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
		"Normal TargetsChanged: registered w3; deregistered w1 (Departing); targets: 2 of 4 nodes; excluded: " +
			"ControlPlane 1, Departing 1",
	})
	equal(h, "targets", h.metric("targets", "default", "counted"), 2)
	equal(h, "departed", h.metric("excluded_nodes", "default", "Departing", "counted"), 1)
	h.delete("counted")
	equal(h, "targets after the deletion", h.metric("targets", "default", "counted"), -1)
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

func TestAStaleReadAfterAnEditIsNoDrift(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		h.create("web", kind)
		h.aws.Lag(observe.ReadLag, nil)
		h.editService("web", ports(tcp(81, 30081)))
		h.must(h.ensure("web"))
		equal(h, "writes", h.writesOf(func() { h.must(h.sync("web", reconcile.CheckDrift)) }), nil)
		equal(h, "events", h.eventsWith("Drift"), nil)
	})
}

func TestAShortDriftIntervalSeesRulesAsTheyAre(t *testing.T) {
	h := newHarness(t, func(c *cloudconfig.Config) {
		c.LoadBalancer.DriftInterval, c.LoadBalancer.DriftIntervalPerPort = 10*time.Second, 0
	})
	h.addWorkers("w1")
	h.create("web", asNLB)
	h.aws.EditSecurityGroup(h.aws.NodeSecurityGroup, func(group *fake.SecurityGroup) { group.Rules = nil })
	h.clock.Step(10 * time.Second)
	h.must(h.sync("web", reconcile.CheckDrift))
	h.wantOneEvent("Warning DriftRepaired", "lacked rule")
}
