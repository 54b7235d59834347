package securitygroup

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Group is a security group. It is shared: never modify one.
type Group struct {
	ID, Name, Description string
	// FromAnotherVPC says that it is only shared with the cluster's.
	FromAnotherVPC bool
	Tags           awsapi.Tags
	Rules          Rules
	// MaybeRevoked are rules that a call may have revoked, or may yet.
	MaybeRevoked Rules
}

// MarkMaybeRevoked adds to those rules. It is for use within Editing.
func (g *Group) MarkMaybeRevoked(rules Rules) { g.MaybeRevoked = g.MaybeRevoked.Union(rules) }

// ReliableRules returns those that traffic can count on. A nil group has none.
func (g *Group) ReliableRules() Rules {
	switch {
	case g == nil:
		return nil
	case len(g.MaybeRevoked) == 0:
		return g.Rules
	}
	return g.Rules.Without(g.MaybeRevoked)
}

// Groups is the VPC's security groups by ID, at one moment. It is shared too.
type Groups map[string]*Group

// Describe returns the groups in EC2's answer.
func Describe(described []ec2types.SecurityGroup, vpcID string) Groups {
	groups := make(Groups, len(described))
	for _, group := range described {
		id := aws.ToString(group.GroupId)
		groups[id] = &Group{
			ID:             id,
			Name:           aws.ToString(group.GroupName),
			Description:    aws.ToString(group.Description),
			FromAnotherVPC: aws.ToString(group.VpcId) != vpcID,
			Tags:           awsapi.TagsFromEC2(group.Tags),
			Rules:          rulesFrom(group.IpPermissions),
		}
	}
	return groups
}

// Editing returns the groups with a change made to a copy of one, if it exists.
func (g Groups) Editing(id string, change func(*Group)) Groups {
	if g[id] == nil {
		return g
	}
	group := *g[id]
	group.Rules, group.Tags = maps.Clone(group.Rules), maps.Clone(group.Tags)
	change(&group)
	return g.With(&group)
}

// With returns the groups and this one.
func (g Groups) With(group *Group) Groups {
	edited := maps.Clone(g)
	edited[group.ID] = group
	return edited
}

// Adding returns the groups and those of the others that it lacks.
func (g Groups) Adding(others []*Group) Groups {
	for _, group := range others {
		if g[group.ID] == nil {
			g = g.With(group)
		}
	}
	return g
}

// Where returns the groups that pass the test.
func (g Groups) Where(keep func(*Group) bool) Groups {
	kept := Groups{}
	for id, group := range g {
		if keep(group) {
			kept[id] = group
		}
	}
	return kept
}

// Named returns the VPC's own group with this name, or nil.
func (g Groups) Named(name string) *Group {
	for _, group := range g {
		if group.Name == name && !group.FromAnotherVPC {
			return group
		}
	}
	return nil
}

// Ref returns a group's ID, or its name while the plan has yet to create it.
func (g Groups) Ref(name string) string {
	if group := g.Named(name); group != nil {
		return group.ID
	}
	return name
}

// IDs turns Refs into IDs, once the plan has created the groups.
func (g Groups) IDs(refs []string) []string {
	var ids []string
	for _, ref := range refs {
		ids = append(ids, g.Ref(ref))
	}
	return ids
}

// WithIDs returns the rules with an ID for each source group that was named before it existed.
func (g Groups) WithIDs(rules Rules) Rules {
	resolved := Rules{}
	for rule, description := range rules {
		if rule.fromGroup() && g[rule.Source] == nil {
			rule.Source = g.Ref(rule.Source)
		}
		resolved[rule] = description
	}
	return resolved
}

// Identify returns the ID of the one group with this ID or Name tag. A group that was made for a load balancer
// counts only if it is one of those attached: any Service can give its own a Name, and would not get it deleted
// while another load balancer carries it.
func (g Groups) Identify(name string, attached []string) (string, error) {
	isEligible := func(group *Group) bool { return !group.IsALoadBalancersOwn() || slices.Contains(attached, group.ID) }
	if group := g[name]; group != nil && !isEligible(group) {
		return name, fmt.Errorf("security group %s was made for another load balancer", name)
	} else if group != nil {
		return name, nil
	}
	named := g.Where(func(group *Group) bool { return group.Tags["Name"] == name && isEligible(group) })
	if len(named) != 1 {
		return name, fmt.Errorf("%d security groups have the ID or Name %q", len(named), name)
	}
	return slices.Collect(maps.Keys(named))[0], nil
}

// RulesOf returns a group's rules, or none if it does not exist.
func (g Groups) RulesOf(id string) Rules {
	if g[id] == nil {
		return nil
	}
	return g[id].Rules
}

// RulesFrom returns the rules, on any group, that admit this one.
func (g Groups) RulesFrom(id string) Rules {
	rules := Rules{}
	for _, group := range g {
		maps.Copy(rules, group.Rules.Where(func(rule Rule, _ string) bool { return rule.Source == id }))
	}
	return rules
}

// Admitting returns the other groups that have a rule from this one, in order.
func (g Groups) Admitting(id string) []string {
	admitting := g.Where(func(group *Group) bool { return group.ID != id && group.Rules.admits(id) })
	return slices.Sorted(maps.Keys(admitting))
}

func (g Groups) admit(id string) bool { return len(g.Admitting(id)) > 0 }
