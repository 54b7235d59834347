package dataplane

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

func (r *reader) readClassics(ctx context.Context) error {
	listed, err := r.ELB.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{PageSize: new(int32(400))})
	if err != nil {
		return err
	}
	var read resources
	for _, described := range listed.LoadBalancerDescriptions {
		group, err := r.readClassicGroup(ctx, described)
		if err != nil {
			return err
		}
		proxied, err := r.readProxyProtocolPorts(ctx, described)
		if err != nil {
			return err
		}
		balancer := &loadBalancer{
			hostname: *described.DNSName, Classic: true, Internal: aws.ToString(described.Scheme) == "internal",
			subnets: r.subnets(described.Subnets...), SecurityGroups: described.SecurityGroups,
		}
		for _, description := range described.ListenerDescriptions {
			l := description.Listener
			balancer.Listeners = append(balancer.Listeners, listener{
				Protocol: strings.ToUpper(*l.Protocol), Port: l.LoadBalancerPort, instancePort: *l.InstancePort,
				TLSToTargets:  *l.InstanceProtocol == "SSL" || *l.InstanceProtocol == "HTTPS",
				ProxyProtocol: proxied[*l.InstancePort], groups: []weightedGroup{{group, 1}},
			})
		}
		r.members[group.id] = nil
		for _, instance := range described.Instances {
			r.members[group.id] = append(r.members[group.id], member{id: *instance.InstanceId})
		}
		read.loadBalancers, read.groups = append(read.loadBalancers, balancer), append(read.groups, group)
	}
	r.classic = read
	return nil
}

func (r *reader) readClassicGroup(ctx context.Context, described types.LoadBalancerDescription) (*targetGroup, error) {
	answer, err := r.ELB.DescribeLoadBalancerAttributes(ctx,
		&elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: described.LoadBalancerName})
	if err != nil {
		return nil, err
	}
	attributes := answer.LoadBalancerAttributes
	group := &targetGroup{
		id: *described.LoadBalancerName, classic: true, check: classicCheck(*described.HealthCheck),
		crossZone:   attributes.CrossZoneLoadBalancing.Enabled,
		endsDrained: true,
	}
	if attributes.ConnectionDraining.Enabled {
		group.drainingTime = seconds(attributes.ConnectionDraining.Timeout)
		group.unhealthyDrainingTime = group.drainingTime
	}
	return group, nil
}

// classicCheck reads a target such as HTTP:80/healthz.
func classicCheck(check types.HealthCheck) healthCheck {
	protocol, rest, _ := strings.Cut(*check.Target, ":")
	port, path, _ := strings.Cut(rest, "/")
	return healthCheck{
		protocol: strings.ToUpper(protocol), port: port, path: "/" + path, statusCodes: "200",
		interval: seconds(check.Interval), timeout: seconds(check.Timeout),
		healthy: *check.HealthyThreshold, unhealthy: *check.UnhealthyThreshold,
	}
}

// readProxyProtocolPorts returns the version of the protocol for each instance port that has it.
func (r *reader) readProxyProtocolPorts(
	ctx context.Context, described types.LoadBalancerDescription,
) (map[int32]int, error) {
	versions := map[int32]int{}
	for _, backend := range described.BackendServerDescriptions {
		answer, err := r.ELB.DescribeLoadBalancerPolicies(ctx, &elb.DescribeLoadBalancerPoliciesInput{
			LoadBalancerName: described.LoadBalancerName, PolicyNames: backend.PolicyNames,
		})
		if err != nil {
			return nil, err
		}
		for _, policy := range answer.PolicyDescriptions {
			if *policy.PolicyTypeName == "ProxyProtocolPolicyType" {
				versions[*backend.InstancePort] = 1
			}
		}
	}
	return versions, nil
}

func seconds(count *int32) time.Duration { return time.Duration(aws.ToInt32(count)) * time.Second }
