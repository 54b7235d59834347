package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

const (
	syncedCondition  = "LoadBalancerSynced"
	servingCondition = "LoadBalancerServing"
)

func TestABindingFollows(t *testing.T) {
	simulateBindings(t, "the one node filter, and holds a leaving node", func(r *rig) {
		arn := r.addGroupInUse("terraform", "instance", r.proof())
		r.addService("web", asBackend, ports(tcp(80, 31080)))
		r.addBinding("web", "web", arn, admitting(office))
		r.within(20*time.Second, r.groupHas(arn, "w1", "w2"), r.admits(r.aws.NodeSecurityGroup, 31080, office),
			r.bindingSays("web", syncedCondition, "True", ""), r.bindingSays("web", servingCondition, "True", ""))
		r.want(r.shutsOut(r.aws.NodeSecurityGroup, 22, office))

		r.depart("w1", disrupted)
		r.within(2*time.Second, r.groupHas(arn, "w2"), r.says("w1", v1.ConditionFalse, "targetgroupbinding/web"))
		r.within(6*time.Minute, r.says("w1", v1.ConditionTrue, ""))

		r.editService("web", ports(tcp(80, 31081)))
		r.within(7*time.Minute, r.admits(r.aws.NodeSecurityGroup, 31081, office),
			r.shutsOut(r.aws.NodeSecurityGroup, 31080, office))
		r.deleteBinding("web")
		r.within(10*time.Second, r.groupHas(arn))
		r.want(r.admits(r.aws.NodeSecurityGroup, 31081, office))
		r.within(6*time.Minute, r.bindingIsGone("web"), r.shutsOut(r.aws.NodeSecurityGroup, 31081, office))
	})
	simulateBindings(t, "pods, and opens their gates", func(r *rig) {
		r.firstHealthCheckAfter(time.Minute)
		arn := r.addGroupInUse("terraform", "ip", r.proof())
		r.addService("web", asBackend)
		r.addBinding("web", "web", "", func(s *targetgroupbinding.Spec) { s.TargetGroupName = "terraform" })
		r.quiet()
		r.addPod(pod{name: "one", service: "web", node: "w1", gate: ourGate})
		r.within(2*time.Second, r.groupHas(arn, "one"), r.gateIs("one", v1.ConditionFalse))
		r.within(80*time.Second, r.gateIs("one", v1.ConditionTrue))
	})
	simulateBindings(t, "its selector, and repairs drift", func(r *rig) {
		arn := r.addGroupInUse("terraform", "instance", r.proof())
		r.editNode("w2", label("pool", "edge"))
		r.addService("web", asBackend)
		r.addBinding("web", "web", arn, func(s *targetgroupbinding.Spec) {
			s.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "edge"}}
		})
		r.quiet()
		r.want(r.groupHas(arn, "w2"))
		r.registerByHand(arn, r.instances["w1"].ID)
		r.within(15*time.Minute, r.groupHas(arn, "w2"))
		r.must(errorIf(len(r.warnings("DriftDetected")) == 0, "the drift was not reported"))
		defer r.nothingIsWritten()()
		r.restart()
		r.sleep(20 * time.Minute)
	})
	simulate(t, "nothing while they are off", func(r *rig) {
		defer r.nothingIsWritten()()
		r.addService("web", asBackend)
		r.addBinding("web", "web", r.addGroupInUse("terraform", "instance", r.proof()))
		r.quiet()
		r.must(errorIf(len(r.binding("web").Finalizers) > 0, "it got a finalizer"))
	})
}

func TestABadBindingRemovesNoTarget(t *testing.T) {
	for text, edit := range map[string]bindingEdit{
		"there is no Service gone": func(s *targetgroupbinding.Spec) { s.ServiceRef.Name = "gone" },
		"it has tcp-80 " +
			"80/TCP": func(s *targetgroupbinding.Spec) { s.ServiceRef.Port = intstr.FromString("https") },
		"target type instance, not": func(s *targetgroupbinding.Spec) { s.TargetType = "ip" },
		"not vpc-0other":            func(s *targetgroupbinding.Spec) { s.VPCID = "vpc-0other" },
		"there is no target group":  func(s *targetgroupbinding.Spec) { s.TargetGroupARN += "0" },
		"no [TargetGroupBindings] " +
			"R": func(s *targetgroupbinding.Spec) { s.RoleARN = "arn:aws:iam::123456789012:role/admin" },
		"is no CIDR": admitting("everyone"),
	} {
		simulateBindings(t, text, func(r *rig) {
			arn := r.addGroupInUse("terraform", "instance", r.proof())
			r.addService("web", asBackend)
			r.addBinding("web", "web", arn)
			r.quiet()
			defer r.always(r.groupHas(arn, "w1", "w2"))()
			r.editBinding("web", edit)
			r.within(10*time.Second, r.bindingSays("web", syncedCondition, "False", text))
			r.restart()
			r.sleep(20 * time.Minute)
			// It holds up no node.
			r.addNode("w3")
			r.depart("w3", disrupted)
			r.within(time.Minute, r.says("w3", v1.ConditionTrue, ""))
		})
	}
}

func TestANamespaceWithoutProofChangesNothing(t *testing.T) {
	trust := func(c *cloudconfig.TargetGroupBindings) { c.TrustedNamespaces = []string{namespace} }
	for name, makeGroup := range map[string]func(r *rig) string{
		"no tag": func(r *rig) string { return r.addLooseGroup("theirs", "instance", "") },
		"another namespace": func(r *rig) string {
			return r.addLooseGroup("theirs", "instance", r.proof()+"2 x/"+namespace)
		},
		"a Service's, though the namespace is trusted": func(r *rig) string {
			r.enableBindings(trust)
			r.provide("victim", asNLB, func(s *v1.Service) {
				annotate("additional-resource-tags", "cloud-provider-aws-elb/bindable-by="+r.proof())(s)
			})
			return r.nlb("victim").TargetGroups[0].ARN
		},
	} {
		simulateBindings(t, name, func(r *rig) {
			arn := makeGroup(r)
			r.registerByHand(arn, r.instances["w1"].ID)
			r.provide("web", asNLB)
			r.sleep(20 * time.Minute)
			r.addGuard(func(call fake.Call, write func() bool) error {
				text, _ := json.Marshal(call.Input)
				return errorIf(write() && name != "a Service's, though the namespace is trusted" &&
					strings.Contains(string(text), arn), "it names %s", arn)
			})
			before := r.membersOf(arn)
			r.addService("backend", asBackend)
			r.addBinding("thief", "backend", arn)
			r.editService("web", weights(80, 50, toARN(arn, 50)))
			r.quiet()
			r.want(r.bindingSays("thief", syncedCondition, "False", "target group"),
				r.conditionIs("web", syncedCondition, "Refused", "target group"),
				r.weightsAre("web", 80, "web=1"))
			r.deleteBinding("thief")
			r.deleteService("web")
			r.within(time.Minute, r.bindingIsGone("thief"), r.serviceIsGone("web"))
			r.want(r.groupHas(arn, before...))
		})
	}
	simulate(t, "unless it is trusted", func(r *rig) {
		r.enableBindings(trust)
		arn := r.addGroupInUse("terraform", "instance", "")
		r.addService("web", asBackend)
		r.addBinding("web", "web", arn)
		r.within(20*time.Second, r.groupHas(arn, "w1", "w2"))
	})
}

// secondCluster has a controller of its own in the same account.
func (r *rig) secondCluster() *rig {
	other, fixture := newRig(r.fatal), *r.aws
	fixture.Cluster.ID = "green"
	other.aws, other.latency, other.config = &fixture, r.latency, r.config
	other.addNode("g1")
	other.addNode("g2")
	other.start()
	return other
}

func TestTwoClustersShareATargetGroup(t *testing.T) {
	for seed := range uint64(6) {
		simulateBindings(t, fmt.Sprint("through kills, seed ", seed), func(blue *rig) {
			green, random := blue.secondCluster(), rand.New(rand.NewPCG(seed, 0))
			defer func() { green.process.kill() }()
			arn := blue.addGroupInUse("shared", "instance", blue.proof()+" "+green.proof())
			stranger := blue.aws.AddInstance(blue.aws.Zones[0]).ID
			blue.registerByHand(arn, stranger)
			nodes := map[*rig][]string{blue: {"w1", "w2"}, green: {"g1", "g2"}}
			for r := range nodes {
				var own sync.Map
				r.addGuard(func(call fake.Call, write func() bool) error {
					for _, id := range targetsOf(call) {
						if _, isOwn := own.Load(id); call.Operation == "DeregisterTargets" && !isOwn {
							return fmt.Errorf("%s is another cluster's", id)
						}
						own.Store(id, true)
					}
					write()
					return nil
				})
				r.killsAfterEachWrite.Store(seed%2 == 0)
				r.addService("web", asBackend, ports(tcp(80, 31080)))
				r.addBinding("web", "web", arn, shared)
			}
			for step := range 12 {
				switch r := pick(random, blue, green); random.IntN(3) {
				case 0:
					r.restart()
				case 1:
					r.deleteNode(nodes[r][0])
					nodes[r] = nodes[r][1:]
					fallthrough
				default:
					nodes[r] = append(nodes[r], fmt.Sprint("n", step))
					r.addNode(fmt.Sprint("n", step))
				}
				blue.sleep(pick(random, 30*time.Millisecond, 2*time.Second))
				green.sleep(pick(random, 30*time.Millisecond, 2*time.Second))
			}
			for r := range nodes {
				r.killsAfterEachWrite.Store(false)
				r.restart()
			}
			greens := append(green.idsOf(nodes[green]...), stranger)
			blue.within(3*time.Minute, blue.groupHas(arn, append(greens, nodes[blue]...)...))
			blue.deleteBinding("web")
			blue.within(time.Minute, blue.bindingIsGone("web"), blue.groupHas(arn, greens...))
			green.sleep(0)
		})
	}
	simulate(t, "of a Service", func(r *rig) {
		r.provide("web", asNLB, annotate("multi-cluster-target-group", "true"))
		arn, stranger := r.nlb("web").TargetGroups[0].ARN, r.aws.AddInstance(r.aws.Zones[0]).ID
		r.registerByHand(arn, stranger)
		r.restart()
		r.depart("w1", excluded)
		r.sleep(30 * time.Minute)
		r.want(r.groupHas(arn, "w2", stranger))
	})
}

var bindingCount = flag.Int("bindings", 100, "how many bindings and Services the comparison of their calls has")

func TestBindingsCostNoMoreCallsThanServices(t *testing.T) {
	count := *bindingCount
	calls := map[string]int{}
	for kind, add := range map[string]func(r *rig, name string){
		"Services": func(r *rig, name string) { r.addService(name, asNLB) },
		"bindings": func(r *rig, name string) {
			r.addService(name, asBackend)
			r.addBinding(name, name, r.addGroupInUse(name, "instance", r.proof()), admitting(office))
		},
	} {
		simulate(t, kind, func(r *rig) {
			// Only the calls for the change are to be counted.
			r.config.LoadBalancer.DriftInterval, r.config.LoadBalancer.HealthInterval = 240*time.Hour, 240*time.Hour
			r.aws.Configure(func(s *fake.Settings) { s.Quotas.NLBs, s.Quotas.RulesPerSecurityGroup = count, 2*count })
			r.config.LoadBalancer.RulesPerSecurityGroup = 2 * count
			r.process.kill()
			for i := range count {
				add(r, fmt.Sprint("web", i))
			}
			r.enableBindings()
			r.sleep(time.Duration(count) * 12 * time.Second)
			r.aws.ResetCalls()
			r.addNode("w3")
			r.sleep(3 * time.Minute)
			r.deleteNode("w1")
			r.sleep(3 * time.Minute)
			for _, group := range r.aws.Snapshot().TargetGroups {
				r.must(errorIf(!slices.Equal(group.Targets.IDs(), r.idsOf("w2", "w3")), "%s has %v", group.Name,
					group.Targets.IDs()))
			}
			calls[kind] = len(r.aws.Calls())
		})
	}
	if t.Log(calls); calls["bindings"] > calls["Services"] {
		t.Errorf("a join and a departure cost %v", calls)
	}
}

func TestTheCommandsCoverBindings(t *testing.T) {
	findings := func(r *rig) (failures []string) {
		for _, finding := range inspect.Checkup(context.Background(), r.view()) {
			if finding.Check == "bindings" && finding.Status == inspect.Fail {
				failures = append(failures, finding.Message)
			}
		}
		return failures
	}
	simulate(t, "doctor, plan, explain, status and orphans", func(r *rig) {
		ctx, arn := context.Background(), r.addGroupInUse("terraform", "instance", r.proof())
		r.addService("web", asBackend)
		r.addBinding("web", "web", arn, admitting(office))
		r.addBinding("thief", "web", r.addLooseGroup("theirs", "instance", ""))
		has := func(what string, got any, want string) {
			r.must(errorIf(!strings.Contains(fmt.Sprintf("%+v", got), want), "%s says %+v, want %q", what, got, want))
		}
		has("doctor", findings(r), "Nobody serves these TargetGroupBindings: default/thief, default/web")
		r.config.LoadBalancer.Bindings.Enabled = true
		has("doctor", findings(r), "[default/targetgroupbinding/thief cannot be served]")
		inspector, err := inspect.New(ctx, r.view())
		r.must(err)
		has("plan", inspector.PreviewBindings(ctx, inspector.Bindings())[1].Steps,
			"Action:register Resource:target group terraform")
		r.restart()
		r.depart("w1", excluded)
		r.quiet()
		inspector, err = inspect.New(ctx, r.view())
		r.must(err)
		has("explain", inspector.ExplainBindings(ctx, inspector.Bindings())[1], "Reason:ExcludeLabel")
		statuses, err := inspect.Statuses(ctx, r.view().Kubernetes, r.view().Dynamic, nil, "")
		r.must(err)
		has("status", statuses, "Name:targetgroupbinding/web Hostname: Synced:{Status:True")

		orphans, err := inspect.Orphans(ctx, r.view())
		r.must(errors.Join(err, errorIf(len(orphans) > 0, "orphans: %+v", orphans)))
		r.process.kill()
		r.must(r.api.custom.Delete(bindingsResource, namespace, "web"))
		orphans, err = inspect.Orphans(ctx, r.view())
		r.must(err)
		has("orphans", orphans, "MadeFor:tgb-")
	})
}
