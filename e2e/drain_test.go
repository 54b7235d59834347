package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const autoscalerAnnotation = "delay-deletion.cluster-autoscaler.kubernetes.io/cloud-provider-aws-elb"

func drainsFor(delay time.Duration) lab.ServiceEdit {
	return set("target-group-attributes", fmt.Sprint("deregistration_delay.timeout_seconds=", delay.Seconds()))
}

// newHoldingLab has the nodes a and b behind an NLB, whose targets drain for the given time.
func newHoldingLab(t *testing.T, delay time.Duration, config string) (*lab.Lab, *v1.Service) {
	l := newLab(t)
	l.Gateway.Intercept((&gateway.TargetLife{Draining: delay}).Intercept)
	l.AddControlPlane("control-plane")
	l.AddWorker("a")
	l.AddWorker("b")
	l.StartController(lab.Controller{Config: l.AllowHolds() + config})
	service := l.CreateService("web", lab.AsNLB, drainsFor(delay))
	l.WaitForTargets(service, "a", "b")
	l.WaitForHoldPod("a")
	l.WaitForHoldPod("b")
	return l, service
}

func TestADrainThatIsGivenUpPutsTheNodeBack(t *testing.T) {
	l, service := newHoldingLab(t, time.Hour, "")
	l.AddWorker("karpenters", lab.Label("karpenter.sh/nodepool", "default"))
	l.WaitForTargets(service, "a", "b", "karpenters")

	t.Log("neither a cordon nor an eviction alone removes a node")
	equal(t, "cordon", l.Kubectl("cordon", "a").Wait(), 0)
	first := l.HoldPod("b")
	must(0, l.Kube.CoreV1().Pods(lab.HoldNamespace).Delete(t.Context(), first.Name, metav1.DeleteOptions{}))(t)
	equal(t, "the pod is replaced", l.WaitForHoldPod("b").UID != first.UID, true)
	ended := l.HoldPod("b")
	ended.Status.Phase = v1.PodSucceeded
	must(l.Kube.CoreV1().Pods(lab.HoldNamespace).UpdateStatus(t.Context(), ended, metav1.UpdateOptions{}))(t)
	l.WaitUntil("a new pod after a reboot", func() error { return errorUnless(l.WaitForHoldPod("b").UID != ended.UID) })
	l.WaitForQuiet()
	equal(t, "deregistrations", l.Gateway.Calls().Where(func(call gateway.Call) bool {
		return call.Action == "DeregisterTargets"
	}).String(), "")
	for _, node := range []string{"control-plane", "karpenters"} {
		equal(t, "a standing hold on "+node, l.HoldPod(node) != nil ||
			l.Node(node).Annotations[autoscalerAnnotation] != "", false)
	}

	drain := l.Kubectl("drain", "a")
	l.WaitForTargets(service, "b", "karpenters")
	l.WaitForDrainReason("a", "Draining")
	equal(t, "kubectl drain is waiting", drain.Running(), true)
	drain.Kill()
	equal(t, "uncordon", l.Kubectl("uncordon", "a").Wait(), 0)
	l.WaitForTargets(service, "a", "b", "karpenters")
	l.WaitForDrainReason("a", "")
	l.WaitForHoldPod("a")
}

func TestAHoldEndsAfterMaxHold(t *testing.T) {
	l, _ := newHoldingLab(t, time.Hour, "MaxHold = 4s\n")
	pod := l.HoldPod("a")
	// These two are what a kubelet goes by when the controller is dead.
	equal(t, "grace period", *pod.Spec.TerminationGracePeriodSeconds, 4)
	equal(t, "preStop sleep", pod.Spec.Containers[0].Lifecycle.PreStop.Sleep.Seconds, 4)
	equal(t, "kubectl drain", l.Kubectl("drain", "a").Wait(), 0)
	l.WaitForDrainReason("a", "Draining")
	l.WaitUntil("the autoscaler to be let go", func() error {
		if l.Node("a").Annotations[autoscalerAnnotation] != "" {
			return errors.New("the annotation is still there")
		}
		return nil
	})
	equal(t, "a second pod", l.HoldPod("a") != nil, false)
}

func TestDrainCommand(t *testing.T) {
	l, service := newHoldingLab(t, 2*time.Second, "")
	run := func(exitCode int, args ...string) string {
		t.Helper()
		command := l.Command(append([]string{"drain"}, args...)...)
		equal(t, fmt.Sprint("exit code of ", args), command.Wait(), exitCode)
		return strings.Join(strings.Fields(command.Log()), " ")
	}
	progress := run(0, "a")
	contains(t, "the output", progress, "draining from default/web")
	contains(t, "the output", progress, "a is drained.")
	contains(t, "the output for the last node", run(1, "b", "--timeout=3s"),
		"b is not drained after 3s: kept by default/web, because no other node is left.")
	contains(t, "the output as JSON", run(1, "b", "--timeout=0", "-o", "json"), `"drained": false, "reason": "Kept"`)
	contains(t, "the output for a typo", run(2, "c"), `"c" not found`)

	run(0, "a", "--undo")
	run(0, "b", "--undo")
	l.WaitForTargets(service, "a", "b")
	l.WaitForDrainReason("a", "")
}
