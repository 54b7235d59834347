package drain

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// The hold differs by tool:
//   - kubectl drain and the termination handler list pods once, after the cordon, so the pod must be standing.
//   - Karpenter lists pods every second, and takes a node with a standing pod for one that is not empty.
//     Its nodes get a pod only once they are leaving.
//   - The cluster autoscaler does not wait for the pod, and heeds only an annotation that is standing.
const (
	karpenterLabel       = "karpenter.sh/nodepool"
	autoscalerAnnotation = "delay-deletion.cluster-autoscaler.kubernetes.io/cloud-provider-aws-elb"

	// failedPodLife paces new pods for a kubelet that refuses them.
	failedPodLife = 5 * time.Minute
)

func isKarpenters(node *v1.Node) bool { return metav1.HasLabel(node.ObjectMeta, karpenterLabel) }

// NeedsStandingPod reports whether a node gets its hold pod before it is leaving.
func NeedsStandingPod(config cloudconfig.NodeFilter, node *v1.Node) bool {
	return !isKarpenters(node) && nodefilter.MayServe(config, node)
}

func (c *Controller) needsStandingHold(node *v1.Node) bool {
	return c.pods != nil && NeedsStandingPod(c.config.NodeFilter, node)
}

// holdStaying has a hold ready on a node that is not leaving, and notices when a drain begins.
func (c *Controller) holdStaying(ctx context.Context, node *v1.Node) error {
	standing := c.needsStandingHold(node)
	if err := c.delayAutoscaler(ctx, node, standing); err != nil || c.pods == nil {
		return err
	}
	switch pod, err := c.pods.on(node.Name); {
	case err != nil:
		return err
	case pod == nil && standing:
		return c.pods.create(ctx, node)
	case pod == nil:
		return nil
	case pod.DeletionTimestamp != nil:
		return c.followEviction(ctx, pod)
	case !standing || (c.pods.isOutdated(pod) && !node.Spec.Unschedulable):
		return c.pods.release(ctx, pod)
	case pod.Status.Phase == v1.PodSucceeded:
		// A graceful reboot of the node has ended it.
		return c.pods.release(ctx, pod)
	case pod.Status.Phase == v1.PodFailed:
		if wait := failedPodLife - c.clock.Since(pod.CreationTimestamp.Time); wait > 0 {
			c.queue.AddAfter(node.Name, wait)
			return nil
		}
		return c.pods.release(ctx, pod)
	}
	return nil
}

// followEviction takes an eviction from a cordoned node for a drain. After any other, the pod is replaced.
func (c *Controller) followEviction(ctx context.Context, pod *v1.Pod) error {
	// The cordon came first, but the cache may not have it yet.
	node, err := c.cluster.Client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	switch {
	case err != nil || nodefilter.IsLeaving(c.config.NodeFilter, node):
		return ignoreNotFound(err)
	case node.Spec.Unschedulable:
		klog.InfoS("Taking a node out of its load balancers, as its hold pod was evicted", "node", node.Name)
		return kube.AnnotateNode(ctx, c.cluster.Client, node.Name, nodefilter.DrainAnnotation,
			nodefilter.HoldPodEvicted)
	}
	return c.pods.release(ctx, pod)
}

// holdLeaving keeps the hold until the node is drained, or the hold has run out.
func (c *Controller) holdLeaving(ctx context.Context, node *v1.Node, leaving *leavingNode) error {
	if node.Annotations[nodefilter.DrainAnnotation] == nodefilter.HoldPodEvicted && !node.Spec.Unschedulable {
		klog.InfoS("Putting a node back, as its drain was given up", "node", node.Name)
		return kube.AnnotateNode(ctx, c.cluster.Client, node.Name, nodefilter.DrainAnnotation, "")
	}
	drained := leaving.state == targets.Drained
	left := c.config.Draining.MaxHold - c.clock.Since(leaving.since)
	delays := c.needsStandingHold(node) && !drained && left > 0
	if delays {
		c.queue.AddAfter(node.Name, left)
	}
	err := c.delayAutoscaler(ctx, node, delays)
	if c.pods == nil {
		return err
	}
	return errors.Join(err, c.keepPodOfLeaving(ctx, node, leaving))
}

func (c *Controller) keepPodOfLeaving(ctx context.Context, node *v1.Node, leaving *leavingNode) error {
	pod, err := c.pods.on(node.Name)
	drained := leaving.state == targets.Drained
	if err != nil {
		return err
	}
	if pod == nil && leaving.holding && !drained {
		klog.InfoS("A hold has ended before its node was drained", "node", node.Name)
		expiredHolds.Inc()
	}
	leaving.holding = !c.pods.holdsUntil(pod).IsZero() && !drained
	leaving.hadPod = leaving.hadPod || pod != nil
	switch {
	case pod == nil && !drained && !leaving.hadPod && isKarpenters(node):
		return c.pods.create(ctx, node)
	case pod != nil && drained:
		return c.pods.release(ctx, pod)
	case leaving.holding:
		// The kubelet ends the pod by then, unless it is dead.
		if left := c.pods.holdsUntil(pod).Sub(c.clock.Now()); left > 0 {
			c.queue.AddAfter(node.Name, left)
			return nil
		}
		return c.pods.release(ctx, pod)
	}
	return nil
}

func (c *Controller) releaseGoneNode(ctx context.Context, name string) error {
	if c.pods == nil {
		return nil
	}
	pod, err := c.pods.on(name)
	if pod == nil {
		return err
	}
	return c.pods.release(ctx, pod)
}

func (c *Controller) delayAutoscaler(ctx context.Context, node *v1.Node, delays bool) error {
	if metav1.HasAnnotation(node.ObjectMeta, autoscalerAnnotation) == delays {
		return nil
	}
	value := ""
	if delays {
		value = "until-drained"
	}
	return ignoreNotFound(kube.AnnotateNode(ctx, c.cluster.Client, node.Name, autoscalerAnnotation, value))
}
