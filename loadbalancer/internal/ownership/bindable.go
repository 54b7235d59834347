package ownership

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// CheckBindable returns why a namespace may not use a target group that it has not made, or nil.
// tags is nil if IAM hides them.
func CheckBindable(
	cluster awsapi.Cluster, config cloudconfig.TargetGroupBindings, namespace, group string, tags awsapi.Tags,
) error {
	proof := cluster.ID + "/" + namespace
	madeFor := cmp.Or(tags[awsapi.ServiceNameTag], tags[spec.LBCStackTag])
	isAnothers := madeFor != "" && !strings.HasPrefix(madeFor, namespace+"/")
	switch {
	case tags == nil:
		return errors.New("who may use a target group is told by its tags, and IAM does not allow " +
			"elasticloadbalancing:DescribeTags")
	case madeFor != "" && (cluster.Owns(tags) || tags[awsapi.LBCClusterTag] == cluster.ID):
		return fmt.Errorf("target group %s belongs to the load balancer of a Service in this cluster", group)
	case slices.Contains(strings.Fields(tags[awsapi.BindableTag]), proof):
		return nil
	case slices.Contains(config.TrustedNamespaces, namespace) && !isAnothers:
		return nil
	}
	return fmt.Errorf("nothing shows that namespace %s may use target group %s; add %s to its tag %s in AWS",
		namespace, group, proof, awsapi.BindableTag)
}
