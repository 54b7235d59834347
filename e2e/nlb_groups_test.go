package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestFortyNLBsAtOnceShareOneBackendGroup(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	var services []*v1.Service
	for i := range 40 {
		services = append(services,
			l.CreateService(fmt.Sprint("s", i), lab.AsNLB, lab.SourceRanges("192.0.2.0/24", "198.51.100.0/24")))
	}
	l.StartController(lab.Controller{Args: []string{"--concurrent-service-syncs=10"}})
	waitForSyncs(t, l, services, 1)

	first := liveNLB{l.NLB(services[0]), t, l, services[0]}
	backend := first.groups()["backend"]
	equal(t, "sources", first.sources(), []string{"192.0.2.0/24", "198.51.100.0/24"})
	var rules []string
	for _, rule := range l.Rules(l.NodeSecurityGroup) {
		rule, _, _ = strings.Cut(rule, " (")
		rules = append(rules, rule)
	}
	equal(t, "node rules", rules, []string{"icmp 3-4 from " + backend, "tcp 30000-32767 from " + backend})
	for _, balancer := range must(l.ELBv2.DescribeLoadBalancers(t.Context(), nil))(t).LoadBalancers {
		contains(t, "the groups of "+*balancer.LoadBalancerName, words(balancer.SecurityGroups), backend)
	}

	wantNoWarnings(t, l, services...)
	l.DeleteServices(services...)
	l.NothingLeft()
}

func TestProtectedNLBGainsAZoneAndHoldsItsService(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(underFull)
	web := l.CreateService("web", lab.AsNLB, lab.Annotate("attributes", "deletion_protection.enabled=true"))
	waitForSyncs(t, l, []*v1.Service{web}, 1)
	equal(t, "deleting it by hand", code(l.ELBv2.DeleteLoadBalancer(t.Context(), &elbv2.DeleteLoadBalancerInput{
		LoadBalancerArn: l.NLB(web).LoadBalancerArn,
	})), "OperationNotPermitted")

	third := addPublicZone(t, l)
	l.PrivateSubnets = []lab.Subnet{third}
	l.AddWorker("c")
	l.WaitUntil("the third zone", func() error {
		if got, want := words(nlbSubnets(l.NLB(web))), words(subnetIDs(append(l.PublicSubnets, third))); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
	l.WaitForTargets(web, "a", "c")

	startDeleting(t, l, web)
	contains(t, "the warning", l.WaitForWarning(web, "SyncLoadBalancerFailed").Message,
		"deletion protection is on", "annotation attributes")
	l.WaitForTargets(web, "a", "c")
	l.EditService(web, lab.Unannotate("attributes"))
	waitUntilGone(t, l, web)
	l.NothingLeft()
}

// addPublicZone adds a tagged subnet in a third zone, routed as the other public ones are.
func addPublicZone(t *testing.T, l *lab.Lab) lab.Subnet {
	subnet := lab.Subnet{Zone: lab.Region + "c", CIDR: "10.0.2.0/24"}
	subnet.ID = *must(l.EC2.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{
		VpcId: &l.VPC, AvailabilityZone: &subnet.Zone, CidrBlock: &subnet.CIDR,
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSubnet, Tags: []ec2types.Tag{
			{Key: new(l.ClusterTag()), Value: new("shared")},
		}}},
	}))(t).Subnet.SubnetId
	public := must(l.EC2.DescribeRouteTables(t.Context(), &ec2.DescribeRouteTablesInput{
		Filters: []ec2types.Filter{{Name: new("association.subnet-id"), Values: []string{l.PublicSubnets[0].ID}}},
	}))(t).RouteTables[0]
	must(l.EC2.AssociateRouteTable(t.Context(), &ec2.AssociateRouteTableInput{
		RouteTableId: public.RouteTableId, SubnetId: &subnet.ID,
	}))(t)
	return subnet
}
