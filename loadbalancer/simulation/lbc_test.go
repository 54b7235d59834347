package simulation

import (
	"context"
	"fmt"
	"slices"
	"testing"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

const lbcRule = "elbv2.k8s.aws/targetGroupBinding=shared"

// asLBCMadeIt provides a Service, and then rewrites its load balancer and rules as the AWS Load Balancer Controller
// would have left them. It returns the ID of that controller's backend group.
func (r *rig) asLBCMadeIt(name string, edits ...serviceEdit) (backend string) {
	r.config.LoadBalancer.Classes = []string{lbcClass}
	r.restart()
	r.provide(name, append(edits, withClass)...)
	r.process.kill()
	for _, id := range r.nlb(name).SecurityGroupIDs {
		r.aws.EditSecurityGroup(id, func(group *fake.SecurityGroup) {
			if group.Tags["service.k8s.aws/stack"] == "" {
				backend, group.Name = id, "k8s-traffic-test"
				group.Tags = awsapi.Tags{
					"elbv2.k8s.aws/cluster": r.aws.Cluster.ID, "elbv2.k8s.aws/resource": "backend-sg",
				}
			}
		})
	}
	r.aws.EditSecurityGroup(r.aws.NodeSecurityGroup, func(group *fake.SecurityGroup) {
		group.Rules = slices.DeleteFunc(group.Rules, func(rule fake.Rule) bool { return rule.Protocol == "icmp" })
		for i := range group.Rules {
			group.Rules[i].Description = lbcRule
		}
	})
	r.editService(name, func(s *v1.Service) { s.Finalizers = []string{"service.k8s.aws/resources"} })
	return backend
}

// addIngress adds a load balancer of LBC's that is no Service's.
func (r *rig) addIngress(groups ...string) {
	r.must(errorOf(r.aws.Clients().Write.ELBV2.CreateLoadBalancer(context.Background(), &elbv2.CreateLoadBalancerInput{
		Name: new("ingress"), Type: "network", Subnets: r.aws.PublicSubnets, SecurityGroups: groups,
	})))
	r.aws.EditNLB("ingress", func(lb *fake.NLB) { lb.Tags = awsapi.Tags{"elbv2.k8s.aws/cluster": r.aws.Cluster.ID} })
}

func errorOf[T any](_ T, err error) error { return err }

func (r *rig) nodeRulesAre(descriptions ...string) condition {
	return func() error {
		var got []string
		for _, rule := range r.aws.Rules(r.aws.NodeSecurityGroup) {
			got = append(got, rule.Description)
		}
		slices.Sort(got)
		return errorIf(!slices.Equal(slices.Compact(got), descriptions), "the node rules are described %q", got)
	}
}

func TestWhatLBCsIngressesShareIsLeftAlone(t *testing.T) {
	simulate(t, "the backend group", func(r *rig) {
		backend := r.asLBCMadeIt("web")
		r.addIngress(backend)
		r.start()
		r.quiet()
		r.want(r.nodeRulesAre(lbcRule, "kubernetes.io/rule/shared=test-cluster"))
		r.deleteService("web")
		r.quiet()
		r.want(r.nodeRulesAre(lbcRule), r.admits(r.aws.NodeSecurityGroup, 30001, backend))
		r.want(func() error { return errorIf(r.service("web") != nil, "the Service is still there") })
	})
	simulate(t, "rules by address get our words, so that it does not revoke them", func(r *rig) {
		r.asLBCMadeIt("web", annotate("disable-nlb-sg", "true"), annotate("scheme", "internet-facing"))
		r.addIngress()
		r.start()
		r.quiet()
		r.want(r.nodeRulesAre(fmt.Sprint("kubernetes.io/rule/nlb/client=", r.balancerName("web"))))
	})
}

func TestLBCsRulesFollowAnEditOfTheSources(t *testing.T) {
	simulate(t, "without a group", func(r *rig) {
		r.asLBCMadeIt("web", annotate("disable-nlb-sg", "true"), annotate("scheme", "internet-facing"))
		r.start()
		r.editService("web", sources(office))
		r.quiet()
		nodes := r.aws.NodeSecurityGroup
		r.want(r.admits(nodes, 30001, office), r.shutsOut(nodes, 30001, "0.0.0.0/0"))
	})
}
