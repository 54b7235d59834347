package routes

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// interfacesMaxAge lets the routes of one pass share a read. An interface can be attached at any time.
const interfacesMaxAge = 10 * time.Second

// nextHop is where a route goes.
type nextHop struct {
	instanceID string
	// interfaceID is the primary interface of an instance that has several, for which EC2 takes no instance ID.
	interfaceID string
}

func (r *Routes) nextHop(ctx context.Context, instanceID string) (nextHop, error) {
	hop := nextHop{instanceID: instanceID}
	seen, err := r.options.Inventory.Observe(ctx, instanceID, interfacesMaxAge, func() []string { return nil })
	if seen.Instance != nil && len(seen.Instance.Interfaces) > 1 {
		hop.interfaceID = seen.Instance.Interfaces[0].ID
	}
	return hop, err
}

// allowForwarding names the instance where it can, since existing IAM policies allow only that.
func (h nextHop) allowForwarding(ctx context.Context, writer awsapi.EC2Writer) (err error) {
	off := &ec2types.AttributeBooleanValue{Value: new(false)}
	if h.interfaceID == "" {
		_, err = writer.ModifyInstanceAttribute(ctx,
			&ec2.ModifyInstanceAttributeInput{InstanceId: &h.instanceID, SourceDestCheck: off})
	} else {
		_, err = writer.ModifyNetworkInterfaceAttribute(ctx,
			&ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &h.interfaceID, SourceDestCheck: off})
	}
	return err
}
