package fake

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	gocmp "github.com/google/go-cmp/cmp"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const certificate = "arn:aws:acm:us-east-1:123456789012:certificate/one"

// lab is a cluster with one instance, a Classic load balancer "clb", and an NLB "nlb" with one listener.
type lab struct {
	*ClusterFixture
	awsapi.Clients
	t                    *testing.T
	ctx                  context.Context
	clock                *clocktesting.FakePassiveClock
	node                 string
	nlb, group, listener *string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func newLab(t *testing.T) *lab {
	now := clocktesting.NewFakePassiveClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	f := NewCluster(now)
	l := &lab{
		ClusterFixture: f, Clients: f.Clients(), t: t, ctx: t.Context(), clock: now, node: f.AddInstance(f.Zones[0]).ID,
	}
	l.ok(l.createClassic("clb", l.PublicSubnets[0]))
	l.nlb = must(l.createNLB("nlb", l.PublicSubnets[0])).LoadBalancers[0].LoadBalancerArn
	l.group = l.createGroup("tcp", tcp)
	l.listener = must(l.listen(l.nlb, 80, tcp, l.group)).Listeners[0].ListenerArn
	l.ResetCalls()
	return l
}

func (l *lab) wait(d time.Duration) { l.clock.SetTime(l.clock.Now().Add(d)) }

func (l *lab) ok(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) equal(got, want any) {
	l.t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		l.t.Errorf("(-want +got):\n%s", diff)
	}
}

func (l *lab) createClassic(name string, subnets ...string) error {
	return errOf(l.Write.ELB.CreateLoadBalancer(l.ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: &name, Subnets: subnets,
		Listeners: []elbtypes.Listener{{
			LoadBalancerPort: 443,
			InstancePort:     new(int32(30000)),
			Protocol:         new("ssl"),
			SSLCertificateId: new(certificate),
		}},
	}))
}

func (l *lab) createNLB(name string, subnets ...string) (*elbv2.CreateLoadBalancerOutput, error) {
	return l.Write.ELBV2.CreateLoadBalancer(l.ctx, &elbv2.CreateLoadBalancerInput{
		Name: &name, Type: "network", Subnets: subnets,
	})
}

func (l *lab) createGroup(name string, protocol v2types.ProtocolEnum) *string {
	in := &elbv2.CreateTargetGroupInput{
		Name: &name, Protocol: protocol, Port: new(int32(30000)), VpcId: &l.Cluster.VPCID,
	}
	return must(l.Write.ELBV2.CreateTargetGroup(l.ctx, in)).TargetGroups[0].TargetGroupArn
}

func (l *lab) listen(
	nlb *string, port int32, protocol v2types.ProtocolEnum, group *string,
) (*elbv2.CreateListenerOutput, error) {
	return l.Write.ELBV2.CreateListener(l.ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: nlb,
		Port:            &port,
		Protocol:        protocol,
		DefaultActions:  []v2types.Action{{Type: "forward", TargetGroupArn: group}},
	})
}

func descriptions(ids ...string) []v2types.TargetDescription {
	return mapped(ids, func(id string) v2types.TargetDescription { return v2types.TargetDescription{Id: &id} })
}

func (l *lab) register(ids ...string) error {
	return errOf(l.Write.ELBV2.RegisterTargets(l.ctx, &elbv2.RegisterTargetsInput{
		TargetGroupArn: l.group, Targets: descriptions(ids...),
	}))
}

func (l *lab) states() (states []string) {
	described := must(l.Read.ELBV2.DescribeTargetHealth(l.ctx, &elbv2.DescribeTargetHealthInput{
		TargetGroupArn: l.group,
	}))
	for _, d := range described.TargetHealthDescriptions {
		states = append(states, string(d.TargetHealth.State))
	}
	return states
}

func (l *lab) authorize(cidrs ...string) error {
	rules := mapped(cidrs, func(cidr string) Rule {
		return Rule{Protocol: "tcp", FromPort: 80, ToPort: 80, Peer: cidr}
	})
	return errOf(l.Write.EC2.AuthorizeSecurityGroupIngress(l.ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: &l.NodeSecurityGroup, IpPermissions: describeRules(rules),
	}))
}

func (l *lab) deleteGroup(id string) error {
	return errOf(l.Write.EC2.DeleteSecurityGroup(l.ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id}))
}

func (l *lab) instances(filters ...ec2types.Filter) ([]ec2types.Reservation, error) {
	pages := ec2.NewDescribeInstancesPaginator(l.Read.EC2, &ec2.DescribeInstancesInput{Filters: filters})
	return awsapi.Collect(l.ctx, pages, func(page *ec2.DescribeInstancesOutput) []ec2types.Reservation {
		return page.Reservations
	})
}
