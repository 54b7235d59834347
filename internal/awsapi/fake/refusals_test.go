package fake

import (
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// These tests send bad requests on purpose, so they log none for `make check-api-model`.
func TestMain(m *testing.M) {
	requestLog = func() *os.File { return nil }
	m.Run()
}

var refusals = []struct {
	name, code string
	arrange    func(*lab)
	act        func(*lab) error
}{
	{"unknown filter", invalidValue, nil, func(l *lab) error {
		return errOf(l.instances(awsapi.Filter("colour", "red")))
	}},
	{"201 filter values", "FilterLimitExceeded", nil, func(l *lab) error {
		return errOf(l.instances(awsapi.Filter("instance-id", make([]string, 201)...)))
	}},
	{"rule that exists in canonical form", "InvalidPermission.Duplicate",
		func(l *lab) { l.ok(l.authorize("10.1.0.0/16")) },
		func(l *lab) error { return l.authorize("1.0.0.0/8", "10.1.2.3/16") }},
	{"rule quota, per family", "RulesPerSecurityGroupLimitExceeded",
		func(l *lab) {
			l.Configure(func(s *Settings) { s.Quotas.RulesPerSecurityGroup = 1 })
			l.ok(l.authorize("1.0.0.0/8", "::/0"))
		},
		func(l *lab) error { return l.authorize("2.0.0.0/8") }},
	{"group of an instance", "DependencyViolation", nil, func(l *lab) error {
		return l.deleteGroup(l.NodeSecurityGroup)
	}},
	{"tags on a batch with an unknown id", instanceNotFound, nil, func(l *lab) error {
		return errOf(l.Write.EC2.CreateTags(l.ctx, &ec2.CreateTagsInput{
			Resources: []string{l.node, "i-0"}, Tags: awsapi.Tags{"a": "b"}.EC2(),
		}))
	}},
	{"Classic name taken", "DuplicateLoadBalancerName", nil, func(l *lab) error {
		return l.createClassic("clb", l.PublicSubnets[1])
	}},
	{"two subnets in a zone", invalidConfiguration, nil, func(l *lab) error {
		return l.createClassic("new", l.PublicSubnets[0], l.PrivateSubnets[0])
	}},
	{"last Classic subnet", invalidConfiguration, nil, func(l *lab) error {
		return errOf(l.Write.ELB.DetachLoadBalancerFromSubnets(l.ctx, &elb.DetachLoadBalancerFromSubnetsInput{
			LoadBalancerName: new("clb"), Subnets: l.PublicSubnets[:1],
		}))
	}},
	{"missing Classic", balancerNotFound, nil, func(l *lab) error {
		return errOf(l.Write.ELB.ConfigureHealthCheck(l.ctx, &elb.ConfigureHealthCheckInput{
			LoadBalancerName: new("other"),
		}))
	}},
	{"Classic batch with an unknown instance", "InvalidInstance", nil, func(l *lab) error {
		return errOf(l.Write.ELB.RegisterInstancesWithLoadBalancer(l.ctx, &elb.RegisterInstancesWithLoadBalancerInput{
			LoadBalancerName: new("clb"),
			Instances:        []elbtypes.Instance{{InstanceId: &l.node}, {InstanceId: new("i-0")}},
		}))
	}},
	{"comma in an ELB tag", validationError, nil, func(l *lab) error {
		return errOf(l.Write.ELBV2.AddTags(l.ctx, &elbv2.AddTagsInput{
			ResourceArns: []string{*l.listener}, Tags: []v2types.Tag{{Key: new("a"), Value: new("b,c")}},
		}))
	}},
	{"NLB name taken", "DuplicateLoadBalancerName", nil, func(l *lab) error {
		return errOf(l.createNLB("nlb", l.PublicSubnets...))
	}},
	{"first group of an NLB", invalidConfiguration, nil, func(l *lab) error {
		return errOf(l.Write.ELBV2.SetSecurityGroups(l.ctx, &elbv2.SetSecurityGroupsInput{
			LoadBalancerArn: l.nlb, SecurityGroups: []string{l.NodeSecurityGroup},
		}))
	}},
	{"subnet swap within a zone", invalidConfiguration, nil, func(l *lab) error {
		return errOf(l.Write.ELBV2.SetSubnets(l.ctx, &elbv2.SetSubnetsInput{
			LoadBalancerArn: l.nlb, Subnets: l.PrivateSubnets[:1],
		}))
	}},
	{"deletion protection", "OperationNotPermitted",
		func(l *lab) { l.EditNLB("nlb", func(lb *NLB) { lb.Attributes[deletionProtectionKey] = on }) },
		func(l *lab) error {
			return errOf(l.Write.ELBV2.DeleteLoadBalancer(l.ctx, &elbv2.DeleteLoadBalancerInput{
				LoadBalancerArn: l.nlb,
			}))
		}},
	{"UDP listener on a TCP group", "IncompatibleProtocols", nil, func(l *lab) error {
		return errOf(l.listen(l.nlb, 53, udp, l.group))
	}},
	{"port taken", "DuplicateListener", func(l *lab) { l.group = l.createGroup("udp", udp) },
		func(l *lab) error { return errOf(l.listen(l.nlb, 80, udp, l.group)) }},
	{"group of another NLB", "TargetGroupAssociationLimit",
		func(l *lab) { l.nlb = must(l.createNLB("other", l.PublicSubnets...)).LoadBalancers[0].LoadBalancerArn },
		func(l *lab) error { return errOf(l.listen(l.nlb, 80, tcp, l.group)) }},
	{"dual-stack with an IPv4 UDP group", invalidConfiguration,
		func(l *lab) { must(l.listen(l.nlb, 53, udp, l.createGroup("udp", udp))) },
		func(l *lab) error {
			return errOf(l.Write.ELBV2.SetIpAddressType(l.ctx, &elbv2.SetIpAddressTypeInput{
				LoadBalancerArn: l.nlb, IpAddressType: dualStack,
			}))
		}},
	{"group in use", "ResourceInUse", nil, func(l *lab) error {
		return errOf(l.Write.ELBV2.DeleteTargetGroup(l.ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: l.group}))
	}},
	{"path on a TCP check", validationError, nil, func(l *lab) error {
		return errOf(l.Write.ELBV2.ModifyTargetGroup(l.ctx, &elbv2.ModifyTargetGroupInput{
			TargetGroupArn: l.group, HealthCheckPath: new("/"),
		}))
	}},
	{"stopped target", "InvalidTarget", func(l *lab) { l.SetInstanceState(l.node, "stopped") },
		func(l *lab) error { return l.register(l.node) }},
	{"cross-zone quota over two groups", tooManyTargets,
		func(l *lab) {
			l.Configure(func(s *Settings) { s.Quotas.TargetsCrossZone = 1 })
			l.EditNLB("nlb", func(lb *NLB) { lb.Attributes[crossZoneKey] = on })
			l.ok(l.register(l.node))
			l.group = l.createGroup("second", tcp)
			must(l.listen(l.nlb, 81, tcp, l.group))
		},
		func(l *lab) error { return l.register(l.node) }},
	{"action outside the incumbent's policy", "AccessDenied",
		func(l *lab) {
			l.AllowOnly(IncumbentPolicy()...)
			l.ok(l.register(l.node))
		},
		func(l *lab) error {
			return errOf(l.Read.ELBV2.DescribeTags(l.ctx, &elbv2.DescribeTagsInput{ResourceArns: []string{*l.nlb}}))
		}},
}

func TestRefusalChangesNothing(t *testing.T) {
	for _, test := range refusals {
		t.Run(test.name, func(t *testing.T) {
			l := newLab(t)
			if test.arrange != nil {
				test.arrange(l)
			}
			before := l.Snapshot()
			err := test.act(l)
			calls := l.Calls()
			l.equal(awsapi.Code(err), test.code)
			l.equal(awsapi.Action(err), calls[len(calls)-1].Action)
			l.equal(l.Snapshot(), before)
		})
	}
}
