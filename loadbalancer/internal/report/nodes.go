package report

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

type warnings []spec.Warning

// add warns of the named things, if there are any.
func (w *warnings) add(reason spec.Reason, names []string, format string) {
	if len(names) > 0 {
		*w = append(*w, spec.Warning{Reason: reason, Message: fmt.Sprintf(format, Some(names))})
	}
}

func (w *warnings) addZone(zone string, unreached []string, wanted *spec.Spec) {
	w.add(spec.ZoneNotEnabled, unreached,
		"the load balancer has no subnet in "+strings.ReplaceAll(zone, "%", "%%")+
			", so it cannot reach %s; "+zoneAdvice(wanted))
}

// NodeWarnings returns what is odd about a goal's targets.
func NodeWarnings(goal *decide.Goal) []spec.Warning {
	if goal.Targets.Pods != nil {
		return podWarnings(goal)
	}
	wanted, choice, zones := goal.Wanted, goal.Targets, goal.Subnets()
	var lastResort, unreached, rejected, untagged []string
	var limit []string
	missingZones := sets.New[string]()
	for _, v := range choice.Verdicts {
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
		if !v.Target && choice.EndpointNodes.Has(v.Node.Name) {
			unreached = append(unreached, v.Node.Name+" ("+string(v.Reason)+")")
		}
		if zone := v.Node.Zone(); v.Target && zone != "" && !zones.HasZone(zone) {
			missingZones.Insert(zone)
		}
	}
	var found warnings
	add := found.add
	if wanted.Kind == spec.External {
		add(spec.EditRefused, []string{goal.ID.Name}, "annotation type names another controller, but load balancer %s "+
			"is this one's: it follows the nodes and takes no other edit. Undo the edit, or create a new Service "+
			"for the other controller, move clients to it, and delete this one")
	}
	if choice.Targets.Len() == 0 {
		add(spec.NoTargets, whyNone(choice.Verdicts), "no node is a target: %s")
	}
	add(spec.LastResortTargets, lastResort, "no other node is left, so these are targets: %s")
	add(spec.OverQuota, limit, "%s, so only some are targets")
	add(spec.TargetRejected, rejected, "ELB refused these nodes, which are tried again later: %s")
	add(spec.NodeNotInCluster, untagged, "these nodes get no traffic: %s")
	if len(unreached) == choice.EndpointNodes.Len() {
		add(spec.EndpointsUnreached, unreached, "no target holds an endpoint; the Service's pods are only on %s")
	} else {
		add(spec.EndpointsUnreached, unreached, "pods get no traffic on %s")
	}
	for _, zone := range sets.List(missingZones) {
		found.addZone(zone, targetsIn(zone, choice.Verdicts), wanted)
	}
	if wanted.Groups.NodeRules == spec.WithNodeRules {
		add(spec.AmbiguousGroups, goal.Need.Groups.Ambiguous,
			"no rule is written for %s, as not exactly one of the instance's security groups has the cluster tag")
	}
	return found
}

func zoneAdvice(s *spec.Spec) string {
	advice := "add a subnet there"
	if len(s.Subnets) > 0 || s.Classed {
		advice = "add one to the annotation subnets"
	}
	if !s.FollowsSubnets && !s.Classed {
		advice += ", and set the annotation profile: full"
	}
	return advice
}

func targetsIn(zone string, verdicts []nodefilter.Verdict) []string {
	var names []string
	for _, v := range verdicts {
		if v.Target && v.Node.Zone() == zone {
			names = append(names, v.Node.Name)
		}
	}
	return names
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
		causes[i] = cause + " (" + Some(nodes[cause]) + ")"
	}
	return causes
}
