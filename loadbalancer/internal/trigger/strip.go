package trigger

import v1 "k8s.io/api/core/v1"

// stripNode drops the two largest parts of a Node, which no controller here reads. The framework shares this
// cache and writes from it, but loses neither: an update ignores status, and keeps managed fields if sent none.
func stripNode(object any) (any, error) {
	if node, ok := object.(*v1.Node); ok {
		node.ManagedFields, node.Status.Images = nil, nil
	}
	return object, nil
}
