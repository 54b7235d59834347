package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

const classicPath = "//LoadBalancerDescriptions/member"

func describeClassic(call Call) Call {
	return newCall(ELB, "DescribeLoadBalancers", "LoadBalancerNames.member.1", call.Params.Get("LoadBalancerName"))
}

// editClassic changes each load balancer in an answer to DescribeLoadBalancers, and leaves other answers alone.
func editClassic(call Call, response Response, change func(name string, balancer *etree.Element)) Response {
	if !call.Is(ELB, "DescribeLoadBalancers") {
		return response
	}
	return response.edit(classicPath, func(balancer *etree.Element) {
		change(textOf(balancer, "LoadBalancerName"), balancer)
	})
}

// missingClassicIsNotFound replaces moto's HTTP 500, or false success, for a load balancer that is gone.
func missingClassicIsNotFound(ctx context.Context, call Call, next Handler) Response {
	response := next(ctx, call)
	needsBalancer := call.API == ELB && call.Params.Has("LoadBalancerName") && call.Action != "CreateLoadBalancer"
	if needsBalancer && (!response.OK() || call.Action == "CreateLoadBalancerListeners") {
		if found := next(ctx, describeClassic(call)); found.ErrorCode() == "LoadBalancerNotFound" {
			return found
		}
	}
	return response
}

// deleteClassicListenersSingly sends one port at a time; given two, moto deletes neither.
func deleteClassicListenersSingly(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(ELB, "DeleteLoadBalancerListeners") {
		return next(ctx, call)
	}
	for _, port := range call.Strings("LoadBalancerPorts.member") {
		response := next(ctx, call.without("LoadBalancerPorts").with("LoadBalancerPorts.member.1", port))
		if !response.OK() {
			return response
		}
	}
	return Empty(call)
}

// classicInstancesListedOnce lists an instance once however often it was registered, and answers a
// registration or deregistration with the resulting list.
func classicInstancesListedOnce(ctx context.Context, call Call, next Handler) Response {
	response := next(ctx, call)
	once := func(list *etree.Element) { dropRepeats(list, "InstanceId") }
	switch {
	case call.Is(ELB, "DescribeLoadBalancers"):
		return response.edit("//Instances", once)
	case call.Is(ELB, "DescribeInstanceHealth"):
		return response.edit("//InstanceStates", once)
	case call.Is(ELB, "RegisterInstancesWithLoadBalancer", "DeregisterInstancesFromLoadBalancer"):
		return response.edit("//"+call.Action+"Result", func(result *etree.Element) {
			list := emptied(result, "Instances")
			for _, id := range next(ctx, describeClassic(call)).texts("//InstanceId") {
				addMember(list, "InstanceId", id)
			}
			once(list)
		})
	}
	return response
}

// classicInstanceProtocols reports a listener's InstanceProtocol as it was sent; moto echoes Protocol.
func classicInstanceProtocols() Interceptor {
	type listenerID struct{ balancer, port string }
	protocols := map[listenerID]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		response := next(ctx, call)
		if call.Is(ELB, "CreateLoadBalancer", "CreateLoadBalancerListeners") && response.OK() {
			for _, listener := range call.Members("Listeners.member") {
				id := listenerID{call.Params.Get("LoadBalancerName"), listener.Get("LoadBalancerPort")}
				protocols[id] = strings.ToUpper(listener.Get("InstanceProtocol"))
			}
		}
		return editClassic(call, response, func(name string, balancer *etree.Element) {
			for _, listener := range balancer.FindElements("ListenerDescriptions/member/Listener") {
				sent := protocols[listenerID{name, textOf(listener, "LoadBalancerPort")}]
				setText(listener, "InstanceProtocol", cmp.Or(sent, textOf(listener, "Protocol")))
			}
		})
	}
}

// classicBackendPolicies keeps the policies of any instance port; moto knows only the ports given at creation.
func classicBackendPolicies() Interceptor {
	policies := map[string]map[string][]string{}
	return func(ctx context.Context, call Call, next Handler) Response {
		response, name := next(ctx, call), call.Params.Get("LoadBalancerName")
		switch {
		case !response.OK():
		case call.Is(ELB, "CreateLoadBalancer"):
			policies[name] = map[string][]string{}
		case call.Is(ELB, "SetLoadBalancerPoliciesForBackendServer"):
			policies[name][call.Params.Get("InstancePort")] = call.Strings("PolicyNames.member")
		}
		return editClassic(call, response, func(name string, balancer *etree.Element) {
			list := emptied(balancer, "BackendServerDescriptions")
			for _, port := range slices.Sorted(maps.Keys(policies[name])) {
				if names := policies[name][port]; len(names) > 0 {
					setStrings(addMember(list, "InstancePort", port), "PolicyNames", names)
				}
			}
		})
	}
}

// classicZones reports the zones of a load balancer's subnets; moto reports none.
func classicZones() Interceptor {
	zones := subnetZones{}
	return func(ctx context.Context, call Call, next Handler) Response {
		return editClassic(call, next(ctx, call), func(_ string, balancer *etree.Element) {
			var names []string
			for _, subnet := range balancer.FindElements("Subnets/member") {
				names = append(names, zones.of(ctx, next, subnet.Text()))
			}
			setStrings(balancer, "AvailabilityZones", names)
		})
	}
}

// classicDefaultHealthCheck gives a new load balancer the health check that ELB gives it.
func classicDefaultHealthCheck(ctx context.Context, call Call, next Handler) Response {
	response := next(ctx, call)
	if !call.Is(ELB, "CreateLoadBalancer") || !response.OK() {
		return response
	}
	configured := next(ctx, newCall(ELB, "ConfigureHealthCheck",
		"LoadBalancerName", call.Params.Get("LoadBalancerName"),
		"HealthCheck.Target", "TCP:"+call.Params.Get("Listeners.member.1.InstancePort"),
		"HealthCheck.Interval", "30", "HealthCheck.Timeout", "5",
		"HealthCheck.HealthyThreshold", "10", "HealthCheck.UnhealthyThreshold", "2"))
	if !configured.OK() {
		return configured
	}
	return response
}

// classicAttributeDefaults adds the default draining timeout, and lists each additional attribute once.
func classicAttributeDefaults(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(ELB, "DescribeLoadBalancerAttributes", "ModifyLoadBalancerAttributes") {
		return next(ctx, call)
	}
	return next(ctx, call).edit("//LoadBalancerAttributes", func(attributes *etree.Element) {
		setDefault(attributes, "ConnectionDraining/Timeout", "300")
		dropRepeats(ensure(attributes, "AdditionalAttributes"), "Key")
	})
}
