package fake

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

type nlbAPI struct{ account *Account }

const dualStack = v2types.IpAddressTypeDualstack

func (s *state) newARN(resource string) string {
	return fmt.Sprintf("arn:aws:elasticloadbalancing:%s:%s:%s/%016x", s.Region, AccountID, resource, s.serial())
}

func checkARN(arn, resource string) error {
	return invalidIf(!strings.HasPrefix(arn, "arn:") || !strings.Contains(arn, ":"+resource+"/"),
		"'%s' is not a valid %s ARN", arn, resource)
}

func (s *state) nlbNamed(name string) (NLB, error) {
	lb, ok := s.NLBs[name]
	return lb, cmp.Or(checkName(name), refuseIf(!ok, balancerNotFound, "Load balancer '%s' not found", name))
}

// nlb finds an NLB by ARN, which dies with it even if the name is used again.
func (s *state) nlb(arn string) (NLB, error) {
	lb := s.NLBs[nameIn(arn)]
	return lb, cmp.Or(checkARN(arn, "loadbalancer"),
		refuseIf(lb.ARN != arn, balancerNotFound, "Load balancer '%s' not found", arn))
}

func (s *state) editNLB(arn *string, change func(*NLB) error) error {
	lb, err := s.nlb(aws.ToString(arn))
	if err != nil {
		return err
	}
	return edit(s.NLBs, lb.Name, nil, change)
}

// CreateLoadBalancer, repeated, returns the first one and leaves its tags alone.
func (c nlbAPI) CreateLoadBalancer(
	ctx context.Context, in *elbv2.CreateLoadBalancerInput, _ ...func(*elbv2.Options),
) (*elbv2.CreateLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.CreateLoadBalancerOutput, error) {
		lb, err := s.newNLB(in)
		if err != nil {
			return nil, err
		}
		if old, ok := s.NLBs[lb.Name]; ok {
			same := old.Type == lb.Type && old.Scheme == lb.Scheme && old.IPAddressType == lb.IPAddressType &&
				slices.Equal(old.Subnets, lb.Subnets) && slices.Equal(old.SecurityGroupIDs, lb.SecurityGroupIDs)
			return &elbv2.CreateLoadBalancerOutput{LoadBalancers: []v2types.LoadBalancer{s.describeNLB(old)}},
				refuseIf(!same, "DuplicateLoadBalancerName", "'%s' already exists with other settings", lb.Name)
		}
		if len(s.NLBs) >= s.Quotas.NLBs {
			return nil, refuse("TooManyLoadBalancers", "The quota of load balancers has been reached")
		}
		lb.ARN, lb.ProvisioningUntil = s.newARN("loadbalancer/net/"+lb.Name), s.after(s.ProvisioningFor)
		lb.DNSName = fmt.Sprintf("%s-%s.elb.%s.amazonaws.com", lb.Name, path.Base(lb.ARN), s.Region)
		s.NLBs[lb.Name] = lb
		return &elbv2.CreateLoadBalancerOutput{LoadBalancers: []v2types.LoadBalancer{s.describeNLB(lb)}}, nil
	})
}

func (s *state) newNLB(in *elbv2.CreateLoadBalancerInput) (NLB, error) {
	lb := NLB{
		Name:             aws.ToString(in.Name),
		Type:             in.Type,
		Scheme:           cmp.Or(in.Scheme, internetFacing),
		IPAddressType:    cmp.Or(in.IpAddressType, v2types.IpAddressTypeIpv4),
		SecurityGroupIDs: distinct(in.SecurityGroups),
		PrefixSourceNAT:  in.EnablePrefixForIpv6SourceNat == v2types.EnablePrefixForIpv6SourceNatEnumOn,
		Attributes:       nlbAttributes.defaults(),
		Tags:             awsapi.Tags{},
		LeavingUntil:     map[string]time.Time{},
	}
	lb.Attributes[denyGatewayKey] = strconv.FormatBool(lb.Scheme == internal)
	subnetErr := s.setSubnets(&lb, in.Subnets, in.SubnetMappings)
	return lb, cmp.Or(checkName(lb.Name), checkScheme(string(lb.Scheme)),
		invalidIf(strings.HasPrefix(lb.Name, "internal-"), "A name cannot begin with 'internal-'"),
		invalidIf(lb.Type != v2types.LoadBalancerTypeEnumNetwork, "The fake makes network load balancers only"),
		subnetErr, s.checkAddressing(lb), s.checkGroups(lb.VPCID, lb.SecurityGroupIDs),
		s.addELBTags(lb.Tags, v2Tags(in.Tags)))
}

func (c nlbAPI) DeleteLoadBalancer(
	ctx context.Context, in *elbv2.DeleteLoadBalancerInput, _ ...func(*elbv2.Options),
) (*elbv2.DeleteLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DeleteLoadBalancerOutput, error) {
		lb, err := s.nlb(aws.ToString(in.LoadBalancerArn))
		if err != nil {
			return &elbv2.DeleteLoadBalancerOutput{}, awsapi.Ignore(awsapi.IsNotFound, err)
		}
		if lb.Attributes[deletionProtectionKey] == on {
			return nil, refuse("OperationNotPermitted",
				"Load balancer '%s' cannot be deleted because deletion protection is enabled", lb.ARN)
		}
		s.release(lb.interfaces())
		delete(s.NLBs, lb.Name)
		return &elbv2.DeleteLoadBalancerOutput{}, nil
	})
}

func (c nlbAPI) DescribeLoadBalancers(
	ctx context.Context, in *elbv2.DescribeLoadBalancersInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeLoadBalancersOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeLoadBalancersOutput, error) {
		var found []NLB
		var err error
		switch {
		case len(in.Names) > 0:
			found, err = named(in.Names, s.nlbNamed)
			err = cmp.Or(invalidIf(len(in.LoadBalancerArns) > 0, "Names and ARNs cannot be combined"), err)
		case len(in.LoadBalancerArns) > 0:
			found, err = named(in.LoadBalancerArns, s.nlb)
		default:
			found = sortedValues(s.NLBs)
		}
		err = cmp.Or(invalidIf(in.PageSize != nil && len(in.Names)+len(in.LoadBalancerArns) > 0,
			"Pagination is not supported when specifying load balancers"), err)
		found, next, pageErr := elbPage(s, found, func(lb NLB) string { return lb.Name }, in.Marker, in.PageSize)
		out := &elbv2.DescribeLoadBalancersOutput{NextMarker: next, LoadBalancers: mapped(found, s.describeNLB)}
		return out, cmp.Or(err, pageErr)
	})
}

func (s *state) describeNLB(lb NLB) v2types.LoadBalancer {
	out := v2types.LoadBalancer{
		LoadBalancerName:             &lb.Name,
		LoadBalancerArn:              &lb.ARN,
		DNSName:                      &lb.DNSName,
		VpcId:                        &lb.VPCID,
		Type:                         lb.Type,
		Scheme:                       lb.Scheme,
		IpAddressType:                lb.IPAddressType,
		SecurityGroups:               slices.Clone(lb.SecurityGroupIDs),
		AvailabilityZones:            mapped(lb.Subnets, SubnetMapping.describe),
		State:                        &v2types.LoadBalancerState{Code: v2types.LoadBalancerStateEnumActive},
		EnablePrefixForIpv6SourceNat: v2types.EnablePrefixForIpv6SourceNatEnumOff,

		EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: optional(lb.PrivateLinkRules),
	}
	if lb.PrefixSourceNAT {
		out.EnablePrefixForIpv6SourceNat = v2types.EnablePrefixForIpv6SourceNatEnumOn
	}
	if s.now.Before(lb.ProvisioningUntil) {
		out.State.Code = v2types.LoadBalancerStateEnumProvisioning
	}
	return out
}

func (c nlbAPI) SetSecurityGroups(
	ctx context.Context, in *elbv2.SetSecurityGroupsInput, _ ...func(*elbv2.Options),
) (*elbv2.SetSecurityGroupsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.SetSecurityGroupsOutput, error) {
		out := &elbv2.SetSecurityGroupsOutput{SecurityGroupIds: distinct(in.SecurityGroups)}
		return out, s.editNLB(in.LoadBalancerArn, func(lb *NLB) error {
			madeWithout := len(lb.SecurityGroupIDs) == 0
			lb.SecurityGroupIDs = distinct(in.SecurityGroups)
			lb.PrivateLinkRules = cmp.Or(string(in.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic), "on")
			return cmp.Or(
				conflictIf(madeWithout, "A load balancer that was created without security groups cannot have them"),
				required("Security groups", len(in.SecurityGroups)), s.checkGroups(lb.VPCID, lb.SecurityGroupIDs))
		})
	})
}

func v2Tags(list []v2types.Tag) []tag {
	return mapped(list, func(t v2types.Tag) tag { return tag{t.Key, t.Value} })
}

// tagsOf returns the stored tags of a load balancer, listener or target group.
func (s *state) tagsOf(arn string) (awsapi.Tags, error) {
	switch {
	case strings.Contains(arn, ":targetgroup/"):
		group, err := s.targetGroup(arn)
		return group.Tags, err
	case strings.Contains(arn, ":listener/"):
		_, l, err := s.listener(arn)
		return l.Tags, err
	}
	lb, err := s.nlb(arn)
	return lb.Tags, err
}

func (s *state) stageV2Tags(arn string) retagging {
	if _, err := s.tagsOf(arn); err != nil {
		return retagging{err: err}
	}
	if strings.Contains(arn, ":targetgroup/") {
		return stageTags(s.TargetGroups, nameIn(arn), nil, func(group *TargetGroup) awsapi.Tags { return group.Tags })
	}
	return stageTags(s.NLBs, nameIn(arn), nil, func(lb *NLB) awsapi.Tags {
		if at := lb.listenerIndex(arn); at >= 0 {
			return lb.Listeners[at].Tags
		}
		return lb.Tags
	})
}

func (s *state) retagV2(arns []string, change func(awsapi.Tags) error) error {
	if err := checkCount("ARNs", len(arns), 1, maxPerDescribe); err != nil {
		return err
	}
	return retag(arns, s.stageV2Tags, change)
}

func (c nlbAPI) AddTags(
	ctx context.Context, in *elbv2.AddTagsInput, _ ...func(*elbv2.Options),
) (*elbv2.AddTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.AddTagsOutput, error) {
		return &elbv2.AddTagsOutput{}, s.retagV2(in.ResourceArns, func(tags awsapi.Tags) error {
			return cmp.Or(required("Tags", len(in.Tags)), s.addELBTags(tags, v2Tags(in.Tags)))
		})
	})
}

func (c nlbAPI) RemoveTags(
	ctx context.Context, in *elbv2.RemoveTagsInput, _ ...func(*elbv2.Options),
) (*elbv2.RemoveTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.RemoveTagsOutput, error) {
		out := &elbv2.RemoveTagsOutput{}
		return out, s.retagV2(in.ResourceArns, func(tags awsapi.Tags) error { return removeELBTags(tags, in.TagKeys) })
	})
}

func (c nlbAPI) DescribeTags(
	ctx context.Context, in *elbv2.DescribeTagsInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeTagsOutput, error) {
		out := &elbv2.DescribeTagsOutput{}
		return out, cmp.Or(checkCount("ARNs", len(in.ResourceArns), 1, maxPerDescribe),
			firstError(in.ResourceArns, func(arn string) error {
				tags, err := s.tagsOf(arn)
				out.TagDescriptions = append(out.TagDescriptions, v2types.TagDescription{
					ResourceArn: &arn,
					Tags: mapped(tags.Keys(), func(key string) v2types.Tag {
						return v2types.Tag{Key: &key, Value: new(tags[key])}
					}),
				})
				return err
			}))
	})
}
