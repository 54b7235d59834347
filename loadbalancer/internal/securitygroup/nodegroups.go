package securitygroup

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// NodeGroups is the security groups behind a load balancer's targets.
type NodeGroups struct {
	// Open get the load balancer's rules. Keep hold on to those that they have.
	Open, Keep sets.Set[string]
	// Incomplete says that some target's groups are unknown, so that every group keeps its rules.
	Incomplete bool
	// Unlisted says that a target has a group that is newer than the list.
	Unlisted bool
	// Ambiguous names the nodes for which no one group can be chosen.
	Ambiguous []string
}

// GroupOf returns the group that takes the rules of an instance or a network interface: its only one, or else the
// one with the cluster's tag and the smallest ID.
func (g Groups) GroupOf(cluster awsapi.Cluster, groupIDs []string) (id string, ok bool) {
	if len(groupIDs) == 1 {
		return groupIDs[0], true
	}
	tagged := g.taggedAmong(cluster, groupIDs)
	if len(tagged) == 0 {
		return "", false
	}
	return slices.Min(tagged), true
}

func (g Groups) taggedAmong(cluster awsapi.Cluster, groupIDs []string) []string {
	return slices.DeleteFunc(slices.Clone(groupIDs), func(id string) bool {
		return g[id] == nil || !cluster.Includes(g[id].Tags)
	})
}

// NoNodeGroups returns those behind no target.
func NoNodeGroups() NodeGroups { return NodeGroups{Open: sets.New[string](), Keep: sets.New[string]()} }

// AddBehind adds one target, which has these groups.
func (g Groups) AddBehind(behind *NodeGroups, cluster awsapi.Cluster, name string, groupIDs []string) {
	if slices.ContainsFunc(groupIDs, func(id string) bool { return g[id] == nil }) {
		behind.Incomplete, behind.Unlisted = true, true
	} else if id, ok := g.GroupOf(cluster, groupIDs); ok {
		behind.Open.Insert(id)
		if len(groupIDs) > 1 {
			// Another may have had the rules before this one got the tag.
			behind.Keep.Insert(g.taggedAmong(cluster, groupIDs)...)
		}
	} else if len(groupIDs) > 0 {
		behind.Keep.Insert(groupIDs...)
		behind.Ambiguous = append(behind.Ambiguous, name)
	}
}

// Union returns groups that keep the rules wherever either does.
func (n NodeGroups) Union(other NodeGroups) NodeGroups {
	n.Open, n.Keep = n.Open.Union(other.Open), n.Keep.Union(other.Keep)
	n.Incomplete = n.Incomplete || other.Incomplete
	return n
}

// Equal reports whether both keep the rules on the same groups.
func (n NodeGroups) Equal(other NodeGroups) bool {
	return n.Incomplete == other.Incomplete && n.Open.Equal(other.Open) && n.Keep.Equal(other.Keep)
}

// Uses reports whether a target may be behind the group.
func (n NodeGroups) Uses(id string) bool { return n.Incomplete || n.Open.Has(id) || n.Keep.Has(id) }
