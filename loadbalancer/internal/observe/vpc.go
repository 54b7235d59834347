package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// SecurityGroups returns the VPC's groups as last read and written, or nil before the first read.
func (o *Observer) SecurityGroups() securitygroup.Groups {
	// In this order, a revocation that ends in between shows in the groups.
	revocations := o.currentRevocations()
	groups, _ := o.securityGroups.last()
	for _, r := range revocations {
		groups = groups.Editing(r.groupID, func(group *securitygroup.Group) { group.Doubt(r.rules) })
	}
	return groups
}

// ChangedSecurityGroups takes a write to a security group.
func (o *Observer) ChangedSecurityGroups(edit func(securitygroup.Groups) securitygroup.Groups) {
	o.securityGroups.wrote(edit)
}

// NoteSecurityGroupFailure takes a write that may or may not have taken effect.
func (o *Observer) NoteSecurityGroupFailure() { o.unseenGroupWrites.note(o.clock.Now()) }

// withLastVPC adds what is remembered of the VPC.
func (o *Observer) withLastVPC(observed balancer.Observed) balancer.Observed {
	observed.SecurityGroups = o.SecurityGroups()
	observed.Subnets, _ = o.subnets.last()
	if observed.SecurityGroups == nil || o.unseenGroupWrites.rereadIsDue(o.clock.Now()) {
		observed.Stale |= balancer.SecurityGroups
	}
	if observed.Subnets == nil {
		observed.Stale |= balancer.Subnets
	}
	return observed
}

func (o *Observer) withVPC(
	ctx context.Context, request Request, observed balancer.Observed, maxAge time.Duration, topology bool,
) (_ balancer.Observed, err error) {
	if observed.SecurityGroups, err = o.readGroupsOf(ctx, request, observed.LoadBalancer, maxAge); err != nil {
		return observed, err
	}
	if observed.Subnets, err = o.readSubnets(ctx, maxAge); err != nil || !topology {
		return observed, err
	}
	observed.Topology, err = o.topology.get(ctx, maxAge, o.listTopology)
	return observed, err
}

func (o *Observer) inVPC() []ec2types.Filter {
	return []ec2types.Filter{awsapi.Filter("vpc-id", o.cluster.VPCID)}
}

// ReadSecurityGroups returns the VPC's groups as they are now, and those others of which the IDs are given.
func (o *Observer) ReadSecurityGroups(ctx context.Context, ids ...string) (securitygroup.Groups, error) {
	return o.readGroupsWith(ctx, ids, readNow)
}

func (o *Observer) readSecurityGroups(ctx context.Context, maxAge time.Duration) (securitygroup.Groups, error) {
	if o.unseenGroupWrites.rereadIsDue(o.clock.Now()) {
		maxAge = readNow
	}
	var began time.Time
	groups, err := o.securityGroups.get(ctx, maxAge, func(ctx context.Context) (securitygroup.Groups, error) {
		began = o.clock.Now()
		found, err := o.listSecurityGroups(ctx, o.inVPC()...)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("EC2 lists no security group in %s, which cannot be", o.cluster.VPCID)
		}
		if err != nil {
			return nil, err
		}
		shared, err := o.listGroupsByID(ctx, slices.Collect(maps.Keys(o.SecurityGroups().Where(isFromAnotherVPC))))
		maps.Copy(found, shared)
		return found, err
	})
	if err == nil && !began.IsZero() {
		o.unseenGroupWrites.noteRead(began)
	}
	return groups, err
}

func (o *Observer) listSecurityGroups(ctx context.Context, filters ...ec2types.Filter) (securitygroup.Groups, error) {
	input := &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(1000)}
	found, err := awsapi.Collect(ctx, ec2.NewDescribeSecurityGroupsPaginator(o.aws.EC2, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []ec2types.SecurityGroup { return page.SecurityGroups })
	return securitygroup.Describe(found, o.cluster.VPCID), err
}

// ReadSubnets returns the VPC's subnets and topology as they are now.
func (o *Observer) ReadSubnets(ctx context.Context) (all subnets.Subnets, topology subnets.Topology, err error) {
	if all, err = o.readSubnets(ctx, readNow); err == nil {
		topology, err = o.listTopology(ctx)
	}
	return all, topology, err
}

func (o *Observer) readSubnets(ctx context.Context, maxAge time.Duration) (subnets.Subnets, error) {
	return o.subnets.get(ctx, maxAge, func(ctx context.Context) (subnets.Subnets, error) {
		input := &ec2.DescribeSubnetsInput{Filters: o.inVPC(), MaxResults: aws.Int32(1000)}
		found, err := awsapi.Collect(ctx, ec2.NewDescribeSubnetsPaginator(o.aws.EC2, input),
			func(page *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return page.Subnets })
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("EC2 lists no subnet in %s", o.cluster.VPCID)
		}
		return subnets.Describe(found), err
	})
}

func (o *Observer) listTopology(ctx context.Context) (subnets.Topology, error) {
	input := &ec2.DescribeRouteTablesInput{Filters: o.inVPC(), MaxResults: aws.Int32(100)}
	tables, err := awsapi.Collect(ctx, ec2.NewDescribeRouteTablesPaginator(o.aws.EC2, input),
		func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
	if err != nil {
		return subnets.Topology{}, err
	}
	zones, err := o.aws.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return subnets.Topology{}, err
	}
	return subnets.DescribeTopology(tables, zones.AvailabilityZones), awsapi.RequireList(zones.AvailabilityZones)
}

// ListClusterInstances returns those that have the cluster's tag and are not terminated.
func (o *Observer) ListClusterInstances(ctx context.Context) ([]*inventory.Instance, error) {
	tagged, err := inventory.Describe(ctx, o.aws.EC2,
		awsapi.Filter("tag-key", o.cluster.TagKey(), awsapi.LegacyClusterTag))
	return slices.DeleteFunc(tagged, func(instance *inventory.Instance) bool {
		return !o.cluster.Includes(instance.Tags) || instance.State == ec2types.InstanceStateNameTerminated
	}), err
}
