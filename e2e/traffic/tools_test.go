//go:build linux

package traffic

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// A tool begins to remove a node, and returns the test for whether it would terminate the instance now.
// kubectl and drain are the real programs. The others act as Karpenter 1.14 and the autoscaler 1.36 do.
type tool func(s site, node string) (terminates func() bool)

const (
	karpenterTaint = "karpenter.sh/disrupted"
	// settling is how long Karpenter and the autoscaler wait after their taint.
	settling = 5 * time.Second
)

func (s site) succeeds(process *lab.Process) func() bool {
	return func() bool {
		if !process.Running() && process.Wait() != 0 {
			s.t.Fatalf("the tool has failed: %s", process.Log())
		}
		return !process.Running()
	}
}

func kubectlDrain(s site, node string) func() bool { return s.succeeds(s.Kubectl("drain", node)) }

func drainCommand(s site, node string) func() bool { return s.succeeds(s.Command("drain", node)) }

func (s site) podsOn(node string) []v1.Pod {
	pods, err := s.Kube.CoreV1().Pods("").List(s.t.Context(),
		metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	s.must(err)
	return pods.Items
}

func (s site) evict(pod v1.Pod) {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	if err := s.Kube.CoreV1().Pods(pod.Namespace).EvictV1(s.t.Context(), eviction); !apierrors.IsNotFound(err) {
		s.must(err)
	}
}

// karpenter waits for every pod that does not tolerate its taint and is not a Node's.
func karpenter(s site, node string) func() bool {
	if len(s.podsOn(node)) > 0 {
		s.t.Errorf("Karpenter would never find %s empty", node)
	}
	s.EditNode(node, lab.Taint(karpenterTaint), lab.Label(v1.LabelNodeExcludeBalancers, "karpenter"))
	began := time.Now()
	tolerates := func(t v1.Toleration) bool {
		return (t.Key == "" || t.Key == karpenterTaint) && t.Effect != v1.TaintEffectNoExecute
	}
	isNode := func(owner metav1.OwnerReference) bool { return owner.Kind == "Node" }
	return func() bool {
		waits := time.Since(began) < settling
		for _, pod := range s.podsOn(node) {
			if !slices.ContainsFunc(pod.Spec.Tolerations, tolerates) &&
				!slices.ContainsFunc(pod.OwnerReferences, isNode) {
				if waits = true; pod.Annotations["karpenter.sh/do-not-disrupt"] != "true" {
					s.evict(pod)
				}
			}
		}
		return !waits
	}
}

// autoscaler removes an empty node. It heeds a delay annotation only if it saw one before its own taint.
func autoscaler(s site, node string) func() bool {
	isDelayed := func() bool {
		for key := range s.Node(node).Annotations {
			if strings.HasPrefix(key, "delay-deletion.cluster-autoscaler.kubernetes.io/") {
				return true
			}
		}
		return false
	}
	wasDelayed, began := isDelayed(), time.Now()
	s.EditNode(node, lab.Taint("ToBeDeletedByClusterAutoscaler"), func(n *v1.Node) { n.Spec.Unschedulable = true })
	return func() bool {
		if time.Since(began) < settling {
			return false
		}
		for _, pod := range s.podsOn(node) {
			if pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] != "true" {
				s.t.Fatalf("the autoscaler would give up on %s, for the pod %s", node, pod.Name)
			}
			s.evict(pod)
		}
		return !wasDelayed || !isDelayed() || time.Since(began) > settling+2*time.Minute
	}
}

// realKarpenter hands the node to Karpenter, as though that had launched it, and deletes the Node.
func realKarpenter(s site, node string) func() bool {
	s.EditNode(node, lab.Label("karpenter.kwok.sh/kwoknodeclass", "default"),
		func(n *v1.Node) { n.Finalizers = []string{"karpenter.sh/termination"} })
	s.Apply(s.WriteFile(fmt.Appendf(nil, nodeClaim, node)))
	var conditions []string
	for _, kind := range []string{"Launched", "Registered", "Initialized"} {
		conditions = append(conditions, fmt.Sprintf(`{"type": %[1]q, "reason": %[1]q, "status": "True", "message": `+
			`"", "lastTransitionTime": %[2]q}`,
			kind, time.Now().UTC().Format(time.RFC3339)))
	}
	status := fmt.Sprintf(`{"status": {"nodeName": %q, "providerID": %q, "conditions": [%s]}}`, node,
		s.Node(node).Spec.ProviderID, strings.Join(conditions, ","))
	want(s, "kubectl's exit code",
		s.Kubectl("patch", "nodeclaim", node, "--subresource=status", "--type=merge", "--patch", status).Wait(), 0)
	process := s.Start([]string{"KUBECONFIG=" + s.Kubeconfig("karpenter", "system:masters"),
		"DISABLE_LEADER_ELECTION=true"},
		os.Getenv("LAB_KARPENTER"))
	s.WaitUntil("Karpenter to start", func() error {
		if !strings.Contains(process.Log(), `"Starting workers","controller":"node.termination"`) {
			return errors.New("it has not")
		}
		return nil
	})
	return s.succeeds(s.Kubectl("delete", "node", node))
}

const nodeClaim = `apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: %s, labels: {karpenter.sh/nodepool: default}, finalizers: [karpenter.sh/termination]}
spec: {nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}, requirements: []}
`

func (s site) defineKarpentersKinds() {
	want(s, "kubectl's exit code", s.Kubectl("create", "--filename", os.Getenv("LAB_KARPENTER_CRDS")).Wait(), 0)
	want(s, "kubectl's exit code", s.Kubectl("wait", "--for=condition=Established", "crd", "--all").Wait(), 0)
}

// remove has each tool remove its node, all at once.
func (s site) remove(tools map[*cluster.Node]tool) {
	pending := map[*cluster.Node]func() bool{}
	for node, begin := range tools {
		pending[node] = begin(s, node.Name)
	}
	for began := time.Now(); len(pending) > 0; time.Sleep(250 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			s.t.Fatalf("%d nodes are still held", len(pending))
		}
		for node, terminates := range pending {
			if terminates() {
				node.Terminate()
				s.t.Logf("%s is terminated after %v", node.Name, time.Since(began).Round(time.Second))
				delete(pending, node)
			}
		}
	}
}
