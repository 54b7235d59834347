package securitygroup

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// NodeRules is the rules that one load balancer needs on the nodes' groups, and how to tell which rules are its own.
type NodeRules struct {
	Claim
	Cluster awsapi.Cluster
	// Owner is the load balancer's name.
	Owner string
	// Service tells the Service's other load balancers by their names.
	Service types.UID
	// Predecessors are those of them that are gone. A rule that still bears such a name is this one's.
	Predecessors sets.Set[string]
	// LeavesToSameService lets a rule keep its description if another of the Service's load balancers needs it.
	LeavesToSameService bool
	// OwnGroup is the one source whose all-traffic rules are ours although they have no description.
	OwnGroup string
	// NameIsTaken says that another cluster's NLB has the same name, and the rules that bear it.
	NameIsTaken bool
	// FreeBackend is the backend group, if AWS has just shown that no other load balancer carries it.
	FreeBackend string
	// LBCRulesOn are the groups on which the AWS Load Balancer Controller's rules by address count as ours.
	LBCRulesOn sets.Set[string]
	// RuleQuota is how many rules a group takes, or 0 if that is not known.
	RuleQuota int
}

// isNamedIn reports whether a description makes a rule the load balancer's.
func (n NodeRules) isNamedIn(description string) bool {
	owner := NamedOwner(description)
	return owner == n.Owner || n.Predecessors.Has(owner)
}

// IsForSameService reports whether a description names one of the Service's load balancers.
func (n NodeRules) IsForSameService(description string) bool {
	_, isOurs := record.OrdinalOf(n.Service, NamedOwner(description))
	return isOurs && n.Service != ""
}

// OwnersOf returns the Service's load balancers that some rule names.
func (g Groups) OwnersOf(service types.UID) map[string]record.Ordinal {
	owners := map[string]record.Ordinal{}
	stem := record.NameStem(service)
	for _, group := range g {
		for _, description := range group.Rules {
			if name := NamedOwner(description); strings.HasPrefix(name, stem) {
				if ordinal, isOurs := record.OrdinalOf(service, name); isOurs {
					owners[name] = ordinal
				}
			}
		}
	}
	return owners
}

func nodeGroupName(id string) string { return "node security group " + id }

// Mentioning returns the groups with a rule that names the load balancer or its own group.
func (g Groups) Mentioning(nodeRules NodeRules) Groups {
	return g.Where(func(group *Group) bool {
		return group.Rules.contains(func(rule Rule, description string) bool {
			return nodeRules.isNamedIn(description) || rule.Source == nodeRules.OwnGroup
		})
	})
}

// Open returns the steps that let the load balancer into its targets' groups.
func (n NodeRules) Open(groups Groups) plan.Plan {
	var steps plan.Plan
	for _, id := range sets.List(n.Groups.Open) {
		if groups[id] != nil {
			steps = append(steps, n.openOn(groups[id])...)
		}
	}
	return steps
}

func (n NodeRules) openOn(group *Group) plan.Plan {
	missing := n.missing(group)
	if len(missing) == 0 {
		return nil
	}
	return plan.Plan{authorize(nodeGroupName(group.ID), Authorize{Group: group.ID, Rules: missing})}
}

func authorize(resource string, operation Authorize) *plan.Step {
	return &plan.Step{
		Action: plan.Authorize, Resource: resource, Operation: plan.Send(operation),
		Changes: plan.Added("rule", operation.Rules.Sorted()...),
	}
}

// missing returns the rules that a group lacks. An equal rule by anyone will do,
// and so will any rule from the source of an all-traffic one: operators narrow those.
func (n NodeRules) missing(group *Group) Rules {
	present := group.ReliableRules()
	missing := n.Rules.Where(func(rule Rule, _ string) bool {
		return !present.Has(rule) && !present.coverAsLBCs(rule) &&
			(rule.Protocol != allProtocols || !present.admits(rule.Source))
	})
	if len(missing) == 0 {
		return nil
	}
	return n.fitted(missing.Without(missing.Union(group.Rules).StrayMTURules()), present)
}

// Close returns the steps that revoke the node rules that are ours and not needed. Each requires what path and
// open do to make it safe. undecided says that a rule stays until the other load balancers have been looked at.
func (n NodeRules) Close(groups Groups, claims Claims, path Path, open plan.Plan) (steps plan.Plan, undecided bool) {
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		surplus, waits := n.surplus(groups, groups[id], claims)
		undecided = undecided || waits
		if !n.Groups.Uses(id) {
			steps = append(steps, n.release(id, surplus, Path{})...)
			continue
		}
		opensOther := func(step *plan.Step) bool { return step.Resource != nodeGroupName(id) }
		replacements := slices.DeleteFunc(slices.Clone(open), opensOther)
		if len(surplus) > 0 && !n.Groups.Open.Has(id) {
			// Targets may be behind it, draining or unknown to EC2, so it loses no rule without getting the new ones.
			replacements = n.openOn(groups[id]).Requiring(path.Groups).As(plan.Cleanup)
			steps = append(steps, replacements...)
		}
		steps = append(steps, n.release(id, surplus, path).Requiring(replacements)...)
	}
	return steps, undecided
}

// CloseUnused is Close for only the groups that back no target, registered or draining.
func (n NodeRules) CloseUnused(groups Groups, claims Claims) plan.Plan {
	var steps plan.Plan
	for _, id := range slices.Sorted(maps.Keys(n.unused(groups))) {
		surplus, _ := n.surplus(groups, groups[id], claims)
		steps = append(steps, n.release(id, surplus, Path{})...)
	}
	return steps
}

// unused returns the groups that back no target, and have a rule that may be ours to revoke.
func (n NodeRules) unused(groups Groups) Groups {
	return groups.Where(func(group *Group) bool {
		return !n.Groups.Uses(group.ID) && group.Rules.contains(n.oursIn(group))
	})
}

// HasRulesOnUnusedGroups reports whether a group that backs no target has a rule that the load balancer once needed.
func (n NodeRules) HasRulesOnUnusedGroups(groups Groups) bool {
	shared := sharedDescription(n.Cluster.ID)
	for _, group := range groups {
		if n.Groups.Uses(group.ID) {
			continue
		}
		isOurs := n.oursIn(group)
		neededOnce := func(rule Rule, description string) bool {
			_, isNeeded := n.Rules.need(rule, group)
			if description == shared {
				return isNeeded
			}
			return n.Rules.Has(rule) || isOurs(rule, description)
		}
		if group.Rules.contains(neededOnce) {
			return true
		}
	}
	return false
}

func (n NodeRules) release(groupID string, surplus Rules, path Path) plan.Plan {
	var steps plan.Plan
	for _, r := range path.revocations(surplus, n.Rules) {
		steps = append(steps, r.step(nodeGroupName(groupID), plan.Send(Release{groupID, r.rules, n})))
	}
	return steps
}

func (n NodeRules) surplus(groups Groups, group *Group, claims Claims) (surplus Rules, undecided bool) {
	unneeded := func(rule Rule, _ string) bool {
		_, isNeeded := n.Rules.need(rule, group)
		return !isNeeded || !n.Groups.Uses(group.ID)
	}
	surplus = group.Rules.Where(n.oursIn(group)).Where(unneeded)
	for rule, description := range surplus {
		isShared := description == sharedDescription(n.Cluster.ID)
		if rule.Source != n.FreeBackend && claims.mayBeNeeded(n.Owner, rule, description, isShared) {
			delete(surplus, rule)
			// A shared rule can be left to the others; any other only we would ever find.
			undecided = undecided || (!isShared && claims.served().mayBeNeeded(n.Owner, rule, description, isShared))
		}
	}
	if len(surplus) > 0 || !n.Cluster.IsForeign(group.Tags) {
		surplus = surplus.Union(group.Rules.Without(surplus).StrayMTURules().Where(unneeded))
	}
	// A rule in our name goes to whoever else needs it. One in nobody's name just stays.
	for rule, theirs := range claims.ByOthers(n.Owner, groups, group.ID, surplus) {
		if NamedOwner(surplus[rule]) == "" || (n.LeavesToSameService && n.IsForSameService(theirs)) {
			delete(surplus, rule)
		}
	}
	return surplus, undecided
}

// oursIn returns the test for whether a rule of the group is this load balancer's to revoke.
func (n NodeRules) oursIn(group *Group) func(Rule, string) bool {
	shared := sharedDescription(n.Cluster.ID)
	return func(rule Rule, description string) bool {
		switch {
		case description == shared:
			return rule.fromGroup()
		case isLBCsByAddress(rule, description):
			return n.LBCRulesOn.Has(group.ID)
		case description != "":
			return n.isNamedIn(description) && !n.NameIsTaken
		case rule != allTraffic(n.OwnGroup) || n.OwnGroup == group.ID:
			return false
		}
		// An untagged group may be no node's. It loses the rule only when the source itself is going.
		return n.Cluster.Includes(group.Tags) || !n.Rules.Has(rule)
	}
}

// UnprovenRules returns those that look like the incumbent's for a Classic load balancer with an operator's group.
// The operator may have written them just as well.
func (r Rules) UnprovenRules() Rules {
	return r.Where(func(rule Rule, description string) bool {
		return description == "" && rule.Protocol == allProtocols && rule.fromGroup()
	})
}

// StrayMTURules returns the MTU rules whose source no NLB's client rule has.
func (r Rules) StrayMTURules() Rules {
	stray := r.Where(func(_ Rule, description string) bool { return description == mtuDescription })
	for rule, description := range r {
		if strings.HasPrefix(description, clientPrefix) {
			delete(stray, pathMTU(rule.Source))
		}
	}
	return stray
}

// MayEdit reports whether the load balancer may revoke or describe a rule that a node's group has.
func (n NodeRules) MayEdit(group *Group, rule Rule) bool {
	description := group.Rules[rule]
	livesOnLBCs := isLBCsByAddress(rule, description) && n.Rules.Has(rule)
	return n.oursIn(group)(rule, description) || description == mtuDescription || livesOnLBCs
}
