package securitygroup

import (
	"context"
	"errors"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// authorize adds rules to a group, both of which may be given by Ref.
func (s *Store) authorize(ctx context.Context, w awsapi.Writers, groupRef string, rules Rules) error {
	groups := s.Current()
	id := groups.Ref(groupRef)
	return eachOnClash(groups.WithIDs(rules), awsapi.IsDuplicate, func(rules Rules) error {
		_, err := w.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &id, IpPermissions: rules.permissions()})
		if awsapi.IsDuplicate(err) && len(rules) == 1 {
			// It is there, but whose it is only a new read can say.
			s.reads.Forget()
			return nil
		}
		return s.wrote(err, editing(id, func(group *Group) { maps.Copy(group.Rules, rules) }))
	})
}

func (s *Store) revoke(ctx context.Context, w awsapi.Writers, id string, rules Rules) error {
	return eachOnClash(rules, awsapi.IsNotFound, func(rules Rules) error {
		_, err := w.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: &id, IpPermissions: rules.permissions()})
		if len(rules) == 1 {
			err = awsapi.Ignore(awsapi.IsNotFound, err)
		}
		return s.wrote(err, editing(id, func(group *Group) {
			maps.DeleteFunc(group.Rules, func(rule Rule, _ string) bool { return rules.Has(rule) })
		}))
	})
}

// eachOnClash sends the rules together, and then one by one if EC2 refused them all for one's sake.
func eachOnClash(rules Rules, isClash func(error) bool, send func(Rules) error) error {
	if len(rules) == 0 {
		return nil
	}
	if err := send(rules); !isClash(err) {
		return err
	}
	for _, rule := range rules.Sorted() {
		if err := send(Rules{rule: rules[rule]}); err != nil {
			return err
		}
	}
	return nil
}

// release revokes our node rules, but sees to it that those who still need one keep it.
func (s *Store) release(ctx context.Context, w awsapi.Writers, owner, id string, rules Rules) error {
	for len(rules) > 0 {
		given, err := s.revokeOrHandOn(ctx, w, owner, id, rules)
		if err != nil {
			return err
		}
		// An heir that leaves while a rule is on its way to it never sees that rule.
		rules = given.where(func(rule Rule, description string) bool {
			heir := NamedOwner(description)
			return heir != "" && !s.isClaimedBy(heir, id, rule)
		})
	}
	return nil
}

// revokeOrHandOn returns the rules that it wrote for others.
func (s *Store) revokeOrHandOn(ctx context.Context, w awsapi.Writers, owner, id string, rules Rules) (Rules, error) {
	given := Rules{}
	inherited := s.claimedByOthers(owner, id, rules)
	// A shared rule that was claimed since the plan was made simply stays.
	rules = rules.where(func(rule Rule, description string) bool { return !inherited.Has(rule) || NamedOwner(description) != "" })
	if handed := inherited.where(func(rule Rule, _ string) bool { return rules.Has(rule) }); len(handed) > 0 {
		_, err := w.EC2.UpdateSecurityGroupRuleDescriptionsIngress(ctx,
			&ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{GroupId: &id, IpPermissions: handed.permissions()})
		err = s.wrote(err, editing(id, func(group *Group) { maps.Copy(group.Rules, handed) }))
		switch {
		case err == nil:
			maps.Copy(given, handed)
			rules = rules.where(func(rule Rule, _ string) bool { return !handed.Has(rule) })
		case awsapi.IsDenied(err):
			plan.SayDenied(err, "handing a shared node rule to another load balancer without a gap")
		case !awsapi.IsNotFound(err):
			return nil, err
		}
	}
	revokeErr := s.revoke(ctx, w, id, rules)
	// Without the permission to relabel, or for a claim made during the call, the rule is written again.
	restored := s.claimedByOthers(owner, id, rules)
	maps.Copy(given, restored)
	restoreErr := s.authorize(ctx, w, id, restored)
	if restoreErr != nil {
		s.Stranded()
	}
	return given, errors.Join(revokeErr, restoreErr)
}
