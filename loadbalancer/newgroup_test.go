package loadbalancer

import "testing"

// The sync that creates a group knows it only by name, and a node change works from what that sync remembered.
func TestNodeChangeAfterACreateRewritesNoRule(t *testing.T) {
	h := newHarness(t)
	h.addWorkers("w1")
	h.addService("web")
	h.must(h.ensure("web"))
	h.addWorkers("w2")
	equal(h, "writes", h.writesOf(h.followNodes), []string{"RegisterInstancesWithLoadBalancer"})
}
