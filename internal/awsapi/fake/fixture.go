package fake

import (
	"fmt"
	"slices"

	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// ClusterFixture is an account that is ready for a cluster: one VPC, with a
// dual-stack public and private subnet in each of three zones.
type ClusterFixture struct {
	*Account
	Cluster awsapi.Cluster
	Zones   []string
	// PublicSubnets and PrivateSubnets hold ids, in the order of Zones.
	PublicSubnets, PrivateSubnets []string
	// PrivateRouteTable is the main table, and the only one with the cluster's tag.
	PublicRouteTable, PrivateRouteTable string
	NodeSecurityGroup                   string
}

// NewCluster returns a fixture without instances.
func NewCluster(now clock.PassiveClock) *ClusterFixture {
	f := &ClusterFixture{Account: New(now), Zones: []string{Region + "a", Region + "b", Region + "c"}}
	vpc := f.AddVPC(VPC{})
	f.Cluster = awsapi.Cluster{ID: "test-cluster", Region: Region, VPCID: vpc}
	addSubnet := func(zone, role string, number int) string {
		return f.AddSubnet(Subnet{
			VPCID: vpc, Zone: zone, IPv6CIDR: fmt.Sprintf("2001:db8:0:%x::/64", number+1),
			Tags: awsapi.Tags{f.Cluster.TagKey(): "shared", "kubernetes.io/role/" + role: "1"},
		})
	}
	for i, zone := range f.Zones {
		f.AddZone(Zone{Name: zone})
		f.PublicSubnets = append(f.PublicSubnets, addSubnet(zone, "elb", 2*i))
		f.PrivateSubnets = append(f.PrivateSubnets, addSubnet(zone, "internal-elb", 2*i+1))
	}
	const gateway = "igw-00000000000000001"
	f.PublicRouteTable = f.AddRouteTable(RouteTable{
		VPCID: vpc, SubnetIDs: f.PublicSubnets,
		Routes: []Route{{Destination: "0.0.0.0/0", GatewayID: gateway}, {Destination: "::/0", GatewayID: gateway}},
	})
	f.PrivateRouteTable = f.AddRouteTable(RouteTable{
		VPCID: vpc, Main: true, SubnetIDs: f.PrivateSubnets, Tags: f.Cluster.OwnerTags(),
		Routes: []Route{{Destination: "0.0.0.0/0", NATGatewayID: "nat-00000000000000001"}},
	})
	f.NodeSecurityGroup = f.AddSecurityGroup(SecurityGroup{Name: "nodes", VPCID: vpc, Tags: f.Cluster.OwnerTags()})
	return f
}

// AddInstance launches a running, cluster-tagged instance with the node
// security group and a primary IPv6 address, in the zone's private subnet.
// The changes are applied before the launch.
func (f *ClusterFixture) AddInstance(zone string, changes ...func(*Instance)) Instance {
	in := Instance{SecurityGroupIDs: []string{f.NodeSecurityGroup}, Tags: f.Cluster.OwnerTags()}
	if i := slices.Index(f.Zones, zone); i >= 0 {
		in.SubnetID, in.PrimaryIPv6 = f.PrivateSubnets[i], true
	}
	for _, change := range changes {
		change(&in)
	}
	return f.Launch(in)
}

// ProviderID returns the provider id of the instance's Node.
func (in Instance) ProviderID() string { return "aws:///" + in.Zone + "/" + in.ID }
