package loadbalancer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// nodeSource gives the filter its nodes.
type nodeSource struct {
	config    cloudconfig.NodeFilter
	cluster   awsapi.Cluster
	inventory *inventory.Inventory
	// lister is nil until it is wired.
	lister corelisters.NodeLister
	synced func() bool

	// changes counts what the watch has seen. It stays 0 without one, and then nothing is cached.
	changes  atomic.Uint64
	mu       sync.Mutex
	cached   *nodefilter.Roster
	cachedAt uint64
}

var errColdCache = errors.New("the Node cache is not full yet")

func (n *nodeSource) list(offered []*v1.Node) ([]*v1.Node, error) {
	switch {
	case n.lister == nil:
		return offered, nil
	case !n.synced():
		return nil, errColdCache
	}
	return n.lister.List(labels.Everything())
}

// learn asks EC2 about instances that it has not shown running. A failure only
// leaves them unknown, which bars joining and removes nobody.
func (n *nodeSource) learn(ctx context.Context, offered []*v1.Node) {
	ctx, cancel := context.WithTimeout(ctx, learnTimeout)
	defer cancel()
	nodes, err := n.list(offered)
	if err == nil {
		err = n.inventory.Learn(ctx, nodefilter.InstanceIDs(nodes))
	}
	if err != nil {
		klog.V(2).InfoS("Going on without news of some instances", "err", err)
	}
}

// roster must be called under the Service's lock, or an older list could overtake a newer one.
// lastOffered is the framework's list, which counts only while no lister is wired.
func (n *nodeSource) roster(lastOffered *[]*v1.Node) (*nodefilter.Roster, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	changes := n.changes.Load()
	if changes > 0 && changes == n.cachedAt {
		return n.cached, nil
	}
	var offered []*v1.Node
	if lastOffered != nil {
		offered = *lastOffered
	}
	nodes, err := n.list(offered)
	if err != nil {
		return nil, err
	}
	n.cached, n.cachedAt = nodefilter.NewRoster(n.config, n.cluster, nodes, n.inventory.Lookup), changes
	return n.cached, nil
}
