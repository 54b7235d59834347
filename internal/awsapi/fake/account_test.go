package fake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func TestRepeatedCreateChangesNothing(t *testing.T) {
	l := newLab(t)
	before := l.Snapshot()
	l.ok(l.createClassic("clb", l.PublicSubnets[0]))
	l.equal(must(l.createNLB("nlb", l.PublicSubnets[0])).LoadBalancers[0].LoadBalancerArn, l.nlb)
	l.equal(must(l.listen(l.nlb, 80, tcp, l.createGroup("tcp", tcp))).Listeners[0].ListenerArn, l.listener)
	l.equal(l.Snapshot(), before)
	l.equal(before.Classics["clb"].Listeners[0].Policies, []string{DefaultTLSPolicy})
}

func TestTargetLifecycle(t *testing.T) {
	l := newLab(t)
	l.Configure(func(s *Settings) { s.InitialFor = time.Minute })
	elsewhere := l.AddInstance(l.Zones[1]).ID
	l.ok(l.register(l.node, elsewhere))
	l.equal(l.states(), []string{"initial", "unused"})
	l.wait(time.Minute)
	l.equal(l.states(), []string{"healthy", "unused"})
	must(l.Write.ELBV2.DeregisterTargets(l.ctx, &elbv2.DeregisterTargetsInput{
		TargetGroupArn: l.group, Targets: descriptions(l.node),
	}))
	l.wait(299 * time.Second)
	l.equal(l.states(), []string{"draining", "unused"})
	l.equal(l.TargetIDs("nlb"), []string{elsewhere})
	l.wait(time.Second)
	l.equal(l.states(), []string{"unused"})
}

func TestModifyListenerKeepsOmittedFields(t *testing.T) {
	l := newLab(t)
	modify := func(in elbv2.ModifyListenerInput) []string {
		in.ListenerArn = l.listener
		must(l.Write.ELBV2.ModifyListener(l.ctx, &in))
		lb, _ := l.NLB("nlb")
		return nonEmpty(lb.Listeners[0].CertificateARN, lb.Listeners[0].ALPN)
	}
	modify(elbv2.ModifyListenerInput{
		Protocol:     tls,
		SslPolicy:    new(DefaultTLSPolicy),
		Certificates: []v2types.Certificate{{CertificateArn: new(certificate)}},
	})
	l.equal(modify(elbv2.ModifyListenerInput{AlpnPolicy: []string{"HTTP2Only"}}), []string{certificate, "HTTP2Only"})
	modify(elbv2.ModifyListenerInput{AlpnPolicy: []string{"None"}})
	l.equal(modify(elbv2.ModifyListenerInput{Protocol: tcp}), []string(nil))
}

func TestInterfacesLinger(t *testing.T) {
	l := newLab(t)
	l.Configure(func(s *Settings) { s.InterfacesLinger = time.Minute })
	group := l.AddSecurityGroup(SecurityGroup{VPCID: l.Cluster.VPCID})
	l.EditClassic("clb", func(lb *Classic) { lb.SecurityGroupIDs = []string{group} })
	must(l.Write.ELB.DeleteLoadBalancer(l.ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: new("clb")}))
	l.equal(awsapi.IsInUse(l.deleteGroup(group)), true)
	l.wait(time.Minute)
	l.ok(l.deleteGroup(group))
}

func TestFiltersAndPages(t *testing.T) {
	l := newLab(t)
	l.Configure(func(s *Settings) { s.PageSize = 1 })
	for _, name := range []string{"a*", "ab", "b"} {
		l.AddInstance(l.Zones[0], func(in *Instance) { in.Tags["Name"] = name })
	}
	l.equal(len(must(l.instances(ec2types.Filter{Name: new("tag:Name"), Values: []string{"a*"}}))), 2)
	l.equal(len(l.Calls()), 2)
	l.equal(len(must(l.instances(awsapi.Filter("tag:Name", "a*")))), 1)
}

func TestRouteBecomesBlackhole(t *testing.T) {
	l := newLab(t)
	must(l.Write.EC2.CreateRoute(l.ctx, &ec2.CreateRouteInput{
		RouteTableId: &l.PrivateRouteTable, DestinationCidrBlock: new("100.96.0.0/24"), InstanceId: &l.node,
	}))
	routeState := func() ec2types.RouteState {
		return must(l.Read.EC2.DescribeRouteTables(l.ctx, &ec2.DescribeRouteTablesInput{
			RouteTableIds: []string{l.PrivateRouteTable},
		})).RouteTables[0].Routes[2].State
	}
	l.equal(routeState(), ec2types.RouteStateActive)
	l.SetInstanceState(l.node, "stopped")
	l.equal(routeState(), ec2types.RouteStateBlackhole)
}

func TestLag(t *testing.T) {
	l := newLab(t)
	l.Lag(time.Minute, nil)
	l.ok(l.register(l.node))
	l.wait(59 * time.Second)
	l.SetTargetHealth(l.node, "unhealthy")
	l.equal(l.states(), []string(nil))
	l.wait(time.Second)
	l.equal(l.states(), []string{"healthy"})
	l.wait(time.Minute)
	l.equal(l.states(), []string{"unhealthy"})
}

func TestInterceptors(t *testing.T) {
	l := newLab(t)
	l.Intercept(On("RegisterTargets", Fail("Throttling")))
	l.equal(awsapi.IsThrottled(l.register(l.node)), true)
	l.equal(l.states(), []string(nil))
	l.Intercept(On("RegisterTargets", LoseAnswer))
	l.equal(errors.Is(l.register(l.node), ErrAnswerLost), true)
	l.equal(l.states(), []string{"healthy"})
	l.equal(mapped(l.Writes(), func(c Call) bool { return c.Applied }), []bool{false, true})
	l.Intercept(AnswerEmpty)
	l.equal(l.states(), []string(nil))

	ctx, cancel := context.WithTimeout(l.ctx, time.Millisecond)
	defer cancel()
	l.ctx = ctx
	for _, interceptor := range []Interceptor{Hang, nil} {
		l.Intercept(interceptor)
		l.equal(errors.Is(l.register(l.node), context.DeadlineExceeded), true)
	}
}

func TestSnapshotIsACopyThatSurvivesJSON(t *testing.T) {
	l := newLab(t)
	l.ok(cmp.Or(l.register(l.node), l.authorize("::/0")))
	var decoded Snapshot
	l.ok(json.Unmarshal(must(json.Marshal(l.Snapshot())), &decoded))
	l.Snapshot().NLBs["nlb"].Listeners[0].Tags["changed"] = "outside"
	l.equal(l.Snapshot(), decoded)
	l.equal(Load(l.clock, decoded).Snapshot(), decoded)
}
