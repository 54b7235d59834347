package securitygroup

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Opening is one port that a TargetGroupBinding opens to one source.
type Opening struct {
	UDP    bool
	Port   int32
	Source string
}

// BindingRules returns the node rules for some openings. Where a rule of the AWS Load Balancer Controller's does the
// job on each of the targets' groups, that one takes its place.
func (g Groups) BindingRules(owner string, openings []Opening, behind NodeGroups) Rules {
	rules := Rules{}
	for _, opening := range openings {
		rule := onePort(tcp, opening.Port, opening.Source)
		if opening.UDP {
			rule.Protocol = udp
		}
		rules[g.widenedByLBC(rule, sets.List(behind.Open))] = clientDescription(owner)
	}
	return rules
}

func (g Groups) widenedByLBC(wanted Rule, groupIDs []string) Rule {
	for _, wider := range g.RulesOf(cmp.Or(groupIDs...)).Where(wanted.isCoveredByLBCs).Sorted() {
		if !slices.ContainsFunc(groupIDs, func(id string) bool { return !g.RulesOf(id).Has(wider) }) {
			return wider
		}
	}
	return wanted
}
