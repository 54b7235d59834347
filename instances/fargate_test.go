package instances

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func (r *rig) fargateNode(host int) *v1.Node {
	dnsName := fmt.Sprintf("ip-10-0-200-%d.ec2.internal", host)
	r.AddInterface(fake.Interface{
		SubnetID:       r.PrivateSubnets[1],
		PrivateDNSName: dnsName,
		PrivateIPs:     []string{fmt.Sprint("10.0.200.", host)},
		IPv6s:          []string{"2001:db8::5"},
	})
	return r.node("fargate-"+dnsName, "aws:///us-east-1b/task/fargate-"+dnsName)
}

func TestFargateMetadata(t *testing.T) {
	r := newRig(t)
	r.instances.families = []v1.IPFamily{"IPv6", "IPv4"}
	for _, providerID := range []string{r.fargateNode(5).Spec.ProviderID, "aws:///us-east-1b/task/fargate-10.0.200.5"} {
		want := &cloudprovider.InstanceMetadata{
			ProviderID: providerID, Zone: "us-east-1b", Region: "us-east-1",
			AdditionalLabels: map[string]string{zoneIDLabel: r.Snapshot().Zones["us-east-1b"].ID},
			NodeAddresses: []v1.NodeAddress{
				{Type: v1.NodeInternalIP, Address: "2001:db8::5"},
				{Type: v1.NodeInternalIP, Address: "10.0.200.5"},
				{Type: v1.NodeInternalDNS, Address: "ip-10-0-200-5.ec2.internal"},
			},
		}
		if diff := cmp.Diff(want, r.metadata(r.node("f1", providerID, uninitialized))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAFargateNodeIsNeverShutDownAndGoesWithItsInterface(t *testing.T) {
	r := newRig(t)
	node := r.fargateNode(5)
	if shutdown, err := r.instances.InstanceShutdown(t.Context(), node); shutdown || err != nil {
		t.Errorf("shutdown = %v, %v", shutdown, err)
	}
	wantDeletedAfter := func(when string, want time.Duration) {
		if got := r.deletedAfter(node, 10*time.Minute); got != want {
			t.Errorf("%s: deleted after %v, want %v", when, got, want)
		}
	}
	wantDeletedAfter("with its interface", never)
	r.Edit(func(account *fake.Snapshot) { clear(account.Interfaces) })
	r.Deny("ec2:DescribeNetworkInterfaces")
	wantDeletedAfter("denied", never)
	r.Deny()
	wantDeletedAfter("without it", 5*time.Minute)
}

func TestFargateAndUntaggedNodesDoNotDefeatTheCache(t *testing.T) {
	r := newRig(t)
	nodes := r.fleet(20, fake.Instance.ProviderID)
	nodes = append(nodes,
		r.node("untagged", r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.Tags = nil }).ProviderID()))
	for host := range 20 {
		nodes = append(nodes, r.fargateNode(host))
	}
	for range 3 {
		for _, node := range nodes {
			r.metadata(node)
		}
	}
	for _, read := range fake.Inputs[*ec2.DescribeInstancesInput](r.Calls()) {
		if len(read.Filters) != 1 || len(read.Filters[0].Values) != 21 {
			t.Errorf("asked for %v, not for the 21 instances", read.Filters)
		}
	}
	r.wantCalls(2)
}
