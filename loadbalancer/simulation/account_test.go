package simulation

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// balancer is what the two kinds of load balancer have in common. The zero value is one that does not exist.
type balancer struct {
	name, hostname string
	classic        bool
	crossZone      bool
	groups         []string
	listeners      []listener
}

type listener struct {
	port, nodePort int32
	// registry is the target group's ARN, or the Classic load balancer's name.
	registry   string
	targets    fake.Targets
	pods, ipv6 bool
}

// awsName returns the name that a load balancer has in place of its default one, if it has another.
func (r *rig) awsName(name string) string {
	return cmp.Or(r.aws.NameOfTagged("cloud-provider-aws-elb/load-balancer", name), name)
}

func (r *rig) balancerNamed(name string) balancer {
	name = r.awsName(name)
	if lb, exists := r.aws.Classic(name); exists {
		b := balancer{name, lb.DNSName, true, lb.Attributes.CrossZone, lb.SecurityGroupIDs, nil}
		for _, l := range lb.Listeners {
			b.listeners = append(b.listeners, listener{l.Port, l.InstancePort, name, lb.Targets, false, false})
		}
		return b
	}
	lb, _ := r.aws.NLB(name)
	crossZone := lb.Attributes["load_balancing.cross_zone.enabled"] == "true"
	b := balancer{lb.Name, lb.DNSName, false, crossZone, lb.SecurityGroupIDs, nil}
	for i, group := range lb.TargetGroups {
		if _, classed := group.Tags["service.k8s.aws/stack"]; classed && group.TargetType != "ip" {
			group.Port = r.nodePortOf(group.Tags["service.k8s.aws/stack"], lb.Listeners[i].Port)
		}
		// The targets of a replaced load balancer follow the node port too.
		if now := r.nodePortOf(group.Tags["kubernetes.io/service-name"], lb.Listeners[i].Port); hasTargetOn(group,
			now) {
			group.Port = now
		}
		b.listeners = append(b.listeners, listener{lb.Listeners[i].Port, group.Port, group.ARN, group.Targets,
			group.TargetType == "ip", group.IPAddressType == "ipv6"})
	}
	return b
}

func hasTargetOn(group fake.TargetGroup, port int32) bool {
	return slices.ContainsFunc(group.Targets, func(t fake.Target) bool {
		return t.Port == port && t.DrainsUntil.IsZero()
	})
}

// nodePortOf returns 0 for a port that the Service has dropped.
func (r *rig) nodePortOf(key string, port int32) int32 {
	if service := r.service(path.Base(key)); service != nil {
		if i := slices.IndexFunc(service.Spec.Ports, func(p v1.ServicePort) bool { return p.Port == port }); i >= 0 {
			return service.Spec.Ports[i].NodePort
		}
	}
	return 0
}

func (r *rig) balancerName(service string) string {
	stored := r.service(service)
	if stored == nil {
		return "of a Service that is gone"
	}
	return ownership.Active(stored, spec.Identity{}).Name
}

func (r *rig) balancer(service string) balancer { return r.balancerNamed(r.balancerName(service)) }

func (r *rig) nlb(service string) fake.NLBView {
	lb, _ := r.aws.NLB(r.awsName(r.balancerName(service)))
	return lb
}

func (r *rig) subnetCIDR(id string) string { return r.aws.Snapshot().Subnets[id].CIDR }

func (r *rig) serviceIsGone(service string) condition {
	return func() error { return errorIf(r.service(service) != nil, "%s is still there", service) }
}

func (r *rig) hasHostname(service string) condition {
	return func() error {
		ingress, want := r.service(service).Status.LoadBalancer.Ingress, r.balancer(service).hostname
		return errorIf(len(ingress) != 1 || ingress[0].Hostname != want, "%s lacks its hostname", service)
	}
}

func (r *rig) isCrossZone(service string) condition {
	return func() error { return errorIf(!r.balancer(service).crossZone, "the edit of %s is not applied", service) }
}

func (r *rig) listensOn(service string, port int32) condition {
	return func() error {
		found := slices.ContainsFunc(r.balancer(service).listeners, func(l listener) bool { return l.port == port })
		return errorIf(!found, "%s has no listener on port %d", service, port)
	}
}

// registeredPorts returns the ports behind which an instance is registered, and not draining.
func (b balancer) registeredPorts(id string) (ports []int32) {
	for _, l := range b.listeners {
		if slices.Contains(l.targets.IDs(), id) {
			ports = append(ports, l.port)
		}
	}
	return ports
}

// isTarget holds while a node is registered for these ports, or with none given for all.
func (r *rig) isTarget(service, node string, ports ...int32) condition {
	id := r.instances[node].ID
	return func() error {
		b := r.balancer(service)
		for _, l := range b.listeners {
			if (len(ports) == 0 || slices.Contains(ports, l.port)) && !slices.Contains(l.targets.IDs(), id) {
				return fmt.Errorf("%s is no target of %s on port %d", node, service, l.port)
			}
		}
		return errorIf(len(b.listeners) == 0, "%s has no listener", service)
	}
}

// isOut holds while a node is registered for none of these ports, or with none given for no port at all.
func (r *rig) isOut(service, node string, ports ...int32) condition {
	id := r.instances[node].ID
	return func() error {
		for _, port := range r.balancer(service).registeredPorts(id) {
			if len(ports) == 0 || slices.Contains(ports, port) {
				return fmt.Errorf("%s is still a target of %s on port %d", node, service, port)
			}
		}
		return nil
	}
}

func covers(rule fake.Rule, port int32) bool {
	return rule.Protocol == "-1" || rule.Protocol != "icmp" && rule.FromPort <= port && port <= rule.ToPort
}

// admits holds while a group lets every peer in on the port.
func (r *rig) admits(group string, port int32, peers ...string) condition {
	return func() error {
		rules := r.aws.Rules(group)
		for _, peer := range peers {
			letsIn := func(rule fake.Rule) bool { return rule.Peer == peer && covers(rule, port) }
			if !slices.ContainsFunc(rules, letsIn) {
				return fmt.Errorf("%s does not admit %s on port %d", group, peer, port)
			}
		}
		return nil
	}
}

// shutsOut holds while a group lets none of the peers in on the port.
func (r *rig) shutsOut(group string, port int32, peers ...string) condition {
	return func() error {
		for _, peer := range peers {
			if r.admits(group, port, peer)() == nil {
				return fmt.Errorf("%s still admits %s on port %d", group, peer, port)
			}
		}
		return nil
	}
}
