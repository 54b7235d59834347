package subnets

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// minFreeAddresses is what ELB needs of a subnet that it moves into.
const minFreeAddresses = 8

// Pinned returns the subnets that an annotation lists by ID or Name tag, in its order.
func Pinned(all Subnets, listed []string) (Subnets, error) {
	var chosen Subnets
	var problems []string
	for _, name := range listed {
		matches := all.where(func(subnet Subnet) bool { return subnet.ID == name || subnet.Tags["Name"] == name })
		switch {
		case len(matches) == 0:
			problems = append(problems, fmt.Sprintf("no subnet of the VPC has the ID or Name %q", name))
		case len(matches) > 1:
			problems = append(problems, fmt.Sprintf("the Name %q is on %s", name, strings.Join(matches.IDs(), " and ")))
		case matches[0].IsOnOutpost:
			problems = append(problems, fmt.Sprintf("%q is on an Outpost, which has no NLB or Classic", name))
		case chosen.HasZone(matches[0].Zone):
			problems = append(problems, fmt.Sprintf("%q is a second subnet in %s", name, matches[0].Zone))
		default:
			chosen = append(chosen, matches[0])
		}
	}
	if len(problems) > 0 {
		return nil, errors.New("annotation subnets: " + strings.Join(problems, "; "))
	}
	return chosen, nil
}

// Request says what kind of subnets to discover.
type Request struct {
	Cluster             awsapi.Cluster
	Internal, DualStack bool
	// Current are the load balancer's subnets. They beat others in their zone, so that it is not moved.
	Current []string
	// AsIncumbent knows no firewalls, and puts internal load balancers in public subnets as readily as in private ones.
	AsIncumbent bool
	// OnlyWithRole leaves out the subnets without the role tag, if any has it.
	OnlyWithRole bool
}

// Discover returns one subnet per zone, in order of zone name.
func Discover(all Subnets, topology Topology, request Request) (Subnets, error) {
	all = all.where(func(subnet Subnet) bool { return !subnet.IsOnOutpost })
	candidates := all.where(func(subnet Subnet) bool {
		return request.Cluster.Includes(subnet.Tags) ||
			!slices.ContainsFunc(subnet.Tags.Keys(), func(key string) bool {
				return strings.HasPrefix(key, awsapi.ClusterTagPrefix)
			})
	})
	if len(candidates) == 0 {
		candidates = all.Only([]string{request.Cluster.FallbackSubnetID})
	}
	if !request.Internal {
		candidates = request.reachableFromInternet(candidates, topology)
	}
	if tagged := candidates.where(request.hasRole); request.OnlyWithRole && len(tagged) > 0 {
		candidates = tagged
	}
	best := map[string]Subnet{}
	for _, subnet := range candidates {
		if !request.suits(subnet, topology) {
			continue
		}
		if rival, taken := best[subnet.Zone]; !taken || request.rank(subnet, topology) > request.rank(rival, topology) {
			best[subnet.Zone] = subnet
		}
	}
	if len(best) == 0 {
		nodeRules := "have a route to an internet gateway and "
		if request.Internal {
			nodeRules = "have "
		}
		if request.DualStack {
			nodeRules += "an IPv6 range and "
		}
		return nil, fmt.Errorf("no subnet of %s will do: one must %s%d free addresses, "+
			"and carry the tag %s or no cluster's tag; or list subnets in the annotation subnets",
			request.Cluster.VPCID, nodeRules, minFreeAddresses, request.Cluster.TagKey())
	}
	return slices.SortedFunc(maps.Values(best), func(a, b Subnet) int { return strings.Compare(a.Zone, b.Zone) }), nil
}

// reachableFromInternet returns the subnets with an internet gateway, unless traffic passes a firewall.
// A zone shows that by a subnet with the role tag and another gateway, beside public ones without the tag,
// which are the firewall's own.
func (r Request) reachableFromInternet(candidates Subnets, topology Topology) Subnets {
	public := candidates.where(topology.isPublic)
	if r.AsIncumbent {
		return public
	}
	shielded := candidates.where(func(subnet Subnet) bool {
		besideFirewall := public.HasZone(subnet.Zone) && !public.where(r.hasRole).HasZone(subnet.Zone)
		return topology.gatewayOf(subnet) == otherGateway && r.hasRole(subnet) &&
			(besideFirewall || r.isCurrent(subnet))
	})
	if len(shielded) > 0 {
		public = public.where(func(subnet Subnet) bool { return r.hasRole(subnet) || r.isCurrent(subnet) })
	}
	return slices.Concat(shielded, public)
}

func (r Request) isCurrent(subnet Subnet) bool { return slices.Contains(r.Current, subnet.ID) }

func (r Request) hasRole(subnet Subnet) bool {
	role := "kubernetes.io/role/elb"
	if r.Internal {
		role = "kubernetes.io/role/internal-elb"
	}
	_, has := subnet.Tags[role]
	return has
}

func (r Request) suits(subnet Subnet, topology Topology) bool {
	return !slices.Contains(topology.edgeZones, subnet.Zone) &&
		(!r.DualStack || subnet.IPv6CIDR.IsValid()) &&
		(subnet.FreeAddresses >= minFreeAddresses || r.isCurrent(subnet))
}

// rank orders the subnets of a zone. Among equals the smallest ID comes first in the list, and wins.
func (r Request) rank(subnet Subnet, topology Topology) int {
	merits := []bool{
		r.isCurrent(subnet),
		r.hasRole(subnet),
		r.Cluster.Includes(subnet.Tags),
		r.Internal && !r.AsIncumbent && !topology.isPublic(subnet),
	}
	rank := 0
	for _, merit := range merits {
		if rank *= 2; merit {
			rank++
		}
	}
	return rank
}
