package e2e

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var replica = lab.Controller{Args: []string{
	"--leader-elect=true", "--leader-elect-lease-duration=8s", "--leader-elect-renew-deadline=7s",
	"--leader-elect-retry-period=500ms",
}}

func TestStandbyFinishesTheLeadersChange(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	leader, services := l.StartController(replica), bothKinds(l)
	waitForSyncs(t, l, services, 1)
	resources := len(l.Resources())
	standby := l.StartController(replica)
	l.WaitUntil("the standby to ask for the lease", func() error {
		if !strings.Contains(standby.Log(), "acquire leader lease") {
			return errors.New("its log does not say so")
		}
		return nil
	})

	stopper := newWriteStopper(l)
	for i, service := range services {
		stopper.stopAfter(1, func() { services[i] = l.EditService(service, lab.Ports(v1.ProtocolTCP, 8080)) })
		equal(t, "targets of the new port of "+service.Name, l.Targets(service)[8080], nil)
	}
	stopper.kill(leader)

	waitForSyncs(t, l, services, 2)
	waitForTargets(t, l, services, "a")
	equal(t, "Classic listeners", classicListeners(l, services[0]), wantedListeners(services[0]))
	equal(t, "NLB listeners", nlbListeners(l.NLB(services[1])), wantedListeners(services[1]))
	equal(t, "number of resources", len(l.Resources()), resources)
	l.DeleteServices(services...)
	l.NothingLeft()
}

func TestSIGTERMDoesNotWaitForAWS(t *testing.T) {
	// A hanging call is given up only after ten seconds.
	const limit = 5 * time.Second
	l := newLab(t)
	l.AddWorker("a")
	controller := l.StartController(replica)
	hangServices(l)

	start := time.Now()
	controller.Stop()
	if took := time.Since(start); took > limit {
		t.Errorf("exiting took %v, want at most %v", took, limit)
	}
}

func TestALeaderThatWakesAfterItsLeaseWritesNothing(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	leader, services := l.StartController(replica), bothKinds(l)
	waitForSyncs(t, l, services, 1)
	l.WaitForQuiet()

	leader.Signal(syscall.SIGSTOP)
	standby := l.StartController(replica)
	waitForSyncs(t, l, services, 2)
	// With the standby gone, any write is the old leader's. The lease stays the standby's for longer than it lives.
	standby.Kill()
	l.EditNode("a", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	before := len(l.Gateway.Calls())
	leader.Signal(syscall.SIGCONT)
	l.WaitUntil("the old leader to give up", func() error {
		if !strings.Contains(leader.Log(), "leaderelection lost") {
			return errors.New("its log does not say so")
		}
		return nil
	})
	equal(t, "writes", l.Gateway.Calls()[before:].Writes().String(), "")
	contains(t, "its log", leader.Log(), "has not been renewed in time")
}
