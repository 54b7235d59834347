package kube

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// learnTimeout is how long a sync waits for EC2 before it goes on with what is known.
const learnTimeout = 3 * time.Second

var errColdCache = errors.New("the Node cache is not full yet")

// Nodes gives the filter its nodes.
type Nodes struct {
	Config    cloudconfig.NodeFilter
	Cluster   awsapi.Cluster
	Inventory *inventory.Inventory
	Lister    corelisters.NodeLister
	HasSynced func() bool

	changes    atomic.Uint64
	mu         sync.Mutex
	nodeList   *nodefilter.NodeList
	nodeListAt uint64
}

// Changed must be called whenever a Node or an instance changes in a way that the filter reads.
func (n *Nodes) Changed() { n.changes.Add(1) }

// List returns the nodes as they are now.
func (n *Nodes) List() (*nodefilter.NodeList, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	changes := n.changes.Load()
	if n.nodeList != nil && changes == n.nodeListAt {
		return n.nodeList, nil
	}
	nodes, err := n.fromCache()
	if err != nil {
		return nil, err
	}
	n.nodeList, n.nodeListAt = nodefilter.NewNodeList(n.Config, n.Cluster, nodes, n.Inventory.Lookup), changes
	return n.nodeList, nil
}

// LearnInstances has the inventory read the instances that EC2 has not shown running.
// A failure only leaves them unknown, which bars joining and removes nobody.
func (n *Nodes) LearnInstances(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, learnTimeout)
	defer cancel()
	nodes, err := n.fromCache()
	if err == nil {
		err = n.Inventory.Learn(ctx, nodefilter.InstanceIDs(nodes))
	}
	if err != nil {
		klog.V(2).InfoS("Going on without news of some instances", "err", err)
	}
}

func (n *Nodes) fromCache() ([]*v1.Node, error) {
	if !n.HasSynced() {
		return nil, errColdCache
	}
	return n.Lister.List(labels.Everything())
}

// HasInstance reports whether an instance is a Node's, and has the cluster's tag.
func (n *Nodes) HasInstance(id string) (bool, error) {
	nodeList, err := n.List()
	switch {
	case err != nil || !nodeList.HasNodeOn(id):
		return false, err
	case nodeList.Instance(id) == nil:
		return false, fmt.Errorf("EC2 has not shown the instance %s yet", id)
	}
	return n.Cluster.Includes(nodeList.Instance(id).Tags), nil
}

// GroupIDs returns the security groups of the instances that are known and in the cluster's VPC.
func (n *Nodes) GroupIDs() []string {
	nodeList, err := n.List()
	if err != nil {
		return nil
	}
	return nodeList.GroupIDsIn(n.Cluster.VPCID)
}

// AnnotateNode sets an annotation, or with an empty value removes it.
func AnnotateNode(ctx context.Context, client kubernetes.Interface, node, key, value string) error {
	entry := "null"
	if value != "" {
		entry = strconv.Quote(value)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, entry)
	_, err := client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
