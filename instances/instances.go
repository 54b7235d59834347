// Package instances answers the node controllers' questions from the shared inventory.
package instances

import (
	"cmp"
	"context"
	"fmt"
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
	IPFamilies []v1.IPFamily
	Clock      clock.PassiveClock
}

// Instances implements cloudprovider.InstancesV2.
type Instances struct {
	inventory *inventory.Inventory
	nodes     corelisters.NodeLister
	region    string
	families  []v1.IPFamily
	zones     *zoneIDs
}

// New makes no call.
func New(options Options) *Instances {
	return &Instances{
		inventory: options.Inventory, nodes: options.Nodes, region: options.Region, families: options.IPFamilies,
		zones: &zoneIDs{ec2: options.EC2, clock: options.Clock},
	}
}

// InstanceExists answers false, which deletes the Node, only when EC2 says
// terminated or has answered without the instance for five minutes running.
func (i *Instances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	seen, err := i.observeState(ctx, node)
	switch {
	case err != nil:
		return true, err
	case seen.Instance != nil:
		return seen.Instance.State != ec2types.InstanceStateNameTerminated, nil
	}
	// A name that only looks like an instance ID is no ground for deletion.
	return node.Spec.ProviderID == "" || seen.MissingFor < goneAfter, nil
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
	id, err := i.identify(ctx, node)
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

func (i *Instances) metadata(ctx context.Context, node *v1.Node, instance *inventory.Instance) (*cloudprovider.InstanceMetadata, error) {
	metadata := &cloudprovider.InstanceMetadata{
		ProviderID:    cmp.Or(node.Spec.ProviderID, providerid.Format(instance.Zone, instance.ID)),
		InstanceType:  instance.Type,
		NodeAddresses: addresses(instance, i.families),
		Zone:          instance.Zone,
		Region:        i.region,
	}
	// Labels are applied once, so a failure must hold up initialisation, and nothing else.
	if _, labelled := node.Labels[zoneIDLabel]; isUninitialized(node) && !labelled {
		zoneID, err := i.zones.of(ctx, instance.Zone)
		if err != nil {
			return nil, err
		}
		metadata.AdditionalLabels = map[string]string{zoneIDLabel: zoneID}
	}
	return metadata, nil
}
