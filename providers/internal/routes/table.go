package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	netutils "k8s.io/utils/net"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func (r *Routes) findTable(ctx context.Context) (ec2types.RouteTable, error) {
	cluster, id := r.options.Cluster, r.options.TableID
	query := &ec2.DescribeRouteTablesInput{RouteTableIds: []string{id}}
	if id == "" {
		query = &ec2.DescribeRouteTablesInput{Filters: []ec2types.Filter{
			awsapi.Filter("vpc-id", cluster.VPCID), awsapi.Filter("tag-key", cluster.TagKey(), awsapi.LegacyClusterTag),
		}}
	}
	tables, err := awsapi.Collect(ctx, ec2.NewDescribeRouteTablesPaginator(r.options.AWS.Read.EC2, query),
		func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
	if err != nil {
		return ec2types.RouteTable{}, fmt.Errorf("reading the route table: %w", err)
	}
	tables = slices.DeleteFunc(tables, func(table ec2types.RouteTable) bool {
		return id == "" && !cluster.Includes(awsapi.TagsFromEC2(table.Tags))
	})
	if len(tables) != 1 {
		return ec2types.RouteTable{}, fmt.Errorf("found %d route tables for the cluster in %s; "+
			"tag exactly one with %s, or set RouteTableID under [Global]",
			len(tables), cluster.VPCID, cluster.TagKey())
	}
	return tables[0], nil
}

// destinationOf returns "" for a route to a prefix list.
func destinationOf(route ec2types.Route) string {
	return aws.ToString(cmp.Or(route.DestinationCidrBlock, route.DestinationIpv6CidrBlock))
}

func isBlackhole(route ec2types.Route) bool { return route.State == ec2types.RouteStateBlackhole }

// table is the route table as last read, with the writes made since.
type table struct {
	id           string
	destinations map[string]*destination
}

func newTable(found ec2types.RouteTable) *table {
	t := &table{id: aws.ToString(found.RouteTableId), destinations: map[string]*destination{}}
	for _, route := range found.Routes {
		t.destination(destinationOf(route)).route = &route
	}
	return t
}

func (t *table) destination(cidr string) *destination {
	if t.destinations[cidr] == nil {
		t.destinations[cidr] = &destination{tableID: t.id, cidr: cidr}
	}
	return t.destinations[cidr]
}

// destination is one CIDR's place in a table.
type destination struct {
	tableID, cidr string

	mu sync.Mutex
	// route is nil when there is none.
	route   *ec2types.Route
	created bool
}

func (d *destination) byFamily() (ipv4, ipv6 *string) {
	if netutils.IsIPv6CIDRString(d.cidr) {
		return nil, &d.cidr
	}
	return &d.cidr, nil
}

func (d *destination) clear(ctx context.Context, writer awsapi.EC2Writer) error {
	if d.route == nil {
		return nil
	}
	ipv4, ipv6 := d.byFamily()
	_, err := writer.DeleteRoute(ctx, &ec2.DeleteRouteInput{
		RouteTableId: &d.tableID, DestinationCidrBlock: ipv4, DestinationIpv6CidrBlock: ipv6,
	})
	if err = awsapi.Ignore(awsapi.IsNotFound, err); err == nil {
		d.route = nil
	}
	return err
}

// pointAt deletes and creates, since existing IAM policies lack ec2:ReplaceRoute.
func (d *destination) pointAt(ctx context.Context, writer awsapi.EC2Writer, hop nextHop) error {
	if err := d.clear(ctx, writer); err != nil {
		return err
	}
	ipv4, ipv6 := d.byFamily()
	input := &ec2.CreateRouteInput{RouteTableId: &d.tableID, DestinationCidrBlock: ipv4, DestinationIpv6CidrBlock: ipv6}
	if hop.interfaceID == "" {
		input.InstanceId = &hop.instanceID
	} else {
		input.NetworkInterfaceId = &hop.interfaceID
	}
	_, err := writer.CreateRoute(ctx, input)
	if err == nil {
		d.route, d.created = &ec2types.Route{InstanceId: &hop.instanceID}, true
	}
	return err
}
