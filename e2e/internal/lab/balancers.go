package lab

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
)

// BalancerName is the name of a Service's load balancer.
func BalancerName(service *v1.Service) string {
	return ("a" + strings.ReplaceAll(string(service.UID), "-", ""))[:32]
}

// Classic reads the Service's Classic load balancer, or nil if it has none.
func (l *Lab) Classic(service *v1.Service) *elbtypes.LoadBalancerDescription {
	l.t.Helper()
	for _, classic := range l.classics() {
		if *classic.LoadBalancerName == BalancerName(service) {
			return &classic
		}
	}
	return nil
}

// NLB is a Network Load Balancer with its listeners, in order of port.
type NLB struct {
	elbv2types.LoadBalancer
	Listeners []Listener
}

// Listener is an NLB's listener with the target group that it forwards to.
type Listener struct {
	elbv2types.Listener
	Group elbv2types.TargetGroup
}

// NLB reads the Service's Network Load Balancer, or nil if it has none.
func (l *Lab) NLB(service *v1.Service) *NLB {
	l.t.Helper()
	for _, balancer := range l.nlbs() {
		if *balancer.LoadBalancerName == BalancerName(service) || l.isOfClass(balancer, service) {
			return &NLB{LoadBalancer: balancer, Listeners: l.listeners(balancer.LoadBalancerArn)}
		}
	}
	return nil
}

// isOfClass goes by the tag that an NLB made for a class has.
func (l *Lab) isOfClass(balancer elbv2types.LoadBalancer, service *v1.Service) bool {
	if name := *balancer.LoadBalancerName; len(name) == len(BalancerName(service)) && !strings.Contains(name, "-") {
		return false
	}
	if hostnames := service.Status.LoadBalancer.Ingress; len(hostnames) > 0 {
		return hostnames[0].Hostname == *balancer.DNSName
	}
	described, err := l.ELBv2.DescribeTags(l.ctx, &elbv2.DescribeTagsInput{
		ResourceArns: []string{*balancer.LoadBalancerArn},
	})
	return !l.vanished(err) && slices.ContainsFunc(described.TagDescriptions[0].Tags, func(tag elbv2types.Tag) bool {
		return *tag.Key == "service.k8s.aws/stack" && *tag.Value == service.Namespace+"/"+service.Name
	})
}

func (l *Lab) listeners(balancerARN *string) []Listener {
	described, err := l.ELBv2.DescribeListeners(l.ctx, &elbv2.DescribeListenersInput{LoadBalancerArn: balancerARN})
	if l.vanished(err) {
		return nil
	}
	var listeners []Listener
	groups := l.targetGroups()
	for _, listener := range described.Listeners {
		for _, group := range groups {
			if *group.TargetGroupArn == forwardsTo(listener.DefaultActions[0]) {
				listeners = append(listeners, Listener{listener, group})
			}
		}
	}
	slices.SortFunc(listeners, func(a, b Listener) int { return cmp.Compare(*a.Port, *b.Port) })
	return listeners
}

func forwardsTo(action elbv2types.Action) string {
	if action.TargetGroupArn == nil {
		return *action.ForwardConfig.TargetGroups[0].TargetGroupArn
	}
	return *action.TargetGroupArn
}

// Targets reads the sorted node names behind each listener port of the Service's load balancer. An instance
// that no Join named appears as its ID.
func (l *Lab) Targets(service *v1.Service) map[int32][]string {
	l.t.Helper()
	targets := map[int32][]string{}
	if classic := l.Classic(service); classic != nil {
		for _, description := range classic.ListenerDescriptions {
			targets[description.Listener.LoadBalancerPort] = l.classicTargets(*classic)
		}
	} else if nlb := l.NLB(service); nlb != nil {
		for _, listener := range nlb.Listeners {
			targets[*listener.Port] = l.groupTargets(listener.Group)
		}
	}
	return targets
}

// WaitForTargets waits until the Service's load balancer has exactly the Service's ports, and exactly the
// named nodes behind each.
func (l *Lab) WaitForTargets(service *v1.Service, nodes ...string) {
	l.t.Helper()
	want := map[int32][]string{}
	for _, port := range service.Spec.Ports {
		want[port.Port] = slices.Sorted(slices.Values(nodes))
	}
	l.WaitUntil("the targets of "+service.Name, func() error {
		if got := l.Targets(service); fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

// Hostnames reads the sorted hostnames of all load balancers in the VPC.
func (l *Lab) Hostnames() (hostnames []string) {
	l.t.Helper()
	for _, classic := range l.classics() {
		hostnames = append(hostnames, *classic.DNSName)
	}
	for _, nlb := range l.nlbs() {
		hostnames = append(hostnames, *nlb.DNSName)
	}
	slices.Sort(hostnames)
	return hostnames
}

// WaitForHostnames waits until the VPC has exactly these load balancers.
func (l *Lab) WaitForHostnames(hostnames ...string) {
	l.t.Helper()
	want := slices.Sorted(slices.Values(hostnames))
	l.WaitUntil("the load balancers", func() error {
		if got := l.Hostnames(); !slices.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

// WaitForRoutes waits until the load balancer with this hostname, whatever its name, sends exactly the Service's
// ports to their node ports on exactly the named nodes.
func (l *Lab) WaitForRoutes(hostname string, service *v1.Service, nodes ...string) {
	l.t.Helper()
	want := map[int32]route{}
	for _, port := range service.Spec.Ports {
		want[port.Port] = route{port.NodePort, slices.Sorted(slices.Values(nodes))}
	}
	l.WaitUntil("the routes of "+hostname, func() error {
		if got := l.routes(hostname); fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

type route struct {
	nodePort int32
	nodes    []string
}

func (l *Lab) routes(hostname string) map[int32]route {
	routes := map[int32]route{}
	for _, classic := range l.classics() {
		if *classic.DNSName == hostname {
			for _, description := range classic.ListenerDescriptions {
				listener := description.Listener
				routes[listener.LoadBalancerPort] = route{*listener.InstancePort, l.classicTargets(classic)}
			}
		}
	}
	for _, nlb := range l.nlbs() {
		if *nlb.DNSName == hostname {
			for _, listener := range l.listeners(nlb.LoadBalancerArn) {
				routes[*listener.Port] = route{l.targetPort(listener.Group), l.groupTargets(listener.Group)}
			}
		}
	}
	return routes
}

// targetPort returns the port of a group's targets. Under a class a group keeps its own when the node port changes.
func (l *Lab) targetPort(group elbv2types.TargetGroup) int32 {
	described, err := l.ELBv2.DescribeTargetHealth(l.ctx, &elbv2.DescribeTargetHealthInput{
		TargetGroupArn: group.TargetGroupArn,
	})
	if l.vanished(err) || len(described.TargetHealthDescriptions) == 0 {
		return *group.Port
	}
	return *described.TargetHealthDescriptions[0].Target.Port
}

// NeverRegistered fails the test if a controller has ever asked to register one of the instances.
func (l *Lab) NeverRegistered(instances ...Instance) {
	l.t.Helper()
	for _, instance := range instances {
		calls := l.Gateway.Calls().Where(func(call gateway.Call) bool {
			return strings.HasPrefix(call.Action, "Register") && call.Mentions(instance.ID)
		})
		if len(calls) > 0 {
			l.t.Fatalf("%s was registered:\n%s", l.nodeName(instance.ID), calls)
		}
	}
}

func (l *Lab) nodeName(instanceID string) string { return cmp.Or(l.nodeNames[instanceID], instanceID) }

func (l *Lab) classicTargets(classic elbtypes.LoadBalancerDescription) []string {
	var names []string
	for _, instance := range classic.Instances {
		names = append(names, l.nodeName(*instance.InstanceId))
	}
	slices.Sort(names)
	return names
}

func (l *Lab) groupTargets(group elbv2types.TargetGroup) []string {
	described, err := l.ELBv2.DescribeTargetHealth(l.ctx, &elbv2.DescribeTargetHealthInput{
		TargetGroupArn: group.TargetGroupArn,
	})
	if l.vanished(err) {
		return nil
	}
	var names []string
	for _, target := range described.TargetHealthDescriptions {
		if target.TargetHealth.State != elbv2types.TargetHealthStateEnumDraining {
			names = append(names, l.nodeName(*target.Target.Id))
		}
	}
	slices.Sort(names)
	return names
}

func (l *Lab) classics() (all []elbtypes.LoadBalancerDescription) {
	for pages := elb.NewDescribeLoadBalancersPaginator(l.ELB, nil); pages.HasMorePages(); {
		all = append(all, try(pages.NextPage(l.ctx)).or(l.t).LoadBalancerDescriptions...)
	}
	return slices.DeleteFunc(all, func(b elbtypes.LoadBalancerDescription) bool { return l.outsideVPC(b.VPCId) })
}

func (l *Lab) nlbs() (all []elbv2types.LoadBalancer) {
	for pages := elbv2.NewDescribeLoadBalancersPaginator(l.ELBv2, nil); pages.HasMorePages(); {
		all = append(all, try(pages.NextPage(l.ctx)).or(l.t).LoadBalancers...)
	}
	return slices.DeleteFunc(all, func(b elbv2types.LoadBalancer) bool { return l.outsideVPC(b.VpcId) })
}

func (l *Lab) targetGroups() (all []elbv2types.TargetGroup) {
	for pages := elbv2.NewDescribeTargetGroupsPaginator(l.ELBv2, nil); pages.HasMorePages(); {
		all = append(all, try(pages.NextPage(l.ctx)).or(l.t).TargetGroups...)
	}
	return slices.DeleteFunc(all, func(g elbv2types.TargetGroup) bool { return l.outsideVPC(g.VpcId) })
}

func (l *Lab) outsideVPC(id *string) bool { return id == nil || *id != l.VPC }
