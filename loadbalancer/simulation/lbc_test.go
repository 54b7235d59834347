package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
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
		r.want(r.serviceIsGone("web"))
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

func TestTheWayBackKeepsWhatIsHandedOver(t *testing.T) {
	external := together(annotate("type", "external"), annotate("nlb-target-type", "instance"))
	for name, classed := range map[string]serviceEdit{"a class": withClass, "type external": external} {
		simulate(t, name, func(r *rig) {
			r.config.LoadBalancer.Classes = []string{lbcClass}
			r.restart()
			r.serve("web", classed)
			r.serve("classic")
			written := r.lastWritten()
			r.config.LoadBalancer.Classes = nil
			r.restart()
			r.sleep(15 * time.Minute)
			r.must(errorIf(r.lastWritten() != written, "AWS was written to"))

			// LBC removes the tags that it does not know.
			r.aws.EditNLB(r.published("web").name, func(lb *fake.NLB) { delete(lb.Tags, spec.DefaultNameTag) })
			orphans, err := inspect.Orphans(context.Background(), r.view())
			r.must(errors.Join(err, errorIf(len(orphans) > 0, "orphans: %+v", orphans)))

			r.editService("web", func(s *v1.Service) { s.Finalizers = []string{spec.LBCFinalizer} })
			r.serve("nlb", asNLB)
			r.deleteService("nlb")
			r.within(10*time.Minute, r.serviceIsGone("nlb"))
		})
	}
}

func TestAReplacedNLBKeepsItsSourceRanges(t *testing.T) {
	simulate(t, "without a group", func(r *rig) {
		r.addPod(pod{name: "one", service: "web", node: "w1"})
		r.serve("web", toPods, annotate("disable-nlb-sg", "true"), sources("192.0.2.0/24"),
			annotate("target-group-attributes", "preserve_client_ip.enabled=true"))
		r.editService("web", replaces, internal, annotate("disable-nlb-sg", "false"), sources())
		r.addPod(pod{name: "two", service: "web", node: "w2"})
		r.sleep(5 * time.Minute)
		r.want(r.loadBalancersAre(2))
		rules := fmt.Sprint(r.aws.Rules(r.aws.NodeSecurityGroup))
		r.must(errorIf(strings.Contains(rules, "0.0.0.0/0"), "the nodes have the rules %s", rules))
	})
}
