package securitygroup

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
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

// GroupOf returns the group that takes an instance's rules: its only
// cluster-tagged one, or else its only one.
func (g Groups) GroupOf(cluster awsapi.Cluster, instance *inventory.Instance) (id string, ok bool) {
	if len(instance.SecurityGroupIDs) == 1 {
		return instance.SecurityGroupIDs[0], true
	}
	tagged := 0
	for _, candidate := range instance.SecurityGroupIDs {
		if group := g[candidate]; group != nil && cluster.Includes(group.Tags) {
			id = candidate
			tagged++
		}
	}
	return id, tagged == 1
}

// Behind returns the groups of the targets.
func (g Groups) Behind(cluster awsapi.Cluster, targets nodefilter.Targets) NodeGroups {
	behind := NodeGroups{Open: sets.New[string](), Keep: sets.New[string]()}
	unlisted := func(id string) bool { return g[id] == nil }
	for node := range targets.Nodes() {
		instance := node.Instance
		if instance == nil {
			behind.Incomplete = true
		} else if slices.ContainsFunc(instance.SecurityGroupIDs, unlisted) {
			behind.Incomplete, behind.Unlisted = true, true
		} else if id, ok := g.GroupOf(cluster, instance); ok {
			behind.Open.Insert(id)
		} else if len(instance.SecurityGroupIDs) > 0 {
			behind.Keep.Insert(instance.SecurityGroupIDs...)
			behind.Ambiguous = append(behind.Ambiguous, node.Name)
		}
	}
	slices.Sort(behind.Ambiguous)
	return behind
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

func (n NodeGroups) uses(id string) bool { return n.Incomplete || n.Open.Has(id) || n.Keep.Has(id) }
