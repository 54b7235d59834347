package subnets

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Topology is what discovery needs beyond the subnets themselves.
type Topology struct {
	// gateways are by subnet ID, for subnets with a route table of their own.
	gateways map[string]gateway
	main     gateway
	// edgeZones are Local and Wavelength Zones, where ELB does not run.
	edgeZones []string
}

// gateway is a route table's way to the internet.
type gateway int

const (
	noGateway gateway = iota
	natGateway
	// otherGateway is any other target of the default route, such as a firewall's endpoint.
	otherGateway
	internetGateway
)

func (t Topology) gatewayOf(subnet Subnet) gateway {
	if own, explicit := t.gateways[subnet.ID]; explicit {
		return own
	}
	return t.main
}

func (t Topology) isPublic(subnet Subnet) bool { return t.gatewayOf(subnet) == internetGateway }

func gatewayIn(table ec2types.RouteTable) gateway {
	found := noGateway
	for _, route := range table.Routes {
		if strings.HasPrefix(aws.ToString(route.GatewayId), "igw") {
			return internetGateway
		}
		if aws.ToString(route.DestinationCidrBlock) != "0.0.0.0/0" {
			continue
		}
		if found = otherGateway; route.NatGatewayId != nil {
			found = natGateway
		}
	}
	return found
}

// DescribeTopology reads the VPC's route tables and the region's zones.
func DescribeTopology(tables []ec2types.RouteTable, zones []ec2types.AvailabilityZone) Topology {
	topology := Topology{gateways: map[string]gateway{}}
	for _, table := range tables {
		for _, association := range table.Associations {
			if aws.ToBool(association.Main) {
				topology.main = gatewayIn(table)
			}
			if association.SubnetId != nil {
				topology.gateways[*association.SubnetId] = gatewayIn(table)
			}
		}
	}
	for _, zone := range zones {
		if kind := aws.ToString(zone.ZoneType); kind != "" && kind != "availability-zone" {
			topology.edgeZones = append(topology.edgeZones, aws.ToString(zone.ZoneName))
		}
	}
	return topology
}
