package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// identify returns some instance of the cluster.
type identify func(context.Context, awsapi.Access) (awsapi.Identity, error)

func ownInstance(ctx context.Context, access awsapi.Access) (awsapi.Identity, error) {
	self, err := awsapi.OwnIdentity(ctx, access)
	if err != nil {
		return self, fmt.Errorf("instance metadata failed: %w", err)
	}
	return self, nil
}

// someNodeOf falls back on this process's own instance, and if that fails too says why no Node would do.
func someNodeOf(client kubernetes.Interface) identify {
	return func(ctx context.Context, access awsapi.Access) (awsapi.Identity, error) {
		nodes, err := client.CoreV1().Nodes().List(ctx,
			metav1.ListOptions{LabelSelector: v1.LabelTopologyRegion, Limit: 500})
		if err == nil {
			for _, node := range nodes.Items {
				if kind, id := providerid.Parse(node.Spec.ProviderID); kind == providerid.EC2 {
					return awsapi.Identity{Region: node.Labels[v1.LabelTopologyRegion], InstanceID: id}, nil
				}
			}
			err = errors.New("none is an EC2 instance with a region label")
		}
		if self, ownErr := ownInstance(ctx, access); ownErr == nil {
			return self, nil
		}
		return awsapi.Identity{}, fmt.Errorf("the Nodes do not tell: %w", err)
	}
}

// connect returns the clients, and the cluster completed from an instance of it.
func connect(
	ctx context.Context, access awsapi.Access, cluster awsapi.Cluster, someInstance identify,
) (awsapi.Clients, awsapi.Cluster, error) {
	var self awsapi.Identity
	if len(missingKeys(cluster)) > 0 {
		var err error
		if self, err = someInstance(ctx, access); err != nil {
			return awsapi.Clients{}, cluster, errUndiscovered(cluster, err)
		}
		cluster.Region = cmp.Or(cluster.Region, self.Region)
		access.Region = cluster.Region
	}
	clients, err := awsapi.Connect(ctx, access)
	if err != nil || len(missingKeys(cluster)) == 0 {
		return clients, cluster, err
	}
	if err := completeFromInstance(ctx, &cluster, clients.Read.EC2, self.InstanceID); err != nil {
		return awsapi.Clients{}, cluster, errUndiscovered(cluster,
			fmt.Errorf("the instance %s did not help: %w", self.InstanceID, err))
	}
	return clients, cluster, nil
}

func missingKeys(cluster awsapi.Cluster) []string {
	var keys []string
	if cluster.Region == "" {
		keys = append(keys, "Region")
	}
	if cluster.VPCID == "" {
		keys = append(keys, "VPC")
	}
	if cluster.ID == "" {
		keys = append(keys, "KubernetesClusterID")
	}
	return keys
}

func errUndiscovered(cluster awsapi.Cluster, cause error) error {
	return fmt.Errorf("set %s under [Global] in the file given to --cloud-config, since %w",
		strings.Join(missingKeys(cluster), ", "), cause)
}

func completeFromInstance(ctx context.Context, cluster *awsapi.Cluster, ec2 awsapi.EC2Reader, id string) error {
	found, err := inventory.Describe(ctx, ec2, awsapi.Filter("instance-id", id))
	if err != nil {
		return err
	}
	if len(found) == 0 || found[0].VPCID == "" {
		return fmt.Errorf("EC2 does not show it in any VPC of %s", cluster.Region)
	}
	self := found[0]
	cluster.VPCID = cmp.Or(cluster.VPCID, self.VPCID)
	if cluster.VPCID == self.VPCID {
		cluster.FallbackSubnetID = cmp.Or(cluster.FallbackSubnetID, self.SubnetID)
	}
	if cluster.ID == "" {
		cluster.ID, err = clusterIDIn(self.Tags)
		cluster.LegacyTag = self.Tags[awsapi.LegacyClusterTag] != ""
	}
	return err
}

func clusterIDIn(tags awsapi.Tags) (string, error) {
	named := sets.New(tags[awsapi.LegacyClusterTag])
	for key := range tags {
		if id, ok := strings.CutPrefix(key, awsapi.ClusterTagPrefix); ok {
			named.Insert(id)
		}
	}
	switch ids := sets.List(named.Delete("")); len(ids) {
	case 0:
		return "", fmt.Errorf("it has no tag %s<id>", awsapi.ClusterTagPrefix)
	case 1:
		return ids[0], nil
	default:
		return "", fmt.Errorf("its tags name several clusters: %q", ids)
	}
}
