package aws

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

// identify returns some instance of the cluster.
type identify func(context.Context, awsapi.Access) (awsapi.Identity, error)

// connect returns the clients, and the cluster completed from an instance of it.
func connect(
	ctx context.Context, access awsapi.Access, cluster awsapi.Cluster, someInstance identify,
) (awsapi.Clients, awsapi.Cluster, error) {
	var self awsapi.Identity
	if len(missingKeys(cluster)) > 0 {
		var err error
		if self, err = someInstance(ctx, access); err != nil {
			return awsapi.Clients{}, cluster, errUndiscovered(cluster, fmt.Errorf("instance metadata failed: %w", err))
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
			fmt.Errorf("this process's instance %s did not help: %w", self.InstanceID, err))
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
