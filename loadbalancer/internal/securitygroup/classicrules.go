package securitygroup

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Primary returns the group by which nodes know a Classic load balancer: the
// first of its groups. The incumbent may have chosen a later, cluster-tagged one
// over an untagged first; a load balancer that lives on that choice keeps it.
func (g Groups) Primary(cluster awsapi.Cluster, refs []string, mayBeInherited func(id string) bool) string {
	tagged := func(id string) bool { return g[id] != nil && cluster.Includes(g[id].Tags) }
	if first := refs[0]; len(refs) > 1 && g[first] != nil && !tagged(first) && !g.admit(first) {
		i := slices.IndexFunc(refs, func(id string) bool { return tagged(id) && mayBeInherited(id) && g.admit(id) })
		if i >= 0 {
			return refs[i]
		}
	}
	return refs[0]
}

// ClassicRules returns the node rules of a Classic load balancer. A rule from an
// operator's group is described, to tell it from one that the operator wrote.
func ClassicRules(cluster awsapi.Cluster, primary string, isOwn bool) Rules {
	if isOwn {
		return Rules{allTraffic(primary): ""}
	}
	return Rules{allTraffic(primary): sharedDescription(cluster.ID)}
}
