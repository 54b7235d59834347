package dataplane

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const crossZoneAttribute = "load_balancing.cross_zone.enabled"

func (r *reader) readNLBs(ctx context.Context) error {
	balancers, err := r.ELBv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{PageSize: new(int32(400))})
	if err != nil {
		return err
	}
	var read resources
	crossZone, listeners := map[string]bool{}, map[string][]types.Listener{}
	for _, described := range balancers.LoadBalancers {
		arn := described.LoadBalancerArn
		attributes, err := r.ELBv2.DescribeLoadBalancerAttributes(ctx,
			&elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: arn})
		if err != nil {
			return err
		}
		crossZone[*arn] = slices.ContainsFunc(attributes.Attributes, func(a types.LoadBalancerAttribute) bool {
			return *a.Key == crossZoneAttribute && *a.Value == "true"
		})
		listed, err := r.ELBv2.DescribeListeners(ctx, &elbv2.DescribeListenersInput{LoadBalancerArn: arn})
		if err != nil {
			return err
		}
		listeners[*arn] = listed.Listeners
	}
	groups, err := r.ELBv2.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{})
	if err != nil {
		return err
	}
	for _, described := range groups.TargetGroups {
		inherited := slices.ContainsFunc(described.LoadBalancerArns, func(arn string) bool { return crossZone[arn] })
		group, err := r.readTargetGroup(ctx, described, inherited)
		if err != nil {
			return err
		}
		read.groups = append(read.groups, group)
	}
	for _, described := range balancers.LoadBalancers {
		balancer := r.nlbOf(described)
		for _, l := range listeners[*described.LoadBalancerArn] {
			balancer.Listeners = append(balancer.Listeners, listenerOf(l, read.groups))
		}
		read.loadBalancers = append(read.loadBalancers, balancer)
	}
	r.nlb = read
	return nil
}

func (r *reader) nlbOf(described types.LoadBalancer) *loadBalancer {
	balancer := &loadBalancer{
		hostname: *described.DNSName, Internal: described.Scheme == types.LoadBalancerSchemeEnumInternal,
		DualStack: described.IpAddressType == types.IpAddressTypeDualstack, SecurityGroups: described.SecurityGroups,
	}
	for _, zone := range described.AvailabilityZones {
		balancer.subnets = append(balancer.subnets, r.subnets(*zone.SubnetId)...)
	}
	return balancer
}

func listenerOf(described types.Listener, groups []*targetGroup) listener {
	l := listener{Protocol: string(described.Protocol), Port: *described.Port}
	action := described.DefaultActions[0]
	tuples := []types.TargetGroupTuple{{TargetGroupArn: action.TargetGroupArn}}
	if action.ForwardConfig != nil && len(action.ForwardConfig.TargetGroups) > 0 {
		tuples = action.ForwardConfig.TargetGroups
	}
	for _, tuple := range tuples {
		at := slices.IndexFunc(groups, func(group *targetGroup) bool { return group.id == *tuple.TargetGroupArn })
		if at < 0 {
			continue
		}
		weight := *cmp.Or(tuple.Weight, new(int32(1)))
		l.groups = append(l.groups, weightedGroup{groups[at], weight})
		if weight > 0 && groups[at].proxyProtocol {
			l.ProxyProtocol = 2
		}
		l.TLSToTargets = groups[at].tls
	}
	return l
}

func (r *reader) readTargetGroup(
	ctx context.Context, described types.TargetGroup, crossZone bool,
) (*targetGroup, error) {
	answer, err := r.ELBv2.DescribeTargetGroupAttributes(ctx,
		&elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: described.TargetGroupArn})
	if err != nil {
		return nil, err
	}
	group := &targetGroup{
		id: *described.TargetGroupArn, check: nlbCheck(described), tls: described.Protocol == types.ProtocolEnumTls,
		crossZone: crossZone, endsDrained: strings.Contains(string(described.Protocol), "UDP"),
	}
	for _, attribute := range answer.Attributes {
		if err := group.set(*attribute.Key, aws.ToString(attribute.Value)); err != nil {
			return nil, err
		}
	}
	group.check.proxyProtocol = group.proxyProtocol
	return group, nil
}

func (g *targetGroup) set(key, value string) (err error) {
	switch on := value == "true"; key {
	case "deregistration_delay.timeout_seconds":
		g.drainingTime, err = time.ParseDuration(value + "s")
	case "deregistration_delay.connection_termination.enabled":
		g.endsDrained = on
	case "target_health_state.unhealthy.draining_interval_seconds":
		// AWS takes it only with connection termination off.
		g.unhealthyDrainingTime, err = time.ParseDuration(value + "s")
	case "preserve_client_ip.enabled":
		g.PreservesClientIP = on
	case "proxy_protocol_v2.enabled":
		g.proxyProtocol = on
	case "stickiness.enabled":
		g.Sticky = on
	case crossZoneAttribute:
		if value != "use_load_balancer_configuration" {
			g.crossZone = on
		}
	}
	return err
}

func nlbCheck(group types.TargetGroup) healthCheck {
	check := healthCheck{
		protocol: string(group.HealthCheckProtocol), port: aws.ToString(group.HealthCheckPort),
		path:     aws.ToString(group.HealthCheckPath),
		interval: seconds(group.HealthCheckIntervalSeconds), timeout: seconds(group.HealthCheckTimeoutSeconds),
		healthy: aws.ToInt32(group.HealthyThresholdCount), unhealthy: aws.ToInt32(group.UnhealthyThresholdCount),
	}
	if group.Matcher != nil {
		check.statusCodes = aws.ToString(group.Matcher.HttpCode)
	}
	return check
}

func (r *reader) readTargets(ctx context.Context, arn string) error {
	answer, err := r.ELBv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if err != nil {
		return err
	}
	r.members[arn] = nil
	for _, described := range answer.TargetHealthDescriptions {
		r.members[arn] = append(r.members[arn], member{*described.Target.Id, aws.ToInt32(described.Target.Port)})
	}
	return nil
}
