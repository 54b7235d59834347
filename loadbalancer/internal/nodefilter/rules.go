package nodefilter

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// Reason names the first rule that a node fails.
type Reason string

// The reasons.
const (
	NodeDeleting       Reason = "NodeDeleting"
	ExcludeLabel       Reason = "ExcludeLabel"
	SelectorMismatch   Reason = "SelectorMismatch"
	NoProviderID       Reason = "NoProviderID"
	NotEC2             Reason = "NotEC2"
	NotInCluster       Reason = "NotInCluster"
	InstanceNotRunning Reason = "InstanceNotRunning"
	InstanceUnknown    Reason = "InstanceUnknown"
	RejectedByELB      Reason = "RejectedByELB"
	NoLocalPod         Reason = "NoLocalPod"
	ControlPlane       Reason = "ControlPlane"
	Departing          Reason = "Departing"
	Cordoned           Reason = "Cordoned"
	NotReady           Reason = "NotReady"
	OverQuota          Reason = "OverQuota"
	// NoNode is no rule: it stands for the reason of a registered instance that no Node claims.
	NoNode Reason = "NoNode"
)

type rule struct {
	reason Reason
	// soft rules yield to the safety rules.
	soft bool
	// joiningOnly rules let a registered node stay.
	joiningOnly bool
	// leaving rules are those by which a Node asks to go, for every Service.
	leaving bool
	// cause says why a node fails the rule, or is empty. It is nil where only the Service can tell.
	cause func(*subject) string
	fix   string
}

// rules are in the order in which they are tried.
var rules = []rule{
	{
		reason: NodeDeleting, leaving: true,
		cause: func(s *subject) string {
			return when(s.DeletionTimestamp != nil, "the Node has a deletion timestamp")
		},
		fix: "Nothing: the Node is going. Its instance returns if it registers again.",
	}, {
		reason: ExcludeLabel, leaving: true,
		cause: func(s *subject) string { return exclusion(s.Node) },
		fix:   "Remove the label, or set it to false.",
	}, {
		reason: SelectorMismatch,
		cause:  func(s *subject) string { return s.mismatch.cause },
		fix: "Label the node, or change the annotation target-node-labels or target-node-selector, " +
			"or [NodeFilter] Selector.",
	}, {
		reason: NoProviderID,
		cause: func(s *subject) string {
			return when(s.provider == providerid.Empty, "spec.providerID is not set yet")
		},
		fix: "Start the kubelet with --cloud-provider=external, and the ID follows. " +
			"The controller's log says why if it does not.",
	}, {
		reason: NotEC2,
		cause:  (*subject).otherProvider,
		fix:    "Nothing: only EC2 instances can be targets.",
	}, {
		reason: NotInCluster,
		cause:  (*subject).outsideCluster,
		fix:    "Give the instance the cluster's tag. It must also be in the cluster's VPC.",
	}, {
		reason: InstanceNotRunning,
		cause:  (*subject).notRunning,
		fix:    "Start the instance.",
	}, {
		reason: InstanceUnknown, joiningOnly: true,
		cause: (*subject).notSeenRunning,
		fix: "Wait: EC2 is asked again by itself. " +
			"If this lasts, check the provider ID, the region and ec2:DescribeInstances.",
	}, {
		reason: RejectedByELB, joiningOnly: true,
		fix: "Replace the instance if ELB does not support its type. Otherwise wait: it is tried again by itself.",
	}, {
		reason: NoLocalPod,
		fix:    "Run one of the Service's pods on the node, or set healthcheck-port to a TCP port of the pods.",
	},
	{
		reason: ControlPlane, soft: true,
		cause: func(s *subject) string { return s.controlPlaneMark },
		fix: "Set the annotation control-plane-nodes: always, or [NodeFilter] ControlPlaneNodes = always. " +
			"This has no effect while the cloud config says never.",
	}, {
		reason: Departing, soft: true, leaving: true,
		cause: func(s *subject) string { return s.marks.departure(s.Node) },
		fix:   "Remove the taint or annotation if the node is staying.",
	}, {
		reason: Cordoned, soft: true, leaving: true,
		cause: func(s *subject) string {
			return when(s.config.ExcludeCordoned && s.Spec.Unschedulable, "spec.unschedulable, with ExcludeCordoned")
		},
		fix: "Uncordon the node, or turn [NodeFilter] ExcludeCordoned off.",
	}, {
		reason: NotReady, soft: true, joiningOnly: true,
		cause: (*subject).notReady,
		fix:   "Make the node Ready. Once it has joined, readiness is left to the health check.",
	}, {
		reason: OverQuota,
		fix: "Raise [NodeFilter] MaxTargets and the account's ELB quota, " +
			"or narrow the Service's nodes with a selector.",
	},
}

func when(fails bool, cause string) string {
	if fails {
		return cause
	}
	return ""
}

// position returns the place of a reason's rule in the table, or -1.
func position(reason Reason) int {
	return slices.IndexFunc(rules, func(r rule) bool { return r.reason == reason })
}

// Reasons returns the reason of every rule, in order.
func Reasons() []Reason {
	reasons := make([]Reason, len(rules))
	for i := range rules {
		reasons[i] = rules[i].reason
	}
	return reasons
}

// Fix says how to make a target of a node that is excluded for this reason.
func (r Reason) Fix() string {
	if r == NoNode {
		return "Nothing: the controller deregisters it."
	}
	return rules[position(r)].fix
}
