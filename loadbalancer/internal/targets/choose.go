package targets

import (
	"iter"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

// Backend chooses the targets of one type. It is Nodes, Pods or None.
type Backend interface {
	// Reads says what Choose needs of the Service's endpoints.
	Reads() EndpointUse
	// Choose is the one call of the filter.
	Choose(Input) Choice
}

// EndpointUse is how much a Backend needs to know of a Service's endpoints.
type EndpointUse int

// The values of EndpointUse.
const (
	NoEndpoints EndpointUse = iota
	EndpointNodes
	AllEndpoints
)

// Input is all that decides who stands in some target groups of one load balancer.
type Input struct {
	Nodes *nodefilter.NodeList
	// EndpointNodes names the nodes with a serving endpoint. It and Endpoints are nil when they cannot be read.
	EndpointNodes sets.Set[string]
	Endpoints     []podfilter.Endpoint
	VPCRanges     []netip.Prefix
	// PodsAreHidden says that RBAC hides the Pods behind them, and StillRuns whether an earlier endpoint's pod does.
	PodsAreHidden bool
	StillRuns     func(*podfilter.Endpoint) bool
	// Earlier is what the last choice has left for this one.
	Earlier Earlier

	// OthersStart is the ShortestStart of all bindings. LeastGateInterval keeps their reads within a share of ELB's
	// rate.
	OthersStart, LeastGateInterval time.Duration

	// Name and Zones are the load balancer's.
	Name   string
	Zones  []string
	Groups TargetGroups
	// Owned are the only targets that may be removed from them. With nil, any may.
	Owned sets.Set[Target]
	// Planned are those that the Service's ports ask for, if room is to be made for them.
	Planned       TargetGroups
	HealthIsFresh bool
	// RemoveOnly keeps new targets out of the groups in use.
	RemoveOnly bool

	MaxTargets int
	Refusals   Refusals
	Now        time.Time
}

// Earlier is what one choice notes for the next. Losing it makes old targets leave sooner, and costs reads.
type Earlier struct {
	// ShortestStart is the least time that a waiting pod has taken to turn healthy, or 0 if none has.
	ShortestStart time.Duration
	// Endpoints are those that were targets, or were still registered.
	Endpoints []*podfilter.Endpoint
}

// Verdicts is what a filter has said of every node or pod.
type Verdicts interface {
	// Len returns the number of instances or addresses that are targets.
	Len() int
	// Zones returns those that have a target.
	Zones() sets.Set[string]
	// Held returns the instances or addresses that are targets only by this exception.
	Held(why nodefilter.Exception) []string
	// Crowded reports whether the filter left some out for a quota.
	Crowded() bool
	// Placements yields where each target is.
	Placements() iter.Seq[Placement]
	// PortsBehind returns those that a listener's traffic goes to, given the port of its target group.
	PortsBehind(servicePort, groupPort int32) []int32

	// NodeDrains returns where each leaving node stands in these groups.
	NodeDrains(TargetGroups) NodeDrains
	// Gates returns where the waiting pods stand in these groups, or nil if no pod waits for them.
	Gates(TargetGroups, GatePolicy) Gates
	// GateCheckIn returns how long it is until health must be read for a gate, and whether any waits for that.
	GateCheckIn(groups TargetGroups, policy GatePolicy, now time.Time) (wait time.Duration, waiting bool)
	// ForNext returns what the next choice needs of this one.
	ForNext() Earlier
	// MayBeInNewSubnet reports whether an address that is to join is in none of the subnets that are known.
	MayBeInNewSubnet() bool

	// Describe returns each instance's node or each address's pod, with the reason if it is no target.
	Describe(ids []string) []string
	// Excluded counts the nodes that are no targets.
	Excluded() map[nodefilter.Reason]int
	// Summary says how many targets there are.
	Summary() string
	// Warnings returns what is odd about the targets.
	Warnings(Surroundings) []event.Warning

	changeOf(TargetGroup) Change
}

// Placement is where a target is, as far as its security groups go.
type Placement struct {
	Name string
	Node *nodefilter.Node
	// Pod is set if the target's network interface may have other groups than its node's.
	Pod *podfilter.Endpoint
	// IsUnknown says that it could have any group.
	IsUnknown bool
}

// Choice is who stands in some target groups of one load balancer.
type Choice struct {
	Verdicts
	Nodes *nodefilter.NodeList
	// Joining and Leaving are the instances or addresses by which the groups as a whole change, in order.
	Joining, Leaving []string

	registered int
	removeOnly bool
	owned      sets.Set[Target]
}

// Unwanted returns the registered instances or addresses that leave now, or will once health allows.
func (c Choice) Unwanted() sets.Set[string] {
	return sets.New(slices.Concat(c.Leaving, c.Held(nodefilter.HealthUnread), c.Held(nodefilter.LastHealthy))...)
}

// CanRemove reports whether some target can be deregistered before any other is registered.
func (c Choice) CanRemove() bool {
	return len(c.Leaving) > 0 && (len(c.Leaving) < c.registered || len(c.Joining) == 0)
}
