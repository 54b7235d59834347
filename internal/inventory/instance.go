// Package inventory is the one shared view of the cluster's EC2 instances.
package inventory

import (
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Instance is what EC2 last said of an instance. It is shared: never modify one.
type Instance struct {
	ID               string
	State            ec2types.InstanceStateName
	VPCID            string
	Zone             string
	Tags             awsapi.Tags
	SecurityGroupIDs []string
}
