package nodefilter

import (
	"maps"
	"slices"
	"strings"
	"unique"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// Node is all that the filter reads of a Node and its instance. The strings
// below hold the cause when their rule matches, and are empty otherwise.
type Node struct {
	Name       string
	InstanceID string
	// Instance is nil until EC2 has shown it.
	Instance *inventory.Instance

	labels labels.Set
	// zone is interned, so that telling thousands of nodes apart by it reads no instance.
	zone string
	// lot is the node's fixed draw for a place under a quota.
	lot uint64
	// beforeSelector and afterSelector are the hard rules on either side of the Service's own.
	beforeSelector, afterSelector failure

	notSeenRunning, controlPlane, departing, cordoned, notReady string
	dedicated                                                   bool
}

type failure struct {
	reason Reason
	cause  string
	// labelKey is the label that a selector found wanting.
	labelKey string
}

// Zone is the instance's zone, or "" if that is not known.
func (n *Node) Zone() string { return n.zone }

// Roster is the cluster's nodes, read once for all Services.
type Roster struct {
	nodes        []Node
	controlPlane cloudconfig.ControlPlaneMode
}

// Lookup returns what EC2 last said of an instance, if it has said anything.
type Lookup func(instanceID string) (*inventory.Instance, bool)

// NewRoster applies the rules that do not depend on a Service.
func NewRoster(config cloudconfig.NodeFilter, cluster awsapi.Cluster, nodes []*v1.Node, lookup Lookup) *Roster {
	reader := nodeReader{config: config, cluster: cluster, marks: newMarks(config), lookup: lookup, selector: newSelection(config.Selector)}
	sorted := slices.SortedFunc(slices.Values(nodes), func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	roster := &Roster{nodes: make([]Node, len(sorted)), controlPlane: config.ControlPlaneNodes}
	for i, node := range sorted {
		roster.nodes[i] = reader.read(node)
	}
	return roster
}

// HasGroup reports whether any node's instance has the security group.
func (r *Roster) HasGroup(id string) bool {
	return slices.ContainsFunc(r.nodes, func(node Node) bool {
		return node.Instance != nil && slices.Contains(node.Instance.SecurityGroupIDs, id)
	})
}

// HasInstanceOf reports whether any node's instance is tagged for the cluster.
func (r *Roster) HasInstanceOf(cluster awsapi.Cluster) bool {
	return slices.ContainsFunc(r.nodes, func(node Node) bool { return node.Instance != nil && cluster.Includes(node.Instance.Tags) })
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

// ReadsDiffer reports whether an update changed anything that the filter reads.
// A heartbeat does not.
func ReadsDiffer(before, after *v1.Node) bool {
	sameTaint := func(a, b v1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	return before.Spec.ProviderID != after.Spec.ProviderID ||
		before.Spec.Unschedulable != after.Spec.Unschedulable ||
		(before.DeletionTimestamp == nil) != (after.DeletionTimestamp == nil) ||
		readiness(before) != readiness(after) ||
		!slices.EqualFunc(before.Spec.Taints, after.Spec.Taints, sameTaint) ||
		!maps.Equal(before.Labels, after.Labels)
}

type nodeReader struct {
	config   cloudconfig.NodeFilter
	cluster  awsapi.Cluster
	marks    marks
	selector selection
	lookup   Lookup
}

func (r nodeReader) read(node *v1.Node) Node {
	read := Node{Name: node.Name, labels: node.Labels, departing: r.marks.departure(node), beforeSelector: r.unwanted(node)}
	switch kind, id := providerid.Parse(node.Spec.ProviderID); kind {
	case providerid.Empty:
		read.afterSelector = failure{reason: NoProviderID, cause: "spec.providerID is not set yet"}
	case providerid.EC2:
		read.InstanceID, read.lot = id, hash(id)
		r.readInstance(&read)
	default:
		read.afterSelector = failure{reason: NotEC2, cause: "providerID " + node.Spec.ProviderID}
	}
	var tags awsapi.Tags
	if read.Instance != nil {
		tags = read.Instance.Tags
	}
	read.controlPlane, read.dedicated = r.marks.controlPlane(node, tags)
	if r.config.ExcludeCordoned && node.Spec.Unschedulable {
		read.cordoned = "spec.unschedulable, with ExcludeCordoned"
	}
	if status := readiness(node); status != v1.ConditionTrue {
		read.notReady = "condition Ready=" + string(status)
	}
	return read
}

func (r nodeReader) unwanted(node *v1.Node) failure {
	if node.DeletionTimestamp != nil {
		return failure{reason: NodeDeleting, cause: "the Node has a deletion timestamp"}
	}
	if label := exclusion(node); label != "" {
		return failure{reason: ExcludeLabel, cause: label}
	}
	return r.selector.check(node.Labels)
}

func (r nodeReader) readInstance(node *Node) {
	instance, known := r.lookup(node.InstanceID)
	if !known {
		node.notSeenRunning = "EC2 has not shown the instance"
		return
	}
	node.Instance, node.zone = instance, unique.Make(instance.Zone).Value()
	switch {
	// A terminated instance has no VPC and may have no tags, and its state says more.
	case instance.VPCID != r.cluster.VPCID && instance.VPCID != "":
		node.afterSelector = failure{reason: NotInCluster, cause: "the instance is in " + instance.VPCID + ", not " + r.cluster.VPCID}
	case instance.State == ec2types.InstanceStateNamePending || instance.State == "":
		// Tags of a starting instance may lag, so they prove nothing yet.
		node.notSeenRunning = "EC2 has not shown the instance running"
	case !r.cluster.Includes(instance.Tags) && instance.State != ec2types.InstanceStateNameTerminated:
		node.afterSelector = failure{reason: NotInCluster, cause: "the instance lacks the EC2 tag " + r.cluster.TagKey()}
	case instance.State != ec2types.InstanceStateNameRunning:
		node.afterSelector = failure{reason: InstanceNotRunning, cause: "the instance is " + string(instance.State)}
	}
}

func readiness(node *v1.Node) v1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == v1.NodeReady {
			return condition.Status
		}
	}
	return v1.ConditionUnknown
}

// selection is a selector whose failures are worded once, not once per node.
type selection []requirement

type requirement struct {
	labels.Requirement
	cause string
}

func newSelection(selector labels.Selector) selection {
	if selector == nil {
		return nil
	}
	var all selection
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		all = append(all, requirement{r, "fails selector " + r.String()})
	}
	return all
}

func (s selection) check(set labels.Set) failure {
	for i := range s {
		if !s[i].Matches(set) {
			return failure{reason: SelectorMismatch, cause: s[i].cause, labelKey: s[i].Key()}
		}
	}
	return failure{}
}
