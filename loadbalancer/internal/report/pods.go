package report

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// podWarnings leaves out that there is no target: a Service may well have no pods.
func podWarnings(goal *decide.Goal) []spec.Warning {
	var found warnings
	if !goal.Targets.Pods.Known {
		found.add(spec.PermissionMissing, []string{"EndpointSlices and Pods"},
			"the targets stay as they are until %s can be listed")
	}
	rejected, byZone := sets.New[string](), map[string]sets.Set[string]{}
	for pod := range goal.Targets.Pods.All() {
		if pod.Reason == podfilter.RejectedByELB || pod.Reason == podfilter.OutsideVPC {
			rejected.Insert(pod.Name() + " (" + pod.Detail() + ")")
		}
		if zone := goal.Targets.ZoneOf(pod); pod.IsTarget && zone != "" && !goal.Subnets().HasZone(zone) {
			byZone[zone] = sets.New(pod.Name()).Union(byZone[zone])
		}
	}
	found.add(spec.TargetRejected, sets.List(rejected), "these are no targets: %s")
	for _, zone := range sets.List(sets.KeySet(byZone)) {
		found.addZone(zone, sets.List(byZone[zone]), goal.Wanted)
	}
	if goal.Targets.Pods.Full {
		found.add(spec.OverQuota, []string{"ELB's quota"}, "%s is reached, so only some pods are targets")
	}
	if goal.Wanted.Groups.NodeRules == spec.WithNodeRules {
		found.add(spec.AmbiguousGroups, goal.Need.Groups.Ambiguous,
			"no rule is written for %s, as not exactly one of "+
				"the network interface's security groups has the cluster tag")
	}
	return found
}
