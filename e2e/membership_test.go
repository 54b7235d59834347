package e2e

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// The framework calls no provider for a taint, an ordinary label or readiness, so most steps here pass
// only through the controller's own watch.
func TestTargetsFollowNodes(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	l.StartController(lab.Controller{Config: "[NodeFilter]\nSelector = pool notin (gpu)\n"})
	services := bothKinds(l, lab.Ports(v1.ProtocolTCP, 80, 443))
	waitForTargets(t, l, services, "a", "b")

	const exclude = "node.kubernetes.io/exclude-from-external-load-balancers"
	for _, change := range []struct {
		name     string
		do, undo lab.NodeEdit
	}{
		{"autoscaler taint", lab.Taint("ToBeDeletedByClusterAutoscaler"), lab.Untainted},
		{"Karpenter taint", lab.Taint("karpenter.sh/disrupted"), lab.Untainted},
		{"exclude label", lab.Label(exclude, ""), lab.Label(exclude, "false")},
		{"selector", lab.Label("pool", "gpu"), lab.Label("pool", "web")},
		{"control-plane label", lab.Label(lab.ControlPlaneRole, ""), lab.Unlabel(lab.ControlPlaneRole)},
		{"master taint", lab.Taint("node-role.kubernetes.io/master"), lab.Untainted},
	} {
		t.Log(change.name)
		l.EditNode("b", change.do)
		waitForTargets(t, l, services, "a")
		l.EditNode("b", change.undo)
		waitForTargets(t, l, services, "a", "b")
	}

	t.Log("a node joins only once Ready, and a registered one stays when it is not")
	late := l.AddWorker("late", lab.Ready(false))
	l.Heartbeat("b", false)
	l.AddWorker("c")
	waitForTargets(t, l, services, "a", "b", "c")
	l.NeverRegistered(late)
	l.Heartbeat("late", true)
	waitForTargets(t, l, services, "a", "b", "c", "late")
}

func TestControlPlaneNodesAreNeverRegistered(t *testing.T) {
	l := newLab(t)
	addControlPlanes := func(suffix string) []lab.Instance {
		return []lab.Instance{
			l.AddControlPlane("kubeadm" + suffix),
			l.AddWorker("only-taint"+suffix, lab.Taint(lab.ControlPlaneRole)),
			l.AddWorker("only-label"+suffix, lab.Label("node.kubernetes.io/role", "master")),
			l.Join("only-tag"+suffix,
				l.Launch(1, lab.Machine{Tags: map[string]string{"k8s.io/role/control-plane": "1"}})[0]),
		}
	}
	atCreation := addControlPlanes("-1")
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	services := bothKinds(l)
	waitForTargets(t, l, services, "a")

	later := addControlPlanes("-2")
	l.AddWorker("b")
	waitForTargets(t, l, services, "a", "b")
	l.WaitForQuiet()
	l.NeverRegistered(atCreation...)
	l.NeverRegistered(later...)
}

func TestLocalServicesKeepNodesWithEndpoints(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	l.AddControlPlane("control-plane")
	l.StartController(lab.Controller{})
	services := bothKinds(l, lab.Local)
	setEndpoints := func(nodes ...string) {
		for _, service := range services {
			l.SetEndpoints(service, nodes...)
		}
	}
	setEndpoints("b")
	waitForSyncs(t, l, services, 1)
	waitForTargets(t, l, services, "a", "b")

	classic, nlb := services[0], services[1]
	equal(t, "Classic health check", *l.Classic(classic).HealthCheck.Target,
		fmt.Sprintf("HTTP:%d/healthz", classic.Spec.HealthCheckNodePort))
	group := l.NLB(nlb).Listeners[0].Group
	equal(t, "NLB health check",
		fmt.Sprintf("%s:%s%s", group.HealthCheckProtocol, *group.HealthCheckPort, *group.HealthCheckPath),
		fmt.Sprintf("HTTP:%d/healthz", nlb.Spec.HealthCheckNodePort))

	t.Log("a departing node stays while it holds an endpoint")
	l.EditNode("b", lab.Taint("karpenter.sh/disrupted"))
	l.AddWorker("c")
	waitForTargets(t, l, services, "a", "b", "c")

	t.Log("an endpoint's move alone changes the targets")
	setEndpoints("control-plane")
	waitForTargets(t, l, services, "a", "c", "control-plane")
	setEndpoints("a")
	waitForTargets(t, l, services, "a", "c")
}

func TestHeartbeatsCostNoCall(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	l.StartController(lab.Controller{})
	waitForSyncs(t, l, bothKinds(l), 1)
	// The reads of the first 5 seconds are made again.
	settle(l)

	before := l.WaitForQuiet()
	for i := range 20 {
		l.Heartbeat("a", true)
		// Heartbeat times have one-second precision, so this is what makes each round a real write.
		l.EditNode("b", func(node *v1.Node) { node.Annotations = map[string]string{"example.com/beat": fmt.Sprint(i)} })
	}
	l.WaitForQuiet()
	equal(t, "calls during heartbeats", l.Gateway.Calls()[before:].String(), "")
}
