// Package instances answers the node controllers' questions from the shared inventory.
package instances

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

const (
	// goneAfter is the longest that AWS says a new instance can take to show.
	goneAfter = 5 * time.Minute
	// stateMaxAge is just under the lifecycle controller's period: one read serves one pass.
	stateMaxAge = 4 * time.Second
	// metadataMaxAge lets one read serve a pass over thousands of Nodes.
	metadataMaxAge = 30 * time.Second
)

// Options are what Instances is built from.
type Options struct {
	EC2        awsapi.EC2Reader
	Inventory  *inventory.Inventory
	Nodes      corelisters.NodeLister
	Region     string
	VPCID      string
	IPFamilies []v1.IPFamily
	Clock      clock.Clock
	// TopologyTypes matches the instance types that need topology labels; nil is the default.
	TopologyTypes *regexp.Regexp
}

// Instances implements cloudprovider.InstancesV2.
type Instances struct {
	inventory *inventory.Inventory
	nodes     corelisters.NodeLister
	region    string
	families  []v1.IPFamily
	zones     *zoneIDs
	topology  *topology
	fargate   *fargateInterfaces
}

// New makes no call.
func New(options Options) *Instances {
	return &Instances{
		inventory: options.Inventory, nodes: options.Nodes, region: options.Region, families: options.IPFamilies,
		zones:    newZoneIDs(options.EC2, options.Clock),
		topology: newTopology(options.EC2, options.Clock, cmp.Or(options.TopologyTypes, defaultTopologyTypes)),
		fargate:  &fargateInterfaces{ec2: options.EC2, vpcID: options.VPCID, clock: options.Clock},
	}
}

// InstanceExists answers false, which deletes the Node, only when EC2 says
// terminated, or has answered without the instance for five minutes running and the kubelet is silent.
func (i *Instances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	if address := fargateAddress(node); address != "" {
		exists, err := i.fargateExists(ctx, address)
		return exists || kubeletReports(node), err
	}
	seen, err := i.observeState(ctx, node)
	switch {
	case err != nil:
		return true, err
	case seen.Instance != nil:
		return seen.Instance.State != ec2types.InstanceStateNameTerminated, nil
	}
	// A name that only looks like an instance ID is no ground for deletion.
	return node.Spec.ProviderID == "" || seen.MissingFor < goneAfter || kubeletReports(node), nil
}

// kubeletReports relies on Kubernetes setting Ready to Unknown once a kubelet falls silent.
func kubeletReports(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(condition v1.NodeCondition) bool {
		return condition.Type == v1.NodeReady && condition.Status != v1.ConditionUnknown
	})
}

// InstanceShutdown reports whether the instance is stopped, so that its volumes can be detached.
func (i *Instances) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	seen, err := i.observeState(ctx, node)
	return seen.Instance != nil && seen.Instance.State == ec2types.InstanceStateNameStopped, err
}

// observeState returns an empty observation for a Node that names no instance.
func (i *Instances) observeState(ctx context.Context, node *v1.Node) (inventory.Observation, error) {
	id := instanceID(node)
	if id == "" {
		return inventory.Observation{}, nil
	}
	return i.inventory.Observe(ctx, id, stateMaxAge, i.peers(isNotReady, instanceID))
}

// InstanceMetadata never returns (nil, nil), on which the framework panics.
func (i *Instances) InstanceMetadata(ctx context.Context, node *v1.Node) (*cloudprovider.InstanceMetadata, error) {
	if address := fargateAddress(node); address != "" {
		return i.fargateMetadata(ctx, node, address)
	}
	id, err := i.Identify(ctx, node)
	switch {
	case err != nil:
		return nil, err
	case id == "" && isUninitialized(node):
		// Any answer would lift the taint from a Node that another provider has yet to initialise.
		return nil, errUnmatched(node)
	case id == "":
		return &cloudprovider.InstanceMetadata{ProviderID: node.Spec.ProviderID}, nil
	}
	samePass := func(peer *v1.Node) bool { return isUninitialized(peer) == isUninitialized(node) }
	seen, err := i.inventory.Observe(ctx, id, metadataMaxAge, i.peers(samePass, instanceID))
	if err != nil {
		return nil, err
	}
	if seen.Instance == nil || seen.Instance.State == ec2types.InstanceStateNameTerminated {
		return nil, fmt.Errorf("%w: EC2 shows no live instance %s in %s", cloudprovider.InstanceNotFound, id, i.region)
	}
	return i.metadata(ctx, node, seen.Instance)
}

func (i *Instances) metadata(
	ctx context.Context, node *v1.Node, instance *inventory.Instance,
) (*cloudprovider.InstanceMetadata, error) {
	metadata := &cloudprovider.InstanceMetadata{
		ProviderID:    cmp.Or(node.Spec.ProviderID, providerid.Format(instance.Zone, instance.ID)),
		InstanceType:  instance.Type,
		NodeAddresses: addresses(instance, i.families),
		Zone:          instance.Zone,
		Region:        i.region,
	}
	if lacksTopology(node) {
		var err error
		if metadata.AdditionalLabels, err = i.topology.labels(ctx, instance, i.awaitingTopology); err != nil {
			return nil, err
		}
	}
	return i.withZoneID(ctx, node, metadata)
}

// needsLabel is false once the Node is initialised: labels are applied only
// then, so a failure to read one must hold up that, and nothing else.
func needsLabel(node *v1.Node, key string) bool {
	_, labelled := node.Labels[key]
	return isUninitialized(node) && !labelled
}

func lacksTopology(node *v1.Node) bool { return needsLabel(node, networkLayerLabel+"1") }

func (i *Instances) awaitingTopology() []*inventory.Instance {
	ids := i.peers(lacksTopology, func(node *v1.Node) string {
		return cmp.Or(instanceID(node), i.inventory.Located(addressInName(node)))
	})
	var running []*inventory.Instance
	for _, id := range ids() {
		if instance, known := i.inventory.Lookup(id); known && instance.State == ec2types.InstanceStateNameRunning {
			running = append(running, instance)
		}
	}
	return running
}

func (i *Instances) withZoneID(
	ctx context.Context, node *v1.Node, metadata *cloudprovider.InstanceMetadata,
) (*cloudprovider.InstanceMetadata, error) {
	if !needsLabel(node, zoneIDLabel) {
		return metadata, nil
	}
	zoneID, err := i.zones.of(ctx, metadata.Zone)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{zoneIDLabel: zoneID}
	maps.Copy(labels, metadata.AdditionalLabels)
	metadata.AdditionalLabels = labels
	return metadata, nil
}
