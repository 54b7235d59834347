package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"

	v1 "k8s.io/api/core/v1"
)

// retained returns the load balancers that are marked so, each with the edit that asks for its kind.
func (m *model) retained() map[string]serviceEdit {
	const tag = "cloud-provider-aws-elb/retained-from"
	found, now := map[string]serviceEdit{}, m.aws.Snapshot()
	for name, lb := range now.Classics {
		if lb.Tags[tag] != "" {
			found[name] = together(asClassic, annotate("scheme", lb.Scheme))
		}
	}
	for name, lb := range now.NLBs {
		if lb.Tags[tag] != "" {
			found[name] = together(asNLB, annotate("scheme", string(lb.Scheme)))
		}
	}
	return found
}

// mayAdopt returns the edit by which a new Service asks for a retained load balancer, which another may get first.
func (m *model) mayAdopt() serviceEdit {
	retained := m.retained()
	if len(retained) == 0 || m.chance(0.3) {
		return together()
	}
	name := pick(m.random, slices.Sorted(maps.Keys(retained))...)
	m.say("  adopt", name)
	return together(retained[name], annotate("adopt", name))
}

// deleteRetained has each adopted by a Service that then goes.
func (m *model) deleteRetained() {
	for name, kind := range m.retained() {
		m.addService("last", kind, annotate("adopt", name), fullProfile, ports(tcp(80, 32500)))
		m.await(m.hasHostname("last"))
		m.deleteService("last")
		m.await(func() error { return errorIf(m.service("last") != nil, "%s is still being deleted", name) })
	}
}

// noDeadHostnameIsPublished is told of each change of a Service's status.
func (m *model) noDeadHostnameIsPublished(before, after *v1.Service) {
	var old, next balancer
	for _, id := range ownership.All(after, spec.Identity{}) {
		switch b := m.balancerNamed(id.Name); b.hostname {
		case kube.Hostname(before):
			old = b
		case kube.Hostname(after):
			next = b
		}
	}
	if kube.HasHostname(after) && kube.Hostname(before) != kube.Hostname(after) && old.serves() && !next.serves() {
		m.violate(fmt.Sprintf("%s has left %s, which serves, for %q, which does not", after.Name, old.name, next.name))
	}
}

// successorServes reports whether AWS would call a target healthy on each port, which takes a subnet in its zone.
func (m *model) successorServes(p preview) bool {
	service := m.service(serviceOf(p))
	for _, generation := range ownership.LineageOf(service).In(record.Successor) {
		waits := slices.ContainsFunc(p.Warnings, func(warning string) bool {
			return strings.Contains(warning, "healthy target")
		})
		return m.balancerNamed(ownership.Of(service, spec.Identity{}, generation).Name).serves() && !waits
	}
	return true
}
