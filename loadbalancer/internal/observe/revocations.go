package observe

import (
	"context"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// revocation is a call that may take rules from a group at any moment.
type revocation struct {
	groupID string
	rules   securitygroup.Rules
	ended   chan struct{}
}

// BeginRevocation says that nobody may rely on these rules until end is called.
func (s *SecurityGroups) BeginRevocation(groupID string, rules securitygroup.Rules) (end func()) {
	begun := &revocation{groupID, rules, make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revocations = append(slices.Clip(s.revocations), begun)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.revocations = slices.DeleteFunc(slices.Clone(s.revocations), func(r *revocation) bool { return r == begun })
		close(begun.ended)
	}
}

// AwaitRevocations returns when those that have begun for any of these rules have ended.
func (s *SecurityGroups) AwaitRevocations(ctx context.Context, groupID string, rules securitygroup.Rules) error {
	for _, r := range s.currentRevocations() {
		if r.groupID != groupID || len(rules.Within(r.rules)) == 0 {
			continue
		}
		select {
		case <-r.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *SecurityGroups) currentRevocations() []*revocation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.revocations
}
