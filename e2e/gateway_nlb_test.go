package e2e

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func createNLB(t *testing.T, l *lab.Lab) elbv2types.LoadBalancer {
	t.Helper()
	return must(l.ELBv2.CreateLoadBalancer(t.Context(), &elbv2.CreateLoadBalancerInput{
		Name: &l.ClusterID, Type: "network",
		SubnetMappings: []elbv2types.SubnetMapping{{SubnetId: &l.PublicSubnets[0].ID, AllocationId: new("eipalloc-1")}},
	}))(t).LoadBalancers[0]
}

func createTargetGroup(t *testing.T, l *lab.Lab, port int32) *string {
	t.Helper()
	return must(l.ELBv2.CreateTargetGroup(t.Context(), &elbv2.CreateTargetGroupInput{
		Name: new(fmt.Sprint(l.ClusterID, "-", port)), VpcId: &l.VPC, Protocol: "TCP", Port: &port,
	}))(t).TargetGroups[0].TargetGroupArn
}

func TestGatewayCorrectsNLBs(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	balancer := createNLB(t, l)
	arn := balancer.LoadBalancerArn
	contains(t, "the hostname", *balancer.DNSName, ".elb."+lab.Region+".amazonaws.com")
	contains(t, "the ARN", *arn, ":loadbalancer/net/")
	equal(t, "scheme", balancer.Scheme, "internet-facing")
	equal(t, "Elastic IP", *balancer.AvailabilityZones[0].LoadBalancerAddresses[0].AllocationId, "eipalloc-1")
	equal(t, "a repeated create", createNLB(t, l).LoadBalancerArn, arn)
	other := []string{l.PublicSubnets[1].ID}
	equal(t, "a clashing create", code(l.ELBv2.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{
		Name: &l.ClusterID, Type: "network", Subnets: other,
	})),
		"DuplicateLoadBalancerName")

	must(l.ELBv2.SetSubnets(ctx, &elbv2.SetSubnetsInput{LoadBalancerArn: arn, Subnets: other}))(t)
	balancer = must(l.ELBv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{
		LoadBalancerArns: []string{*arn},
	}))(t).LoadBalancers[0]
	equal(t, "subnets", nlbSubnets(&lab.NLB{LoadBalancer: balancer}), other)

	attributes := map[string]string{}
	described := must(l.ELBv2.DescribeLoadBalancerAttributes(ctx, &elbv2.DescribeLoadBalancerAttributesInput{
		LoadBalancerArn: arn,
	}))(t)
	for _, a := range described.Attributes {
		attributes[*a.Key] = aws.ToString(a.Value)
	}
	equal(t, "access logs", attributes["access_logs.s3.enabled"], "false")
}

func TestGatewayCorrectsListeners(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	arn, first, second := createNLB(t, l).LoadBalancerArn, createTargetGroup(t, l, 1), createTargetGroup(t, l, 2)
	attached := func() (arns []*string) {
		described := must(l.ELBv2.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: arn}))(t)
		for _, group := range described.TargetGroups {
			equal(t, "LoadBalancerArns", group.LoadBalancerArns, []string{*arn})
			arns = append(arns, group.TargetGroupArn)
		}
		return arns
	}
	to := func(group *string) []elbv2types.Action {
		return []elbv2types.Action{{Type: "forward", TargetGroupArn: group}}
	}
	create := func(group *string) (*elbv2.CreateListenerOutput, error) {
		return l.ELBv2.CreateListener(ctx, &elbv2.CreateListenerInput{
			LoadBalancerArn: arn, Protocol: "TCP", Port: new(int32(443)), DefaultActions: to(group),
		})
	}
	equal(t, "groups without a listener", attached(), nil)
	listener := must(create(first))(t).Listeners[0]
	equal(t, "TLS policy of a TCP listener", listener.SslPolicy, nil)
	equal(t, "a repeat and a clash", []string{code(create(first)), code(create(second))},
		[]string{"", "DuplicateListener"})
	equal(t, "groups", attached(), []*string{first})

	certificate := new("arn:aws:iam::123456789012:server-certificate/web")
	must(l.ELBv2.ModifyListener(ctx, &elbv2.ModifyListenerInput{
		ListenerArn:    listener.ListenerArn,
		Protocol:       "TLS",
		Certificates:   []elbv2types.Certificate{{CertificateArn: certificate}},
		DefaultActions: to(second),
	}))(t)
	listener = must(l.ELBv2.DescribeListeners(ctx, &elbv2.DescribeListenersInput{LoadBalancerArn: arn}))(t).Listeners[0]
	equal(t, "protocol", listener.Protocol, "TLS")
	equal(t, "certificate", listener.Certificates[0].CertificateArn, certificate)
	equal(t, "groups after the swap", attached(), []*string{second})

	must(l.ELBv2.DeleteListener(ctx, &elbv2.DeleteListenerInput{ListenerArn: listener.ListenerArn}))(t)
	equal(t, "groups after the delete", attached(), nil)
	equal(t, "a listener on the freed port", code(create(second)), "")
}

func TestGatewayCorrectsTargetGroups(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	arn := createTargetGroup(t, l, 80)
	equal(t, "a repeated create", createTargetGroup(t, l, 80), arn)

	modified := must(l.ELBv2.ModifyTargetGroup(ctx, &elbv2.ModifyTargetGroupInput{
		TargetGroupArn:      arn,
		HealthCheckProtocol: "HTTP",
		HealthCheckPath:     new("/ready"),
		Matcher:             &elbv2types.Matcher{HttpCode: new("204")},
	}))(t).TargetGroups[0]
	equal(t, "matcher", *modified.Matcher.HttpCode, "204")
	modified = must(l.ELBv2.ModifyTargetGroup(ctx, &elbv2.ModifyTargetGroupInput{
		TargetGroupArn: arn, HealthCheckProtocol: "TCP",
	}))(t).TargetGroups[0]
	equal(t, "path of a TCP check", modified.HealthCheckPath, nil)

	const delay = "deregistration_delay.timeout_seconds"
	must(l.ELBv2.ModifyTargetGroupAttributes(ctx, &elbv2.ModifyTargetGroupAttributesInput{
		TargetGroupArn: arn, Attributes: []elbv2types.TargetGroupAttribute{{Key: new(delay), Value: new("3600")}},
	}))(t)
	got := map[string]string{}
	described := must(l.ELBv2.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{
		TargetGroupArn: arn,
	}))(t)
	for _, a := range described.Attributes {
		got[*a.Key] = *a.Value
	}
	equal(t, "attributes", []string{got[delay], got["proxy_protocol_v2.enabled"], got["preserve_client_ip.enabled"]},
		[]string{"3600", "false", "true"})

	for range 2 {
		must(l.ELBv2.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: arn}))(t)
	}
}

func TestGatewayCorrectsTargets(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	arn, instances := createTargetGroup(t, l, 80), l.Launch(3, lab.Machine{})
	a, b, terminated := instances[0].ID, instances[1].ID, instances[2].ID
	l.Terminate(terminated)
	on := func(id string, port int32) elbv2types.TargetDescription {
		return elbv2types.TargetDescription{Id: &id, Port: &port}
	}
	register := func(targets ...elbv2types.TargetDescription) string {
		return code(l.ELBv2.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: arn, Targets: targets}))
	}
	deregister := func(targets ...elbv2types.TargetDescription) string {
		return code(l.ELBv2.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{
			TargetGroupArn: arn, Targets: targets,
		}))
	}
	registered := func() (targets []string) {
		described := must(l.ELBv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: arn}))(t)
		for _, d := range described.TargetHealthDescriptions {
			targets = append(targets, fmt.Sprint(*d.Target.Id, ":", *d.Target.Port))
		}
		return targets
	}
	equal(t, "registrations",
		[]string{register(on(a, 80), on(a, 81)), register(on(a, 80), on(b, 80), on(terminated, 80))},
		[]string{"", "InvalidTarget"})
	equal(t, "targets", registered(), []string{a + ":80", a + ":81"})
	equal(t, "deregistering one port", deregister(on(a, 81)), "")
	equal(t, "targets left", registered(), []string{a + ":80"})
	equal(t, "deregistering an absent target too", deregister(on(b, 80), on(a, 80)), "")
	equal(t, "targets at the end", registered(), nil)
}
