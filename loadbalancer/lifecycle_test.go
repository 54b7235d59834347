package loadbalancer

import (
	"slices"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestClassicLifecycle(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2")
	before := h.aws.Snapshot()

	h.create("web", ports(tcp(80, 30080), tcp(443, 30443)), sources("192.0.2.7/24"))
	lb := h.classic("web")
	own, _ := h.aws.SecurityGroup("k8s-elb-" + lb.Name)
	h.wantTargets("web", "w1", "w2")
	equal(h, "hostname", h.service("web").Status.LoadBalancer.Ingress[0].Hostname, lb.DNSName)
	equal(h, "subnets", lb.SubnetIDs, h.aws.PublicSubnets)
	equal(h, "groups", lb.SecurityGroupIDs, []string{own.ID})
	equal(h, "tags", lb.Tags, awsapi.Tags{h.aws.Cluster.TagKey(): "owned", "kubernetes.io/service-name": "default/web"})
	equal(h, "health check", lb.HealthCheck, fake.ClassicHealthCheck{
		Target: "TCP:30080", Interval: 10, Timeout: 5, Healthy: 2, Unhealthy: 6,
	})
	equal(h, "own rules", h.rules(own.ID),
		[]string{"icmp 3 192.0.2.0/24", "tcp 443 192.0.2.0/24", "tcp 80 192.0.2.0/24"})
	equal(h, "node rules", h.aws.Rules(h.aws.NodeSecurityGroup), []fake.Rule{{Protocol: "-1", Peer: own.ID}})

	h.edit("web", ports(tcp(80, 31080), tcp(8080, 30088)), sources(), local(32000))
	lb = h.classic("web")
	equal(h, "listeners", lb.Listeners, []fake.ClassicListener{
		{Port: 80, InstancePort: 31080, Protocol: "TCP", InstanceProtocol: "TCP"},
		{Port: 8080, InstancePort: 30088, Protocol: "TCP", InstanceProtocol: "TCP"},
	})
	equal(h, "health target", lb.HealthCheck.Target, "HTTP:32000/healthz")
	equal(h, "own rules", h.rules(own.ID), []string{"icmp 3 0.0.0.0/0", "tcp 80 0.0.0.0/0", "tcp 8080 0.0.0.0/0"})

	h.delete("web")
	h.wantAccountAs(before)
}

func TestLifecycleOfAnNLBWithoutAGroup(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1", "w2")
	before := h.aws.Snapshot()

	h.create("web", asNLB, ports(tcp(80, 30080)))
	lb := h.nlb("web")
	h.wantTargets("web", "w1", "w2")
	equal(h, "hostname", h.service("web").Status.LoadBalancer.Ingress[0].Hostname, lb.DNSName)
	equal(h, "groups", lb.SecurityGroupIDs, nil)
	equal(h, "health check", lb.TargetGroups[0].HealthCheck, fake.HealthCheck{
		Protocol: "TCP", Port: "traffic-port", Interval: 30, Timeout: 10, Healthy: 3, Unhealthy: 3,
	})
	equal(h, "node rules", h.aws.Rules(h.aws.NodeSecurityGroup), []fake.Rule{
		{Protocol: "icmp", FromPort: 3, ToPort: 4, Peer: "0.0.0.0/0", Description: "kubernetes.io/rule/nlb/mtu"},
		{
			Protocol:    "tcp",
			FromPort:    30080,
			ToPort:      30080,
			Peer:        "0.0.0.0/0",
			Description: "kubernetes.io/rule/nlb/client=" + lb.Name,
		},
	})

	h.edit("web", ports(udp(53, 30053)), sources("192.0.2.0/24"))
	equal(h, "target groups in the account", len(h.aws.Snapshot().TargetGroups), 1)
	equal(h, "protocol", h.nlb("web").Listeners[0].Protocol, "UDP")
	h.wantTargets("web", "w1", "w2")
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
		slices.Concat([]string{"icmp 3 192.0.2.0/24"}, h.fromSubnets("tcp 30053 ", h.aws.PublicSubnets),
			[]string{"udp 30053 192.0.2.0/24"}))

	h.delete("web")
	h.wantAccountAs(before)
}

// fromSubnets returns a rule for each subnet's CIDR.
func (h *harness) fromSubnets(prefix string, ids []string) []string {
	var rules []string
	for _, id := range ids {
		rules = append(rules, prefix+h.aws.Snapshot().Subnets[id].CIDR)
	}
	slices.Sort(rules)
	return rules
}

func TestInternalUsesPrivateSubnets(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.create("classic", annotate("internal", "true"))
	h.create("network", annotate("internal", "true"), asNLB)
	equal(h, "Classic scheme", h.classic("classic").Scheme, "internal")
	equal(h, "Classic subnets", h.classic("classic").SubnetIDs, h.aws.PrivateSubnets)
	equal(h, "NLB scheme", h.nlb("network").Scheme, "internal")
	equal(h, "NLB subnet", h.nlb("network").Subnets[0].SubnetID, h.aws.PrivateSubnets[0])
}

func TestTrafficPolicySwitchesInPlace(t *testing.T) {
	h := newHarness(t, compatible)
	h.addWorkers("w1")
	h.create("web", asNLB)
	asCluster, rules := h.nlb("web"), h.rules(h.aws.NodeSecurityGroup)

	h.edit("web", local(32000))
	group := h.nlb("web").TargetGroups[0]
	equal(h, "timeout", group.HealthCheck.Timeout, 6)
	equal(h, "target group", group.ARN, asCluster.TargetGroups[0].ARN)
	equal(h, "health check", []string{
		string(group.HealthCheck.Protocol), group.HealthCheck.Port, group.HealthCheck.Path,
	}, []string{"HTTP", "32000", "/healthz"})
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup),
		slices.Concat(rules, h.fromSubnets("tcp 32000 ", h.aws.PublicSubnets)))

	h.edit("web", local(0))
	equal(h, "the NLB", h.nlb("web"), asCluster)
	equal(h, "node rules", h.rules(h.aws.NodeSecurityGroup), rules)
}

func TestEveryListIsPaged(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1", "w2", "w3")
	h.aws.Configure(func(s *fake.Settings) { s.PageSize = 1 })
	before := h.aws.Snapshot()
	h.create("a", asNLB, ports(tcp(1, 30001), tcp(2, 30002), tcp(3, 30003)))
	h.create("b", asNLB, ports(tcp(1, 30011)))
	h.create("c")
	h.create("d")
	h.restart()
	for _, name := range h.serviceNames() {
		equal(h, "writes after a restart", h.writesOf(func() { h.must(h.ensure(name)) }), nil)
		h.wantTargets(name, "w1", "w2", "w3")
	}
	for _, name := range h.serviceNames() {
		h.delete(name)
	}
	h.wantAccountAs(before)
}

func TestBadServiceListsEveryProblemAndWritesNothing(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.addService("web", annotate("cross-zone-load-balancing-enabled", "yes"),
		annotate("healthcheck-interval", "banana"))
	h.wantError(h.ensure("web"), `cross-zone-load-balancing-enabled: "yes"`, `healthcheck-interval: "banana"`)
	equal(h, "writes", fake.Operations(h.aws.Writes()), nil)
}

func TestBadServiceStillFollowsNodes(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		h.addWorkers("w1", "w2")
		h.create("web", kind, sources("192.0.2.0/24"))
		h.editService("web", sources("nonsense"))
		h.restart()

		other := h.aws.AddSecurityGroup(fake.SecurityGroup{Name: "pool-2", VPCID: h.aws.Cluster.VPCID})
		h.addNodeOn(h.aws.AddInstance(h.aws.Zones[0], func(in *fake.Instance) {
			in.SecurityGroupIDs = []string{other}
		}), "w3")
		h.editNode("w1", excluded)
		h.wantError(h.ensure("web"), "loadBalancerSourceRanges")
		h.wantTargets("web", "w2", "w3")
		equal(h, "rules of the new group", h.rules(other), h.rules(h.aws.NodeSecurityGroup))
	})
}

func TestLocalZonesAreNotDiscovered(t *testing.T) {
	h := newHarness(t)
	h.aws.AddZone(fake.Zone{Name: "us-east-1-bos-1a", Type: fake.LocalZone})
	h.aws.AddSubnet(fake.Subnet{
		VPCID: h.aws.Cluster.VPCID, Zone: "us-east-1-bos-1a", CIDR: "10.0.240.0/24", FreeAddresses: 200,
	})
	h.create("web", annotate("internal", "true"))
	equal(h, "subnets", h.subnets("web"), h.aws.PrivateSubnets)
}
