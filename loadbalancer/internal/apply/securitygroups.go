package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

func (w *writer) writeEC2(ctx context.Context, operation plan.Operation) error {
	switch call := operation.(type) {
	case plan.Call[securitygroup.Create]:
		return w.createGroupOnce(ctx, call.Input)
	case plan.Call[securitygroup.Delete]:
		return w.deleteGroup(ctx, call.Input)
	case plan.Call[securitygroup.Authorize]:
		return w.authorizeMakingRoom(ctx, call.Input)
	case plan.Call[securitygroup.Revoke]:
		return w.revoke(ctx, call.Input.GroupID, call.Input.Rules)
	case plan.Call[securitygroup.Redescribe]:
		return w.redescribe(ctx, call.Input.GroupID, call.Input.Rules)
	case plan.Call[securitygroup.Release]:
		return w.release(ctx, call.Input)
	}
	return errOtherAPI
}

func (w *writer) groups() securitygroup.Groups { return w.Observer.SecurityGroups.Last() }

func (w *writer) groupIDs(refs []string) []string { return w.groups().IDs(refs) }

// editedGroups remembers a write if it has succeeded, and else that it may have.
func (w *writer) editedGroups(err error, edit func(securitygroup.Groups) securitygroup.Groups) error {
	if err == nil {
		w.Observer.SecurityGroups.Changed(edit)
	} else if !awsapi.IsDenied(err) {
		w.Observer.SecurityGroups.NoteFailure()
	}
	return err
}

func (w *writer) editedGroup(err error, id string, edit func(*securitygroup.Group)) error {
	return w.editedGroups(err, func(groups securitygroup.Groups) securitygroup.Groups {
		return groups.Editing(id, edit)
	})
}

// createGroupOnce lets only one of the Services that plan to make a shared group do so.
func (w *writer) createGroupOnce(ctx context.Context, create securitygroup.Create) error {
	_, err, _ := w.creating.Do(create.Own.Name, func() (any, error) { return nil, w.createGroup(ctx, create) })
	return err
}

func (w *writer) createGroup(ctx context.Context, create securitygroup.Create) error {
	own := create.Own
	if own.Find(w.groups(), w.Cluster) != nil {
		return nil
	}
	tagged := ec2types.TagSpecification{ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: create.Tags.EC2()}
	out, err := w.AWS.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: &own.Name, Description: &own.Description, VpcId: &w.Cluster.VPCID,
		TagSpecifications: []ec2types.TagSpecification{tagged},
	})
	return w.editedGroups(err, func(groups securitygroup.Groups) securitygroup.Groups {
		id := aws.ToString(out.GroupId)
		made := &securitygroup.Group{
			ID: id, Name: own.Name, Description: own.Description, Tags: create.Tags, Rules: securitygroup.Rules{},
		}
		return groups.With(cmp.Or(groups[id], made))
	})
}

func (w *writer) deleteGroup(ctx context.Context, remove securitygroup.Delete) error {
	id := remove.ID
	if remove.LeftBy != "" && w.Claims.Current().OthersCarryBackend(remove.LeftBy) {
		return nil
	}
	err := send(ctx, w.AWS.EC2.DeleteSecurityGroup, ec2.DeleteSecurityGroupInput{GroupId: &id})
	if awsapi.IsInUse(err) {
		holder := "a network interface, most likely the load balancer's, which AWS releases within minutes"
		if others := w.groups().Admitting(id); len(others) > 0 {
			holder = "a rule in " + strings.Join(others, ", ")
		}
		return fmt.Errorf("%s is held by %s: %w", id, holder, err)
	}
	err = awsapi.Ignore(awsapi.IsNotFound, err)
	return w.editedGroups(err, func(groups securitygroup.Groups) securitygroup.Groups {
		return groups.Where(func(group *securitygroup.Group) bool { return group.ID != id })
	})
}

func (w *writer) authorizeMakingRoom(ctx context.Context, authorize securitygroup.Authorize) error {
	id := w.groups().Ref(authorize.Group)
	err := w.authorize(ctx, id, authorize.Rules)
	if !awsapi.IsRuleQuota(err) || len(authorize.Replaced) == 0 {
		return err
	}
	if err := w.revoke(ctx, id, authorize.Replaced); err != nil {
		return err
	}
	return w.authorize(ctx, id, authorize.Rules)
}

// authorize leaves out the rules that another sync has added since the plan was made.
func (w *writer) authorize(ctx context.Context, id string, rules securitygroup.Rules) error {
	rules = w.groups().WithIDs(rules)
	if err := w.Observer.SecurityGroups.AwaitRevocations(ctx, id, rules); err != nil {
		return err
	}
	missing := rules.Without(w.groups()[id].ReliableRules())
	return eachOnClash(missing, awsapi.IsDuplicate, func(rules securitygroup.Rules) error {
		input := ec2.AuthorizeSecurityGroupIngressInput{GroupId: &id, IpPermissions: rules.Permissions()}
		err := send(ctx, w.AWS.EC2.AuthorizeSecurityGroupIngress, input)
		err = w.editedGroup(err, id, func(group *securitygroup.Group) {
			maps.Copy(group.Rules, rules)
			group.MaybeRevoked = group.MaybeRevoked.Without(rules)
		})
		if len(rules) == 1 {
			// It is there, but whose it is only a new read can say.
			return awsapi.Ignore(awsapi.IsDuplicate, err)
		}
		return err
	})
}

func (w *writer) revoke(ctx context.Context, id string, rules securitygroup.Rules) error {
	return eachOnClash(rules.Within(w.groups().RulesOf(id)), awsapi.IsNotFound, func(rules securitygroup.Rules) error {
		input := ec2.RevokeSecurityGroupIngressInput{GroupId: &id, IpPermissions: rules.Permissions()}
		err := send(ctx, w.AWS.EC2.RevokeSecurityGroupIngress, input)
		if len(rules) == 1 {
			err = awsapi.Ignore(awsapi.IsNotFound, err)
		}
		if err != nil && !awsapi.IsDenied(err) {
			// Only the answer may have been lost.
			w.Observer.SecurityGroups.Changed(func(groups securitygroup.Groups) securitygroup.Groups {
				return groups.Editing(id, func(group *securitygroup.Group) { group.MarkMaybeRevoked(rules) })
			})
		}
		return w.editedGroup(err, id, func(group *securitygroup.Group) { group.Rules = group.Rules.Without(rules) })
	})
}

// eachOnClash sends the rules together, and then one by one if EC2 refused them all for one's sake.
func eachOnClash(rules securitygroup.Rules, isClash func(error) bool, send func(securitygroup.Rules) error) error {
	if len(rules) == 0 {
		return nil
	}
	if err := send(rules); !isClash(err) {
		return err
	}
	for _, rule := range rules.Sorted() {
		if err := send(securitygroup.Rules{rule: rules[rule]}); err != nil {
			return err
		}
	}
	return nil
}
