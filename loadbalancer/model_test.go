package loadbalancer

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
)

var (
	histories    = flag.Int("histories", 300, "how many random histories TestModel runs")
	firstHistory = flag.Int("first-history", 1, "the seed of TestModel's first history")
)

// TestModel drives random histories through the pipeline. Rerun one with -histories=1 -first-history=SEED.
func TestModel(t *testing.T) {
	for seed := *firstHistory; seed < *firstHistory+*histories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			for range 20 + m.random.IntN(60) {
				m.step()
				m.checkForeignUntouched()
			}
			m.checkConverges()
			m.checkLeavesNothing()
		})
	}
}

// model is one history, and what the test itself knows to be true in it.
type model struct {
	*harness
	test   *testing.T
	seed   int
	random *rand.Rand
	story  []string

	before  fake.Snapshot
	foreign []fake.SecurityGroup
	pools   []string
	// failures is the share of calls that go wrong.
	failures float64
	// syncing is the Service whose calls are being made.
	syncing  string
	nodePort int32
	// marked holds the nodes that some rule may exclude; all others are eligible.
	marked map[string]bool
}

func (m *model) Helper() {}

func (m *model) Fatalf(format string, args ...any) {
	m.test.Fatalf("history %d: %s\n%s", m.seed, fmt.Sprintf(format, args...), strings.Join(m.story, "\n"))
}

func (m *model) say(words ...any) { m.story = append(m.story, show(words...)) }

func (m *model) chance(p float64) bool { return m.random.Float64() < p }

func pick[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func newModel(t *testing.T, seed int) *model {
	m := &model{test: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0)), marked: map[string]bool{}, nodePort: 30100}
	m.harness = newHarness(m)
	m.pools = []string{m.aws.NodeSecurityGroup, m.operatorGroup("tagged-pool", m.aws.Cluster.OwnerTags()), m.operatorGroup("untagged-pool", nil)}
	m.addForeignResources()

	config := &m.config.LoadBalancer
	config.Profile = pick(m, cloudconfig.ProfileCompatible, cloudconfig.ProfileFull)
	config.SharedProbe, config.ManagedNLBSecurityGroups = m.chance(0.4), m.chance(0.3)
	if m.chance(0.2) {
		config.ClassicSecurityGroup = m.foreign[0].ID
	}
	m.restart()
	m.aws.Configure(func(s *fake.Settings) {
		s.PageSize, s.InitialFor, s.InterfacesLinger = pick(m, 0, 0, 2), pick(m, 0, 30*time.Second), pick(m, 0, time.Minute)
		s.Quotas.RulesPerSecurityGroup = 200
	})
	if m.chance(0.4) {
		m.say("with the incumbent's IAM policy")
		m.aws.AllowOnly(fake.IncumbentPolicy()...)
	}
	if m.chance(0.5) {
		m.say("with stale reads")
		m.aws.Lag(readLag, func(fake.Call) time.Duration { return pick(m, 0, 0, time.Second, readLag-time.Second) })
	}
	m.say(fmt.Sprintf("%+v", *config))
	m.aws.Intercept(m.intercept)
	m.before = m.aws.Snapshot()
	for range 3 {
		m.addRandomNode()
	}
	return m
}

// addForeignResources adds what others own, as like ours as it can be.
func (m *model) addForeignResources() {
	mine, yours := m.operatorGroup("mine", m.aws.Cluster.OwnerTags()), m.operatorGroup("yours", nil)
	theirs := m.operatorGroup("their-nodes", awsapi.Tags{awsapi.ClusterTagPrefix + "other": "owned"})
	otherNLB := []fake.Rule{
		{Protocol: "icmp", FromPort: 3, ToPort: 4, Peer: "192.0.2.0/24", Description: "kubernetes.io/rule/nlb/mtu"},
		{Protocol: "tcp", FromPort: 30001, ToPort: 30001, Peer: "192.0.2.0/24", Description: "kubernetes.io/rule/nlb/client=a0000"},
	}
	m.addRules(theirs, append(otherNLB, fake.Rule{Protocol: "-1", Peer: mine})...)
	m.addRules(m.pools[0], append(otherNLB, fake.Rule{Protocol: "-1", Peer: m.pools[0]}, fake.Rule{Protocol: "-1", Peer: yours})...)
	for _, id := range append([]string{mine, yours, theirs}, m.pools...) {
		group, _ := m.aws.SecurityGroup(id)
		m.foreign = append(m.foreign, group)
	}
	if m.chance(0.05) {
		name, port := "k8s-default-a-0123456789", int32(30101)
		_, err := m.aws.Clients().Write.ELBV2.CreateTargetGroup(m.ctx, &elbv2.CreateTargetGroupInput{Name: &name, Port: &port, Protocol: "TCP", VpcId: &m.aws.Cluster.VPCID})
		m.must(err)
	}
}

func (m *model) intercept(ctx context.Context, call fake.Call, proceed func() error) error {
	m.checkNoEligibleNodeLeaves(call)
	if call.Write {
		m.say("    ", call.Operation)
	}
	if !m.chance(m.failures) {
		return proceed()
	}
	m.say("     fault in", call.Operation)
	switch {
	case call.Operation == "DescribeInstances" && m.chance(0.5):
		return fake.AnswerEmpty(ctx, call, proceed)
	case call.Write && m.chance(0.5):
		return fake.LoseAnswer(ctx, call, proceed)
	}
	return fake.APIError(pick(m, "InternalFailure", "Throttling"))
}

func (m *model) checkNoEligibleNodeLeaves(call fake.Call) {
	var leaving []string
	switch input := call.Input.(type) {
	case *elb.DeregisterInstancesFromLoadBalancerInput:
		for _, instance := range input.Instances {
			leaving = append(leaving, *instance.InstanceId)
		}
	case *elbv2.DeregisterTargetsInput:
		for _, target := range input.Targets {
			leaving = append(leaving, *target.Id)
		}
	}
	for _, node := range m.nodeNames() {
		if len(leaving) > 0 && slices.Contains(leaving, m.instances[node]) && m.eligible(m.syncing, node) {
			m.Fatalf("%s deregisters the eligible node %s", m.syncing, node)
		}
	}
}

// eligible is the test's own opinion, not the filter's: nodes named edge-… match every selector that the model uses.
func (m *model) eligible(service, node string) bool {
	return !m.marked[node] && (strings.HasPrefix(node, "edge") || m.service(service).Annotations[annotationKey("target-node-selector")] == "")
}

func (m *model) nodeNames() []string { return slices.Sorted(slices.Values(m.nodes.ListKeys())) }

func (m *model) checkForeignUntouched() {
	for _, want := range m.foreign {
		got, exists := m.aws.SecurityGroup(want.ID)
		if slices.Contains(m.pools, want.ID) {
			got.Rules = slices.DeleteFunc(got.Rules, func(rule fake.Rule) bool { return !slices.Contains(want.Rules, rule) })
		}
		if !exists || !slices.Equal(got.Rules, want.Rules) || !reflect.DeepEqual(got.Tags, want.Tags) {
			m.Fatalf("someone else's group was %+v and is %+v", want, got)
		}
	}
}

// calm ends the faults, and lets all that takes time pass.
func (m *model) calm() {
	m.failures = 0
	m.clock.Step(time.Hour)
}

func (m *model) checkConverges() {
	m.say("-- converging")
	m.calm()
	m.deleteAll(func(service *v1.Service) bool { return service.DeletionTimestamp != nil })
	for _, m.syncing = range m.serviceNames() {
		m.calm()
		m.mend(m.syncing)
	}
	// Targets become healthy, then others leave, then those drain, and then their rules go.
	for range 3 {
		m.calm()
		for _, m.syncing = range m.serviceNames() {
			m.say("ensure", m.syncing)
			m.must(m.ensure(m.syncing))
		}
		m.calm()
	}
	m.checkAllSettled()
}

func (m *model) checkAllSettled() {
	for _, name := range m.serviceNames() {
		service := m.service(name)
		p, err := m.manager.prepare(m.ctx, m.manager.entryOf(service), service, shared.Now)
		m.must(err)
		for _, step := range p.steps {
			if !step.Optional {
				m.Fatalf("the plan of %s still has %s %v", name, step, step.Changes)
			}
		}
		targets := m.targets(name)
		for _, node := range m.nodeNames() {
			if m.eligible(name, node) && !slices.Contains(targets, node) && !strings.HasSuffix(node, "-flaky") {
				m.Fatalf("the eligible node %s is no target of %s", node, name)
			}
		}
		for _, node := range targets {
			if stored, exists, _ := m.nodes.GetByKey(node); !exists || stored.(*v1.Node).Labels[v1.LabelNodeExcludeBalancers] == "true" {
				m.Fatalf("%s is gone or excluded, and still a target of %s", node, name)
			}
		}
	}
}

func (m *model) deleteAll(chosen func(*v1.Service) bool) {
	for attempt := range 4 {
		for _, m.syncing = range m.serviceNames() {
			if chosen(m.service(m.syncing)) {
				err := m.tryDelete(m.syncing)
				if m.say("delete", m.syncing, err); attempt == 3 {
					m.must(err)
				}
			} else {
				_ = m.update(m.syncing)
			}
		}
		m.calm()
	}
}

func (m *model) checkLeavesNothing() {
	m.say("-- deleting")
	for _, name := range m.serviceNames() {
		m.deleteAll(func(service *v1.Service) bool { return service.Name == name })
		// A deletion must take nothing that another Service needs.
		m.checkAllSettled()
	}
	m.wantAccountAs(m.before)
}
