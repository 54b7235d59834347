package inspect

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// PortHealth is what AWS says of one of a Service's ports. Its JSON is a stable format.
type PortHealth struct {
	Port       int32 `json:"port"`
	Registered int   `json:"registered"`
	Healthy    int   `json:"healthy"`
	// Reasons are AWS's, for the unhealthy targets.
	Reasons []string `json:"reasons,omitempty"`
	// Problem and LikelyCause are for a port without a healthy target.
	Problem     string `json:"problem,omitempty"`
	LikelyCause string `json:"likelyCause,omitempty"`
}

func (i *Inspector) portHealth(lb reconcile.TargetsPreview) []PortHealth {
	all := []PortHealth{}
	if !lb.Exists || i.observer.Permissions.HidesHealth(lb.Kind) {
		return all
	}
	for _, port := range lb.Ports(lb.Wanted) {
		var owner *targetcontroller.Preview
		for n, b := range lb.Bindings {
			if b.TargetType == port.TargetType && b.OtherService == port.OtherService {
				owner = &lb.Bindings[n]
			}
		}
		all = append(all, i.healthOf(port, owner))
	}
	return all
}

// healthOf takes nil for a port that no binding has.
func (i *Inspector) healthOf(port balancer.Port, b *targetcontroller.Preview) PortHealth {
	health := PortHealth{
		Port: port.Number, Registered: len(port.Members.Registered), Healthy: port.Healthy(), Reasons: port.Reasons(),
	}
	if health.Healthy == 0 {
		health.Problem, health.LikelyCause = report.WhyDead(port), i.likelyCause(port, b)
	}
	return health
}

func (i *Inspector) likelyCause(port balancer.Port, b *targetcontroller.Preview) string {
	if b == nil {
		return "the Service's last edit is not applied; see plan"
	}
	endpointNodes, zones := i.kube.EndpointNodes(b.Service), b.Targets.Zones().Delete("")
	missingRules := slices.IndexFunc(b.Steps, func(step *plan.Step) bool { return step.Action == plan.Authorize })
	switch {
	case b.Targets.Len() == 0:
		return "nothing passes the filter"
	case !port.InUse:
		return "no listener forwards to the target group, so ELB checks no target"
	case len(b.SubnetIDs) > 0 && zones.Len() > 0 && !zones.HasAny(b.Subnets().Zones()...):
		return "the load balancer has no subnet in the zones of its targets"
	case missingRules >= 0:
		step := b.Steps[missingRules]
		return fmt.Sprintf("%s lacks the rule %s", step.Resource, step.Changes[0].New)
	case port.Members.Count(nodefilter.Starting) > 0 || len(port.Members.Registered) == 0:
		return ""
	case b.Backend.Reads() == targets.EndpointNodes && endpointNodes != nil && !hasTargetOn(b.Targets, endpointNodes):
		return "under externalTrafficPolicy: Local, no target has a Ready pod of the Service"
	case endpointNodes != nil && endpointNodes.Len() == 0 && port.TargetType == traffic.Instance:
		return "the Service has no Ready pod"
	}
	return "nothing answers the health check; see that the pods listen on this port's targetPort"
}

func hasTargetOn(choice targets.Choice, nodes sets.Set[string]) bool {
	for target := range choice.Placements() {
		if nodes.Has(target.Node.Name) {
			return true
		}
	}
	return false
}
