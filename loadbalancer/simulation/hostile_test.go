package simulation

import (
	"context"
	"fmt"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// hostileNamespace gives the names of resources the same start as the other namespace does.
const hostileNamespace = "de-fault"

func inHostileNamespace(s *v1.Service) { s.Namespace = hostileNamespace }

func withFinalizers(names ...string) serviceEdit { return func(s *v1.Service) { s.Finalizers = names } }

func (r *rig) hostileIsGone(name string) condition {
	return func() error {
		_, missing := r.api.Get(servicesResource, hostileNamespace, name)
		return errorIf(missing == nil, "%s is still there", name)
	}
}

func (r *rig) nodeIsDrained(name string) condition {
	return func() error {
		node, _ := r.api.Get(nodesResource, "", name)
		drained := nodefilter.Drained(node.(*v1.Node))
		return errorIf(drained.Status != v1.ConditionTrue, "%s is %s: %s", name, drained.Reason, drained.Message)
	}
}

func TestAForgedRecordChangesNothingOfAnothers(t *testing.T) {
	for name, forge := range map[string]func(victim fake.NLBView) []string{
		"a part of every ARN": func(victim fake.NLBView) []string {
			return []string{"name:net", "new-nlb:net=" + victim.ARN, "new-until:2099-01-01T00:00:00Z",
				"attribute:deletion_protection.enabled"}
		},
		"its name": func(victim fake.NLBView) []string {
			return []string{"name:" + victim.Name, "new-nlb:" + victim.Name + "=" + victim.ARN, "kind:NLB",
				"new-until:2000-01-01T00:10:00Z", "setting:backend-group", "setting:adopted-groups"}
		},
		"its target group": func(victim fake.NLBView) []string {
			return []string{"target-group:" + victim.TargetGroups[0].Name, "target-group:k8s-tg-loose"}
		},
		"a replacement": func(victim fake.NLBView) []string {
			return []string{"lineage:0=unwanted", "lineage:1=active", "name:" + victim.Name}
		},
	} {
		simulate(t, name, func(r *rig) {
			r.provide("web", asNLB, annotate("name", "shop"))
			r.must(errorOf(r.aws.Clients().Write.ELBV2.CreateTargetGroup(context.Background(),
				&elbv2.CreateTargetGroupInput{
					Name: new("k8s-tg-loose"), VpcId: &r.aws.Cluster.VPCID, Port: new(int32(80)), Protocol: "TCP",
				})))
			unwritten := r.writesNothing()
			r.addService("thief", inHostileNamespace, asNLB, subnets("none-such"),
				withOldRecord(forge(r.nlb("web"))...))
			r.quiet()
			r.must(r.api.remove(servicesResource, hostileNamespace, "thief"))
			r.within(time.Minute, r.hostileIsGone("thief"))
			r.want(unwritten)
		})
	}
}

func TestNoOrdinalEndsTheProcess(t *testing.T) {
	simulate(t, "the last one", func(r *rig) {
		r.serve("web", withOldRecord("lineage:0=active", "lineage:65535=retiring"), replaces,
			annotate("replacement-overlap", "keep"))
		old := r.hostname("web")
		r.editService("web", internal)
		r.sleep(5 * time.Minute)
		r.want(r.loadBalancersAre(2))
		r.must(errorIf(r.hostname("web") == old, "it is not replaced"))
	})
}

// Each of these once left a Service that nobody looked at, for which nodes and deletions then waited.
func TestNoServiceHoldsUpANodeOrAnothersDeletion(t *testing.T) {
	const frameworks, ours = "service.kubernetes.io/load-balancer-cleanup", "cloud-provider-aws-elb/load-balancer"
	for name, c := range map[string]struct {
		edit               serviceEdit
		hidesTags, deletes bool
	}{
		"a name that ELB refuses":          {edit: withOldRecord("name:no such/name")},
		"another's name, with tags hidden": {edit: withOldRecord("name:shop"), hidesTags: true},
		"a name, with tags hidden":         {edit: together(asNLB, annotate("name", "mine")), hidesTags: true},
		"retention, with tags hidden":      {edit: retains, hidesTags: true, deletes: true},
		"a deletion that is refused":       {edit: annotate("deletion-policy", "retian"), deletes: true},
		"a retention that stays":           {edit: together(withClass, retains, withFinalizers("x/y")), deletes: true},
		"a class's finalizer":              {edit: together(asClusterIP, withFinalizers(ours, frameworks))},
		"the finalizer of a class that is not served": {edit: together(withFinalizers(ours), func(s *v1.Service) {
			s.Spec.LoadBalancerClass = new("example.com/other")
		})},
	} {
		simulate(t, name, func(r *rig) {
			r.config.LoadBalancer.Classes = []string{lbcClass}
			if c.hidesTags {
				r.deny("DescribeTags")
			}
			r.restart()
			r.provide("web", asNLB)
			r.addService("bad", inHostileNamespace, c.edit)
			r.quiet()
			if c.deletes {
				r.must(r.api.remove(servicesResource, hostileNamespace, "bad"))
				r.quiet()
			}
			r.restart()
			r.depart("w1", disrupted)
			r.deleteService("web")
			r.within(time.Minute, r.serviceIsGone("web"))
			r.within(5*time.Minute+15*time.Second, r.nodeIsDrained("w1"))
		})
	}
}

func TestNoServiceCanTakeOrShadowAnothersSecurityGroup(t *testing.T) {
	simulateBothKinds(t, "by listing it", func(r *rig, kind serviceEdit) {
		r.provide("web", kind)
		r.addService("bad", inHostileNamespace, annotate("extra-security-groups", r.balancer("web").groups[0]))
		r.quiet()
		r.want(r.warned("SyncLoadBalancerFailed", "was made for another load balancer"))
		r.deleteService("web")
		r.within(time.Minute, r.serviceIsGone("web"))
	})
	simulate(t, "by a Name tag on its own", func(r *rig) {
		mine := r.addGroup("mine", awsapi.Tags{"Name": "edge"})
		for i, name := range []string{"edge", mine} {
			r.addService(fmt.Sprint("bad-", i), inHostileNamespace, annotate("additional-resource-tags", "Name="+name))
			r.quiet()
			r.provide(fmt.Sprint("web-", i), asNLB, annotate("security-groups", name))
		}
	})
}
