package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// retained returns the load balancers that a namespace has left so, each with the edit that asks for its kind.
func (m *model) retained(from string) map[string]serviceEdit {
	const tag = "cloud-provider-aws-elb/retained-from"
	found, now := map[string]serviceEdit{}, m.aws.Snapshot()
	for name, lb := range now.Classics {
		if lb.Tags[tag] == m.aws.Cluster.ID+"/"+from {
			found[name] = together(asClassic, annotate("scheme", lb.Scheme))
		}
	}
	for name, lb := range now.NLBs {
		if lb.Tags[tag] == m.aws.Cluster.ID+"/"+from {
			found[name] = together(asNLB, annotate("scheme", string(lb.Scheme)))
		}
	}
	return found
}

// mayAdopt returns the edit by which a new Service asks for a retained load balancer, which another may get first.
func (m *model) mayAdopt() serviceEdit {
	retained := m.retained(namespace)
	if len(retained) == 0 || m.chance(0.3) {
		return together()
	}
	name := pick(m.random, slices.Sorted(maps.Keys(retained))...)
	m.say("  adopt", name)
	return together(retained[name], annotate("adopt", name))
}

// deleteRetained has each adopted by a Service that then goes.
func (m *model) deleteRetained(from string) {
	for name, kind := range m.retained(from) {
		m.addService("last", kind, annotate("adopt", name), fullProfile, ports(tcp(80, 32500)),
			annotate("attributes", "deletion_protection.enabled=false"), func(s *v1.Service) { s.Namespace = from })
		m.await(func() error {
			last, err := m.api.Get(servicesResource, from, "last")
			return errors.Join(err, errorIf(!kube.HasHostname(last.(*v1.Service)), "%s is not adopted", name))
		})
		m.must(m.api.remove(servicesResource, from, "last"))
		m.await(func() error {
			_, missing := m.api.Get(servicesResource, from, "last")
			return errorIf(missing == nil, "%s is still being deleted", name)
		})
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
	for _, ordinal := range ownership.RolesOf(service).In(record.Successor) {
		waits := slices.ContainsFunc(p.Warnings, func(warning string) bool {
			return strings.Contains(warning, "healthy target")
		})
		return m.balancerNamed(record.DefaultName(service.UID, ordinal)).serves() && !waits
	}
	return true
}
