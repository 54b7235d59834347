package targets

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Input is all that decides who stands behind one load balancer.
type Input struct {
	Roster    *nodefilter.Roster
	Selection nodefilter.Selection
	// EndpointNodes names the nodes with a serving endpoint. It is nil when they cannot be read.
	EndpointNodes sets.Set[string]
	// Endpoints are for pod targets, and are nil when they cannot be read.
	Endpoints []podfilter.Endpoint
	VPCRanges []netip.Prefix
	// ShortestStart is what the last choice's method of that name returned.
	ShortestStart time.Duration

	Wanted *spec.Spec
	// AppliesPorts makes room for the wanted ports. Otherwise only those that exist count: the edit may be refused.
	AppliesPorts bool
	// Name, Kind, Zones and Groups are the load balancer's.
	Name          string
	Kind          spec.Kind
	Zones         []string
	Groups        Groups
	HealthIsFresh bool
	// IsBeingAdopted says that its listeners and security groups may still be an earlier Service's.
	IsBeingAdopted bool

	MaxTargets int
	Refusals   Refusals
	Now        time.Time
}

// Choice is who stands behind one load balancer.
type Choice struct {
	// Result is empty if the targets are pods, and Pods is nil if they are not.
	nodefilter.Result
	Pods          *Pods
	Roster        *nodefilter.Roster
	EndpointNodes sets.Set[string]
	// Joining and Leaving are the instances or addresses by which the load balancer as a whole changes, in order.
	Joining, Leaving []string

	registered int
	rejected   map[string]string
	// isBeingAdopted keeps new targets out of the groups in use.
	isBeingAdopted bool
}

// Choose is the one call of the filters. Every sync gets its targets here.
func Choose(in Input) Choice {
	if in.Wanted.Pods {
		return choosePods(in)
	}
	registered := in.Groups.Registered()
	filterInput := nodefilter.Input{
		Selection: in.Selection, EndpointNodes: in.EndpointNodes,
		Registered: registered, Rejected: in.Refusals.messages(in.Now), Quota: in.quota(),
	}
	if in.HealthIsFresh {
		filterInput.Health = in.Groups.InUse().health()
	}
	choice := Choice{
		Result: nodefilter.Evaluate(in.Roster, filterInput),
		Roster: in.Roster, EndpointNodes: in.EndpointNodes, registered: registered.Len(),
		rejected: filterInput.Rejected, isBeingAdopted: in.IsBeingAdopted,
	}
	for node := range choice.Targets.Nodes() {
		if !registered.Has(node.InstanceID) && choice.Targets.MayJoin(node.InstanceID) {
			choice.Joining = append(choice.Joining, node.InstanceID)
		}
	}
	for id := range registered {
		if choice.Targets.Excludes(id) {
			choice.Leaving = append(choice.Leaving, id)
		}
	}
	slices.Sort(choice.Joining)
	slices.Sort(choice.Leaving)
	return choice
}

// Len returns the number of instances or addresses that are targets.
func (c Choice) Len() int {
	if c.Pods != nil {
		return c.Pods.addresses(func(v podfilter.Verdict) bool { return v.IsTarget }).Len()
	}
	return c.Targets.Len()
}

// Zones returns those that have a target.
func (c Choice) Zones() sets.Set[string] {
	zones := sets.New[string]()
	for node := range c.Targets.Nodes() {
		zones.Insert(node.Zone())
	}
	if c.Pods != nil {
		for pod := range c.Pods.All() {
			if pod.IsTarget {
				zones.Insert(c.ZoneOf(pod))
			}
		}
	}
	return zones
}

// ZoneOf returns "" for a pod whose zone is not known, or is of no account as its address is not the VPC's.
func (c Choice) ZoneOf(pod podfilter.Verdict) string {
	if podfilter.IsOutside(c.Pods.in.VPCRanges, pod.Address) {
		return ""
	}
	return cmp.Or(c.Roster.Named(pod.Node).Zone(), pod.Zone)
}

// Held returns the instances or addresses that are targets only by this exception.
func (c Choice) Held(why nodefilter.Exception) []string {
	if c.Pods != nil {
		return sets.List(c.Pods.addresses(func(v podfilter.Verdict) bool { return v.Exception == why }))
	}
	var ids []string
	for i := range c.Verdicts {
		if c.Verdicts[i].Exception == why {
			ids = append(ids, c.Verdicts[i].Node.InstanceID)
		}
	}
	return ids
}

// Unwanted returns the registered instances that leave now, or will once health allows.
func (c Choice) Unwanted() sets.Set[string] {
	return sets.New(slices.Concat(c.Leaving, c.Held(nodefilter.HealthUnread), c.Held(nodefilter.LastHealthy))...)
}

// CanRemove reports whether some instance can be deregistered before any other is registered.
func (c Choice) CanRemove() bool {
	return len(c.Leaving) > 0 && (len(c.Leaving) < c.registered || len(c.Joining) == 0)
}

// Crowded reports whether the filter left nodes out for a quota.
func (c Choice) Crowded() bool {
	return slices.ContainsFunc(c.Verdicts, func(v nodefilter.Verdict) bool { return v.Reason == nodefilter.OverQuota })
}

// Describe returns each instance's node or each address's pod, with the reason if it is no target.
func (c Choice) Describe(instanceIDs []string) []string {
	names := make(map[string]string, len(instanceIDs))
	for _, id := range instanceIDs {
		names[id] = id + " (no Node)"
	}
	for i := range c.Verdicts {
		switch v := &c.Verdicts[i]; {
		case names[v.Node.InstanceID] == "":
		case v.Target:
			names[v.Node.InstanceID] = v.Node.Name
		default:
			names[v.Node.InstanceID] = v.Node.Name + " (" + string(v.Reason) + ")"
		}
	}
	if c.Pods != nil {
		for pod := range c.Pods.All() {
			if names[pod.Address.String()] = pod.Name(); !pod.IsTarget {
				names[pod.Address.String()] += " (" + string(pod.Reason) + ")"
			}
		}
	}
	described := make([]string, len(instanceIDs))
	for i, id := range instanceIDs {
		described[i] = names[id]
	}
	return described
}
