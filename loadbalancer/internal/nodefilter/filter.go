package nodefilter

import (
	"slices"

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
	// OnlyWithPods is for a Local Service whose health check cannot tell which nodes have its pods.
	OnlyWithPods bool
}

// Health is what AWS says of a registered instance. It is zero for any other.
type Health uint8

// The states of health.
const (
	HealthUnknown Health = iota + 1
	Starting
	Healthy
	Unhealthy
	// MaybeStarting is a guess at a new target whose health IAM hides.
	MaybeStarting
)

func (h Health) String() string {
	return [...]string{"", "unknown", "initial", "healthy", "unhealthy", "initial"}[h]
}

// Input is one Service and its load balancer.
type Input struct {
	Selection
	// Registered holds the instances that any target group has now.
	Registered sets.Set[string]
	// Health holds, for each target group in use, its instances' health. It is nil unless freshly read.
	Health []map[string]Health
	// Rejected holds ELB's message for each instance that it lately refused.
	Rejected map[string]string
	// EndpointNodes names the nodes with a serving endpoint. It is nil when they cannot be read.
	EndpointNodes sets.Set[string]
	Quota         Quota
}

// Evaluate is the node filter.
func Evaluate(nodeList *NodeList, in Input) Result {
	service := serviceRules{Input: in, selector: newSelection(in.Selector), controlPlane: nodeList.controlPlane}
	if in.ControlPlane != "" && nodeList.controlPlane != cloudconfig.ControlPlaneNever {
		service.controlPlane = in.ControlPlane
	}
	verdicts := make([]Verdict, len(nodeList.nodes))
	for i := range nodeList.nodes {
		verdicts[i] = service.judge(&nodeList.nodes[i])
	}
	keepOnlyEndpoints(verdicts, in.EndpointNodes)
	admitLastResort(verdicts)
	applyQuota(verdicts, in)
	keepLastHealthy(verdicts, in.Health)
	return Result{Verdicts: verdicts, Targets: newTargets(verdicts, in.Rejected)}
}

// The rules in which a Service has a say.
var (
	selectorRule     = position(SelectorMismatch)
	rejectedRule     = position(RejectedByELB)
	localPodRule     = position(NoLocalPod)
	controlPlaneRule = position(ControlPlane)
	noRule           = len(rules)
)

type serviceRules struct {
	Input
	selector     selection
	controlPlane cloudconfig.ControlPlaneMode
}

func (r *serviceRules) judge(node *Node) Verdict {
	registered := r.Registered.Has(node.InstanceID)
	failed := r.firstFailure(node, registered)
	if failed.rule == noRule {
		return Verdict{Node: node, Target: true, registered: registered}
	}
	forbidden := failed.rule == controlPlaneRule && r.controlPlane == cloudconfig.ControlPlaneNever
	verdict := Verdict{
		Node: node, Reason: rules[failed.rule].reason, cause: failed.cause, labelKey: failed.labelKey,
		registered: registered, soft: rules[failed.rule].soft && !forbidden,
	}
	switch {
	case verdict.Reason == NodeDeleting && registered && r.mayServeUntilEvicted(node):
		verdict.soft = true
	case !verdict.soft || !r.Local:
	case r.EndpointNodes.Has(node.Name):
		verdict.admit(HoldsEndpoint)
	case r.EndpointNodes == nil && registered:
		verdict.admit(EndpointsUnknown)
	}
	return verdict
}

// mayServeUntilEvicted reports whether a node that is being deleted may have pods that only it can reach.
// Karpenter also gives such a node the exclude label, and may then wait for long to evict them.
func (r *serviceRules) mayServeUntilEvicted(node *Node) bool {
	cannotServe := func(f failure) bool {
		rule := rules[f.rule]
		return !rule.soft && !rule.leaving && !rule.joiningOnly
	}
	mayHavePod := r.EndpointNodes == nil || r.EndpointNodes.Has(node.Name)
	isForbidden := node.fails(ControlPlane) && r.controlPlane == cloudconfig.ControlPlaneNever
	return r.Local && mayHavePod && !isForbidden && !slices.ContainsFunc(node.failures, cannotServe) &&
		r.ownFailure(node, true).rule == noRule
}

func (r *serviceRules) firstFailure(node *Node, registered bool) failure {
	own := r.ownFailure(node, registered)
	for _, failed := range node.failures {
		switch {
		case failed.rule > own.rule:
			return own
		case registered && rules[failed.rule].joiningOnly:
		case failed.rule == controlPlaneRule && r.controlPlane == cloudconfig.ControlPlaneAlways:
		default:
			return failed
		}
	}
	return own
}

// ownFailure tries the rules that only the Service can tell.
func (r *serviceRules) ownFailure(node *Node, registered bool) failure {
	switch found := r.selector.check(node.labels); {
	case found.cause != "":
		return failure{selectorRule, found.cause, found.labelKey}
	case r.lacksPod(node, registered):
		return failure{rule: localPodRule, cause: "it has none of the Service's pods, and would pass the health check"}
	case registered:
	case r.Unreadable:
		return failure{rule: selectorRule, cause: "the Service's node selection cannot be read"}
	case r.Rejected[node.InstanceID] != "":
		return failure{rule: rejectedRule, cause: r.Rejected[node.InstanceID]}
	}
	return failure{rule: noRule}
}

// lacksPod lets the last nodes stay while there is no pod at all: the next is likely to start on one of them.
func (r *serviceRules) lacksPod(node *Node, registered bool) bool {
	return r.OnlyWithPods && r.EndpointNodes != nil && !r.EndpointNodes.Has(node.Name) &&
		(!registered || r.EndpointNodes.Len() > 0)
}
