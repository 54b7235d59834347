package traffic

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// A tool begins to remove a node, and returns the test for whether it would terminate the instance now.
// kubectl and drain are the real programs. The others act as Karpenter 1.14 and the autoscaler 1.36 do.
type tool func(c *cluster, node string) (terminates func() bool)

const (
	karpenterTaint = "karpenter.sh/disrupted"
	// settling is how long Karpenter and the autoscaler wait after their taint.
	settling = 5 * time.Second
)

func (c *cluster) succeeds(process *lab.Process) func() bool {
	return func() bool {
		if !process.Running() && process.Wait() != 0 {
			c.t.Fatalf("the tool has failed: %s", process.Log())
		}
		return !process.Running()
	}
}

func kubectlDrain(c *cluster, node string) func() bool { return c.succeeds(c.Kubectl("drain", node)) }

func drainCommand(c *cluster, node string) func() bool { return c.succeeds(c.Command("drain", node)) }

func (c *cluster) podsOn(node string) []v1.Pod {
	pods, err := c.Kube.CoreV1().Pods("").List(c.t.Context(),
		metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	c.must(err)
	return pods.Items
}

func (c *cluster) evict(pod v1.Pod) {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	if err := c.Kube.CoreV1().Pods(pod.Namespace).EvictV1(c.t.Context(), eviction); !apierrors.IsNotFound(err) {
		c.must(err)
	}
}

// karpenter waits for every pod that does not tolerate its taint and is not a Node's.
func karpenter(c *cluster, node string) func() bool {
	if len(c.podsOn(node)) > 0 {
		c.t.Errorf("Karpenter would never find %s empty", node)
	}
	c.EditNode(node, lab.Taint(karpenterTaint), lab.Label(v1.LabelNodeExcludeBalancers, "karpenter"))
	began := time.Now()
	tolerates := func(t v1.Toleration) bool {
		return (t.Key == "" || t.Key == karpenterTaint) && t.Effect != v1.TaintEffectNoExecute
	}
	isNode := func(owner metav1.OwnerReference) bool { return owner.Kind == "Node" }
	return func() bool {
		waits := time.Since(began) < settling
		for _, pod := range c.podsOn(node) {
			if !slices.ContainsFunc(pod.Spec.Tolerations, tolerates) &&
				!slices.ContainsFunc(pod.OwnerReferences, isNode) {
				waits = true
				c.evict(pod)
			}
		}
		return !waits
	}
}

// autoscaler removes an empty node. It heeds a delay annotation only if it saw one before its own taint.
func autoscaler(c *cluster, node string) func() bool {
	isDelayed := func() bool {
		for key := range c.Node(node).Annotations {
			if strings.HasPrefix(key, "delay-deletion.cluster-autoscaler.kubernetes.io/") {
				return true
			}
		}
		return false
	}
	wasDelayed, began := isDelayed(), time.Now()
	c.EditNode(node, lab.Taint("ToBeDeletedByClusterAutoscaler"), func(n *v1.Node) { n.Spec.Unschedulable = true })
	return func() bool {
		if time.Since(began) < settling {
			return false
		}
		for _, pod := range c.podsOn(node) {
			if pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] != "true" {
				c.t.Fatalf("the autoscaler would give up on %s, for the pod %s", node, pod.Name)
			}
			c.evict(pod)
		}
		return !wasDelayed || !isDelayed() || time.Since(began) > settling+2*time.Minute
	}
}

// remove has each tool remove the node that bears its name, all at once.
func (c *cluster) remove(tools map[string]tool) {
	pending := map[string]func() bool{}
	for node, begin := range tools {
		pending[node] = begin(c, node)
	}
	for began := time.Now(); len(pending) > 0; time.Sleep(250 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			c.t.Fatalf("%d nodes are still held", len(pending))
		}
		for node, terminates := range pending {
			if terminates() {
				c.terminate(node)
				c.t.Logf("%s is terminated after %v", node, time.Since(began).Round(time.Second))
				delete(pending, node)
			}
		}
	}
}
