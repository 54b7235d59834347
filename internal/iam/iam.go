// Package iam knows the IAM actions that the controller calls, and what each is for.
package iam

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Need says who needs a Feature.
type Need int

// The needs, strongest first.
const (
	// Always is needed by every cluster with load balancers.
	Always Need = iota
	// IfUsed is needed by the clusters that use the feature.
	IfUsed
	// Optional is something that the controller goes on without.
	Optional
)

// Feature is one purpose, with the actions that it takes. Features can share an action.
type Feature struct {
	Name string
	Need Need
	// Buys is a noun phrase.
	Buys    string
	Actions []string
}

const (
	ec2Prefix = "ec2:"
	elbPrefix = "elasticloadbalancing:"
)

// The features that do not come with the Service controller.
const (
	nodes           = "nodes"
	routes          = "routes"
	tagging         = "tagging"
	fargate         = "fargate"
	topology        = "topology"
	interfaceRoutes = "interface-routes"
	classes         = "classes"
	bindings        = "bindings"
)

func feature(name string, need Need, buys, ec2Operations, elbOperations string) Feature {
	f := Feature{Name: name, Need: need, Buys: buys}
	for prefix, operations := range map[string]string{ec2Prefix: ec2Operations, elbPrefix: elbOperations} {
		for operation := range strings.FieldsSeq(operations) {
			f.Actions = append(f.Actions, prefix+operation)
		}
	}
	slices.Sort(f.Actions)
	return f
}

// Features returns every feature, strongest need first.
func Features() []Feature {
	return []Feature{
		feature(nodes, Always, "finding each node's instance and zone",
			"DescribeInstances DescribeAvailabilityZones", ""),
		feature("load-balancers", Always, "load balancers of either kind",
			`DescribeSubnets DescribeRouteTables DescribeSecurityGroups CreateSecurityGroup DeleteSecurityGroup
			AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress CreateTags`,
			`DescribeLoadBalancers DescribeLoadBalancerAttributes CreateLoadBalancer DeleteLoadBalancer
			ModifyLoadBalancerAttributes AddTags`),
		feature("classic", Always, "Classic load balancers", "",
			`ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets DetachLoadBalancerFromSubnets
			ConfigureHealthCheck CreateLoadBalancerListeners DeleteLoadBalancerListeners
			RegisterInstancesWithLoadBalancer DeregisterInstancesFromLoadBalancer CreateLoadBalancerPolicy
			SetLoadBalancerPoliciesForBackendServer SetLoadBalancerPoliciesOfListener`),
		feature("nlb", Always, "Network Load Balancers", "",
			`DescribeListeners CreateListener ModifyListener DeleteListener DescribeTargetGroups CreateTargetGroup
			ModifyTargetGroup DeleteTargetGroup DescribeTargetHealth RegisterTargets DeregisterTargets
			SetSecurityGroups`),

		feature(routes, IfUsed, "pod routes",
			"DescribeRouteTables CreateRoute DeleteRoute ModifyInstanceAttribute", ""),
		feature(interfaceRoutes, IfUsed, "pod routes to instances with several network interfaces",
			"ModifyNetworkInterfaceAttribute", ""),
		feature(tagging, IfUsed, "the tagging controller", "CreateTags DeleteTags", ""),
		feature(fargate, IfUsed, "Fargate nodes", "DescribeNetworkInterfaces", ""),
		feature(classes, IfUsed, "Services with a class, whose load balancers are found by their tags",
			"", "DescribeTags"),
		feature(bindings, IfUsed, "TargetGroupBindings, whose target groups' tags say who may use them", "",
			"DescribeTags"),
		feature("pod-interfaces", IfUsed, "rules for pods whose security groups are not their node's",
			"DescribeNetworkInterfaces", ""),
		feature(topology, IfUsed, "network topology labels", "DescribeInstanceTopology", ""),

		feature("ownership", Optional, "checking whose a load balancer is, and repairing its tags", "", "DescribeTags"),
		feature("nlb-security-groups", Optional, "security groups on a new NLB, in accounts where ELB asks for this",
			"GetSecurityGroupsForVpc", ""),
		feature("ipv6-pods", Optional, "IPv6 pods as targets", "DescribeVpcPeeringConnections", ""),
		feature("tag-removal", Optional, "removing a tag dropped from additional-resource-tags",
			"DeleteTags", "RemoveTags"),
		feature("classic-health", Optional, "keeping Classic's last healthy nodes until their replacements are healthy",
			"", "DescribeInstanceHealth"),
		feature("classic-certificate", Optional, "changing a Classic certificate without closing the port", "",
			"SetLoadBalancerListenerSSLCertificate"),
		feature("target-group-attributes", Optional, "target group attributes, such as an NLB's proxy protocol", "",
			"DescribeTargetGroupAttributes ModifyTargetGroupAttributes"),
		feature("listener-attributes", Optional, "an NLB's listener attributes",
			"", "DescribeListenerAttributes ModifyListenerAttributes"),
		feature("extra-certificates", Optional, "several certificates on an NLB's listener", "",
			"DescribeListenerCertificates AddListenerCertificates RemoveListenerCertificates"),
		feature("named-addresses", Optional, "Elastic IPs that a Service names by their Name tag", "DescribeAddresses",
			""),
		feature("capacity", Optional, "reserving an NLB's capacity", "",
			"DescribeCapacityReservation ModifyCapacityReservation"),
		feature("nlb-subnets", Optional, "changing an NLB's subnets", "", "SetSubnets"),
		feature("nlb-address-type", Optional, "changing an NLB's IP address type", "", "SetIpAddressType"),
		feature("rule-handover", Optional, "handing a shared node rule to its next owner in place",
			"UpdateSecurityGroupRuleDescriptionsIngress", ""),
	}
}

// Action is an IAM action that the controller can call.
type Action struct {
	// Name is as in a policy, such as "ec2:CreateTags".
	Name  string
	Write bool
}

// Actions returns those of awsapi's interfaces, by name. Classic and NLB calls of one name are one action.
func Actions() []Action {
	actions := slices.Concat(actionsOf(reflect.TypeFor[awsapi.Readers](), false),
		actionsOf(reflect.TypeFor[awsapi.Writers](), true))
	slices.SortFunc(actions, func(a, b Action) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(actions)
}

func actionsOf(clients reflect.Type, write bool) (actions []Action) {
	for client := range clients.Fields() {
		for method := range client.Type.Methods() {
			// The SDK's packages are named as IAM's services are.
			service := strings.TrimSuffix(path.Base(method.Type.In(1).Elem().PkgPath()), "v2")
			actions = append(actions, Action{Name: service + ":" + method.Name, Write: write})
		}
	}
	return actions
}

// Features returns those that take the action, strongest need first.
func (a Action) Features() []Feature {
	return slices.DeleteFunc(Features(), func(f Feature) bool { return !slices.Contains(f.Actions, a.Name) })
}
