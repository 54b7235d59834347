package inspect

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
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

func (i *Inspector) portHealth(service types.NamespacedName, decision *decide.Decision) []PortHealth {
	all := []PortHealth{}
	if !decision.Observed.Exists || i.observer.HidesHealth(decision.Observed.Kind) {
		return all
	}
	for _, port := range decision.Observed.Ports(decision.Wanted) {
		health := PortHealth{
			Port: port.Number, Registered: len(port.Members.Registered), Healthy: port.Healthy(),
			Reasons: port.Reasons(),
		}
		if health.Healthy == 0 {
			health.Problem, health.LikelyCause = report.WhyDead(port), i.likelyCause(service, decision, port)
		}
		all = append(all, health)
	}
	return all
}

func (i *Inspector) likelyCause(service types.NamespacedName, decision *decide.Decision, port balancer.Port) string {
	endpointNodes, zones := i.kube.EndpointNodes(service), decision.Targets.Zones().Delete("")
	holdsEndpoint := func(v nodefilter.Verdict) bool { return v.Target && endpointNodes.Has(v.Node.Name) }
	missingRules := slices.IndexFunc(decision.Plan, func(step *plan.Step) bool { return step.Action == plan.Authorize })
	switch {
	case port.Name == "":
		return "the Service's last edit is not applied; see plan"
	case decision.Targets.Len() == 0:
		return "nothing passes the filter"
	case zones.Len() > 0 && !zones.HasAny(decision.Subnets().Zones()...):
		return "the load balancer has no subnet in the zones of its targets"
	case missingRules >= 0:
		step := decision.Plan[missingRules]
		return fmt.Sprintf("%s lacks the rule %s", step.Resource, step.Changes[0].New)
	case port.Members.Count(nodefilter.Starting) > 0 || len(port.Members.Registered) == 0:
		return ""
	case decision.Wanted.Nodes.Local && endpointNodes != nil &&
		!slices.ContainsFunc(decision.Targets.Verdicts, holdsEndpoint):
		return "under externalTrafficPolicy: Local, no target has a Ready pod of the Service"
	case endpointNodes != nil && endpointNodes.Len() == 0 && !port.Pods:
		return "the Service has no Ready pod"
	}
	return "nothing answers the health check; see that the pods listen on this port's targetPort"
}
