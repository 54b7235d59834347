package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"github.com/aws/smithy-go"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func newAWSLab(t *testing.T) *lab.Lab {
	t.Helper()
	t.Parallel()
	return shared.NewAWS(t)
}

// code is the AWS error code of a call's results, or empty if it succeeded.
func code[V any](_ V, err error) string {
	if apiError, ok := errors.AsType[smithy.APIError](err); ok {
		return apiError.ErrorCode()
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func TestGatewayRecordsAndIntercepts(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	watched := func(options *ec2.Options) { options.BaseEndpoint = aws.String(l.Gateway.URL()) }
	create := &ec2.CreateSecurityGroupInput{VpcId: &l.VPC, GroupName: new("web"), Description: new("web")}

	remove := l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		next(ctx, call)
		return gateway.Fail(call, http.StatusServiceUnavailable, "Unavailable", "the answer is lost")
	})
	equal(t, "intercepted call", code(l.EC2.CreateSecurityGroup(ctx, create, watched)), "Unavailable")
	equal(t, "direct call", code(l.EC2.DescribeVpcs(ctx, nil)), "")
	remove()
	equal(t, "its repeat", code(l.EC2.CreateSecurityGroup(ctx, create, watched)), "InvalidGroup.Duplicate")

	hanging, hangUp := context.WithCancel(ctx)
	l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, _ gateway.Handler) gateway.Response {
		hangUp()
		<-ctx.Done()
		return gateway.Empty(call)
	})
	if _, err := l.EC2.DescribeVpcs(hanging, nil, watched); !errors.Is(err, context.Canceled) {
		t.Errorf("hanging call: got %v, want it cancelled", err)
	}

	calls := l.Gateway.Calls()
	equal(t, "calls and writes", []int{len(calls), len(calls.Writes())}, []int{3, 2})
	equal(t, "first call",
		fmt.Sprintf("%s %s %s", calls[0].Action, calls[0].Params.Get("GroupName"), calls[0].ErrorCode),
		"CreateSecurityGroup web Unavailable")
}

func TestGatewayCorrectsEC2(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	equal(t, "topology", code(l.EC2.DescribeInstanceTopology(ctx, nil)), "")

	web := l.CreateSecurityGroup("web", nil)
	from := func(ports ...int32) (rules []ec2types.IpPermission) {
		for _, port := range ports {
			rules = append(rules, ec2types.IpPermission{
				IpProtocol:       new("tcp"),
				FromPort:         &port,
				ToPort:           &port,
				UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &web}},
			})
		}
		return rules
	}
	authorize := func(ports ...int32) string {
		return code(l.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
			GroupId: &l.NodeSecurityGroup, IpPermissions: from(ports...),
		}))
	}
	revoke := func(ports ...int32) string {
		return code(l.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
			GroupId: &l.NodeSecurityGroup, IpPermissions: from(ports...),
		}))
	}
	deleteWeb := func() string {
		return code(l.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &web}))
	}
	equal(t, "outcomes", []string{authorize(80), authorize(81, 80), revoke(80, 82), deleteWeb()},
		[]string{"", "InvalidPermission.Duplicate", "InvalidPermission.NotFound", "DependencyViolation"})
	equal(t, "rules", l.Rules(l.NodeSecurityGroup), []string{"tcp 80 from " + web})
	equal(t, "outcomes once unused", []string{revoke(80), deleteWeb()}, []string{"", ""})
}

func TestGatewayCorrectsClassic(t *testing.T) {
	l, ctx := newAWSLab(t), t.Context()
	name := &l.ClusterID
	listener := func(port int32) elbtypes.Listener {
		return elbtypes.Listener{
			Protocol: new("TCP"), LoadBalancerPort: port, InstanceProtocol: new("SSL"), InstancePort: new(30000 + port),
		}
	}
	var tags []elbtypes.Tag
	for i := range 50 {
		tags = append(tags, elbtypes.Tag{Key: new(fmt.Sprint("key", i)), Value: new("<&>")})
	}
	instance := []elbtypes.Instance{{InstanceId: &l.Launch(1, lab.Machine{})[0].ID}}
	register := &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: name, Instances: instance}
	equal(t, "call on a missing load balancer", code(l.ELB.RegisterInstancesWithLoadBalancer(ctx, register)),
		"LoadBalancerNotFound")

	must(l.ELB.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: name, Listeners: []elbtypes.Listener{listener(1), listener(2)},
		Subnets: []string{l.PublicSubnets[0].ID}, SecurityGroups: []string{l.NodeSecurityGroup}, Tags: tags,
	}))(t)
	must(l.ELB.CreateLoadBalancerListeners(ctx, &elb.CreateLoadBalancerListenersInput{
		LoadBalancerName: name, Listeners: []elbtypes.Listener{listener(3)},
	}))(t)
	must(l.ELB.DeleteLoadBalancerListeners(ctx, &elb.DeleteLoadBalancerListenersInput{
		LoadBalancerName: name, LoadBalancerPorts: []int32{1, 2},
	}))(t)
	must(l.ELB.SetLoadBalancerPoliciesForBackendServer(ctx, &elb.SetLoadBalancerPoliciesForBackendServerInput{
		LoadBalancerName: name, InstancePort: new(int32(30003)), PolicyNames: []string{"proxy"},
	}))(t)
	must(l.ELB.RegisterInstancesWithLoadBalancer(ctx, register))(t)
	equal(t, "instances in the answer",
		len(must(l.ELB.RegisterInstancesWithLoadBalancer(ctx, register))(t).Instances), 1)

	got := must(l.ELB.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{
		LoadBalancerNames: []string{*name},
	}))(t).LoadBalancerDescriptions[0]
	equal(t, "listeners and instances", []int{len(got.ListenerDescriptions), len(got.Instances)}, []int{1, 1})
	equal(t, "instance protocol", *got.ListenerDescriptions[0].Listener.InstanceProtocol, "SSL")
	equal(t, "backend policies", got.BackendServerDescriptions[0].PolicyNames, []string{"proxy"})
	equal(t, "zones", got.AvailabilityZones, []string{l.PublicSubnets[0].Zone})
	equal(t, "health check", *got.HealthCheck.Target, "TCP:30001")

	described := must(l.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{
		LoadBalancerNames: []string{*name},
	}))(t).TagDescriptions[0].Tags
	equal(t, "tags", fmt.Sprint(len(described), *described[0].Value), "50<&>")
	equal(t, "a 51st tag", code(l.ELB.AddTags(ctx, &elb.AddTagsInput{
		LoadBalancerNames: []string{*name}, Tags: []elbtypes.Tag{{Key: new("more")}},
	})), "TooManyTags")

	attributes := func() *elbtypes.LoadBalancerAttributes {
		return must(l.ELB.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{
			LoadBalancerName: name,
		}))(t).LoadBalancerAttributes
	}
	equal(t, "default draining timeout", *attributes().ConnectionDraining.Timeout, 300)
	must(l.ELB.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerName: name,
		LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{
			ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: true, Timeout: new(int32(45))},
			ConnectionSettings: &elbtypes.ConnectionSettings{IdleTimeout: new(int32(90))},
		},
	}))(t)
	equal(t, "draining timeout", *attributes().ConnectionDraining.Timeout, 45)
	equal(t, "additional attributes", len(attributes().AdditionalAttributes), 1)
}
