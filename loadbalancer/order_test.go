package loadbalancer

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
)

func TestNewPortIsReadyBeforeTheOldGoes(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1")
	h.create("web", asNLB, ports(tcp(80, 30080)))
	equal(h, "writes for a new node port", h.writesOf(func() { h.edit("web", ports(tcp(80, 31080))) }), []string{
		"AuthorizeSecurityGroupIngress", "CreateTargetGroup", "RegisterTargets", "ModifyListener", "DeleteTargetGroup",
		"RevokeSecurityGroupIngress",
	})
	equal(h, "writes for both ports new", h.writesOf(func() { h.edit("web", ports(tcp(81, 32081))) }), []string{
		"AuthorizeSecurityGroupIngress", "CreateTargetGroup", "RegisterTargets", "CreateListener", "DeleteListener",
		"DeleteTargetGroup", "RevokeSecurityGroupIngress",
	})
}

func TestRulesOpenBeforeTargetsJoinAndOthersLeave(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("old")
	h.create("web", asNLB)
	pool := h.operatorGroup("pool-2", nil)
	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.SecurityGroupIDs = []string{pool} }),
		"new")
	h.removeNode("old")
	equal(h, "writes", h.writesOf(h.followNodes),
		[]string{"AuthorizeSecurityGroupIngress", "RegisterTargets", "DeregisterTargets"})
}

func TestEditsInPlace(t *testing.T) {
	for name, c := range map[string]struct {
		from, to []serviceEdit
		want     []string
	}{
		"Classic certificate": {withCert, []serviceEdit{annotate("ssl-cert", certB)},
			[]string{"SetLoadBalancerListenerSSLCertificate"}},
		"NLB from TCP to TLS": {[]serviceEdit{asNLB}, withCert, []string{"ModifyListener"}},
		"NLB from TLS to TCP": {append(withCert, asNLB), []serviceEdit{unannotate("ssl-cert")},
			[]string{"ModifyListener"}},
		"NLB health interval": {[]serviceEdit{asNLB}, []serviceEdit{annotate("healthcheck-interval", "10")},
			[]string{"ModifyTargetGroup"}},
		"NLB unhealthy threshold": {[]serviceEdit{asNLB},
			[]serviceEdit{annotate("healthcheck-unhealthy-threshold", "5")}, []string{"ModifyTargetGroup"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1")
			h.create("web", c.from...)
			equal(h, "writes", h.writesOf(func() { h.edit("web", c.to...) }), c.want)
		})
	}
}

func TestClassicSubnetsAreAttachedBeforeOthersGo(t *testing.T) {
	h := newHarness(t)
	h.create("web", annotate("subnets", h.aws.PublicSubnets[0]))
	equal(h, "writes", h.writesOf(func() { h.edit("web", annotate("subnets", h.aws.PublicSubnets[1])) }),
		[]string{"AttachLoadBalancerToSubnets", "DetachLoadBalancerFromSubnets"})
}

func TestIncumbentsPolicyIsEnoughForWhatItDid(t *testing.T) {
	h := newHarness(t)
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.addWorkers("w1")
	h.create("web", annotate("ssl-cert", certA), annotate("ssl-negotiation-policy", tls12),
		annotate("additional-resource-tags", "team=a"))
	h.edit("web", annotate("ssl-cert", certB), annotate("additional-resource-tags", "team=b"))
	lb := h.classic("web")
	equal(h, "certificate", lb.Listeners[0].CertificateID, certB)
	equal(h, "policies", lb.Listeners[0].Policies, []string{"k8s-SSLNegotiationPolicy-" + tls12})
	equal(h, "tag", lb.Tags["team"], "b")
	equal(h, "warnings", h.eventsWith("Warning"), nil)
}

func TestMissingPermissionIsSaidOnceAndHoldsUpNothing(t *testing.T) {
	h := newHarness(t)
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.create("web", asNLB, annotate("additional-resource-tags", "team=a"))
	h.editService("web", unannotate("additional-resource-tags"), annotate("cross-zone-load-balancing-enabled", "true"))
	h.must(h.ensure("web"))
	h.must(h.ensure("web"))
	h.wantOneEvent("Warning PermissionMissing", "elasticloadbalancing:RemoveTags")
	equal(h, "cross-zone", h.nlb("web").Attributes["load_balancing.cross_zone.enabled"], "true")

	h.aws.AllowOnly()
	h.clock.Step(observe.ReadLag)
	h.must(h.ensure("web"))
	equal(h, "tags once allowed", len(h.nlb("web").Tags), 2)
}

func TestUsersTagsCannotTakeOwnershipOrOthersTags(t *testing.T) {
	h := newHarness(t)
	h.create("web", annotate("additional-resource-tags", "team=a"))
	name := h.balancerName("web")
	h.aws.EditClassic(name, func(lb *fake.Classic) { lb.Tags["billing"] = "x" })
	h.edit("web", annotate("additional-resource-tags",
		h.aws.Cluster.TagKey()+"=shared,kubernetes.io/service-name=a/b,KubernetesCluster=other"))
	equal(h, "tags", h.classic("web").Tags, awsapi.Tags{
		h.aws.Cluster.TagKey(): "owned", "kubernetes.io/service-name": "default/web", "billing": "x",
	})
	equal(h, "warnings", len(h.eventsWith("marks ownership")), 3)
}

func TestHostnameShapeSaysNothingOfTheKind(t *testing.T) {
	h := newHarness(t)
	h.create("web")
	h.aws.EditClassic(h.balancerName("web"), func(lb *fake.Classic) { lb.DNSName += ".cn" })
	h.converge("web")
	h.edit("web", annotate("connection-idle-timeout", "90"))
	equal(h, "idle timeout", h.classic("web").Attributes.IdleTimeout, 90)
}

func TestNodeChangeCostsOneCallPerTargetGroup(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.addNode("fargate", providerID("aws:///us-east-1a/x/fargate-ip-10-0-1-5.ec2.internal"))
	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.Tags = nil }), "untagged")
	h.create("a", asNLB, ports(tcp(1, 30001), tcp(2, 30002)))
	h.create("b")
	h.wantTargets("b", "w1")
	equal(h, "warnings", len(h.eventsWith("Warning NodeNotInCluster", "untagged")), 2)

	h.addWorkers("w2")
	equal(h, "calls", fake.Operations(h.callsOf(h.followNodes)),
		[]string{"DescribeInstances", "RegisterTargets", "RegisterTargets", "RegisterInstancesWithLoadBalancer"})
	equal(h, "calls with no change", fake.Operations(h.callsOf(h.followNodes)), nil)
	for _, input := range fake.Inputs[*ec2.DescribeSecurityGroupsInput](h.aws.Calls()) {
		equal(h, "filter on groups", *input.Filters[0].Name, "vpc-id")
	}
}

func TestNoListenerPointsAtAGroupThatLacksProxyProtocol(t *testing.T) {
	h := newHarness(t)
	h.create("web", asNLB, ports(tcp(80, 30080)), annotate("target-group-attributes", "proxy_protocol_v2.enabled=true"))
	h.aws.AllowOnly(fake.IncumbentPolicy()...)
	h.editService("web", ports(tcp(80, 31080)))
	for range 2 {
		h.wantError(h.ensure("web"), "ModifyTargetGroupAttributes")
		equal(h, "node port", h.nlb("web").TargetGroups[0].Port, 30080)
	}
}
