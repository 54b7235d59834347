package cloudconfig

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func (g globalSection) applyTo(config *Config, in section) {
	g.applyAccess(&config.Access, in)
	g.applyCluster(&config.Cluster, in)
	config.Cluster.Region = config.Access.Region
	g.applyLoadBalancer(&config.LoadBalancer, in)

	set(in, "RouteTableID", g.RouteTableID, resourceID("rtb"), &config.RouteTableID)
	set(in, "SupportedTopologyInstanceTypePattern", g.SupportedTopologyInstanceTypePattern, regexp.Compile,
		&config.TopologyInstanceTypes)

	var families []v1.IPFamily
	for _, family := range list(in, "NodeIPFamilies", commaSeparated(g.NodeIPFamilies),
		oneOf(v1.IPv4Protocol, v1.IPv6Protocol)) {
		if !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	if len(families) > 0 {
		config.NodeIPFamilies = families
	}
}

func (g globalSection) applyAccess(access *awsapi.Access, in section) {
	var zoneRegion string
	set(in, "Zone", g.Zone, regionOfZone, &zoneRegion)
	set(in, "Region", g.Region, regionName, &access.Region)
	if zoneRegion != "" && access.Region != "" && zoneRegion != access.Region {
		in.note("Region", "is ignored: Zone is in "+zoneRegion)
	}
	access.Region = cmp.Or(zoneRegion, access.Region)

	set(in, "RoleARN", g.RoleARN, resourceName, &access.RoleARN)
	set(in, "SourceARN", g.SourceARN, resourceName, &access.SourceARN)
	if access.SourceARN != "" && g.RoleARN == "" {
		in.note("SourceARN", "is ignored without RoleARN")
	}
}

func (g globalSection) applyCluster(cluster *awsapi.Cluster, in section) {
	set(in, "VPC", g.VPC, resourceID("vpc"), &cluster.VPCID)
	set(in, "SubnetID", g.SubnetID, resourceID("subnet"), &cluster.FallbackSubnetID)

	var legacyID string
	set(in, "KubernetesClusterID", g.KubernetesClusterID, clusterID, &cluster.ID)
	set(in, "KubernetesClusterTag", g.KubernetesClusterTag, clusterID, &legacyID)
	if legacyID == "" {
		return
	}
	if cluster.ID != "" && cluster.ID != legacyID {
		in.reject("KubernetesClusterTag", legacyID, fmt.Errorf("differs from KubernetesClusterID = %q", cluster.ID))
	}
	cluster.ID, cluster.LegacyTag = legacyID, true
}

func (g globalSection) applyLoadBalancer(lb *LoadBalancer, in section) {
	setToggle(in, "DisableSecurityGroupIngress", g.DisableSecurityGroupIngress, &lb.DisableNodeRules)
	set(in, "ElbSecurityGroup", g.ElbSecurityGroup, resourceID("sg"), &lb.ClassicSecurityGroup)

	// kubernetes/cloud-provider-aws does not act on these modes in another case,
	// so reading "shared" as Shared would change live load balancers.
	var groupMode, probeMode string
	set(in, "NLBSecurityGroupMode", g.NLBSecurityGroupMode,
		shaped(`^Managed$`, "exactly Managed, or empty"), &groupMode)
	set(in, "ClusterServiceLoadBalancerHealthProbeMode", g.ClusterServiceLoadBalancerHealthProbeMode,
		shaped(`^(ServiceNodePort|Shared)$`, "exactly ServiceNodePort or Shared"), &probeMode)
	lb.ManagedNLBSecurityGroups, lb.SharedProbe = groupMode == "Managed", probeMode == "Shared"

	var port int32
	set(in, "ClusterServiceSharedLoadBalancerHealthProbePort", g.ClusterServiceSharedLoadBalancerHealthProbePort,
		between[int32](0, math.MaxUint16), &port)
	lb.SharedProbePort = cmp.Or(port, lb.SharedProbePort)
	set(in, "ClusterServiceSharedLoadBalancerHealthProbePath", g.ClusterServiceSharedLoadBalancerHealthProbePath,
		shaped(`^/\S*$`, "a path that starts with /"), &lb.SharedProbePath)
}

var (
	clusterIDCharacters = shaped(`^[\pL\pN _.:/=+@-]+$`, clusterIDShape)
	regionName          = shaped(`^[a-z][a-z0-9-]*[0-9]$`, "a region such as us-west-2")

	regionPrefix = regexp.MustCompile(`^([a-z]+-)+[0-9]+`)
)

const clusterIDShape = "at most 106 letters, digits, spaces and _.:/=+-@"

// clusterID counts the length itself: a counted repeat of all letters compiles to megabytes.
func clusterID(text string) (string, error) {
	// The ID follows kubernetes.io/cluster/ in a tag key, of which ELB takes 128 characters.
	if len([]rune(text)) > 106 {
		return "", errors.New("must be " + clusterIDShape)
	}
	return clusterIDCharacters(text)
}

func regionOfZone(zone string) (string, error) {
	region := regionPrefix.FindString(zone)
	if region == "" {
		return "", errors.New("must be a zone such as us-west-2a")
	}
	return region, nil
}

func resourceName(text string) (string, error) {
	_, err := arn.Parse(text)
	return text, err
}
