package loadbalancer

import (
	"fmt"
	"testing"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
)

func TestNamesakeOfAnotherClusterIsLeftAlone(t *testing.T) {
	moves := map[string]func(*harness){
		"another cluster": func(h *harness) { h.aws.Cluster.ID = "restored" },
		"another VPC": func(h *harness) {
			h.aws.Cluster.VPCID = h.aws.AddVPC(fake.VPC{CIDR: "10.9.0.0/16"})
			h.operatorGroup("default", nil)
		},
	}
	for name, move := range moves {
		t.Run(name, func(t *testing.T) {
			forBothKinds(t, func(t *testing.T, kind serviceEdit) {
				// A cluster restored from another's etcd has its Services' UIDs, and so their names.
				h := newHarness(t, managedGroups)
				h.addWorkers("w1")
				h.create("web", kind)
				h.removeNode("w1")
				move(h)
				h.restart()
				equal(h, "writes", h.writesOf(func() {
					h.wantError(h.update("web"), "left alone")
					h.wantError(h.ensure("web"), "left alone", "recreate the Service")
					h.delete("web")
				}), nil)
			})
		})
	}
}

func TestGroupWithOurNameThatIsNotOursIsLeftAlone(t *testing.T) {
	h := newHarness(t)
	h.addService("web")
	h.operatorGroup("k8s-elb-"+h.balancerName("web"), awsapi.Tags{awsapi.ClusterTagPrefix + "other": "owned"})
	h.wantError(h.ensure("web"), "is not tagged")
	h.delete("web")
	equal(h, "writes", fake.Operations(h.aws.Writes()), nil)
}

func TestTargetGroupOfAServiceWithTheSamePrefixIsLeftAlone(t *testing.T) {
	h := newHarness(t)
	h.aws.Intercept(fake.On("CreateListener", fake.Fail("InternalFailure")))
	h.addService("checkout-a", asNLB)
	h.wantError(h.ensure("checkout-a"), "CreateListener")
	h.aws.Intercept(nil)

	h.create("checkout-b", asNLB)
	h.delete("checkout-b")
	equal(h, "target groups", len(h.aws.Snapshot().TargetGroups), 1)
	h.delete("checkout-a")
	equal(h, "target groups", len(h.aws.Snapshot().TargetGroups), 0)
}

func TestWhatOthersAddToOurResourcesIsKept(t *testing.T) {
	h := newHarness(t, managedGroups)
	h.addWorkers("w1")
	h.create("web", asNLB)
	lb, writer, port := h.nlb("web"), h.aws.Clients().Write.ELBV2, int32(22)
	group, err := writer.CreateTargetGroup(h.ctx, &elbv2.CreateTargetGroupInput{
		Name: new("bastion"), Port: &port, Protocol: "TCP", VpcId: &lb.VPCID,
	})
	h.must(err)
	_, err = writer.CreateListener(h.ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: &lb.ARN,
		Port:            &port,
		Protocol:        "TCP",
		DefaultActions:  []elbv2types.Action{{Type: "forward", TargetGroupArn: group.TargetGroups[0].TargetGroupArn}},
	})
	h.must(err)
	h.addRules(lb.SecurityGroupIDs[0], fake.Rule{
		Protocol: "tcp", FromPort: 22, ToPort: 22, Peer: "192.0.2.0/24", Description: "office",
	})

	equal(h, "writes", h.writesOf(func() { h.converge("web") }), nil)
	h.delete("web")
	equal(h, "target groups", len(h.aws.Snapshot().TargetGroups), 1)
}

func TestStarInASubnetNameIsNoWildcard(t *testing.T) {
	h := newHarness(t)
	for i, name := range []string{"public-a", "public-*"} {
		h.aws.EditSubnet(h.aws.PublicSubnets[i], func(s *fake.Subnet) { s.Tags["Name"] = name })
	}
	h.create("web", annotate("subnets", "public-*"))
	equal(h, "subnets", h.subnets("web"), h.aws.PublicSubnets[1:2])

	h.editService("web", annotate("subnets", "\x1b[2J*"))
	h.wantError(h.ensure("web"), `"\x1b[2J*"`)
}

func TestTooManyRulesAreRefusedUpFront(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		var cidrs []string
		for i := range 31 {
			cidrs = append(cidrs, fmt.Sprintf("192.0.2.%d/32", i))
		}
		h.addService("web", kind, sources(cidrs...))
		h.wantError(h.ensure("web"), "over the limit of 60 per security group", "RulesPerSecurityGroup")
		equal(h, "writes", fake.Operations(h.aws.Writes()), nil)
	})
}

func TestColdStartRemovesNobody(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		for name, ec2 := range map[string]fake.Interceptor{
			"fails": fake.Fail("InternalError"), "answers empty": fake.AnswerEmpty,
		} {
			h := newHarness(t)
			h.addWorkers("w1", "w2")
			h.create("web", kind)
			h.editNode("w1", ready(v1.ConditionUnknown))
			h.editNode("w2", ready(v1.ConditionUnknown))
			h.aws.Intercept(fake.On("DescribeInstances", ec2))
			h.restart()
			equal(h, "writes when EC2 "+name, h.writesOf(func() { h.followNodes(); h.converge("web") }), nil)

			h.removeNode("w1")
			h.manager.kube.Nodes.HasSynced = func() bool { return false }
			equal(h, "writes on a cold cache", h.writesOf(func() { h.wantError(h.update("web"), "not full yet") }), nil)
		}
	})
}

func TestAtTheTargetQuotaRemovalComesFirst(t *testing.T) {
	h := newHarness(t)
	h.aws.Configure(func(s *fake.Settings) { s.Quotas.TargetsPerGroup = 2 })
	h.addWorkers("w1", "w2")
	h.create("web", asNLB)
	h.removeNode("w1")
	h.addWorkers("w3")
	equal(h, "writes", h.writesOf(h.followNodes), []string{"RegisterTargets", "DeregisterTargets", "RegisterTargets"})
	h.wantTargets("web", "w2", "w3")
}

func TestLastTargetStaysWhileItsReplacementCannotBeRegistered(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB)
	h.addWorkers("w2")
	h.editNode("w1", excluded)
	h.aws.Intercept(fake.On("RegisterTargets", fake.Fail("InternalFailure")))
	h.wantError(h.update("web"), "InternalFailure")
	h.wantTargets("web", "w1")
	h.aws.Intercept(nil)
	h.followNodes()
	h.wantTargets("web", "w2")
}

func TestTargetGroupIsReplacedIfAWSRefusesTheEdit(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web", asNLB)
	hostname := h.nlb("web").DNSName
	h.aws.Intercept(fake.On("ModifyTargetGroup", fake.Fail("InvalidConfigurationRequest")))
	h.editService("web", local(32000))
	h.wantError(h.ensure("web"), "InvalidConfigurationRequest")
	h.converge("web")
	equal(h, "health check", h.nlb("web").TargetGroups[0].HealthCheck.Protocol, "HTTP")
	equal(h, "hostname", h.nlb("web").DNSName, hostname)
	equal(h, "target groups", len(h.aws.Snapshot().TargetGroups), 1)
	h.wantTargets("web", "w1")
}

func TestUpdateRacingADeleteMakesNothing(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1")
		before := h.aws.Snapshot()
		h.create("web", kind)
		h.aws.Lag(observe.ReadLag, nil)
		h.clock.Step(observe.ReadLag)
		service := h.service("web")
		h.must(h.manager.EnsureLoadBalancerDeleted(h.ctx, "", service))

		// The lister and AWS's reads both still show the load balancer.
		h.addWorkers("w2")
		h.must(h.update("web"))
		h.must(h.sync("web", reconcile.Resync))
		h.wantAccountAs(before)
	})
}

func TestAServiceComesUpBesideAnEarlierLoadBalancerThatServesElsewhere(t *testing.T) {
	for name, later := range map[string]bool{"at its creation": false, "by an edit": true} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1")
			before, port := h.aws.Snapshot(), ports(tcp(80, 30080))
			h.create("web", asNLB, port)
			old := h.nlb("web")
			h.manager.reconciler.Forget(h.abandon("web"))
			h.removeNode("w1")
			h.addWorkers("w2")
			h.restart()

			if later {
				h.create("web", asNLB, ports(tcp(81, 30081)))
				h.edit("web", port)
			} else {
				h.create("web", asNLB, port)
			}
			h.wantTargets("web", "w2")
			still, _ := h.aws.NLB(old.Name)
			equal(h, "the old NLB", still, old)

			orphans, kinds := h.orphans()
			equal(h, "orphans", kinds, []string{"NetworkLoadBalancer", "TargetGroup", "SecurityGroup"})
			equal(h, "deleted", h.deleteOrphans(orphans), len(orphans))
			h.loseRecord("web")
			h.delete("web")
			h.wantAccountAs(before)
		})
	}
}
