package kube

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

// ServiceOf returns the Service that a slice belongs to.
func ServiceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// ServingNodes returns the nodes on which a slice has a serving endpoint, terminating ones included.
func ServingNodes(slice *discoveryv1.EndpointSlice) sets.Set[string] {
	nodes := sets.New[string]()
	for _, endpoint := range slice.Endpoints {
		if endpoint.NodeName != nil && isServing(endpoint) {
			nodes.Insert(*endpoint.NodeName)
		}
	}
	return nodes
}

func isServing(endpoint discoveryv1.Endpoint) bool {
	return ptr.Deref(endpoint.Conditions.Serving, ptr.Deref(endpoint.Conditions.Ready, true))
}

// EndpointNodes returns the nodes that hold a serving endpoint of a Service, or nil if that cannot be read.
func (c Cluster) EndpointNodes(service types.NamespacedName) sets.Set[string] {
	all, known := c.EndpointSlices(service)
	if !known {
		return nil
	}
	nodes := sets.New[string]()
	for _, slice := range all {
		maps.Copy(nodes, ServingNodes(slice))
	}
	return nodes
}

// Endpoints returns a Service's in order of address, or nil if they cannot be read.
func (c Cluster) Endpoints(service types.NamespacedName) []podfilter.Endpoint {
	all, known := c.EndpointSlices(service)
	if !known || !c.PodsAreKnown() {
		return nil
	}
	endpoints := []podfilter.Endpoint{}
	for _, slice := range all {
		ports := map[string]int32{}
		for _, port := range slice.Ports {
			ports[ptr.Deref(port.Name, "")] = ptr.Deref(port.Port, 0)
		}
		for _, listed := range slice.Endpoints {
			// Only the first address has a meaning, and in some slices it is a DNS name.
			if address, err := netip.ParseAddr(cmp.Or(listed.Addresses...)); err == nil {
				endpoints = append(endpoints, c.endpoint(service.Namespace, listed, address, ports))
			}
		}
	}
	slices.SortFunc(endpoints, func(a, b podfilter.Endpoint) int { return a.Address.Compare(b.Address) })
	return endpoints
}

func (c Cluster) endpoint(
	namespace string, listed discoveryv1.Endpoint, address netip.Addr, ports map[string]int32,
) podfilter.Endpoint {
	endpoint := podfilter.Endpoint{
		Address: address, Ports: ports, Node: ptr.Deref(listed.NodeName, ""), Zone: ptr.Deref(listed.Zone, ""),
		Ready: ptr.Deref(listed.Conditions.Ready, true), Serving: isServing(listed),
		Terminating: ptr.Deref(listed.Conditions.Terminating, false),
	}
	if listed.TargetRef == nil || listed.TargetRef.Kind != "Pod" {
		return endpoint
	}
	endpoint.Pod, endpoint.UID = listed.TargetRef.Name, listed.TargetRef.UID
	pod := c.Pod(types.NamespacedName{Namespace: namespace, Name: endpoint.Pod})
	if pod == nil || !slices.Contains(pod.Addresses, address) {
		endpoint.PodIsGone = !c.PodsAreHidden()
		return endpoint
	}
	endpoint.IsBoundToNode = pod.IsBoundToNode
	endpoint.IsPod, endpoint.UID, endpoint.Gated = true, pod.UID, !pod.OtherwiseReadyAt.IsZero()
	if pod.HasShutGate() && len(c.ShutGates(pod)) > 0 && !endpoint.Terminating {
		endpoint.WaitsSince = pod.OtherwiseReadyAt
	}
	return endpoint
}

// StillRuns reports whether the pod that an endpoint has named is known to have its address yet.
// A bare address has no pod to lose.
func (c Cluster) StillRuns(namespace string, endpoint *podfilter.Endpoint) bool {
	if endpoint.Pod == "" {
		return true
	}
	pod := c.Pod(types.NamespacedName{Namespace: namespace, Name: endpoint.Pod})
	return pod != nil && pod.UID == endpoint.UID && slices.Contains(pod.Addresses, endpoint.Address)
}
