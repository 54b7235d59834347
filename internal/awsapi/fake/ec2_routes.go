package fake

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const routeTableNotFound = "InvalidRouteTableID.NotFound"

var routeTableKind = kind[RouteTable]{
	notFound: routeTableNotFound, minPage: 5, maxPage: 100,
	tags: func(t RouteTable) awsapi.Tags { return t.Tags },
	fields: fields[RouteTable]{
		"route-table-id":        one(func(t RouteTable) string { return t.ID }),
		"vpc-id":                one(func(t RouteTable) string { return t.VPCID }),
		"association.main":      one(func(t RouteTable) string { return strconv.FormatBool(t.Main) }),
		"association.subnet-id": func(t RouteTable) []string { return t.SubnetIDs },
	},
}

func (c ec2API) DescribeRouteTables(
	ctx context.Context, in *ec2.DescribeRouteTablesInput, _ ...func(*ec2.Options),
) (*ec2.DescribeRouteTablesOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DescribeRouteTablesOutput, error) {
		found, next, err := routeTableKind.list(s, s.RouteTables,
			query{in.RouteTableIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeRouteTablesOutput{NextToken: next, RouteTables: mapped(found, s.describeRouteTable)}, err
	})
}

func (s *state) describeRouteTable(t RouteTable) ec2types.RouteTable {
	local := s.describeRoute(Route{Destination: s.VPCs[t.VPCID].CIDR, GatewayID: "local"})
	local.Origin = ec2types.RouteOriginCreateRouteTable
	associate := func(subnet string) ec2types.RouteTableAssociation {
		return ec2types.RouteTableAssociation{
			RouteTableId: new(t.ID), SubnetId: optional(subnet), Main: new(subnet == ""),
			AssociationState: &ec2types.RouteTableAssociationState{
				State: ec2types.RouteTableAssociationStateCodeAssociated,
			},
		}
	}
	out := ec2types.RouteTable{
		RouteTableId: &t.ID, VpcId: &t.VPCID, Tags: t.Tags.EC2(), Associations: mapped(t.SubnetIDs, associate),
		Routes: append([]ec2types.Route{local}, mapped(t.Routes, s.describeRoute)...),
	}
	if t.Main {
		out.Associations = append(out.Associations, associate(""))
	}
	return out
}

func (s *state) describeRoute(r Route) ec2types.Route {
	out := ec2types.Route{
		GatewayId: optional(r.GatewayID), NatGatewayId: optional(r.NATGatewayID),
		State: ec2types.RouteStateActive, Origin: ec2types.RouteOriginCreateRoute,
	}
	if isIPv6(r.Destination) {
		out.DestinationIpv6CidrBlock = &r.Destination
	} else {
		out.DestinationCidrBlock = &r.Destination
	}
	if r.InstanceID == "" {
		return out
	}
	target := s.Instances[r.InstanceID].shown()
	out.NetworkInterfaceId = new(Instance{ID: r.InstanceID}.interfaceID())
	if !target.running() {
		out.State = ec2types.RouteStateBlackhole
	}
	if target.VPCID != "" { // the interface outlives a stop, but not termination
		out.InstanceId = &r.InstanceID
	}
	return out
}

func isIPv6(cidr string) bool { return strings.Contains(cidr, ":") }

func canonicalCIDR(cidr string, wantIPv6 bool) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(cidr)
	return prefix.Masked(), refuseIf(err != nil || isIPv6(cidr) != wantIPv6, invalidValue,
		"CIDR block %s is malformed", cidr)
}

// editRoute passes change the index of the route to the destination, or -1.
func (s *state) editRoute(tableID, ipv4, ipv6 *string, change func(*RouteTable, netip.Prefix, int) error) error {
	destination, err := canonicalCIDR(aws.ToString(cmp.Or(ipv4, ipv6)), ipv4 == nil)
	err = cmp.Or(refuseIf((ipv4 == nil) == (ipv6 == nil), invalidCombination, "Exactly one destination is required"),
		err)
	if err != nil {
		return err
	}
	id := aws.ToString(tableID)
	return edit(s.RouteTables, id, absent(routeTableNotFound, id), func(t *RouteTable) error {
		wanted := destination.String()
		return change(t, destination, slices.IndexFunc(t.Routes, func(r Route) bool { return r.Destination == wanted }))
	})
}

func (c ec2API) CreateRoute(
	ctx context.Context, in *ec2.CreateRouteInput, _ ...func(*ec2.Options),
) (*ec2.CreateRouteOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.CreateRouteOutput, error) {
		out := &ec2.CreateRouteOutput{Return: new(true)}
		return out, s.editRoute(in.RouteTableId, in.DestinationCidrBlock, in.DestinationIpv6CidrBlock,
			func(t *RouteTable, to netip.Prefix, at int) error {
				route := Route{
					to.String(), aws.ToString(in.GatewayId), aws.ToString(in.NatGatewayId),
					aws.ToString(in.InstanceId) + instanceWith(aws.ToString(in.NetworkInterfaceId)),
				}
				t.Routes = append(t.Routes, route)
				family := where(t.Routes, func(r Route) bool { return isIPv6(r.Destination) == to.Addr().Is6() })
				return cmp.Or(
					refuseIf(len(nonEmpty(route.GatewayID, route.NATGatewayID, route.InstanceID)) != 1,
						invalidCombination, "Exactly one gateway, NAT gateway or instance is required"),
					firstError(nonEmpty(route.InstanceID), func(id string) error {
						return s.checkRouteTarget(id, t.VPCID, in.InstanceId != nil)
					}),
					refuseIf(at >= 0, "RouteAlreadyExists", "The route identified by %s already exists", to),
					refuseIf(s.splitsVPC(t.VPCID, to), invalidValue,
						"Route destination %s doesn't match any subnet CIDR blocks", to),
					refuseIf(len(family) > s.Quotas.RoutesPerTable, "RouteLimitExceeded",
						"The maximum number of routes has been reached"))
			})
	})
}

// splitsVPC reports a destination inside the VPC's range that is not a whole subnet.
func (s *state) splitsVPC(vpc string, to netip.Prefix) bool {
	own, _ := netip.ParsePrefix(s.VPCs[vpc].CIDR)
	return own.Contains(to.Addr()) && to.Bits() >= own.Bits() &&
		!slices.ContainsFunc(sortedValues(s.Subnets), func(n Subnet) bool {
			return n.VPCID == vpc && n.CIDR == to.String()
		})
}

func (s *state) checkRouteTarget(id, vpc string, byInstanceID bool) error {
	in, ok := s.Instances[id]
	return cmp.Or(
		refuseIf(!ok, instanceNotFound, "The instance ID '%s' does not exist", id),
		refuseIf(!in.running(), "IncorrectInstanceState",
			"Instance with state '%s' is not valid for this operation", in.State),
		refuseIf(in.VPCID != vpc, invalidValue, "The route table and %s belong to different networks", id),
		refuseIf(byInstanceID && len(in.ExtraInterfaces) > 0, "InvalidInstanceID",
			"There are multiple interfaces attached to instance '%s'", id))
}

func (c ec2API) DeleteRoute(
	ctx context.Context, in *ec2.DeleteRouteInput, _ ...func(*ec2.Options),
) (*ec2.DeleteRouteOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DeleteRouteOutput, error) {
		out := &ec2.DeleteRouteOutput{}
		return out, s.editRoute(in.RouteTableId, in.DestinationCidrBlock, in.DestinationIpv6CidrBlock,
			func(t *RouteTable, to netip.Prefix, at int) error {
				if at < 0 {
					return absent("InvalidRoute.NotFound", to.String())
				}
				t.Routes = slices.Delete(t.Routes, at, at+1)
				return nil
			})
	})
}
