package dataplane

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
)

// route says where one node sends the new connections of one listener.
type route struct {
	Node     *node
	Listener listener
	Groups   []groupRoute
}

type groupRoute struct {
	weightedGroup
	// WeightLeft is the sum of this weight and the later ones.
	WeightLeft int32
	Targets    []destination
	// hasHealthyTarget does not count one that is deregistered.
	hasHealthyTarget bool
}

type destination struct {
	*target
	Address netip.AddrPort
}

func (r route) Chain() string { return fmt.Sprintf("node_%d_port_%d", r.Node.Number, r.Listener.Port) }

func (g groupRoute) Weight() int32 { return g.weight }

func (d *DataPlane) routes(now time.Time) (routes []route) {
	for _, n := range d.nodes.sorted() {
		for _, l := range n.Listeners {
			r, weightLeft := route{Node: n, Listener: l}, int32(0)
			for _, group := range slices.Backward(l.groups) {
				if group.weight > 0 {
					weightLeft += group.weight
					routed := routeGroup(n, l, d.targets.of(group.targetGroup), now)
					routed.weightedGroup, routed.WeightLeft = group, weightLeft
					r.Groups = slices.Insert(r.Groups, 0, routed)
				}
			}
			routes = append(routes, r)
		}
	}
	return routes
}

// routeGroup takes the healthy targets that the node may use. With none, an NLB fails open and takes the others.
func routeGroup(n *node, l listener, members []*target, now time.Time) (routed groupRoute) {
	var unhealthy []destination
	for _, t := range members {
		if !t.isInRotation(now) || !t.group.crossZone && t.zone != n.subnet.Zone {
			continue
		}
		to := destination{t, netip.AddrPortFrom(t.address, uint16(cmp.Or(l.instancePort, t.port)))}
		if t.health == gateway.Healthy {
			routed.Targets = append(routed.Targets, to)
			routed.hasHealthyTarget = routed.hasHealthyTarget || t.deregistered.IsZero()
		} else {
			unhealthy = append(unhealthy, to)
		}
	}
	if len(routed.Targets) == 0 && !n.Classic {
		routed.Targets = unhealthy
	}
	return routed
}

// addressesByHostname leaves out a zone in which a target group has no healthy target, unless that is every zone.
func addressesByHostname(routes []route) map[string][]netip.Addr {
	all, failing := map[string][]*node{}, map[*node]bool{}
	for _, r := range routes {
		if name := r.Node.hostname; !slices.Contains(all[name], r.Node) {
			all[name] = append(all[name], r.Node)
		}
		if slices.ContainsFunc(r.Groups, func(group groupRoute) bool { return !group.hasHealthyTarget }) {
			failing[r.Node] = true
		}
	}
	addresses := map[string][]netip.Addr{}
	for name, nodes := range all {
		if passing := slices.DeleteFunc(slices.Clone(nodes),
			func(n *node) bool { return failing[n] }); len(passing) > 0 {
			nodes = passing
		}
		for _, n := range nodes {
			if addresses[name] = append(addresses[name], n.IPv4()); n.DualStack {
				addresses[name] = append(addresses[name], n.IPv6())
			}
		}
	}
	return addresses
}
