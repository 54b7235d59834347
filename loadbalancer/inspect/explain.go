package inspect

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Explanation is the filter's verdicts for one Service, beside what AWS has. Its JSON is a stable format.
type Explanation struct {
	Service string `json:"service"`
	Kind    string `json:"kind"`
	// LoadBalancer is the name, and is empty while there is none.
	LoadBalancer string        `json:"loadBalancer"`
	Nodes        []NodeVerdict `json:"nodes"`
	// Pods takes the place of Nodes if pods are the targets.
	Pods []PodVerdict `json:"pods,omitzero"`
	// Ports is empty while there is no load balancer, and where IAM hides its health.
	Ports []PortHealth `json:"ports,omitempty"`
	// Others are there while the load balancer is being replaced.
	Others   []OtherLoadBalancer `json:"others,omitempty"`
	Dormant  []DormantValue      `json:"dormant,omitempty"`
	Warnings []string            `json:"warnings,omitempty"`
}

// NodeVerdict is one node of an Explanation. A registered instance that is no Node has no name.
type NodeVerdict struct {
	Name       string `json:"name"`
	InstanceID string `json:"instanceID"`
	Target     bool   `json:"target"`
	Reason     string `json:"reason"`
	Detail     string `json:"detail"`
	Registered bool   `json:"registered"`
	// Health is healthy, unhealthy, initial, unknown or draining; it is empty for an instance that AWS does not have.
	Health string `json:"health"`
	// Fix says how to make a target of a node that is none.
	Fix string `json:"fix,omitempty"`
}

// Explain returns the verdicts for each Service.
func (i *Inspector) Explain(ctx context.Context, services []*v1.Service) ([]Explanation, error) {
	return each(ctx, i, services, pass{0, 1}, i.explain)
}

func (i *Inspector) explain(ctx context.Context, service *v1.Service) (Explanation, error) {
	explanation := Explanation{Service: kube.KeyOf(service).String(), Nodes: []NodeVerdict{}}
	decision, err := i.reconciler.Decide(ctx, service, scope.Explain)
	if isLeftAlone(err) {
		explanation.Kind, explanation.Warnings = string(i.parse(service).Kind), []string{err.Error()}
		return explanation, nil
	}
	if err != nil {
		return explanation, err
	}
	observed := decision.Observed
	explanation.Kind, explanation.LoadBalancer = string(observed.Kind), observed.Name
	if pods := decision.Targets.Pods; pods != nil {
		explanation.Pods = podVerdicts(pods)
	} else {
		explanation.Nodes = nodeVerdicts(decision.Targets.Verdicts, observed.TargetGroups)
	}
	explanation.Dormant = i.dormantValuesOf(ctx, service, decision.Wanted)
	explanation.Ports = i.portHealth(kube.KeyOf(service), decision)
	explanation.Others = i.otherLoadBalancers(ctx, service)
	if err := observed.Refusal(decision.Wanted); err != nil && !decision.Wanted.HandedOver() &&
		explanation.Others == nil {
		explanation.Warnings = []string{err.Error()}
	}
	// The verdicts themselves say the rest.
	worthSaying := []spec.Reason{spec.ZoneNotEnabled, spec.EndpointsUnreached, spec.AmbiguousGroups, spec.EditRefused}
	for _, warning := range report.NodeWarnings(decision.Goal) {
		if observed.Exists && slices.Contains(worthSaying, warning.Reason) {
			explanation.Warnings = append(explanation.Warnings, warning.Message)
		}
	}
	explanation.Warnings = append(explanation.Warnings, i.lbcWarnings(service)...)
	return explanation, observed.Err
}

func isLeftAlone(err error) bool {
	_, unmanageable := errors.AsType[ownership.UnmanageableError](err)
	return unmanageable || ownership.IsForeign(err) || errors.Is(err, cloudprovider.ImplementedElsewhere)
}

func nodeVerdicts(verdicts []nodefilter.Verdict, groups targets.Groups) []NodeVerdict {
	health, draining := overallHealth(groups)
	unclaimed := sets.KeySet(health)
	nodes := []NodeVerdict{}
	for _, v := range verdicts {
		id := v.Node.InstanceID
		node := NodeVerdict{
			Name: v.Node.Name, InstanceID: id, Target: v.Target, Reason: string(v.Reason), Detail: v.Detail(),
			Registered: health[id] != 0, Health: health[id].String(),
		}
		if !v.Target {
			node.Fix = v.Reason.Fix()
		}
		if !node.Registered && draining.Has(id) {
			node.Health = "draining"
		}
		unclaimed.Delete(id)
		nodes = append(nodes, node)
	}
	for _, id := range sets.List(unclaimed) {
		nodes = append(nodes, NodeVerdict{
			InstanceID: id, Reason: string(nodefilter.NoNode), Detail: "no Node has this instance",
			Registered: true, Health: health[id].String(), Fix: nodefilter.NoNode.Fix(),
		})
	}
	return nodes
}

// overallHealth calls an instance starting while any port is, and else healthy if any port is.
func overallHealth(groups targets.Groups) (health map[string]nodefilter.Health, draining sets.Set[string]) {
	health, draining = map[string]nodefilter.Health{}, sets.New[string]()
	for _, group := range groups {
		draining.Insert(targets.IDs(group.Members.Draining.UnsortedList())...)
		for target, state := range group.Members.Registered {
			known := health[target.ID]
			outranks := known != nodefilter.Starting && (known != nodefilter.Healthy || state == nodefilter.Starting)
			if target.Port == group.Port && outranks {
				health[target.ID] = state
			}
		}
	}
	return health, draining
}
