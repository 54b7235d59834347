package securitygroup

import "maps"

// anyGroup stands for every group, while some target's groups are not known.
const anyGroup = ""

type placement struct {
	group string
	rule  Rule
}

// claim holds the node rules that one load balancer needs, with the description that it would give each.
type claim map[placement]string

func (n Need) claim() claim {
	claimed := claim{}
	groups := n.Groups.Open.Union(n.Groups.Keep)
	if n.Groups.Incomplete {
		groups.Insert(anyGroup)
	}
	for group := range groups {
		for rule, description := range n.Rules {
			claimed[placement{group, rule}] = description
		}
	}
	if n.Backend {
		claimed[backendUse] = ""
	}
	return claimed
}

// Claim adds to what a load balancer needs. It comes before the diff, so that
// no one revokes a rule between its being seen and its being relied on.
func (s *Store) Claim(need Need) {
	claimed := need.claim()
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(claimed, s.claims[need.Owner])
	s.claims[need.Owner] = claimed
}

// Settle says that a load balancer needs just this.
func (s *Store) Settle(need Need) {
	claimed := need.claim()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims[need.Owner] = claimed
}

// HasClaimed reports whether a load balancer's needs are known.
func (s *Store) HasClaimed(owner string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claims[owner] != nil
}

func (s *Store) isClaimedBy(owner, groupID string, rule Rule) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, here := s.claims[owner][placement{groupID, rule}]
	_, anywhere := s.claims[owner][placement{anyGroup, rule}]
	return here || anywhere
}

// Drop forgets a load balancer.
func (s *Store) Drop(owner string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.claims, owner)
}

// claimedByOthers returns those of the rules that another load balancer needs, in its words.
func (s *Store) claimedByOthers(owner, groupID string, rules Rules) Rules {
	s.mu.Lock()
	defer s.mu.Unlock()
	claimed := Rules{}
	for rule := range rules {
		byName := rule
		if source := s.groups[rule.Source]; source != nil {
			byName.Source = source.Name
		}
		heir := ""
		for other, needs := range s.claims {
			for _, at := range [...]placement{{groupID, rule}, {anyGroup, rule}, {groupID, byName}} {
				if description, needed := needs[at]; needed && other != owner && other > heir {
					heir, claimed[rule] = other, description
				}
			}
		}
	}
	return claimed
}
