package loadbalancer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// patient is a sound cluster of three nodes and one Service, for a case to spoil.
type patient struct {
	*fake.ClusterFixture
	config  cloudconfig.Config
	firstID string
}

func (p *patient) checkup(t *testing.T, spoil func(*patient)) []inspect.Finding {
	objects := []runtime.Object{&v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "0123"},
		Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{
			Protocol: v1.ProtocolTCP, Port: 80, NodePort: 30080,
		}}},
	}}
	for i, zone := range slices.Backward(p.Zones) {
		instance := p.AddInstance(zone)
		p.firstID = instance.ID
		objects = append(objects, &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)},
			Spec:       v1.NodeSpec{ProviderID: instance.ProviderID()},
			Status:     v1.NodeStatus{Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}},
		})
	}
	spoil(p)
	return inspect.Checkup(t.Context(), inspect.View{
		AWS: p.Clients().Read, Kubernetes: kubefake.NewClientset(objects...), Cluster: p.Cluster, Config: p.config,
	})
}

func (p *patient) fillNodeGroup(rules int32) {
	p.EditSecurityGroup(p.NodeSecurityGroup, func(group *fake.SecurityGroup) {
		for port := range rules {
			group.Rules = append(group.Rules, fake.Rule{
				Protocol: "tcp", FromPort: port, ToPort: port, Peer: "10.0.0.0/8",
			})
		}
	})
}

func (p *patient) giveUntaggedGroups() {
	var ids []string
	for _, name := range []string{"first", "second"} {
		ids = append(ids, p.AddSecurityGroup(fake.SecurityGroup{Name: name, VPCID: p.Cluster.VPCID}))
	}
	p.EditInstance(p.firstID, func(in *fake.Instance) { in.SecurityGroupIDs = ids })
}

func TestCheckupFindsEachFault(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*patient)
		want  string
	}{
		"sound": {func(*patient) {}, ""},
		"untagged": {func(p *patient) {
			p.EditInstance(p.firstID, func(in *fake.Instance) { in.Tags = nil })
		}, "nodes fail These nodes get no traffic, as their instances lack the cluster tag: n0"},
		"gone": {func(p *patient) { p.RemoveInstance(p.firstID) },
			"nodes warn EC2 shows no live instance for these nodes: n0"},
		"ambiguous": {(*patient).giveUntaggedGroups, "nodes fail No one security group"},
		"ambiguous but moot": {func(p *patient) {
			p.giveUntaggedGroups()
			p.config.LoadBalancer.DisableNodeRules = true
		}, ""},
		"no gateway": {func(p *patient) {
			p.EditRouteTable(p.PublicRouteTable, func(r *fake.RouteTable) { r.Routes = nil })
		}, "subnets warn Internet-facing load balancers find no subnet"},
		"zone without subnet": {func(p *patient) {
			p.EditSubnet(p.PublicSubnets[1], func(s *fake.Subnet) {
				s.Tags = awsapi.Tags{awsapi.ClusterTagPrefix + "other": "owned"}
			})
		}, "subnets warn Internet-facing load balancers find no subnet in these zones, which have nodes: us-east-1b"},
		"few addresses": {func(p *patient) {
			p.EditSubnet(p.PublicSubnets[0], func(s *fake.Subnet) { s.FreeAddresses = 9 })
		}, "subnets warn Few addresses"},
		"48 rules": {func(p *patient) { p.fillNodeGroup(48) }, ""},
		"59 rules": {func(p *patient) { p.fillNodeGroup(59) }, "quotas warn These security groups have over 80%"},
		"60 rules": {func(p *patient) { p.fillNodeGroup(60) }, "quotas fail These node groups have all 60 rules"},
		"61 rules": {func(p *patient) { p.fillNodeGroup(61) }, "quotas warn These security groups have over 80%"},
		"targets": {func(p *patient) { p.config.NodeFilter.MaxTargets = 2 },
			"quotas warn These Services have more nodes than they may have targets: default/web"},
		"17 Classics": {func(p *patient) {
			p.Edit(func(s *fake.Snapshot) {
				for i := range 17 {
					s.Classics[fmt.Sprint("lb", i)] = fake.Classic{Name: fmt.Sprint("lb", i)}
				}
			})
		}, "quotas warn Classic load balancers in the region: 17"},
		"denied read": {func(p *patient) { p.Deny("ec2:DescribeRouteTables") }, "subnets fail ec2:DescribeRouteTables"},
	} {
		t.Run(name, func(t *testing.T) {
			p := &patient{ClusterFixture: fake.NewCluster(clock.RealClock{}), config: cloudconfig.Default()}
			var got []string
			for _, finding := range p.checkup(t, c.spoil) {
				if finding.Status != inspect.OK && finding.Check != "draining" {
					got = append(got, fmt.Sprint(finding.Check, " ", finding.Status, " ", finding.Message))
				}
				if (finding.Status == inspect.OK) != (finding.Fix == "") {
					t.Errorf("faults, and only they, have a fix: %+v", finding)
				}
			}
			if len(got) != min(len(c.want), 1) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
				t.Errorf("found %q, want %q", got, c.want)
			}
		})
	}
}
