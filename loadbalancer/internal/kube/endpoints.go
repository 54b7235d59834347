package kube

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// ServiceOf returns the Service that a slice belongs to.
func ServiceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// ServingNodes returns the nodes on which a slice has a serving endpoint, terminating ones included.
func ServingNodes(slice *discoveryv1.EndpointSlice) sets.Set[string] {
	nodes := sets.New[string]()
	for _, endpoint := range slice.Endpoints {
		if endpoint.NodeName != nil &&
			ptr.Deref(endpoint.Conditions.Serving, ptr.Deref(endpoint.Conditions.Ready, true)) {
			nodes.Insert(*endpoint.NodeName)
		}
	}
	return nodes
}
