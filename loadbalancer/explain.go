package loadbalancer

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Explanation is the filter's verdicts for one Service, beside what AWS has. Its JSON is a stable format.
type Explanation struct {
	Service string `json:"service"`
	Kind    string `json:"kind"`
	// LoadBalancer is the name, and is empty while there is none.
	LoadBalancer string        `json:"loadBalancer"`
	Nodes        []NodeVerdict `json:"nodes"`
	Warnings     []string      `json:"warnings,omitempty"`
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
	return each(ctx, i, services, pass{0, 1}, i.m.explain)
}

func (m *Manager) explain(ctx context.Context, e *entry, service *v1.Service) (Explanation, error) {
	s := m.parse(service)
	known, err := m.recall(ctx, e, service, s)
	if foreign, ok := errors.AsType[balancer.ForeignError](err); ok {
		return Explanation{Service: s.Service.String(), Kind: string(s.Kind), Nodes: []NodeVerdict{}, Warnings: []string{foreign.Error()}}, nil
	}
	if err == nil && !known.freshHealth {
		err = m.readMembers(ctx, known, true)
	}
	if err != nil {
		return Explanation{}, err
	}
	facts := known.state.Facts()
	s = readingForKind(s, facts)
	v, err := m.observer.readVPC(ctx, anyAge, facts)
	if err != nil {
		return Explanation{}, err
	}
	d, err := m.filter(ctx, e, s, known, len(known.state.Registries()), v)
	if err != nil {
		return Explanation{}, err
	}
	explanation := Explanation{Service: s.Service.String(), Kind: string(facts.Kind), Nodes: nodeVerdicts(d, known.state)}
	if err := refusal(s, facts); err != nil {
		explanation.Warnings = []string{err.Error()}
	}
	if facts.Exists {
		explanation.LoadBalancer, d.groups = s.Name, v.groups.Behind(m.cluster, d.Targets)
		// The verdicts themselves say the rest.
		explanation.Warnings = append(explanation.Warnings, messages(slices.DeleteFunc(nodeWarnings(s, d, v.subnets.Only(facts.SubnetIDs)), func(w spec.Warning) bool {
			return w.Reason != spec.ZoneNotEnabled && w.Reason != spec.EndpointsUnreached && w.Reason != spec.AmbiguousGroups
		}))...)
	}
	return explanation, nil
}

func nodeVerdicts(d *decision, state balancer.State) []NodeVerdict {
	unclaimed := maps.Clone(d.input.Registered)
	nodes := []NodeVerdict{}
	for _, v := range d.Verdicts {
		id := v.Node.InstanceID
		health, registered := d.input.Registered[id]
		node := NodeVerdict{Name: v.Node.Name, InstanceID: id, Target: v.Target, Reason: string(v.Reason), Detail: v.Detail(), Registered: registered, Health: string(health)}
		if !v.Target {
			node.Fix = v.Reason.Fix()
		}
		for _, registry := range state.Registries() {
			if !registered && registry.Members().Draining.Has(id) {
				node.Health = "draining"
			}
		}
		delete(unclaimed, id)
		nodes = append(nodes, node)
	}
	for _, id := range slices.Sorted(maps.Keys(unclaimed)) {
		nodes = append(nodes, NodeVerdict{
			InstanceID: id, Reason: string(nodefilter.NoNode), Detail: "no Node has this instance", Registered: true, Health: string(unclaimed[id]), Fix: nodefilter.NoNode.Fix(),
		})
	}
	return nodes
}

func messages(warnings []spec.Warning) []string {
	var list []string
	for _, warning := range warnings {
		list = append(list, warning.Message)
	}
	return list
}
