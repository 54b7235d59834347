package simulation

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

var (
	histories    = flag.Int("histories", 40, "how many random histories TestModel runs")
	firstHistory = flag.Int("first-history", 1, "the seed of TestModel's first history")
	steps        = flag.Int("steps", 50, "how many steps a history has on average")
	stories      = flag.Int("stories", 3, "how many failed histories TestModel prints in full")
)

// TestModel runs random histories. Rerun one with -histories=1 -first-history=SEED.
// A seed does not fix the order of goroutines, so a failure may need -count to come back.
func TestModel(t *testing.T) {
	var taken, failed atomic.Int64
	for worker := range min(runtime.GOMAXPROCS(0), *histories) {
		t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
			t.Parallel()
			for n := int(taken.Add(1)); n <= *histories; n = int(taken.Add(1)) {
				seed := *firstHistory + n - 1
				var failure historyFailure
				synctest.Test(t, func(*testing.T) { failure = runHistory(seed) })
				if failure == "" {
					continue
				}
				if failed.Add(1) > int64(*stories) {
					failure = failure.firstLine()
				}
				t.Errorf("history %d: %s", seed, failure)
			}
		})
	}
}

// historyFailure ends one history by a panic, so that its worker can go on to the next.
type historyFailure string

func (f historyFailure) firstLine() historyFailure {
	line, _, _ := strings.Cut(string(f), "\n")
	return historyFailure(line)
}

func runHistory(seed int) (failure historyFailure) {
	r := newRig(func(message string) { panic(historyFailure(message)) })
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case historyFailure:
			failure = cause
		default:
			panic(fmt.Sprintf("history %d: %v", seed, cause))
		}
		r.close()
	}()
	m := newModel(r, seed)
	for range *steps*2/5 + m.random.IntN(*steps*6/5+1) {
		m.step()
	}
	m.checkConverges()
	m.checkHostileHoldsNothing()
	m.checkLeavesNothing()
	return ""
}

// readLag is how far the controller allows a read to trail a write.
const readLag = 5 * time.Second

// model is one history, and what the test itself knows to be true in it.
type model struct {
	*rig
	// random makes the story. Only the test's own goroutine draws from it.
	random *rand.Rand
	faults *faultSource
	truth  *truth

	before  fake.Snapshot
	foreign []fake.SecurityGroup
	// pools are the nodes' security groups.
	pools []string
	// nodes are those that exist, oldest first.
	nodes     []string
	incumbent bool
	nodePort  int32
	// copies are the Services as they have been.
	copies []*v1.Service
	// mayHaveOrphans says that a hostile Service has edited its own finalizers.
	mayHaveOrphans bool
	boundGroup     string
}

func (m *model) chance(p float64) bool { return m.random.Float64() < p }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newModel(r *rig, seed int) *model {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	m := &model{rig: r, random: random, faults: newFaultSource(r, seed), truth: newTruth(), nodePort: 30100}
	m.pools = []string{
		m.aws.NodeSecurityGroup, m.addGroup("tagged-pool", m.aws.Cluster.OwnerTags()), m.addGroup("untagged-pool", nil),
	}
	m.addForeignResources()

	config := &m.config.LoadBalancer
	config.Profile = pick(random, cloudconfig.ProfileUnset, cloudconfig.ProfileCompatible, cloudconfig.ProfileFull)
	config.SharedProbe, config.ManagedNLBSecurityGroups = m.chance(0.4), m.chance(0.3)
	if m.chance(0.2) {
		config.ClassicSecurityGroup = m.foreign[0].ID
	}
	config.Classes = []string{lbcClass}
	config.DriftInterval = pick(random, 3*time.Minute, 10*time.Minute)
	m.say(fmt.Sprintf("%+v", *config))
	m.aws.Configure(func(s *fake.Settings) {
		s.PageSize = pick(random, 0, 0, 2)
		s.InitialFor = pick(random, 0, 30*time.Second)
		s.InterfacesLinger = pick(random, 0, time.Minute)
		s.Quotas.RulesPerSecurityGroup = 200
	})
	if m.incumbent = m.chance(0.4); m.incumbent {
		m.say("with the incumbent's IAM policy")
		m.aws.AllowOnly(fake.IncumbentPolicy()...)
	}
	if m.chance(0.5) {
		m.say("with stale reads")
		m.aws.Lag(readLag, m.faults.lag)
	}
	m.prepareBindings()
	m.before = m.aws.Snapshot()
	for range 3 {
		m.addRandomNode()
	}
	m.inject(m.noWriteCrossesNamespaces(m.faults.intercept))
	m.addGuard(m.noPublishedLoadBalancerGoes)
	m.addGuard(m.noEligibleNodeLeaves)
	m.addGuard(m.noForeignGroupChanges)
	m.addGuard(m.noServingRuleGoes)
	m.api.serviceChanged = m.noDeadHostnameIsPublished
	m.start()
	if m.chance(0.15) {
		m.say("killed after every write")
		m.killsAfterEachWrite.Store(true)
	}
	return m
}

const foreignNLB = "a0000"

// addForeignResources adds what others own, as like ours as it can be.
func (m *model) addForeignResources() {
	mine, yours := m.addGroup("mine", m.aws.Cluster.OwnerTags()), m.addGroup("yours", nil)
	theirs := m.addGroup("their-nodes", awsapi.Tags{awsapi.ClusterTagPrefix + "other": "owned"})
	const nlbRule = "kubernetes.io/rule/nlb/"
	otherNLB := []fake.Rule{
		{Protocol: "icmp", FromPort: 3, ToPort: 4, Peer: office, Description: nlbRule + "mtu"},
		{Protocol: "tcp", FromPort: 30001, ToPort: 30001, Peer: office, Description: nlbRule + "client=" + foreignNLB},
	}
	admit := func(group string, peers ...string) {
		m.aws.EditSecurityGroup(group, func(g *fake.SecurityGroup) {
			g.Rules = append(g.Rules, otherNLB...)
			for _, peer := range peers {
				g.Rules = append(g.Rules, fake.Rule{Protocol: "-1", Peer: peer})
			}
		})
	}
	admit(theirs, mine)
	admit(m.pools[0], m.pools[0], yours)
	for _, id := range append([]string{mine, yours, theirs}, m.pools...) {
		group, _ := m.aws.SecurityGroup(id)
		m.foreign = append(m.foreign, group)
	}
	// Rare, because proving that a name is not ours is slow.
	if m.chance(0.01) {
		_, err := m.aws.Clients().Write.ELBV2.CreateTargetGroup(context.Background(), &elbv2.CreateTargetGroupInput{
			Name: new("k8s-default-a-0123456789"), VpcId: &m.aws.Cluster.VPCID,
			Port: new(int32(30101)), Protocol: "TCP",
		})
		m.must(err)
	}
}
