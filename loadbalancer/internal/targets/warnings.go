package targets

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

// Surroundings is what warnings about targets need to know of their load balancer.
type Surroundings struct {
	// Zones are those that it has a subnet in, if they are known, and ZoneAdvice says how it gets another.
	Zones      []string
	ZoneAdvice string
	// WithoutRules names the targets for which no security group could be chosen.
	WithoutRules []string
}

func (s Surroundings) lacks(zone string) bool {
	return zone != "" && len(s.Zones) > 0 && !slices.Contains(s.Zones, zone)
}

// zoneWarnings takes the names of the targets in the zones that the load balancer lacks.
func (s Surroundings) zoneWarnings(byZone map[string][]string) (found event.Warnings) {
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		found = append(found, event.Warning{
			Reason: event.ZoneNotEnabled,
			Message: fmt.Sprintf("the load balancer has no subnet in %s, so it cannot reach %s; %s",
				zone, event.Some(sets.List(sets.New(byZone[zone]...))), s.ZoneAdvice),
		})
	}
	return found
}

// Warnings implements Verdicts.
func (n *NodeVerdicts) Warnings(around Surroundings) []event.Warning {
	var lastResort, unreached, rejected, untagged, limit []string
	byZone := map[string][]string{}
	for _, v := range n.Verdicts {
		switch {
		case v.Exception == nodefilter.LastResort:
			lastResort = append(lastResort, v.Node.Name+" ("+string(v.Reason)+")")
		case v.Reason == nodefilter.RejectedByELB:
			rejected = append(rejected, v.Node.Name+" ("+v.Detail()+")")
		case v.Reason == nodefilter.OverQuota && limit == nil:
			limit = []string{v.Detail()}
		case v.Reason == nodefilter.NotInCluster:
			untagged = append(untagged, v.Node.Name+" ("+v.Detail()+")")
		}
		if !v.Target && n.EndpointNodes.Has(v.Node.Name) {
			unreached = append(unreached, v.Node.Name+" ("+string(v.Reason)+")")
		}
		if zone := v.Node.Zone(); v.Target && around.lacks(zone) {
			byZone[zone] = append(byZone[zone], v.Node.Name)
		}
	}

	var found event.Warnings
	if n.Len() == 0 {
		found.Add(event.NoTargets, whyNone(n.Verdicts), "no node is a target: %s")
	}
	found.Add(event.LastResortTargets, lastResort, "no other node is left, so these are targets: %s")
	found.Add(event.OverQuota, limit, "%s, so only some are targets")
	found.Add(event.TargetRejected, rejected, "ELB refused these nodes, which are tried again later: %s")
	found.Add(event.NodeNotInCluster, untagged, "these nodes get no traffic: %s")
	if len(unreached) == n.EndpointNodes.Len() {
		found.Add(event.EndpointsUnreached, unreached, "no target holds an endpoint; the Service's pods are only on %s")
	} else {
		found.Add(event.EndpointsUnreached, unreached, "pods get no traffic on %s")
	}
	found = append(found, around.zoneWarnings(byZone)...)
	found.Add(event.AmbiguousGroups, around.WithoutRules,
		"no rule is written for %s, as none of the instance's security groups has the cluster tag")
	return found
}

// whyNone groups the excluded nodes by cause.
func whyNone(verdicts []nodefilter.Verdict) []string {
	if len(verdicts) == 0 {
		return []string{"the cluster has no nodes"}
	}
	var causes []string
	nodes := map[string][]string{}
	for _, v := range verdicts {
		cause := string(v.Reason) + ", " + v.Detail()
		if nodes[cause] == nil {
			causes = append(causes, cause)
		}
		nodes[cause] = append(nodes[cause], v.Node.Name+v.Has())
	}
	for i, cause := range causes {
		causes[i] = cause + " (" + event.Some(nodes[cause]) + ")"
	}
	return causes
}

// Warnings implements Verdicts. It leaves out that there is no target: a Service may well have no pods.
func (p *PodVerdicts) Warnings(around Surroundings) []event.Warning {
	var found event.Warnings
	if !p.areKnown() {
		found.Add(event.PermissionMissing, []string{"EndpointSlices and Pods"},
			"the targets stay as they are until %s can be listed")
	}
	if p.in.PodsAreHidden && slices.ContainsFunc(p.in.Endpoints, podfilter.Endpoint.MayWaitAtGate) {
		found = append(found, event.Warning{
			Reason: event.PermissionMissing,
			Message: "some pods are not Ready, and if they have a readiness gate it stays shut: RBAC does not let " +
				"the controller list and watch pods, or patch pods/status; apply rbac-pods.yaml",
		})
	}
	rejected, byZone := sets.New[string](), map[string][]string{}
	for pod := range p.all() {
		if pod.Reason == podfilter.RejectedByELB || pod.Reason == podfilter.OutsideVPC {
			rejected.Insert(pod.Name() + " (" + pod.Detail() + ")")
		}
		if zone := p.zoneOf(pod); pod.IsTarget && around.lacks(zone) {
			byZone[zone] = append(byZone[zone], pod.Name())
		}
	}
	found.Add(event.TargetRejected, sets.List(rejected), "these are no targets: %s")
	found = append(found, around.zoneWarnings(byZone)...)
	if p.in.Now.Before(p.in.Refusals.quotaUntil) {
		found.Add(event.OverQuota, []string{"ELB's quota"}, "%s is reached, so only some pods are targets")
	}
	found.Add(event.AmbiguousGroups, around.WithoutRules,
		"no rule is written for %s, as none of the network interface's security groups has the cluster tag")
	return found
}
