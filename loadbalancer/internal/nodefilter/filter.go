package nodefilter

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// Selection is what a Service asks of the filter.
type Selection struct {
	// Selector is nil when the Service has none.
	Selector labels.Selector
	// Unreadable says that the Service's selectors are malformed. Registered
	// nodes pass them, and no other does.
	Unreadable bool
	// ControlPlane overrides the cluster's mode, unless empty or that is "never".
	ControlPlane cloudconfig.ControlPlaneMode
	// Local is externalTrafficPolicy: Local.
	Local bool
}

// Health is what AWS says of a registered instance.
type Health string

// The states of health.
const (
	HealthUnknown Health = "unknown"
	Starting      Health = "initial"
	Healthy       Health = "healthy"
	Unhealthy     Health = "unhealthy"
)

// Input is one Service and its load balancer.
type Input struct {
	Selection
	// Registered holds the instances that are targets now.
	Registered map[string]Health
	// Rejected holds ELB's message for each instance that it lately refused.
	Rejected map[string]string
	// EndpointNodes names the nodes with a serving endpoint. It is nil when they cannot be read.
	EndpointNodes sets.Set[string]
	Quota         Quota
}

// Evaluate is the node filter.
func Evaluate(roster *Roster, in Input) Result {
	rules := serviceRules{Input: in, selector: newSelection(in.Selector), controlPlane: roster.controlPlane}
	if in.ControlPlane != "" && roster.controlPlane != cloudconfig.ControlPlaneNever {
		rules.controlPlane = in.ControlPlane
	}
	verdicts := make([]Verdict, len(roster.nodes))
	for i := range roster.nodes {
		verdicts[i] = rules.judge(&roster.nodes[i])
	}
	admitLastResort(verdicts)
	applyQuota(verdicts, in)
	needsHealth := keepLastHealthy(verdicts, in.Registered)
	return Result{Verdicts: verdicts, Targets: newTargets(verdicts, in.Rejected), NeedsHealth: needsHealth}
}

type serviceRules struct {
	Input
	selector     selection
	controlPlane cloudconfig.ControlPlaneMode
}

func (r *serviceRules) judge(node *Node) Verdict {
	_, registered := r.Registered[node.InstanceID]
	failed := r.firmFailure(node, registered)
	if failed.reason != "" {
		return Verdict{Node: node, Reason: failed.reason, cause: failed.cause, labelKey: failed.labelKey, registered: registered}
	}
	failed = r.softFailure(node, registered)
	verdict := Verdict{Node: node, Reason: failed.reason, cause: failed.cause, registered: registered, soft: failed.reason != ""}
	switch {
	case !verdict.soft:
		verdict.Target = true
	case r.Local && r.EndpointNodes.Has(node.Name):
		verdict.admit(HoldsEndpoint)
	case r.Local && r.EndpointNodes == nil && registered:
		verdict.admit(EndpointsUnknown)
	}
	return verdict
}

// firmFailure tries the rules that know no exception.
func (r *serviceRules) firmFailure(node *Node, registered bool) failure {
	if node.beforeSelector.reason != "" {
		return node.beforeSelector
	}
	if failed := r.selector.check(node.labels); failed.reason != "" {
		return failed
	}
	switch {
	case r.Unreadable && !registered:
		return failure{reason: SelectorMismatch, cause: "the Service's node selection cannot be read"}
	case node.afterSelector.reason != "":
		return node.afterSelector
	case !registered && node.notSeenRunning != "":
		return failure{reason: InstanceUnknown, cause: node.notSeenRunning}
	case !registered && r.Rejected[node.InstanceID] != "":
		return failure{reason: RejectedByELB, cause: r.Rejected[node.InstanceID]}
	case node.controlPlane != "" && r.controlPlane == cloudconfig.ControlPlaneNever:
		return failure{reason: ControlPlane, cause: node.controlPlane}
	}
	return failure{}
}

func (r *serviceRules) softFailure(node *Node, registered bool) failure {
	switch {
	case node.controlPlane != "" && r.controlPlane != cloudconfig.ControlPlaneAlways:
		return failure{reason: ControlPlane, cause: node.controlPlane}
	case node.departing != "":
		return failure{reason: Departing, cause: node.departing}
	case node.cordoned != "":
		return failure{reason: Cordoned, cause: node.cordoned}
	case node.notReady != "" && !registered:
		return failure{reason: NotReady, cause: node.notReady}
	}
	return failure{}
}
