package securitygroup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// Need is the rules that one load balancer needs on the nodes' groups.
type Need struct {
	// Owner is the load balancer's name.
	Owner  string
	Rules  Rules
	Groups NodeGroups
	// Backend says that the load balancer carries the backend group.
	Backend bool

	// OwnGroup and Inherited are source groups whose all-traffic rules are ours
	// although they have no description.
	OwnGroup  string
	Inherited []string
	// Namesake says that another cluster's NLB has the same name, and the rules that bear it.
	Namesake bool
	// OnlyUnusedGroups leaves all rules on groups that still back a target.
	OnlyUnusedGroups bool
	// Undecided reports that a load balancer whose needs are not known yet may need the rule.
	Undecided func(Rule) bool
}

// errUndecided says that a shared rule stays until every load balancer has been looked at.
var errUndecided = errors.New("a shared rule stays until the other load balancers have been checked")

// Mentioning returns the groups with a rule that names the load balancer or its own group.
func (g Groups) Mentioning(need Need) Groups {
	mentioning := Groups{}
	for id, group := range g {
		for rule, description := range group.Rules {
			if NamedOwner(description) == need.Owner || rule.Source == need.OwnGroup {
				mentioning[id] = group
			}
		}
	}
	return mentioning
}

// missing returns the rules that a group lacks. An equal rule by anyone will do,
// and so will any rule from the source of an all-traffic one: operators narrow those.
func (n Need) missing(group *Group) Rules {
	missing := n.Rules.where(func(rule Rule, _ string) bool {
		return !group.Rules.Has(rule) && (rule.Protocol != allProtocols || !group.Rules.admits(rule.Source))
	})
	if len(missing) == 0 {
		return nil
	}
	afterwards := maps.Clone(missing)
	maps.Copy(afterwards, group.Rules)
	stray := strayMTURules(afterwards)
	return missing.where(func(rule Rule, _ string) bool { return !stray.Has(rule) })
}

// Open returns the steps that let the load balancer into its targets' groups.
func (s *Store) Open(groups Groups, need Need) plan.Plan {
	var steps plan.Plan
	for _, id := range sets.List(need.Groups.Open) {
		if groups[id] == nil {
			continue
		}
		missing := need.missing(groups[id])
		if len(missing) == 0 {
			continue
		}
		steps = append(steps, plan.Step{
			Action: plan.Authorize, Resource: "node security group " + id, Changes: plan.Added("rule", missing.Sorted()...),
			Run: func(ctx context.Context, w awsapi.Writers) error {
				// Another Service may have opened a shared rule since the plan was made.
				now := s.Current()
				err := s.authorize(ctx, w, id, now.WithIDs(missing).where(func(rule Rule, _ string) bool { return now[id] == nil || !now[id].Rules.Has(rule) }))
				if awsapi.IsRuleQuota(err) || awsapi.IsDenied(err) {
					// Trying again will not help soon, and nodes in other groups must not wait for that.
					return plan.Minor(err)
				}
				return err
			},
		})
	}
	return steps
}

// Close returns the steps that revoke the node rules that are ours and no longer
// needed. With errUndecided, more may follow later.
func (s *Store) Close(groups Groups, need Need) (steps plan.Plan, err error) {
	for _, group := range groups {
		if len(group.Rules) == 0 || (need.OnlyUnusedGroups && need.Groups.uses(group.ID)) {
			continue
		}
		surplus, undecided := s.surplus(group, need)
		if undecided {
			err = errUndecided
		}
		if len(surplus) == 0 {
			continue
		}
		steps = append(steps, plan.Step{
			Action: plan.Revoke, Resource: "node security group " + group.ID, Changes: plan.Removed("rule", surplus.Sorted()...), Cleanup: true,
			Run: func(ctx context.Context, w awsapi.Writers) error { return s.close(ctx, w, group.ID, surplus, need) },
		})
	}
	slices.SortFunc(steps, func(a, b plan.Step) int { return strings.Compare(a.Resource, b.Resource) })
	return steps, err
}

func (s *Store) close(ctx context.Context, w awsapi.Writers, id string, surplus Rules, need Need) error {
	if err := s.release(ctx, w, need.Owner, id, surplus); err != nil {
		return err
	}
	// Two NLBs that leave together each see the other's use of an MTU rule; the later one sees this.
	if group := s.Current()[id]; group != nil {
		if stray := strayMTURules(group.Rules); len(stray) > 0 && !need.Groups.uses(id) {
			return s.release(ctx, w, need.Owner, id, stray)
		}
	}
	return nil
}

func (s *Store) surplus(group *Group, need Need) (surplus Rules, undecided bool) {
	unneeded := func(rule Rule) bool { return !need.Rules.Has(rule) || !need.Groups.uses(group.ID) }
	surplus = group.Rules.where(func(rule Rule, description string) bool {
		return s.isOurs(group, rule, description, need) && unneeded(rule)
	})
	for rule, description := range surplus {
		if need.Undecided(rule) {
			delete(surplus, rule)
			// A shared rule can be left to the others; any other only we would ever find.
			undecided = undecided || description != sharedDescription(s.cluster.ID)
		}
	}
	if len(surplus) > 0 || (!need.OnlyUnusedGroups && !s.cluster.IsForeign(group.Tags)) {
		staying := group.Rules.where(func(rule Rule, _ string) bool { return !surplus.Has(rule) })
		maps.Copy(surplus, strayMTURules(staying).where(func(rule Rule, _ string) bool { return unneeded(rule) }))
	}
	// A rule in our name goes to whoever else needs it. One in nobody's name just stays.
	for rule := range s.claimedByOthers(need.Owner, group.ID, surplus) {
		if NamedOwner(surplus[rule]) == "" {
			delete(surplus, rule)
		}
	}
	return surplus, undecided
}

func (s *Store) isOurs(group *Group, rule Rule, description string, need Need) bool {
	switch {
	case description != "":
		return (NamedOwner(description) == need.Owner && !need.Namesake) || (rule.fromGroup() && description == sharedDescription(s.cluster.ID))
	case rule.Protocol != allProtocols || rule.Source == group.ID:
		return false
	case rule.Source == need.OwnGroup:
		// An untagged group may be no node's. It loses the rule only when the source itself is going.
		return s.cluster.Includes(group.Tags) || !need.Rules.Has(rule)
	}
	return s.cluster.Includes(group.Tags) && slices.Contains(need.Inherited, rule.Source)
}

// strayMTURules returns the MTU rules whose source no NLB's client rule has.
func strayMTURules(rules Rules) Rules {
	stray := rules.where(func(_ Rule, description string) bool { return description == mtuDescription })
	for rule, description := range rules {
		if strings.HasPrefix(description, clientPrefix) {
			delete(stray, pathMTU(rule.Source))
		}
	}
	return stray
}
