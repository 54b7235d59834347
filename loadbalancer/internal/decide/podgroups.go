package decide

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// findPodGroups returns the security groups of the pods' network interfaces, and notes those to ask EC2 about.
func (g *Goal) findPodGroups() securitygroup.NodeGroups {
	behind := securitygroup.NoNodeGroups()
	behind.Incomplete = !g.Targets.Pods.Known
	if g.Wanted.Groups.NodeRules == spec.WithoutNodeRules {
		return behind
	}
	ranges, seen := g.Observed.Subnets.Ranges(), sets.New[netip.Addr]()
	for pod := range g.Targets.Pods.All() {
		if !pod.IsTarget || seen.Has(pod.Address) {
			continue
		}
		seen.Insert(pod.Address)
		node := g.Targets.Roster.Named(pod.Node)
		groupIDs, asked := g.Observed.PodGroups[pod.Address]
		switch {
		case pod.Reason == podfilter.NoEndpoint:
			behind.Incomplete = true
		case podfilter.IsOutside(ranges, pod.Address):
			// Such an address is routed to its node.
		case !asked:
			g.Unlocated = append(g.Unlocated, balancer.PodAddress{Endpoint: pod.Endpoint, InstanceID: node.InstanceID})
			behind.Incomplete = true
		case groupIDs == nil && pod.IsPod:
			g.AwaitsInterface = true
			behind.Incomplete = behind.Incomplete || node.Instance == nil
		}
		if len(groupIDs) == 0 && node.Instance != nil {
			groupIDs = node.Instance.SecurityGroupIDs
		}
		g.Observed.SecurityGroups.AddBehind(&behind, g.ID.Cluster, pod.Name(), groupIDs)
	}
	return behind
}
