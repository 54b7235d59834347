package simulation

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestWhatELBChecksInTheCallersName(t *testing.T) {
	underIncumbentPolicy := func(r *rig) {
		r.aws.Configure(func(s *fake.Settings) { s.ChecksGroupsForVPC = true })
		r.aws.AllowOnly(fake.IncumbentPolicy()...)
	}
	simulate(t, "a plain NLB is made without groups, and no more open than it asks", func(r *rig) {
		underIncumbentPolicy(r)
		before := len(r.aws.Snapshot().SecurityGroups)
		r.provide("web", asNLB, sources(office))
		nodes, port := r.aws.NodeSecurityGroup, r.balancer("web").listeners[0].nodePort
		r.want(r.admits(nodes, port, office), r.shutsOut(nodes, port, "0.0.0.0/0"),
			r.warned("IgnoredSetting", "ec2:GetSecurityGroupsForVpc"))
		r.within(15*time.Minute, func() error {
			return errorIf(len(r.aws.Snapshot().SecurityGroups) != before, "a security group is left")
		})
	})
	simulate(t, "one that needs its groups is not made", func(r *rig) {
		underIncumbentPolicy(r)
		r.addService("web", toPods, sources(office))
		r.quiet()
		r.want(r.loadBalancersAre(0),
			r.conditionIs("web", "LoadBalancerSynced", "Failed", "ec2:GetSecurityGroupsForVpc"))
	})
	simulate(t, "IPv6 pods name their permission", func(r *rig) {
		r.aws.Deny("ec2:DescribeVpcPeeringConnections")
		r.provide("web", toPods, families(v1.IPv6Protocol))
		r.addPod(pod{name: "six", service: "web", node: "w1", address: "2001:db8:0:2::99"})
		r.within(5*time.Second,
			r.conditionIs("web", "LoadBalancerSynced", "TargetsNotUpdated", "ec2:DescribeVpcPeeringConnections"))
	})
}

func TestAccessLogsAreDroppedByTheSwitchAlone(t *testing.T) {
	simulateClasses(t, "under a class", func(r *rig) {
		r.provide("web", withClass, annotate("attributes", "access_logs.s3.enabled=true,access_logs.s3.bucket=logs"))
		r.editService("web", unannotate("attributes"))
		r.quiet()
		r.want(r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
		r.must(errorIf(r.nlb("web").Attributes["access_logs.s3.enabled"] != "false", "logs are still on"))
	})
}

func TestManagedInstances(t *testing.T) {
	simulate(t, "a region that lacks the parameter still has nodes", func(r *rig) {
		r.aws.Configure(func(s *fake.Settings) { s.LacksManagedResources = true })
		r.aws.RemoveInstance(r.instances["w2"].ID)
		r.restart()
		r.provide("web")
		r.want(r.isTarget("web", "w1"))
	})
	simulate(t, "one that the account hides is asked for again", func(r *rig) {
		r.aws.EditInstance(r.instances["w2"].ID, func(in *fake.Instance) { in.Managed = true })
		r.restart()
		r.provide("web")
		r.want(r.isTarget("web", "w1"), r.isTarget("web", "w2"))
	})
}
