package instances

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// NodeInstanceIDs returns the instance IDs that the Nodes name.
func (i *Instances) NodeInstanceIDs() []string { return i.peers(anyNode, instanceID)() }

// Identify returns the ID of the Node's instance, or "" if it has none in EC2.
func (i *Instances) Identify(ctx context.Context, node *v1.Node) (string, error) {
	address := addressInName(node)
	if address == "" {
		return instanceID(node), nil
	}
	ids, err := i.inventory.Locate(ctx, address, i.peers(anyNode, addressInName))
	switch {
	case err != nil || len(ids) == 0:
		return "", err
	case len(ids) > 1:
		return "", fmt.Errorf("instances %s all have the address %s; set the kubelet's --provider-id",
			strings.Join(ids, ", "), address)
	}
	return ids[0], nil
}

func errUnmatched(node *v1.Node) error {
	if node.Spec.ProviderID != "" {
		return fmt.Errorf("%w: provider ID %q names no EC2 instance",
			cloudprovider.InstanceNotFound, node.Spec.ProviderID)
	}
	return fmt.Errorf("%w: the name %q gives neither an instance ID nor the private address of an instance with the "+
		"cluster tag; set the kubelet's --provider-id",
		cloudprovider.InstanceNotFound, node.Name)
}

// instanceID returns the ID in the provider ID or, without one, in a name such as i-0abc.ec2.internal.
func instanceID(node *v1.Node) string {
	kind, id := providerid.Parse(node.Spec.ProviderID)
	switch {
	case kind == providerid.EC2:
		return id
	case kind == providerid.Empty && providerid.IsInstanceID(firstLabel(node.Name)):
		return firstLabel(node.Name)
	}
	return ""
}

// addressInName returns 10.0.1.5 for a Node with no provider ID named ip-10-0-1-5, in any domain or none.
func addressInName(node *v1.Node) string {
	if node.Spec.ProviderID != "" {
		return ""
	}
	return addressInHostname(node.Name)
}

func addressInHostname(name string) string {
	dashed, ok := strings.CutPrefix(firstLabel(name), "ip-")
	if !ok {
		return ""
	}
	address, err := netip.ParseAddr(strings.ReplaceAll(dashed, "-", "."))
	if err != nil {
		return ""
	}
	return address.String()
}

func firstLabel(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return first
}

// peers lists the keys of the Nodes that the framework is about to ask for as well.
func (i *Instances) peers(include func(*v1.Node) bool, keyOf func(*v1.Node) string) func() []string {
	return func() []string {
		nodes, err := i.nodes.List(labels.Everything())
		utilruntime.HandleError(err)
		var keys []string
		for _, node := range nodes {
			if key := keyOf(node); key != "" && include(node) {
				keys = append(keys, key)
			}
		}
		return keys
	}
}

func anyNode(*v1.Node) bool { return true }

func isNotReady(node *v1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(condition v1.NodeCondition) bool {
		return condition.Type == v1.NodeReady && condition.Status == v1.ConditionTrue
	})
}

func isUninitialized(node *v1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return taint.Key == cloudproviderapi.TaintExternalCloudProvider
	})
}
