package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func waitForValues(l *lab.Lab, what string, read func() map[string]string, want map[string]string) {
	l.WaitUntil(what, func() error {
		if diff := cmp.Diff(want, read()); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

func TestDefaultFlagsStartWithRoutesAndTaggingOff(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	// The other flags stand in for a pod's credentials and metadata, and keep the test on loopback.
	controller := l.Start(nil, l.Binary(), "--v=2", "--cloud-provider=aws",
		"--kubeconfig="+l.Kubeconfig(lab.ControllerUser),
		"--cloud-config="+l.WriteFile([]byte(l.CloudConfig())), "--secure-port=0")
	l.WaitForTargets(l.CreateService("web"), "a")
	for _, want := range []string{"Routes are off because --cluster-cidr is not set", `"tagging" is disabled`} {
		if !strings.Contains(controller.Log(), want) {
			t.Errorf("the log lacks %s", want)
		}
	}
}

func TestRoutesFollowNodes(t *testing.T) {
	l := newLab(t)
	table := must(l.EC2.CreateRouteTable(t.Context(), &ec2.CreateRouteTableInput{
		VpcId: &l.VPC,
	}))(t).RouteTable.RouteTableId
	nat := l.Launch(1, lab.Machine{})[0]
	must(l.EC2.CreateRoute(t.Context(), &ec2.CreateRouteInput{
		RouteTableId: table, DestinationCidrBlock: new("0.0.0.0/0"), InstanceId: &nat.ID,
	}))(t)
	podCIDRs := func(cidrs ...string) lab.NodeEdit { return func(node *v1.Node) { node.Spec.PodCIDRs = cidrs } }
	targets := func() map[string]string {
		byCIDR := map[string]string{}
		described := must(l.EC2.DescribeRouteTables(t.Context(), &ec2.DescribeRouteTablesInput{
			RouteTableIds: []string{*table},
		}))(t).RouteTables[0]
		for _, route := range described.Routes {
			if route.InstanceId != nil {
				cidr := aws.ToString(route.DestinationCidrBlock) + aws.ToString(route.DestinationIpv6CidrBlock)
				byCIDR[cidr] = *route.InstanceId
			}
		}
		return byCIDR
	}
	l.StartController(lab.Controller{
		Config: fmt.Sprintf("RouteTableID = %s\n", *table),
		Args: []string{
			"--configure-cloud-routes=true", "--cluster-cidr=100.96.0.0/16,fd00::/48",
			"--route-reconciliation-period=1s",
		},
	})
	// The second Node inherits the CIDRs while the first one's instance still runs.
	for _, name := range []string{"a", "b"} {
		worker := l.AddWorker(name, podCIDRs("100.96.1.0/24", "fd00:0:0:1::/64"))
		waitForValues(l, "routes to "+name, targets, map[string]string{
			"0.0.0.0/0": nat.ID, "100.96.1.0/24": worker.ID, "fd00:0:0:1::/64": worker.ID,
		})
		must(0, l.Kube.CoreV1().Nodes().Delete(t.Context(), name, metav1.DeleteOptions{}))(t)
	}
}

func TestInstanceTagsFollowTheFlag(t *testing.T) {
	l := newLab(t)
	worker := l.AddWorker("a")
	tags := func() map[string]string {
		byKey := map[string]string{}
		ofWorker := []ec2types.Filter{{Name: new("resource-id"), Values: []string{worker.ID}}}
		for _, tag := range must(l.EC2.DescribeTags(t.Context(), &ec2.DescribeTagsInput{Filters: ofWorker}))(t).Tags {
			byKey[*tag.Key] = *tag.Value
		}
		return byKey
	}
	start := func(tags string) *lab.Process {
		return l.StartController(lab.Controller{
			Args: []string{"--controllers=*,tagging", "--resources=instance", "--tags=" + tags},
		})
	}
	first := start("env=prod,team=net")
	waitForValues(l, "the label", func() map[string]string { return l.Node("a").Labels },
		map[string]string{
			v1.LabelTopologyZone: worker.Zone, "k8s.io/cloud-provider-aws": "f270ab8f96828ac0058e288ca160cd67",
		})
	equal(t, "tags", tags(), map[string]string{l.ClusterTag(): "owned", "env": "prod", "team": "net"})
	first.Stop()

	start("env=dev")
	waitForValues(l, "the dropped key to go", tags, map[string]string{l.ClusterTag(): "owned", "env": "dev"})
	must(0, l.Kube.CoreV1().Nodes().Delete(t.Context(), "a", metav1.DeleteOptions{}))(t)
	waitForValues(l, "the deleted Node's tags to go", tags, map[string]string{l.ClusterTag(): "owned"})
}
