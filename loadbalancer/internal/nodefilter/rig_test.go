package nodefilter

import (
	"fmt"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

var testCluster = awsapi.Cluster{ID: "prod", VPCID: "vpc-1"}

// machine is a Node, its instance and its place in the load balancer.
type machine struct {
	node             v1.Node
	instance         inventory.Instance
	unseen, rejected bool
	// health is zero unless it is registered.
	health Health
}

type trait func(*machine)

// node returns a Ready worker that is not registered, but for the traits.
func node(name string, traits ...trait) *machine {
	m := &machine{instance: inventory.Instance{
		ID:    fmt.Sprintf("i-%017x", name),
		State: ec2types.InstanceStateNameRunning,
		VPCID: testCluster.VPCID,
		Tags:  testCluster.OwnerTags(),
	}}
	m.node.Name, m.node.Labels, m.node.Spec.ProviderID = name, map[string]string{}, "aws:///us-east-1a/"+m.instance.ID
	ready(v1.ConditionTrue)(m)
	all(traits...)(m)
	return m
}

func all(traits ...trait) trait {
	return func(m *machine) {
		for _, apply := range traits {
			apply(m)
		}
	}
}

func label(key, value string) trait            { return func(m *machine) { m.node.Labels[key] = value } }
func tag(key, value string) trait              { return func(m *machine) { m.instance.Tags[key] = value } }
func providerID(id string) trait               { return func(m *machine) { m.node.Spec.ProviderID = id } }
func state(s ec2types.InstanceStateName) trait { return func(m *machine) { m.instance.State = s } }
func health(h Health) trait                    { return func(m *machine) { m.health = h } }

func taintWith(key, value string, effect v1.TaintEffect) trait {
	return func(m *machine) {
		m.node.Spec.Taints = append(m.node.Spec.Taints, v1.Taint{Key: key, Value: value, Effect: effect})
	}
}

func taint(key string) trait { return taintWith(key, "", v1.TaintEffectNoSchedule) }

func ready(status v1.ConditionStatus) trait {
	return func(m *machine) { m.node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: status}} }
}

func deleting(m *machine) { m.node.DeletionTimestamp = &metav1.Time{} }
func cordoned(m *machine) { m.node.Spec.Unschedulable = true }
func untagged(m *machine) { clear(m.instance.Tags) }
func otherVPC(m *machine) { m.instance.VPCID = "vpc-2" }
func unseen(m *machine)   { m.unseen = true }
func rejected(m *machine) { m.rejected = true }

var (
	serving   = health(Healthy)
	notReady  = ready(v1.ConditionFalse)
	excluded  = label(v1.LabelNodeExcludeBalancers, "")
	master    = label("node-role.kubernetes.io/master", "")
	dedicated = taint("node-role.kubernetes.io/control-plane")
	departing = taint("ToBeDeletedByClusterAutoscaler")
	fargate   = providerID("aws:///us-east-1a/abc/fargate-ip-10-0-0-1.ec2.internal")
)

func decide(config cloudconfig.NodeFilter, in Input, machines ...*machine) Result {
	in.Registered, in.Health, in.Rejected = sets.New[string](), []map[string]Health{{}}, map[string]string{}
	instances := map[string]*inventory.Instance{}
	var nodes []*v1.Node
	for _, m := range machines {
		nodes = append(nodes, &m.node)
		if !m.unseen {
			instances[m.instance.ID] = &m.instance
		}
		if m.health != 0 {
			in.Registered.Insert(m.instance.ID)
			in.Health[0][m.instance.ID] = m.health
		}
		if m.rejected {
			in.Rejected[m.instance.ID] = "unsupported instance type"
		}
	}
	lookup := func(id string) (*inventory.Instance, bool) { return instances[id], instances[id] != nil }
	return Evaluate(NewNodeList(config, testCluster, nodes, lookup), in)
}

// targetNames lists the targets, each with its exception if it has one.
func targetNames(result Result) string {
	short := map[Exception]string{
		HoldsEndpoint: ":endpoint", EndpointsUnknown: ":unread", LastResort: ":resort", LastHealthy: ":healthy",
	}
	var names []string
	for _, v := range result.Verdicts {
		if result.Targets.Has(v.Node.InstanceID) {
			names = append(names, v.Node.Name+short[v.Exception])
		}
	}
	return strings.Join(names, " ")
}
