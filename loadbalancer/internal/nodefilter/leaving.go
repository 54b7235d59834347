package nodefilter

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// Names on a Node that users rely on.
const (
	// DrainAnnotation makes a node Departing, with any value but an empty one.
	DrainAnnotation = "cloud-provider-aws-elb/drain"
	// HoldPodEvicted is that annotation's value when the controller has set it, for a drain that evicts the pods.
	HoldPodEvicted = "hold-pod-evicted"
	// DrainedCondition is on a node only while it is leaving.
	DrainedCondition v1.NodeConditionType = "LoadBalancersDrained"
)

// IsLeaving reports whether the Node itself asks to be taken out of every load balancer.
func IsLeaving(config cloudconfig.NodeFilter, node *v1.Node) bool {
	s := &subject{Node: node, config: config, marks: newMarks(config)}
	return slices.ContainsFunc(rules, func(r rule) bool { return r.leaving && r.cause(s) != "" })
}

// MayServe reports whether a node could be a target of some Service, as far as its Node tells.
func MayServe(config cloudconfig.NodeFilter, node *v1.Node) bool {
	provider, _ := providerid.Parse(node.Spec.ProviderID)
	_, dedicated := newMarks(config).controlPlane(node, nil)
	return provider == providerid.EC2 && (!dedicated || config.ControlPlaneNodes == cloudconfig.ControlPlaneAlways)
}

// Drained returns the node's DrainedCondition, whose status is empty if it has none.
func Drained(node *v1.Node) v1.NodeCondition { return conditionOf(node, DrainedCondition) }

func conditionOf(node *v1.Node, kind v1.NodeConditionType) v1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return v1.NodeCondition{}
}

// Leaving returns the names of the nodes that are.
func (r *NodeList) Leaving() (names []string) {
	for i := range r.nodes {
		if r.nodes[i].IsLeaving() {
			names = append(names, r.nodes[i].Name)
		}
	}
	return names
}

// IsLeaving is as the function of that name.
func (n *Node) IsLeaving() bool {
	return slices.ContainsFunc(n.failures, func(f failure) bool { return rules[f.rule].leaving })
}

// IsEnding reports whether the node is leaving for good. The exclude label alone says nothing of that.
func (n *Node) IsEnding() bool {
	return n.fails(NodeDeleting) || n.fails(Departing) || n.fails(Cordoned)
}

// IsDrainedOnRequest reports whether someone has asked for no traffic on the node, while its pods stay.
func (n *Node) IsDrainedOnRequest() bool {
	return n.drainAnnotation != "" && n.drainAnnotation != HoldPodEvicted
}
