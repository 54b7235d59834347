package fake

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const groupNotFound = "InvalidGroup.NotFound"

var groupKind = kind[SecurityGroup]{
	notFound: groupNotFound, minPage: 5, maxPage: 1000,
	tags: func(g SecurityGroup) awsapi.Tags { return g.Tags },
	fields: fields[SecurityGroup]{
		"group-id":               one(func(g SecurityGroup) string { return g.ID }),
		"group-name":             one(func(g SecurityGroup) string { return g.Name }),
		"description":            one(func(g SecurityGroup) string { return g.Description }),
		"vpc-id":                 one(func(g SecurityGroup) string { return g.VPCID }),
		"ip-permission.group-id": SecurityGroup.peerGroups,
	},
}

var groupText = regexp.MustCompile(`^[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}$`)

func (g SecurityGroup) peerGroups() []string {
	return where(mapped(g.Rules, func(r Rule) string { return r.Peer }), isGroupID)
}

func isGroupID(text string) bool { return strings.HasPrefix(text, "sg-") }

func (s *state) groupIdentifiers(ids []string) []ec2types.GroupIdentifier {
	return mapped(ids, func(id string) ec2types.GroupIdentifier {
		return ec2types.GroupIdentifier{GroupId: &id, GroupName: new(s.SecurityGroups[id].Name)}
	})
}

func (c ec2API) DescribeSecurityGroups(
	ctx context.Context, in *ec2.DescribeSecurityGroupsInput, _ ...func(*ec2.Options),
) (*ec2.DescribeSecurityGroupsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeSecurityGroupsOutput, error) {
		found, next, err := groupKind.list(s, s.SecurityGroups,
			query{in.GroupIds, in.Filters, in.MaxResults, in.NextToken})
		out := &ec2.DescribeSecurityGroupsOutput{
			NextToken: next,
			SecurityGroups: mapped(found, func(g SecurityGroup) ec2types.SecurityGroup {
				return ec2types.SecurityGroup{
					GroupId:             &g.ID,
					GroupName:           &g.Name,
					Description:         &g.Description,
					VpcId:               &g.VPCID,
					OwnerId:             new(AccountID),
					IpPermissions:       describeRules(g.Rules),
					Tags:                g.Tags.EC2(),
					IpPermissionsEgress: describeRules([]Rule{{Protocol: allProtocols, Peer: "0.0.0.0/0"}}),
				}
			}),
		}
		return out, cmp.Or(err,
			refuseIf(len(in.GroupNames) > 0, "VPCIdNotSpecified", "GroupNames works in a default VPC only"))
	})
}

func (c ec2API) CreateSecurityGroup(
	ctx context.Context, in *ec2.CreateSecurityGroupInput, _ ...func(*ec2.Options),
) (*ec2.CreateSecurityGroupOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.CreateSecurityGroupOutput, error) {
		g := SecurityGroup{
			Name:        aws.ToString(in.GroupName),
			Description: aws.ToString(in.Description),
			VPCID:       aws.ToString(in.VpcId),
			Tags:        awsapi.Tags{},
		}
		err := cmp.Or(s.checkNewGroup(g), firstError(in.TagSpecifications, func(spec ec2types.TagSpecification) error {
			return cmp.Or(
				refuseIf(spec.ResourceType != ec2types.ResourceTypeSecurityGroup, invalidValue,
					"'%s' is not a valid resource type here", spec.ResourceType),
				s.addEC2Tags(g.Tags, spec.Tags))
		}))
		if err != nil {
			return nil, err
		}
		g.ID = s.newID("sg")
		s.SecurityGroups[g.ID] = g
		return &ec2.CreateSecurityGroupOutput{GroupId: new(g.ID), Tags: g.Tags.EC2()}, nil
	})
}

func (s *state) checkNewGroup(g SecurityGroup) error {
	for _, other := range s.SecurityGroups {
		if other.VPCID == g.VPCID && strings.EqualFold(other.Name, g.Name) {
			return refuse("InvalidGroup.Duplicate",
				"The security group '%s' already exists for VPC '%s'", g.Name, g.VPCID)
		}
	}
	return cmp.Or(
		refuseIf(g.Name == "" || g.Description == "", missingParameter, "A name and a description are required"),
		refuseIf(isGroupID(g.Name) || !groupText.MatchString(g.Name), invalidValue,
			"Invalid security group name '%s'", g.Name),
		refuseIf(!groupText.MatchString(g.Description), invalidValue, "Invalid security group description"),
		refuseIf(!has(s.VPCs, g.VPCID), "InvalidVpcID.NotFound", "The vpc ID '%s' does not exist", g.VPCID),
		refuseIf(len(s.SecurityGroups) >= s.Quotas.SecurityGroups, "SecurityGroupLimitExceeded",
			"The maximum number of security groups has been reached"))
}

func (c ec2API) DeleteSecurityGroup(
	ctx context.Context, in *ec2.DeleteSecurityGroupInput, _ ...func(*ec2.Options),
) (*ec2.DeleteSecurityGroupOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DeleteSecurityGroupOutput, error) {
		id := aws.ToString(in.GroupId)
		switch {
		case !has(s.SecurityGroups, id):
			return nil, absent(groupNotFound, id)
		case s.SecurityGroups[id].Name == "default":
			return nil, refuse("CannotDelete", "The default group cannot be deleted")
		case s.groupInUse(id):
			return nil, refuse("DependencyViolation", "resource %s has a dependent object", id)
		}
		delete(s.SecurityGroups, id)
		return &ec2.DeleteSecurityGroupOutput{GroupId: &id, Return: new(true)}, nil
	})
}

func (s *state) groupInUse(id string) bool {
	for _, other := range s.SecurityGroups {
		if other.ID != id && slices.Contains(other.peerGroups(), id) {
			return true
		}
	}
	for _, eni := range s.allInterfaces() {
		if slices.Contains(eni.SecurityGroupIDs, id) {
			return true
		}
	}
	return false
}

// editRules calls change with each requested rule and its index in the group, or -1.
func (s *state) editRules(
	groupID *string, permissions []ec2types.IpPermission, change func(*SecurityGroup, Rule, int) error,
) error {
	rules, err := parseRules(permissions)
	if err != nil {
		return err
	}
	id := aws.ToString(groupID)
	return edit(s.SecurityGroups, id, absent(groupNotFound, id), func(g *SecurityGroup) error {
		return firstError(rules, func(rule Rule) error { return change(g, rule, slices.IndexFunc(g.Rules, rule.same)) })
	})
}

func (c ec2API) AuthorizeSecurityGroupIngress(
	ctx context.Context, in *ec2.AuthorizeSecurityGroupIngressInput, _ ...func(*ec2.Options),
) (*ec2.AuthorizeSecurityGroupIngressOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.AuthorizeSecurityGroupIngressOutput, error) {
		out := &ec2.AuthorizeSecurityGroupIngressOutput{Return: new(true)}
		return out, s.editRules(in.GroupId, in.IpPermissions, func(g *SecurityGroup, rule Rule, at int) error {
			position, _ := slices.BinarySearchFunc(g.Rules, rule, compareRules)
			g.Rules = slices.Insert(g.Rules, position, rule)
			return cmp.Or(
				refuseIf(at >= 0, "InvalidPermission.Duplicate", "the specified rule %v already exists", rule),
				refuseIf(isGroupID(rule.Peer) && !s.SecurityGroups[rule.Peer].meets(*g), groupNotFound,
					"'%s' does not exist in this VPC", rule.Peer),
				refuseIf(quotaUsed(g.Rules) > s.Quotas.RulesPerSecurityGroup, "RulesPerSecurityGroupLimitExceeded",
					"The maximum number of rules per security group has been reached"))
		})
	})
}

func (c ec2API) RevokeSecurityGroupIngress(
	ctx context.Context, in *ec2.RevokeSecurityGroupIngressInput, _ ...func(*ec2.Options),
) (*ec2.RevokeSecurityGroupIngressOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.RevokeSecurityGroupIngressOutput, error) {
		var unknown []Rule
		err := s.editRules(in.GroupId, in.IpPermissions, func(g *SecurityGroup, rule Rule, at int) error {
			if at < 0 {
				unknown = append(unknown, rule)
				return refuseIf(!s.VPCs[g.VPCID].Default, ruleNotFound, "The rule %v does not exist", rule)
			}
			g.Rules = slices.Delete(g.Rules, at, at+1)
			return nil
		})
		return &ec2.RevokeSecurityGroupIngressOutput{
			Return: new(true), UnknownIpPermissions: describeRules(unknown),
		}, err
	})
}

func (c ec2API) UpdateSecurityGroupRuleDescriptionsIngress(
	ctx context.Context, in *ec2.UpdateSecurityGroupRuleDescriptionsIngressInput, _ ...func(*ec2.Options),
) (*ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput, error) {
		out := &ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput{Return: new(true)}
		return out, s.editRules(in.GroupId, in.IpPermissions, func(g *SecurityGroup, rule Rule, at int) error {
			if at < 0 {
				return refuse(ruleNotFound, "The rule %v does not exist", rule)
			}
			g.Rules[at] = rule
			return nil
		})
	})
}

func (g SecurityGroup) usableIn(vpc string) bool {
	return vpc != "" && (g.VPCID == vpc || g.SharedWithVPCID == vpc)
}

func (g SecurityGroup) meets(other SecurityGroup) bool {
	return g.usableIn(other.VPCID) || g.usableIn(other.SharedWithVPCID)
}

func (c ec2API) GetSecurityGroupsForVpc(
	ctx context.Context, in *ec2.GetSecurityGroupsForVpcInput, _ ...func(*ec2.Options),
) (*ec2.GetSecurityGroupsForVpcOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.GetSecurityGroupsForVpcOutput, error) {
		inVPC := where(sortedValues(s.SecurityGroups), func(g SecurityGroup) bool { return g.VPCID == *in.VpcId })
		return &ec2.GetSecurityGroupsForVpcOutput{
			SecurityGroupForVpcs: mapped(inVPC, func(g SecurityGroup) ec2types.SecurityGroupForVpc {
				return ec2types.SecurityGroupForVpc{GroupId: &g.ID, GroupName: &g.Name}
			}),
		}, nil
	})
}
