package fake

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const (
	targetGroupNotFound = "TargetGroupNotFound"
	trafficPort         = "traffic-port"
)

func (s *state) targetGroupNamed(name string) (TargetGroup, error) {
	group, ok := s.TargetGroups[name]
	return group, cmp.Or(checkName(name), refuseIf(!ok, targetGroupNotFound, "Target group '%s' not found", name))
}

func (s *state) targetGroup(arn string) (TargetGroup, error) {
	group := s.TargetGroups[nameIn(arn)]
	return group, cmp.Or(checkARN(arn, "targetgroup"),
		refuseIf(group.ARN != arn, targetGroupNotFound, "Target group '%s' not found", arn))
}

func (s *state) editTargetGroup(arn *string, change func(*TargetGroup) error) error {
	group, err := s.targetGroup(aws.ToString(arn))
	if err != nil {
		return err
	}
	return edit(s.TargetGroups, group.Name, nil, change)
}

// balancerOf returns the NLB with a listener that uses the group, or the zero NLB.
func (s *state) balancerOf(groupARN string) NLB {
	for _, lb := range s.NLBs {
		for i := range lb.Listeners {
			if l := &lb.Listeners[i]; l.TargetGroupARN == groupARN || has(l.Weights, groupARN) {
				return lb
			}
		}
	}
	return NLB{}
}

func (s *state) groupsOf(lb NLB) []TargetGroup {
	names := mapped(distinct(mapped(lb.Listeners, Listener.groupARNs)...), nameIn)
	return mapped(names, func(name string) TargetGroup { return s.TargetGroups[name] })
}

// CreateTargetGroup, repeated, returns the first one and leaves its tags alone.
func (c nlbAPI) CreateTargetGroup(
	ctx context.Context, in *elbv2.CreateTargetGroupInput, _ ...func(*elbv2.Options),
) (*elbv2.CreateTargetGroupOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.CreateTargetGroupOutput, error) {
		group, err := s.newTargetGroup(in)
		if err != nil {
			return nil, err
		}
		if old, ok := s.TargetGroups[group.Name]; ok {
			same := old.Port == group.Port && old.Protocol == group.Protocol && old.VPCID == group.VPCID &&
				old.TargetType == group.TargetType && old.IPAddressType == group.IPAddressType &&
				old.HealthCheck == group.HealthCheck
			out := &elbv2.CreateTargetGroupOutput{TargetGroups: s.describeTargetGroups(old)}
			return out, refuseIf(!same, "DuplicateTargetGroupName",
				"'%s' already exists with other settings", group.Name)
		}
		if len(s.TargetGroups) >= s.Quotas.TargetGroups {
			return nil, refuse("TooManyTargetGroups", "The quota of target groups has been reached")
		}
		group.ARN = s.newARN("targetgroup/" + group.Name)
		s.TargetGroups[group.Name] = group
		return &elbv2.CreateTargetGroupOutput{TargetGroups: s.describeTargetGroups(group)}, nil
	})
}

func (s *state) newTargetGroup(in *elbv2.CreateTargetGroupInput) (TargetGroup, error) {
	g := TargetGroup{
		Name: aws.ToString(in.Name), VPCID: aws.ToString(in.VpcId), Port: aws.ToInt32(in.Port), Protocol: in.Protocol,
		TargetType:    cmp.Or(in.TargetType, v2types.TargetTypeEnumInstance),
		IPAddressType: cmp.Or(in.IpAddressType, v2types.TargetGroupIpAddressTypeEnumIpv4),
		HealthCheck: HealthCheck{
			Protocol: tcp, Port: trafficPort, Interval: 30, Timeout: 10, Healthy: 5, Unhealthy: 2,
		},
		Attributes: groupAttributes.defaults(), Tags: awsapi.Tags{},
	}
	if in.HealthCheckProtocol == v2types.ProtocolEnumHttp {
		g.HealthCheck.Timeout = 6
	}
	if carriesUDP(g.Protocol) {
		g.Attributes[closeDeregisteredKey], g.Attributes[closeUnhealthyKey] = on, off
	} else if g.TargetType == v2types.TargetTypeEnumIp {
		g.Attributes[clientIPKey] = off
	}
	checkErr := g.HealthCheck.modify(&elbv2.ModifyTargetGroupInput{
		HealthCheckEnabled:         in.HealthCheckEnabled,
		HealthCheckProtocol:        in.HealthCheckProtocol,
		HealthCheckPort:            in.HealthCheckPort,
		HealthCheckPath:            in.HealthCheckPath,
		Matcher:                    in.Matcher,
		HealthCheckIntervalSeconds: in.HealthCheckIntervalSeconds,
		HealthCheckTimeoutSeconds:  in.HealthCheckTimeoutSeconds,
		HealthyThresholdCount:      in.HealthyThresholdCount,
		UnhealthyThresholdCount:    in.UnhealthyThresholdCount,
	})
	return g, cmp.Or(checkName(g.Name), checkPort(g.Port), checkErr,
		invalidIf(!has(groupProtocols, g.Protocol),
			"The protocol '%s' does not suit a network load balancer", g.Protocol),
		invalidIf(!oneOf(g.TargetType, v2types.TargetTypeEnumInstance, v2types.TargetTypeEnumIp),
			"Unsupported target type '%s'", g.TargetType),
		invalidIf(!oneOf(g.IPAddressType, g.IPAddressType.Values()...),
			"Invalid IP address type '%s'", g.IPAddressType),
		invalidIf(!has(s.VPCs, g.VPCID), "The VPC ID '%s' is not found", g.VPCID),
		s.addELBTags(g.Tags, v2Tags(in.Tags)))
}

// modify applies the fields that are given. Only HTTP and HTTPS checks have a path and a matcher.
func (h *HealthCheck) modify(in *elbv2.ModifyTargetGroupInput) error {
	if h.Protocol = cmp.Or(in.HealthCheckProtocol, h.Protocol); h.Protocol == tcp {
		h.Path, h.Matcher = "", ""
	} else {
		h.Path, h.Matcher = cmp.Or(h.Path, "/"), cmp.Or(h.Matcher, "200-399")
	}
	assign(&h.Port, in.HealthCheckPort)
	assign(&h.Path, in.HealthCheckPath)
	assign(&h.Interval, in.HealthCheckIntervalSeconds)
	assign(&h.Timeout, in.HealthCheckTimeoutSeconds)
	assign(&h.Healthy, in.HealthyThresholdCount)
	assign(&h.Unhealthy, in.UnhealthyThresholdCount)
	if in.Matcher != nil {
		h.Matcher = aws.ToString(in.Matcher.HttpCode)
	}
	return cmp.Or(
		invalidIf(in.HealthCheckEnabled != nil && !*in.HealthCheckEnabled, "Health checks cannot be disabled"),
		invalidIf(h.Protocol == tcp && (in.HealthCheckPath != nil || in.Matcher != nil),
			"A TCP health check takes no path or matcher"),
		h.check())
}

var (
	checkPath = regexp.MustCompile(`^/\S*$`)
	codeRange = regexp.MustCompile(`^[2-5]\d\d([-,][2-5]\d\d)*$`)
)

func (h *HealthCheck) check() error {
	return cmp.Or(
		invalidIf(!oneOf(h.Protocol, tcp, v2types.ProtocolEnumHttp, v2types.ProtocolEnumHttps),
			"A health check cannot use %s", h.Protocol),
		invalidIf(h.Port != trafficPort && !between(1, 65535)(h.Port), "Invalid health check port '%s'", h.Port),
		invalidIf(h.Protocol != tcp && (!checkPath.MatchString(h.Path) || len(h.Path) > 1024),
			"Invalid health check path '%s'", h.Path),
		invalidIf(h.Protocol != tcp && !codeRange.MatchString(h.Matcher), "Invalid matcher '%s'", h.Matcher),
		checkProbing(h.Interval, h.Healthy, h.Unhealthy),
		checkRange("The timeout", h.Timeout, 2, min(120, h.Interval)))
}

func (c nlbAPI) ModifyTargetGroup(
	ctx context.Context, in *elbv2.ModifyTargetGroupInput, _ ...func(*elbv2.Options),
) (*elbv2.ModifyTargetGroupOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.ModifyTargetGroupOutput, error) {
		out := &elbv2.ModifyTargetGroupOutput{}
		return out, s.editTargetGroup(in.TargetGroupArn, func(group *TargetGroup) error {
			toHTTP := group.HealthCheck.Protocol == v2types.ProtocolEnumTcp &&
				strings.HasPrefix(string(in.HealthCheckProtocol), "HTTP")
			err := cmp.Or(
				invalidIf(toHTTP && (in.Matcher == nil || in.HealthCheckPath == nil),
					"Path and return code are required for layer 7 health checks"),
				group.HealthCheck.modify(in))
			out.TargetGroups = s.describeTargetGroups(*group)
			return err
		})
	})
}

func (c nlbAPI) DeleteTargetGroup(
	ctx context.Context, in *elbv2.DeleteTargetGroupInput, _ ...func(*elbv2.Options),
) (*elbv2.DeleteTargetGroupOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DeleteTargetGroupOutput, error) {
		group, err := s.targetGroup(aws.ToString(in.TargetGroupArn))
		if err != nil {
			return &elbv2.DeleteTargetGroupOutput{}, awsapi.Ignore(awsapi.IsNotFound, err)
		}
		if s.balancerOf(group.ARN).ARN != "" {
			return nil, refuse("ResourceInUse",
				"Target group '%s' is currently in use by a listener or a rule", group.ARN)
		}
		delete(s.TargetGroups, group.Name)
		return &elbv2.DeleteTargetGroupOutput{}, nil
	})
}

func (c nlbAPI) DescribeTargetGroups(
	ctx context.Context, in *elbv2.DescribeTargetGroupsInput, _ ...func(*elbv2.Options),
) (*elbv2.DescribeTargetGroupsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*elbv2.DescribeTargetGroupsOutput, error) {
		found, err := s.selectTargetGroups(in)
		found, next, pageErr := elbPage(s, found, func(group TargetGroup) string { return group.Name },
			in.Marker, in.PageSize)
		out := &elbv2.DescribeTargetGroupsOutput{NextMarker: next, TargetGroups: s.describeTargetGroups(found...)}
		return out, cmp.Or(err, pageErr)
	})
}

func (s *state) selectTargetGroups(in *elbv2.DescribeTargetGroupsInput) ([]TargetGroup, error) {
	switch {
	case len(nonEmpty(aws.ToString(in.LoadBalancerArn), cmp.Or(in.Names...), cmp.Or(in.TargetGroupArns...))) > 1:
		return nil, refuse(validationError, "Specify only one of a load balancer, names and ARNs")
	case in.LoadBalancerArn != nil:
		lb, err := s.nlb(*in.LoadBalancerArn)
		return s.groupsOf(lb), err
	case len(in.Names) > 0:
		return named(in.Names, s.targetGroupNamed)
	case len(in.TargetGroupArns) > 0:
		return named(in.TargetGroupArns, s.targetGroup)
	}
	return sortedValues(s.TargetGroups), nil
}

func (s *state) describeTargetGroups(groups ...TargetGroup) []v2types.TargetGroup {
	return mapped(groups, func(g TargetGroup) v2types.TargetGroup {
		h := &g.HealthCheck
		out := v2types.TargetGroup{
			TargetGroupName:            &g.Name,
			TargetGroupArn:             &g.ARN,
			VpcId:                      &g.VPCID,
			Port:                       &g.Port,
			Protocol:                   g.Protocol,
			TargetType:                 g.TargetType,
			IpAddressType:              g.IPAddressType,
			LoadBalancerArns:           nonEmpty(s.balancerOf(g.ARN).ARN),
			HealthCheckEnabled:         new(true),
			HealthCheckProtocol:        h.Protocol,
			HealthCheckPort:            &h.Port,
			HealthCheckPath:            optional(h.Path),
			HealthCheckIntervalSeconds: &h.Interval,
			HealthCheckTimeoutSeconds:  &h.Timeout,
			HealthyThresholdCount:      &h.Healthy,
			UnhealthyThresholdCount:    &h.Unhealthy,
		}
		if h.Matcher != "" {
			out.Matcher = &v2types.Matcher{HttpCode: &h.Matcher}
		}
		return out
	})
}
