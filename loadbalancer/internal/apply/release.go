package apply

import (
	"context"
	"errors"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// release revokes our node rules, but sees to it that those who still need one keep it.
func (w *writer) release(ctx context.Context, release securitygroup.Release) error {
	if err := w.releaseRules(ctx, release); err != nil {
		return err
	}
	// Two NLBs that leave together each see the other's use of an MTU rule; the later one sees this.
	release.Rules = w.groups().RulesOf(release.GroupID).StrayMTURules()
	return w.releaseRules(ctx, release)
}

func (w *writer) releaseRules(ctx context.Context, release securitygroup.Release) error {
	for len(release.Rules) > 0 {
		given, err := w.revokeOrHandOver(ctx, release)
		if err != nil {
			return err
		}
		// A load balancer that leaves while a rule is on its way to it never sees that rule.
		release.Rules = given.Where(func(rule securitygroup.Rule, description string) bool {
			newOwner := securitygroup.NamedOwner(description)
			_, claimed := w.Claims.Current()[newOwner].Has(w.groups(), release.GroupID, rule)
			return newOwner != "" && !claimed
		})
	}
	return nil
}

// claimed returns those of the rules that someone needs by now, with their descriptions. That can be the load
// balancer itself: the targets controller may have put a node in the group since the plan was made.
func (w *writer) claimed(release securitygroup.Release) (own, others securitygroup.Rules) {
	all, groups, nodeRules := w.Claims.Current(), w.groups(), release.NodeRules
	nodeRules.Groups = all[nodeRules.Owner].Groups
	own = release.Rules.Where(func(rule securitygroup.Rule, _ string) bool {
		_, has := nodeRules.Has(groups, release.GroupID, rule)
		return has
	})
	return own, all.ByOthers(nodeRules.Owner, groups, release.GroupID, release.Rules.Without(own))
}

// revokeOrHandOver returns the rules that it wrote for others.
func (w *writer) revokeOrHandOver(ctx context.Context, release securitygroup.Release) (securitygroup.Rules, error) {
	// Whoever claims a rule too late to be seen here sees that it may be revoked, and waits.
	endRevocation := w.Observer.SecurityGroups.BeginRevocation(release.GroupID, release.Rules)
	own, others := w.claimed(release)
	// A rule in nobody's name that was claimed since the plan was made simply stays.
	named := release.Rules.Where(func(_ securitygroup.Rule, description string) bool {
		return securitygroup.NamedOwner(description) != ""
	})
	release.Rules = release.Rules.Without(own).Without(others.Without(named))
	handed, err := w.handOver(ctx, release.GroupID, others.Within(named))
	if err != nil {
		endRevocation()
		return nil, err
	}
	// Without the permission to hand over, a rule stays for the Service's next load balancer, which takes it as its
	// own.
	left := others.Where(func(_ securitygroup.Rule, theirs string) bool {
		return release.NodeRules.IsForSameService(theirs)
	})
	release.Rules = release.Rules.Without(handed).Without(left)
	revokeErr := w.revoke(ctx, release.GroupID, release.Rules)
	endRevocation()

	// Without the permission to hand over, or for a claim made during the call, the rule is written again.
	own, others = w.claimed(release)
	restoreErr := w.authorize(ctx, release.GroupID, own.Union(others))
	if len(own)+len(others) > 0 && (revokeErr != nil || restoreErr != nil) {
		w.RuleLost()
	}
	return handed.Union(others), errors.Join(revokeErr, restoreErr)
}

// handOver gives rules another owner's name, and returns those that it could.
func (w *writer) handOver(ctx context.Context, id string, rules securitygroup.Rules) (securitygroup.Rules, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	err := w.redescribe(ctx, id, rules)
	switch {
	case err == nil:
		return rules, nil
	case awsapi.IsDenied(err):
		w.Observer.Permissions.NoteDenial(awsapi.Action(err),
			"handing a shared node rule to another load balancer without a gap")
		return nil, nil
	}
	return nil, awsapi.Ignore(awsapi.IsNotFound, err)
}

func (w *writer) redescribe(ctx context.Context, id string, rules securitygroup.Rules) error {
	input := ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{GroupId: &id, IpPermissions: rules.Permissions()}
	err := send(ctx, w.AWS.EC2.UpdateSecurityGroupRuleDescriptionsIngress, input)
	return w.editedGroup(err, id, func(group *securitygroup.Group) { maps.Copy(group.Rules, rules) })
}
