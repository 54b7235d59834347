package fake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

type classicAPI struct{ account *Account }

func (s *state) classic(name string) (Classic, error) {
	lb, ok := s.Classics[name]
	return lb, cmp.Or(checkName(name),
		refuseIf(!ok, balancerNotFound, "There is no ACTIVE Load Balancer named '%s'", name))
}

func (s *state) editClassic(name *string, change func(*Classic) error) error {
	lb, err := s.classic(aws.ToString(name))
	return edit(s.Classics, lb.Name, err, change)
}

func (c classicAPI) CreateLoadBalancer(
	ctx context.Context, in *elb.CreateLoadBalancerInput, _ ...func(*elb.Options),
) (*elb.CreateLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.CreateLoadBalancerOutput, error) {
		lb, err := s.newClassic(in)
		if err != nil {
			return nil, err
		}
		if old, ok := s.Classics[lb.Name]; ok {
			same := old.Scheme == lb.Scheme && slices.Equal(old.SubnetIDs, lb.SubnetIDs) &&
				slices.Equal(old.SecurityGroupIDs, lb.SecurityGroupIDs) &&
				slices.EqualFunc(old.Listeners, lb.Listeners, ClassicListener.same)
			out := &elb.CreateLoadBalancerOutput{DNSName: &old.DNSName}
			return out, refuseIf(!same, "DuplicateLoadBalancerName", "'%s' already exists with other settings", lb.Name)
		}
		if len(s.Classics) >= s.Quotas.Classics {
			return nil, refuse("TooManyLoadBalancers", "The quota of load balancers has been reached")
		}
		lb.DNSName = fmt.Sprintf("%s-%d.%s.elb.amazonaws.com", lb.Name, s.serial(), s.Region)
		if lb.Scheme == internal {
			lb.DNSName = "internal-" + lb.DNSName
		}
		s.Classics[lb.Name] = lb
		return &elb.CreateLoadBalancerOutput{DNSName: &lb.DNSName}, nil
	})
}

func (s *state) newClassic(in *elb.CreateLoadBalancerInput) (Classic, error) {
	lb := clone(Classic{
		Name: aws.ToString(in.LoadBalancerName), Scheme: cmp.Or(aws.ToString(in.Scheme), internetFacing),
		VPCID: s.Subnets[cmp.Or(in.Subnets...)].VPCID, SecurityGroupIDs: distinct(in.SecurityGroups),
		HealthCheck: ClassicHealthCheck{Interval: 30, Timeout: 5, Healthy: 10, Unhealthy: 2},
		Attributes:  ClassicAttributes{IdleTimeout: 60, DrainingTimeout: 300, DesyncMode: "defensive"},
	})
	err := cmp.Or(checkName(lb.Name), checkScheme(lb.Scheme), s.attachSubnets(&lb, in.Subnets),
		s.checkGroups(lb.VPCID, lb.SecurityGroupIDs),
		s.addClassicListeners(&lb, in.Listeners), s.addELBTags(lb.Tags, classicTags(in.Tags)))
	if err == nil {
		lb.HealthCheck.Target = fmt.Sprintf("TCP:%d", *in.Listeners[0].InstancePort)
	}
	return lb, err
}

func (c classicAPI) DeleteLoadBalancer(
	ctx context.Context, in *elb.DeleteLoadBalancerInput, _ ...func(*elb.Options),
) (*elb.DeleteLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DeleteLoadBalancerOutput, error) {
		name := aws.ToString(in.LoadBalancerName)
		s.release(s.Classics[name].interfaces())
		delete(s.Classics, name)
		return &elb.DeleteLoadBalancerOutput{}, checkName(name)
	})
}

func (c classicAPI) DescribeLoadBalancers(
	ctx context.Context, in *elb.DescribeLoadBalancersInput, _ ...func(*elb.Options),
) (*elb.DescribeLoadBalancersOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DescribeLoadBalancersOutput, error) {
		found, err := named(in.LoadBalancerNames, s.classic)
		if len(in.LoadBalancerNames) == 0 {
			found = sortedValues(s.Classics)
		}
		found, next, pageErr := elbPage(s, found, func(lb Classic) string { return lb.Name }, in.Marker, in.PageSize)
		out := &elb.DescribeLoadBalancersOutput{
			NextMarker: next, LoadBalancerDescriptions: mapped(found, s.describeClassic),
		}
		return out, cmp.Or(err, pageErr)
	})
}

func (s *state) describeClassic(lb Classic) elbtypes.LoadBalancerDescription {
	out := elbtypes.LoadBalancerDescription{
		LoadBalancerName:     &lb.Name,
		DNSName:              &lb.DNSName,
		Scheme:               &lb.Scheme,
		VPCId:                &lb.VPCID,
		Subnets:              slices.Clone(lb.SubnetIDs),
		AvailabilityZones:    s.zonesOf(lb.SubnetIDs),
		SecurityGroups:       slices.Clone(lb.SecurityGroupIDs),
		ListenerDescriptions: mapped(lb.Listeners, ClassicListener.describe),
		HealthCheck:          lb.HealthCheck.describe(),
		Instances:            lb.instances(),
		Policies:             lb.describePolicies(),
	}
	if len(lb.SecurityGroupIDs) > 0 {
		out.SourceSecurityGroup = &elbtypes.SourceSecurityGroup{
			GroupName: new(s.SecurityGroups[lb.SecurityGroupIDs[0]].Name), OwnerAlias: new(AccountID),
		}
	}
	for _, port := range slices.Sorted(maps.Keys(lb.BackendPolicies)) {
		out.BackendServerDescriptions = append(out.BackendServerDescriptions,
			elbtypes.BackendServerDescription{InstancePort: &port, PolicyNames: slices.Clone(lb.BackendPolicies[port])})
	}
	return out
}

func (s *state) attachSubnets(lb *Classic, ids []string) error {
	current := lb.SubnetIDs
	lb.SubnetIDs = distinct(current, ids)
	return cmp.Or(required("Subnets", len(ids)), s.checkSubnets(lb.VPCID, lb.SubnetIDs, current),
		firstError(ids, func(id string) error {
			cidr, _ := netip.ParsePrefix(s.Subnets[id].CIDR)
			return refuseIf(cidr.Bits() > 27, "InvalidSubnet", "The subnet '%s' is smaller than /27", id)
		}))
}

func (c classicAPI) AttachLoadBalancerToSubnets(
	ctx context.Context, in *elb.AttachLoadBalancerToSubnetsInput, _ ...func(*elb.Options),
) (*elb.AttachLoadBalancerToSubnetsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.AttachLoadBalancerToSubnetsOutput, error) {
		out := &elb.AttachLoadBalancerToSubnetsOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			out.Subnets = distinct(lb.SubnetIDs, in.Subnets)
			lb.Targets = s.startChecks(lb.Targets, s.zonesOf(lb.SubnetIDs), s.zonesOf(in.Subnets))
			return s.attachSubnets(lb, in.Subnets)
		})
	})
}

func (c classicAPI) DetachLoadBalancerFromSubnets(
	ctx context.Context, in *elb.DetachLoadBalancerFromSubnetsInput, _ ...func(*elb.Options),
) (*elb.DetachLoadBalancerFromSubnetsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DetachLoadBalancerFromSubnetsOutput, error) {
		out := &elb.DetachLoadBalancerFromSubnetsOutput{}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			lb.SubnetIDs = where(lb.SubnetIDs, func(id string) bool { return !slices.Contains(in.Subnets, id) })
			out.Subnets = slices.Clone(lb.SubnetIDs)
			return cmp.Or(required("Subnets", len(in.Subnets)),
				conflictIf(len(lb.SubnetIDs) == 0, "A load balancer must keep one subnet"))
		})
	})
}

func (c classicAPI) ApplySecurityGroupsToLoadBalancer(
	ctx context.Context, in *elb.ApplySecurityGroupsToLoadBalancerInput, _ ...func(*elb.Options),
) (*elb.ApplySecurityGroupsToLoadBalancerOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.ApplySecurityGroupsToLoadBalancerOutput, error) {
		out := &elb.ApplySecurityGroupsToLoadBalancerOutput{SecurityGroups: distinct(in.SecurityGroups)}
		return out, s.editClassic(in.LoadBalancerName, func(lb *Classic) error {
			lb.SecurityGroupIDs = distinct(in.SecurityGroups)
			return cmp.Or(required("Security groups", len(in.SecurityGroups)),
				s.checkGroups(lb.VPCID, lb.SecurityGroupIDs))
		})
	})
}

func classicTags(list []elbtypes.Tag) []tag {
	return mapped(list, func(t elbtypes.Tag) tag { return tag{t.Key, t.Value} })
}

func (s *state) retagClassic(names []string, change func(awsapi.Tags) error) error {
	if err := checkCount("load balancers", len(names), 1, 1); err != nil {
		return err
	}
	return s.editClassic(&names[0], func(lb *Classic) error { return change(lb.Tags) })
}

func (c classicAPI) AddTags(
	ctx context.Context, in *elb.AddTagsInput, _ ...func(*elb.Options),
) (*elb.AddTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.AddTagsOutput, error) {
		return &elb.AddTagsOutput{}, s.retagClassic(in.LoadBalancerNames, func(tags awsapi.Tags) error {
			return cmp.Or(required("Tags", len(in.Tags)), s.addELBTags(tags, classicTags(in.Tags)))
		})
	})
}

func (c classicAPI) RemoveTags(
	ctx context.Context, in *elb.RemoveTagsInput, _ ...func(*elb.Options),
) (*elb.RemoveTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.RemoveTagsOutput, error) {
		keys := mapped(in.Tags, func(t elbtypes.TagKeyOnly) string { return aws.ToString(t.Key) })
		out := &elb.RemoveTagsOutput{}
		return out, s.retagClassic(in.LoadBalancerNames, func(tags awsapi.Tags) error {
			return removeELBTags(tags, keys)
		})
	})
}

func (c classicAPI) DescribeTags(
	ctx context.Context, in *elb.DescribeTagsInput, _ ...func(*elb.Options),
) (*elb.DescribeTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elb.DescribeTagsOutput, error) {
		found, err := named(in.LoadBalancerNames, s.classic)
		return &elb.DescribeTagsOutput{TagDescriptions: mapped(found, func(lb Classic) elbtypes.TagDescription {
			return elbtypes.TagDescription{
				LoadBalancerName: &lb.Name,
				Tags: mapped(lb.Tags.Keys(), func(key string) elbtypes.Tag {
					return elbtypes.Tag{Key: &key, Value: new(lb.Tags[key])}
				}),
			}
		})}, cmp.Or(required("Load balancer names", len(in.LoadBalancerNames)), err)
	})
}
