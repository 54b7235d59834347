package nlb

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// NamedGroup is a target group that a namespace names, and has not made.
type NamedGroup struct {
	targets.TargetGroup
	VPCID string
}

// DescribeNamedGroup takes nil for tags that IAM hides.
func DescribeNamedGroup(found GroupDescription, tags awsapi.Tags) *NamedGroup {
	group := &NamedGroup{DescribeGroup(found), aws.ToString(found.VpcId)}
	group.Tags, group.InUse = tags, len(found.LoadBalancerArns) > 0
	return group
}

// GroupName returns a name as it is, and takes it from an ARN, which ends in targetgroup/NAME/ID.
func GroupName(arnOrName string) string {
	if parts := strings.Split(arnOrName, "/"); len(parts) == 3 {
		return parts[1]
	}
	return arnOrName
}
