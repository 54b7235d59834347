package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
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
	// Backends are the other Services that its weighted listeners forward to.
	Backends []Explanation `json:"backends,omitempty"`
	// Error is why the rest is incomplete.
	Error string `json:"error,omitempty"`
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

// Explain returns the verdicts for each Service. One that cannot be read has an Error, and hides no other.
func (i *Inspector) Explain(ctx context.Context, services []*v1.Service) []Explanation {
	return each(ctx, i, services, pass{0, 1}, func(ctx context.Context, service *v1.Service) Explanation {
		explanation, err := i.explain(ctx, service)
		if err != nil {
			explanation.Error = awsapi.Brief(err).Error()
		}
		return explanation
	})
}

func (i *Inspector) explain(ctx context.Context, service *v1.Service) (Explanation, error) {
	explanation := Explanation{Service: kube.KeyOf(service).String(), Nodes: []NodeVerdict{}}
	lb, err := i.reconciler.PreviewTargets(ctx, service, binding.Health)
	if isLeftAlone(err) {
		explanation.Kind, explanation.Warnings = string(i.parse(service).Kind), []string{err.Error()}
		return explanation, nil
	}
	if err != nil {
		return explanation, err
	}

	explanation.Kind, explanation.LoadBalancer = string(lb.Kind), lb.Name
	explanation.Dormant = i.dormantValuesOf(ctx, service, lb.Wanted)
	explanation.Ports = i.portHealth(service, lb)
	explanation.Others = i.otherLoadBalancers(ctx, service)
	if err := lb.Refusal(lb.Wanted); err != nil && !lb.Wanted.HandedOver() && explanation.Others == nil {
		explanation.Warnings = []string{err.Error()}
	} else if failure := lastFailure(service); failure != "" {
		explanation.Warnings = []string{"the last sync has failed: " + failure}
	}
	for _, b := range lb.Bindings {
		if b.OtherService == "" {
			explanation.add(b.Evaluation)
		} else {
			backend := Explanation{
				Service: b.Service.String(), Kind: "target group", LoadBalancer: strings.Join(b.Groups.Names(),
					", "), Nodes: []NodeVerdict{},
			}
			backend.add(b.Evaluation)
			explanation.Backends = append(explanation.Backends, backend)
		}
		err = errors.Join(err, b.Observed.Err)
	}
	explanation.Warnings = append(explanation.Warnings, i.lbcWarnings(service)...)
	return explanation, err
}

func (explanation *Explanation) add(e *binding.Evaluation) {
	switch verdicts := e.Targets.Verdicts.(type) {
	case *targets.NodeVerdicts:
		explanation.Nodes = nodeVerdicts(verdicts.Verdicts, e.Observed.Groups)
	case *targets.PodVerdicts:
		explanation.Pods = podVerdicts(verdicts)
	}
	// The verdicts themselves say the rest.
	worthSaying := []event.Reason{
		event.ZoneNotEnabled, event.EndpointsUnreached, event.AmbiguousGroups, event.EditRefused,
	}
	for _, warning := range e.TargetWarnings(e.Subnets().Zones()) {
		if e.Access != binding.Absent && slices.Contains(worthSaying, warning.Reason) {
			explanation.Warnings = append(explanation.Warnings, warning.Message)
		}
	}
}

func isLeftAlone(err error) bool {
	_, unmanageable := errors.AsType[ownership.UnmanageableError](err)
	return unmanageable || ownership.IsForeign(err) || errors.Is(err, cloudprovider.ImplementedElsewhere)
}

func nodeVerdicts(verdicts []nodefilter.Verdict, groups targets.TargetGroups) []NodeVerdict {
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
func overallHealth(groups targets.TargetGroups) (health map[string]nodefilter.Health, draining sets.Set[string]) {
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
