package inspect

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/drain"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// drainRequested is the drain annotation's value when a command has set it.
const drainRequested = "requested"

// DrainState is how far a node has got with leaving its load balancers. Its JSON is a stable format.
type DrainState struct {
	Node    string `json:"node"`
	Drained bool   `json:"drained"`
	// Reason and Message are the condition's, and are empty while the node has none.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// RequestDrain asks the controller to take a node out of every load balancer.
func RequestDrain(ctx context.Context, client kubernetes.Interface, node string) error {
	return kube.AnnotateNode(ctx, client, node, nodefilter.DrainAnnotation, drainRequested)
}

// UndoDrain takes the request back.
func UndoDrain(ctx context.Context, client kubernetes.Interface, node string) error {
	return kube.AnnotateNode(ctx, client, node, nodefilter.DrainAnnotation, "")
}

// ReadDrain returns what the controller says of a node.
func ReadDrain(ctx context.Context, client kubernetes.Interface, name string) (DrainState, error) {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return DrainState{Node: name}, err
	}
	condition := nodefilter.Drained(node)
	return DrainState{name, condition.Status == v1.ConditionTrue, condition.Reason, condition.Message}, nil
}

func (c checkup) checkHolds(ctx context.Context, check *Check) error {
	config := c.view.Config.Draining
	if !config.HoldNodes {
		check.Add(Warn, "Nodes are not held, so kubectl drain, Karpenter and the autoscaler can terminate one "+
			"while it still carries connections",
			"Set [Draining] HoldNodes = true, and grant what docs/draining.md lists.")
		return nil
	}
	if c.view.Kubernetes == nil {
		return nil
	}
	var slower []string
	for _, service := range c.Services() {
		if longest := c.parse(service).LongestDraining(); longest > config.MaxHold {
			slower = append(slower, fmt.Sprintf("%s (%v)", kube.KeyOf(service), longest))
		}
	}
	check.addFor(slower, Warn,
		"The hold will end too soon, after "+config.MaxHold.String()+", for these Services, which drain for longer",
		"Raise [Draining] MaxHold, or shorten their deregistration delay or connection draining timeout.")
	pods, err := c.view.Kubernetes.CoreV1().Pods(config.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: drain.PodSelector})
	if err != nil {
		check.Add(Skipped, "The hold pods are not checked: "+err.Error(), "Use a kubeconfig that may list them.")
		return nil
	}
	running := sets.New[string]()
	for _, pod := range pods.Items {
		if pod.Status.Phase == v1.PodRunning {
			running.Insert(pod.Spec.NodeName)
		}
	}
	var unheld []string
	for _, node := range c.nodes {
		filter := c.view.Config.NodeFilter
		if drain.NeedsStandingPod(filter, node) && !nodefilter.IsLeaving(filter, node) && !running.Has(node.Name) {
			unheld = append(unheld, node.Name)
		}
	}
	check.addFor(unheld, Warn, "kubectl drain would not wait for these nodes, which have no running hold pod",
		"Read the events in the namespace "+config.Namespace+"; [Draining] Image may not be pullable there.")
	check.Otherwise("Nodes are held for up to " + config.MaxHold.String())
	return nil
}
