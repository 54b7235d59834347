// Package routes keeps a VPC route from each Node's pod CIDRs to its instance.
package routes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// Options are what Routes is built from.
type Options struct {
	AWS     awsapi.Clients
	Cluster awsapi.Cluster
	// TableID is empty to find the table by its cluster tag.
	TableID string
	Nodes   corelisters.NodeLister
	// Identify returns the ID of a Node's instance, or "" if it has none.
	Identify  func(context.Context, *v1.Node) (string, error)
	Inventory *inventory.Inventory
}

// Routes implements cloudprovider.Routes. The framework lists before it writes,
// so the writes of one pass share that pass's read.
type Routes struct {
	options Options

	mu     sync.Mutex
	listed *table
}

// New makes no call.
func New(options Options) *Routes { return &Routes{options: options} }

// ListRoutes returns blackholes and the routes to Nodes. It leaves out all
// others, such as one to a NAT instance, since the framework would delete them.
func (r *Routes) ListRoutes(ctx context.Context, clusterName string) ([]*cloudprovider.Route, error) {
	found, err := r.findTable(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := r.options.Nodes.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed = newTable(found)
	return managedRoutes(found.Routes, nodes, clusterName), nil
}

func managedRoutes(routes []ec2types.Route, nodes []*v1.Node, clusterName string) []*cloudprovider.Route {
	nodesOn := map[string][]*v1.Node{}
	for _, node := range nodes {
		if kind, id := providerid.Parse(node.Spec.ProviderID); kind == providerid.EC2 {
			nodesOn[id] = append(nodesOn[id], node)
		}
	}
	var managed []*cloudprovider.Route
	for _, route := range routes {
		cidr, candidates := destinationOf(route), nodesOn[aws.ToString(route.InstanceId)]
		listed := &cloudprovider.Route{
			Name: clusterName + "-" + cidr, DestinationCIDR: cidr, Blackhole: isBlackhole(route),
		}
		if !listed.Blackhole && len(candidates) > 0 {
			// An instance that rejoined under a new name has two Nodes for a while.
			owner := slices.IndexFunc(candidates, func(node *v1.Node) bool {
				return slices.Contains(node.Spec.PodCIDRs, cidr)
			})
			listed.TargetNode = types.NodeName(candidates[max(owner, 0)].Name)
		}
		if cidr != "" && (listed.Blackhole || listed.TargetNode != "") {
			managed = append(managed, listed)
		}
	}
	return managed
}

// CreateRoute takes the CIDR over from a blackhole or another instance, but not from a gateway.
func (r *Routes) CreateRoute(ctx context.Context, _, _ string, route *cloudprovider.Route) error {
	id, err := r.instanceOf(ctx, route.TargetNode)
	if err != nil {
		return err
	}
	return r.edit(ctx, route.DestinationCIDR, func(to *destination) error {
		if old := to.route; old != nil && !isBlackhole(*old) {
			switch aws.ToString(old.InstanceId) {
			case id:
				return nil
			case "":
				return fmt.Errorf("%s already routes %s to something that is not an instance; delete that route",
					to.tableID, to.cidr)
			}
		}
		hop, err := r.nextHop(ctx, id)
		if err != nil {
			return err
		}
		if err := hop.allowForwarding(ctx, r.options.AWS.Write.EC2); err != nil {
			return err
		}
		return to.pointAt(ctx, r.options.AWS.Write.EC2, hop)
	})
}

// DeleteRoute spares a route that this pass has already given to its new Node:
// the framework deletes and creates at the same time.
func (r *Routes) DeleteRoute(ctx context.Context, _ string, route *cloudprovider.Route) error {
	return r.edit(ctx, route.DestinationCIDR, func(to *destination) error {
		if to.created {
			return nil
		}
		return to.clear(ctx, r.options.AWS.Write.EC2)
	})
}

func (r *Routes) instanceOf(ctx context.Context, name types.NodeName) (string, error) {
	node, err := r.options.Nodes.Get(string(name))
	if err != nil {
		return "", err
	}
	id, err := r.options.Identify(ctx, node)
	if err == nil && id == "" {
		return "", fmt.Errorf("node %s has no EC2 instance to route to", name)
	}
	return id, err
}

// edit runs change with one destination to itself.
func (r *Routes) edit(ctx context.Context, cidr string, change func(*destination) error) error {
	to, err := r.destination(ctx, cidr)
	if err != nil {
		return err
	}
	to.mu.Lock()
	defer to.mu.Unlock()
	return awsapi.Brief(change(to))
}

func (r *Routes) destination(ctx context.Context, cidr string) (*destination, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listed == nil {
		found, err := r.findTable(ctx)
		if err != nil {
			return nil, err
		}
		r.listed = newTable(found)
	}
	return r.listed.destination(cidr), nil
}
