// Package nodefilter decides which nodes stand behind a load balancer. It is
// pure, and it is the only source of the Targets that registration accepts.
package nodefilter

// Exception says why a node is a target although it fails a soft rule.
type Exception string

// The exceptions.
const (
	HoldsEndpoint    Exception = "it holds an endpoint of the Service"
	OnlyEndpoints    Exception = "no other target holds an endpoint of the Service"
	EndpointsUnknown Exception = "the Service's endpoints cannot be read"
	LastResort       Exception = "no other node is left"
	LastHealthy      Exception = "no other target is healthy yet"
	// HealthUnread asks the caller to read health, and to evaluate again.
	HealthUnread Exception = "the health of the other targets could not be read"
)

// Verdict is the decision about one node.
type Verdict struct {
	Node *Node
	// Reason is empty when the node fails no rule. A target with a Reason has an Exception.
	Reason    Reason
	Exception Exception
	Target    bool

	cause      string
	labelKey   string
	registered bool
	soft       bool
}

// Detail names the label, taint or tag behind the reason, and any exception.
func (v Verdict) Detail() string {
	if v.Exception != "" {
		return v.cause + "; a target because " + string(v.Exception)
	}
	return v.cause
}

// Has returns, for a node that fails a selector, the value that it has instead, as " has key=value".
func (v Verdict) Has() string {
	if value, labelled := v.Node.labels[v.labelKey]; labelled {
		return " has " + v.labelKey + "=" + value
	}
	return ""
}

func (v *Verdict) admit(why Exception) { v.Target, v.Exception = true, why }

// Result is the decision about every node.
type Result struct {
	// Verdicts are in order of node name.
	Verdicts []Verdict
	Targets  Targets
}
