package nodefilter

// NoNode is no rule: it stands for the reason of a registered instance that no Node claims.
const NoNode Reason = "NoNode"

var fixes = map[Reason]string{
	NodeDeleting:       "Nothing: the Node is going. Its instance returns if it registers again.",
	ExcludeLabel:       "Remove the label, or set it to false.",
	SelectorMismatch:   "Label the node, or change the annotation target-node-labels or target-node-selector, or [NodeFilter] Selector.",
	NoProviderID:       "Start the kubelet with --cloud-provider=external, and the ID follows. The controller's log says why if it does not.",
	NotEC2:             "Nothing: only EC2 instances can be targets.",
	NotInCluster:       "Give the instance the cluster's tag. It must also be in the cluster's VPC.",
	InstanceNotRunning: "Start the instance.",
	InstanceUnknown:    "Wait: EC2 is asked again by itself. If this lasts, check the provider ID, the region and ec2:DescribeInstances.",
	RejectedByELB:      "Replace the instance if ELB does not support its type. Otherwise wait: it is tried again by itself.",
	ControlPlane:       "Set the annotation control-plane-nodes: always, or [NodeFilter] ControlPlaneNodes = always; a cluster's never wins.",
	Departing:          "Remove the taint if the node is staying.",
	Cordoned:           "Uncordon the node, or turn [NodeFilter] ExcludeCordoned off.",
	NotReady:           "Make the node Ready. Once it has joined, readiness is left to the health check.",
	OverQuota:          "Raise [NodeFilter] MaxTargets and the account's ELB quota, or narrow the Service's nodes with a selector.",
	NoNode:             "Nothing: the controller deregisters it.",
}

// Fix says how to make a target of a node that is excluded for this reason.
func (r Reason) Fix() string { return fixes[r] }
