package securitygroup

import (
	"maps"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Claim is the node rules that one load balancer relies on: each of Rules, on each of Groups.
type Claim struct {
	// Rules have the description that this load balancer would give them.
	Rules  Rules
	Groups NodeGroups
	// Backend says that the load balancer carries the backend group.
	Backend bool
	// Unread is the Service of a load balancer that has not been looked at since start-up, and else nil.
	Unread *spec.Spec
	// OnlyLBCs says that such a load balancer can have no rules but the AWS Load Balancer Controller's.
	OnlyLBCs bool
	// Unserved says that it will never be looked at. It keeps what it may need, and nobody waits for it.
	Unserved bool
}

// Claims is every load balancer's claim by name, at one moment. It is shared: never modify one.
type Claims map[string]Claim

// Has reports whether the claim covers a rule on a group, and with which description.
func (c Claim) Has(groups Groups, groupID string, rule Rule) (description string, has bool) {
	if !c.Groups.Uses(groupID) {
		return "", false
	}
	description, has = c.Rules.need(rule, groups[groupID])
	if source := groups[rule.Source]; !has && source != nil {
		// It was claimed before its source group existed.
		rule.Source = source.Name
		description, has = c.Rules.need(rule, groups[groupID])
	}
	return description, has
}

// need reports whether a group's rule is one of these, or stands in for one.
func (r Rules) need(rule Rule, group *Group) (description string, isNeeded bool) {
	if description, isNeeded = r[rule]; isNeeded {
		return description, true
	}
	return standsIn(rule, r, group)
}

// ByOthers returns those of a group's rules that another load balancer claims, with its descriptions.
func (c Claims) ByOthers(owner string, groups Groups, groupID string, rules Rules) Rules {
	claimed := Rules{}
	for rule := range rules {
		// The greatest name wins, so that the choice does not depend on the map's order.
		chosen := ""
		for other, claim := range c {
			if description, has := claim.Has(groups, groupID, rule); has && other != owner && other > chosen {
				chosen, claimed[rule] = other, description
			}
		}
	}
	return claimed
}

// OthersCarryBackend reports whether another load balancer carries the backend group.
func (c Claims) OthersCarryBackend(owner string) bool {
	for other, claim := range c {
		if claim.Backend && other != owner {
			return true
		}
	}
	return false
}

// served returns the claims of the load balancers that have been looked at, or will be.
func (c Claims) served() Claims {
	served := maps.Clone(c)
	maps.DeleteFunc(served, func(_ string, claim Claim) bool { return claim.Unserved })
	return served
}

func (c Claims) othersAreUnread(owner string) bool {
	for other, claim := range c {
		if claim.Unread != nil && !claim.OnlyLBCs && other != owner {
			return true
		}
	}
	return false
}

// mayBeNeeded reports whether a load balancer that has not been looked at may live on the rule, whoever wrote it.
// Its Service is only a hint: AWS may not have taken the last edit.
func (c Claims) mayBeNeeded(owner string, rule Rule, description string, isShared bool) bool {
	if description == lbcDescription && c.mayLiveOnLBCRules(owner) {
		return true
	}
	for other, claim := range c {
		switch s := claim.Unread; {
		case s == nil || other == owner || claim.OnlyLBCs:
		case isShared, slices.Contains(s.SecurityGroups.Given, rule.Source), slices.ContainsFunc(s.Listeners,
			rule.isForPortOf):
			return true
		case s.MayTargetPods() && !rule.fromGroup() && !defaultNodePorts.has(rule.From):
			// Its pods can have any port.
			return true
		}
	}
	return false
}

// mayLiveOnLBCRules reports whether a Service with a class has not been looked at.
func (c Claims) mayLiveOnLBCRules(owner string) bool {
	for other, claim := range c {
		if claim.Unread != nil && claim.Unread.Class.InheritsFromLBC && other != owner {
			return true
		}
	}
	return false
}

func (r Rule) isForPortOf(l spec.Listener) bool {
	return r.From > 0 && r.From == r.To && (r.From == l.Health.Port || r.From == l.BackendPort)
}
