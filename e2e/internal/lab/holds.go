package lab

import (
	"errors"
	"fmt"
	"path/filepath"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HoldNamespace is the one in the shipped manifests.
const HoldNamespace = "aws-elb-hold"

// AllowHolds applies the shipped RBAC for holding nodes, and returns the config that turns that on.
func (l *Lab) AllowHolds() string {
	l.t.Helper()
	l.Apply(filepath.Join(l.shared.Root, "deploy", "static-pod", "rbac-hold.yaml"))
	return "[Draining]\nHoldNodes = true\nImage = localhost/hold\n"
}

// HoldPod returns a node's hold pod, or nil.
func (l *Lab) HoldPod(node string) *v1.Pod {
	l.t.Helper()
	pod, err := l.Kube.CoreV1().Pods(HoldNamespace).Get(l.ctx, "hold-"+node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	must(l.t, err)
	return pod
}

// WaitForHoldPod waits until a node has one that is not ending.
func (l *Lab) WaitForHoldPod(node string) (pod *v1.Pod) {
	l.t.Helper()
	l.WaitUntil("the hold pod of "+node, func() error {
		if pod = l.HoldPod(node); pod == nil || pod.DeletionTimestamp != nil {
			return errors.New("there is none, or it is ending")
		}
		return nil
	})
	return pod
}

// WaitForDrainReason waits for the reason of a node's condition LoadBalancersDrained, which is "" without one.
func (l *Lab) WaitForDrainReason(node, reason string) {
	l.t.Helper()
	l.WaitUntil("the condition of "+node, func() error {
		var found v1.NodeCondition
		for _, condition := range l.Node(node).Status.Conditions {
			if condition.Type == "LoadBalancersDrained" {
				found = condition
			}
		}
		if found.Reason != reason {
			return fmt.Errorf("its reason is %q (%s), want %q", found.Reason, found.Message, reason)
		}
		return nil
	})
}

// Kubectl starts kubectl as a cluster administrator.
func (l *Lab) Kubectl(args ...string) *Process {
	l.t.Helper()
	return l.Start(l.adminEnvironment(), l.shared.Program(l.t, "kubectl"), args...)
}

// Command starts a command of the binary under test, as a cluster administrator.
func (l *Lab) Command(args ...string) *Process {
	l.t.Helper()
	return l.Start(l.adminEnvironment(), l.Binary(), args...)
}

func (l *Lab) adminEnvironment() []string {
	return []string{"KUBECONFIG=" + l.Kubeconfig("admin", "system:masters")}
}
