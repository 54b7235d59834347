package nodefilter

import (
	"cmp"
	"maps"
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

// subject is what the rules may read of one node.
type subject struct {
	*v1.Node
	config  cloudconfig.NodeFilter
	cluster awsapi.Cluster
	marks   marks

	provider providerid.Kind
	// instance is nil until EC2 has shown it.
	instance         *inventory.Instance
	controlPlaneMark string
	// mismatch is with the cluster's selector.
	mismatch mismatch
}

func (s *subject) otherProvider() string {
	if s.provider == providerid.Empty || s.provider == providerid.EC2 {
		return ""
	}
	return "providerID " + s.Spec.ProviderID
}

func (s *subject) hasStarted() bool {
	return s.instance != nil && s.instance.State != "" && s.instance.State != ec2types.InstanceStateNamePending
}

func (s *subject) outsideCluster() string {
	switch {
	case s.instance == nil:
	case s.instance.VPCID != "" && s.instance.VPCID != s.cluster.VPCID:
		return "the instance is in " + s.instance.VPCID + ", not " + s.cluster.VPCID
	case !s.hasStarted() || s.instance.State == ec2types.InstanceStateNameTerminated:
		// Tags of a starting instance may lag, and a terminated one may have none.
	case !s.cluster.Includes(s.instance.Tags):
		return "the instance lacks the EC2 tag " + s.cluster.TagKey()
	}
	return ""
}

func (s *subject) notRunning() string {
	if !s.hasStarted() || s.instance.State == ec2types.InstanceStateNameRunning {
		return ""
	}
	return "the instance is " + string(s.instance.State)
}

func (s *subject) notSeenRunning() string {
	if s.instance == nil {
		return "EC2 has not shown the instance"
	}
	return when(!s.hasStarted(), "EC2 has not shown the instance running")
}

func (s *subject) notReady() string {
	if status := readiness(s.Node); status != v1.ConditionTrue {
		return "condition Ready=" + string(status)
	}
	return ""
}

func readiness(node *v1.Node) v1.ConditionStatus {
	return cmp.Or(conditionOf(node, v1.NodeReady).Status, v1.ConditionUnknown)
}

// ReadsDiffer reports whether an update changed anything that the rules read. A heartbeat does not.
func ReadsDiffer(before, after *v1.Node) bool {
	sameTaint := func(a, b v1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	return before.Spec.ProviderID != after.Spec.ProviderID ||
		before.Spec.Unschedulable != after.Spec.Unschedulable ||
		(before.DeletionTimestamp == nil) != (after.DeletionTimestamp == nil) ||
		before.Annotations[DrainAnnotation] != after.Annotations[DrainAnnotation] ||
		readiness(before) != readiness(after) ||
		!slices.EqualFunc(before.Spec.Taints, after.Spec.Taints, sameTaint) ||
		!maps.Equal(before.Labels, after.Labels)
}
