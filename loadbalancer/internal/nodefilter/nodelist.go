package nodefilter

import (
	"slices"
	"strings"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// Node is all that the filter keeps of a Node and its instance.
type Node struct {
	Name       string
	InstanceID string
	// Instance is nil until EC2 has shown it.
	Instance *inventory.Instance
	// WasDrained says that its DrainedCondition was true when the list was made.
	WasDrained bool

	labels labels.Set
	// zone is interned, so that telling thousands of nodes apart by it reads no instance.
	zone string
	// hash is the node's fixed draw for a place under a quota.
	hash uint64
	// failures are those that do not depend on a Service, in the order of the rules.
	failures        []failure
	dedicated       bool
	drainAnnotation string
}

type failure struct {
	// rule is a position in the table.
	rule  int
	cause string
	// labelKey is the label that a selector found wanting.
	labelKey string
}

// Zone is the instance's zone, or "" if that is not known.
func (n *Node) Zone() string { return n.zone }

func (n *Node) fails(reason Reason) bool {
	return slices.ContainsFunc(n.failures, func(f failure) bool { return rules[f.rule].reason == reason })
}

// NodeList is the cluster's nodes, read once for all Services.
type NodeList struct {
	nodes        []Node
	instances    map[string]*inventory.Instance
	controlPlane cloudconfig.ControlPlaneMode
}

// Lookup returns what EC2 last said of an instance, if it has said anything.
type Lookup func(instanceID string) (*inventory.Instance, bool)

// NewNodeList applies the rules that do not depend on a Service.
func NewNodeList(config cloudconfig.NodeFilter, cluster awsapi.Cluster, nodes []*v1.Node, lookup Lookup) *NodeList {
	byName := func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) }
	nodeList := &NodeList{
		nodes:        make([]Node, len(nodes)),
		instances:    make(map[string]*inventory.Instance, len(nodes)),
		controlPlane: config.ControlPlaneNodes,
	}
	s := &subject{config: config, cluster: cluster, marks: newMarks(config)}
	selector := newSelection(config.Selector)
	for i, node := range slices.SortedFunc(slices.Values(nodes), byName) {
		s.Node, s.mismatch = node, selector.check(node.Labels)
		nodeList.nodes[i] = s.read(lookup)
		if s.instance != nil {
			nodeList.instances[nodeList.nodes[i].InstanceID] = s.instance
		}
	}
	return nodeList
}

func (s *subject) read(lookup Lookup) Node {
	node := Node{Name: s.Name, labels: s.Labels, WasDrained: Drained(s.Node).Status == v1.ConditionTrue}
	node.drainAnnotation = s.Annotations[DrainAnnotation]
	provider, id := providerid.Parse(s.Spec.ProviderID)
	var instanceTags awsapi.Tags
	if provider == providerid.EC2 {
		node.InstanceID, node.hash = id, hash(id)
		if instance, known := lookup(id); known {
			node.Instance, node.zone, instanceTags = instance, unique.Make(instance.Zone).Value(), instance.Tags
		}
	}
	s.provider, s.instance = provider, node.Instance
	s.controlPlaneMark, node.dedicated = s.marks.controlPlane(s.Node, instanceTags)
	for i := range rules {
		if rules[i].cause == nil {
			continue
		}
		if cause := rules[i].cause(s); cause != "" {
			node.failures = append(node.failures, failure{i, cause, when(i == selectorRule, s.mismatch.labelKey)})
		}
	}
	return node
}

// Instance returns a node's instance, or nil if no node has it or EC2 has not shown it.
func (r *NodeList) Instance(id string) *inventory.Instance { return r.instances[id] }

// Named returns the node, or an empty one if there is none.
func (r *NodeList) Named(name string) *Node {
	byName := func(node Node, name string) int { return strings.Compare(node.Name, name) }
	if i, found := slices.BinarySearchFunc(r.nodes, name, byName); found {
		return &r.nodes[i]
	}
	return &Node{}
}

// IsReady is false only for a node that is there and is not Ready.
func (r *NodeList) IsReady(name string) bool { return !r.Named(name).fails(NotReady) }

// HasNodeOn reports whether any node claims to be the instance.
func (r *NodeList) HasNodeOn(id string) bool {
	return slices.ContainsFunc(r.nodes, func(node Node) bool { return node.InstanceID == id })
}

// HasGroup reports whether any node's instance has the security group.
func (r *NodeList) HasGroup(id string) bool {
	return slices.ContainsFunc(r.nodes, func(node Node) bool {
		return node.Instance != nil && slices.Contains(node.Instance.SecurityGroupIDs, id)
	})
}

// GroupIDsIn returns the security groups of the nodes' instances in a VPC.
func (r *NodeList) GroupIDsIn(vpcID string) []string {
	ids := sets.New[string]()
	for _, instance := range r.instances {
		if instance.VPCID == vpcID {
			ids.Insert(instance.SecurityGroupIDs...)
		}
	}
	return ids.UnsortedList()
}

// HasInstanceOf reports whether any node's instance is tagged for the cluster.
func (r *NodeList) HasInstanceOf(cluster awsapi.Cluster) bool {
	return slices.ContainsFunc(r.nodes, func(node Node) bool {
		return node.Instance != nil && cluster.Includes(node.Instance.Tags)
	})
}

// InstanceIDs returns the EC2 instances that the nodes claim to be.
func InstanceIDs(nodes []*v1.Node) []string {
	ids := make([]string, 0, len(nodes))
	for _, node := range nodes {
		if kind, id := providerid.Parse(node.Spec.ProviderID); kind == providerid.EC2 {
			ids = append(ids, id)
		}
	}
	return ids
}
