package observe

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// Subnets reads the VPC's.
type Subnets struct {
	account
	cache    *cache[subnets.Subnets]
	topology *cache[subnets.Topology]
}

// Read returns the VPC's subnets and topology as they are now.
func (s *Subnets) Read(ctx context.Context) (all subnets.Subnets, topology subnets.Topology, err error) {
	if all, err = s.read(ctx, readNow); err == nil {
		topology, err = s.listTopology(ctx)
	}
	return all, topology, err
}

func (s *Subnets) read(ctx context.Context, maxAge time.Duration) (subnets.Subnets, error) {
	return s.cache.get(ctx, maxAge, func(ctx context.Context) (subnets.Subnets, error) {
		input := &ec2.DescribeSubnetsInput{Filters: s.inVPC(), MaxResults: aws.Int32(1000)}
		found, err := awsapi.Collect(ctx, ec2.NewDescribeSubnetsPaginator(s.aws.EC2, input),
			func(page *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return page.Subnets })
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("EC2 lists no subnet in %s", s.cluster.VPCID)
		}
		return subnets.Describe(found), err
	})
}

func (s *Subnets) listTopology(ctx context.Context) (subnets.Topology, error) {
	input := &ec2.DescribeRouteTablesInput{Filters: s.inVPC(), MaxResults: aws.Int32(100)}
	tables, err := awsapi.Collect(ctx, ec2.NewDescribeRouteTablesPaginator(s.aws.EC2, input),
		func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
	if err != nil {
		return subnets.Topology{}, err
	}
	zones, err := s.aws.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return subnets.Topology{}, err
	}
	return subnets.DescribeTopology(tables, zones.AvailabilityZones), awsapi.RequireList(zones.AvailabilityZones)
}
