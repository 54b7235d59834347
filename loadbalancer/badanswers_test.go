package loadbalancer

import (
	"context"
	"strings"
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	kubefake "k8s.io/client-go/kubernetes/fake"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

func TestOrphansRefusesAnEmptyClusterWhoseInstancesRun(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("web")
	view := h.view()
	view.Kubernetes = kubefake.NewSimpleClientset()
	_, err := inspect.Orphans(h.ctx, view)
	h.wantError(err, "there are no Nodes", h.instances["w1"], "different clusters")

	h.aws.SetInstanceState(h.instances["w1"], "terminated")
	orphans, err := inspect.Orphans(h.ctx, view)
	h.must(err)
	equal(h, "orphans of a cluster that is taken down", len(orphans), 3)
}

func TestARefusedAttributeHoldsUpNoOtherEdit(t *testing.T) {
	for name, c := range map[string]struct {
		refused, valid string
		read           func(fake.NLBView) map[string]string
	}{
		"attributes": {"no.such.key=1", "zonal_shift.config.enabled=true",
			func(lb fake.NLBView) map[string]string { return lb.Attributes }},
		"target-group-attributes": {"deregistration_delay.timeout_seconds=9999", "proxy_protocol_v2.enabled=true",
			func(lb fake.NLBView) map[string]string { return lb.TargetGroups[1].Attributes }},
		"listener-attributes.TCP-81": {"no.such.key=1", "tcp.idle_timeout.seconds=600",
			func(lb fake.NLBView) map[string]string { return lb.Listeners[1].Attributes }},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.addWorkers("w1")
			h.create("web", asNLB)
			h.editService("web", annotate(name, c.refused+","+c.valid), ports(tcp(80, 30080), tcp(81, 30081)))
			h.must(h.ensure("web"))
			for range 2 {
				h.clock.Step(time.Minute)
				h.must(h.checkDrift("web"))
			}
			key, value, _ := strings.Cut(c.valid, "=")
			equal(h, "the valid attribute", c.read(h.nlb("web"))[key], value)
			refusedKey, _, _ := strings.Cut(c.refused, "=")
			h.wantOneEvent("Warning")
			h.wantOneEvent("Warning EditRefused", refusedKey)

			h.edit("web", annotate(name, c.valid), annotate("healthcheck-interval", "10"))
			equal(h, "a later edit", h.nlb("web").TargetGroups[0].HealthCheck.Interval, 10)
		})
	}
}

func TestAKeyThatAWSNeverReportsIsNotReset(t *testing.T) {
	const key = "zonal_shift.config.enabled"
	h := newHarness(t)
	h.create("web", asNLB)
	h.aws.EditNLB(h.balancerName("web"), func(lb *fake.NLB) { delete(lb.Attributes, key) })
	h.aws.Intercept(fake.On("ModifyLoadBalancerAttributes", fake.Fail("ValidationError")))
	h.editService("web", annotate("attributes", key+"=true"))
	h.must(h.ensure("web"))
	equal(h, "writes once it is removed", h.writesOf(func() { h.edit("web", unannotate("attributes")) }), nil)
}

func TestARefusedAccessLogHoldsUpNoOtherClassicEdit(t *testing.T) {
	h := newHarness(t)
	h.aws.Intercept(func(_ context.Context, call fake.Call, proceed func() error) error {
		input, isEdit := call.Input.(*elb.ModifyLoadBalancerAttributesInput)
		if isEdit && input.LoadBalancerAttributes.AccessLog != nil {
			return fake.APIError("InvalidConfigurationRequest")
		}
		return proceed()
	})
	h.addService("web", annotate("access-log-enabled", "true"), annotate("access-log-s3-bucket-name", "theirs"),
		annotate("connection-idle-timeout", "90"))
	h.must(h.ensure("web"))
	equal(h, "idle timeout", h.classic("web").Attributes.IdleTimeout, 90)
	h.wantOneEvent("Warning EditRefused", "the access log")
}

func TestAnAnswerWithoutItsResultEndsNoDeletion(t *testing.T) {
	for _, c := range []struct {
		kind serviceEdit
		read string
	}{
		{asClassic, "DescribeLoadBalancers"}, {asNLB, "DescribeLoadBalancers"}, {asNLB, "DescribeTargetGroups"},
		{asNLB, "DescribeTags"},
	} {
		h := newHarness(t)
		before := h.aws.Snapshot()
		h.create("web", c.kind)
		h.clock.Step(time.Hour)
		h.aws.Intercept(fake.On(c.read, fake.AnswerEmpty))
		h.wantError(h.tryDelete("web"), "lacks its result")
		h.aws.Intercept(nil)
		h.delete("web")
		h.wantAccountAs(before)
	}
}

func TestALaterReleasesRecordIsLeftAsItIs(t *testing.T) {
	const later = `{"version":3,"hints":["tag:team"]}`
	h := newHarness(t)
	before := h.aws.Snapshot()
	h.create("web", annotate("additional-resource-tags", "team=net"))
	h.editService("web", unannotate("additional-resource-tags"), withRecord(later))
	h.restart()
	equal(h, "writes", h.writesOf(func() { h.converge("web") }), nil)
	h.edit("web", annotate("connection-idle-timeout", "90"))
	equal(h, "an edit", h.classic("web").Attributes.IdleTimeout, 90)
	equal(h, "the record", record.Stored(h.service("web")), later)
	h.wantOneEvent("Warning", "version 3", "left as it is")
	h.delete("web")
	h.wantAccountAs(before)
}

func TestGroupsThatAnotherVPCSharesWork(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		other := h.aws.AddVPC(fake.VPC{CIDR: "10.9.0.0/16"})
		shared := func(name string) string {
			return h.aws.AddSecurityGroup(fake.SecurityGroup{
				Name: name, VPCID: other, SharedWithVPCID: h.aws.Cluster.VPCID,
			})
		}
		front, pool := shared("front"), shared("pool")
		before := h.aws.Snapshot()
		h.create("web", kind, annotate("security-groups", front))
		h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) { in.SecurityGroupIDs = []string{pool} }),
			"w1")
		h.followNodes()
		h.wantTargets("web", "w1")
		equal(h, "sources on the node's group", len(h.peers(pool)), 1)

		h.restart()
		equal(h, "writes after a restart", h.writesOf(func() { h.converge("web") }), nil)
		h.delete("web")
		h.wantAccountAs(before)
	})
}
